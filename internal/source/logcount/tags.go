package logcount

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

// linePart is the part of a line that a tag's value is.
type linePart uint8

const (
	fromField linePart = iota
	fromCode
	fromFile
	fromMethod
	fromVhost
	fromRoute
	fromClient
	fromPath
	fromAgent
	fromReferer
	fromPair
)

// namedParts has the built-in names.
var namedParts = map[string]linePart{
	"code":       fromCode,
	"file":       fromFile,
	"method":     fromMethod,
	"vhost":      fromVhost,
	series.Route: fromRoute,
	"client":     fromClient,
	"path":       fromPath,
	"agent":      fromAgent,
	"referer":    fromReferer,
}

// ranking are the built-in names that can be top items.
var ranking = []string{"client", "path", "agent", "referer", series.Route, "vhost"}

// Tag is something in a line that totals are split by, or whose values are ranked.
type Tag struct {
	Name string
	part linePart
	// field is an index into the entry's Fields, if the part is fromField.
	field int
	// first and second are set if the part is fromPair.
	first, second half
}

// vocabulary is what an option's list may name, besides any NAME=FIELD.
type vocabulary struct {
	builtIn []string
	// earlier are the tags of other options, which may have given names to fields.
	earlier []Tag
	pairs   bool
}

// parseTags checks an option's list. It adds to need what the parser must read for the tags.
func parseTags(option string, list []string, v vocabulary, need *logformat.Need) ([]Tag, error) {
	var tags []Tag
	for _, text := range list {
		tag, err := parseTag(text, v.builtIn, v.earlier, need)
		if err != nil && v.pairs && isPairName(text) {
			tag, err = parsePair(text, v.builtIn, slices.Concat(tags, v.earlier), need)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", option, err)
		}
		namesake, found := findTag(tags, tag.Name)
		if !found {
			tags = append(tags, tag)
		} else if namesake != tag {
			return nil, fmt.Errorf("%s: %q is the name of two different things", option, tag.Name)
		}
	}
	if len(tags) > series.MaxTags {
		return nil, fmt.Errorf("%s: %d given, the limit is %d", option, len(tags), series.MaxTags)
	}
	slices.SortFunc(tags, func(a, b Tag) int { return cmp.Compare(a.Name, b.Name) })
	return tags, nil
}

func parseTag(text string, builtIn []string, earlier []Tag, need *logformat.Need) (Tag, error) {
	name, field, hasField := strings.Cut(text, "=")
	name = strings.TrimSpace(name)
	field = strings.TrimSpace(field)
	if field != "" {
		return fieldTag(name, field, need)
	}
	tag, known := knownTag(name, builtIn, earlier, need)
	if hasField || !known {
		return Tag{}, fmt.Errorf("%.80q is not one of %s, or NAME=FIELD", text, strings.Join(builtIn, ", "))
	}
	return tag, nil
}

// fieldTag returns the tag of NAME=FIELD.
func fieldTag(name, field string, need *logformat.Need) (Tag, error) {
	if err := series.ValidateTagName(name); err != nil {
		return Tag{}, err
	}
	if !slices.Contains(need.Fields, field) {
		need.Fields = append(need.Fields, field)
	}
	return Tag{Name: name, part: fromField, field: slices.Index(need.Fields, field)}, nil
}

// knownTag returns the tag of a bare name. A field that the user has given that name wins over a built-in one.
func knownTag(name string, builtIn []string, earlier []Tag, need *logformat.Need) (Tag, bool) {
	tag, found := findTag(earlier, name)
	if found && tag.part == fromField {
		return tag, true
	}
	name = strings.ToLower(name)
	if !slices.Contains(builtIn, name) {
		return Tag{}, false
	}
	namedParts[name].require(need)
	return Tag{Name: name, part: namedParts[name]}, true
}

func findTag(tags []Tag, name string) (Tag, bool) {
	for _, tag := range tags {
		if tag.Name == name {
			return tag, true
		}
	}
	return Tag{}, false
}

// require has the parser read the part.
func (s linePart) require(need *logformat.Need) {
	switch s {
	case fromCode:
		need.Status = true
	case fromMethod:
		need.Method = true
	case fromVhost:
		need.Host = true
	case fromRoute, fromPath:
		need.Path = true
	case fromClient:
		need.Client = true
	case fromAgent:
		need.Agent = true
	case fromReferer:
		need.Referer = true
	}
}

// names returns a key that has the tags' names.
func names(tags []Tag) series.Key {
	var key series.Key
	for _, tag := range tags {
		key = key.With(tag.Name, "")
	}
	return key
}
