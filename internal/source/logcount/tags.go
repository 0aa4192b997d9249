package logcount

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

// maxRawBytes is as much of a value as can reach a tag.
const maxRawBytes = 300

// methods are those of HTTP and WebDAV. Scanners send anything at all.
var methods = strings.Fields("GET HEAD POST PUT DELETE CONNECT OPTIONS TRACE PATCH QUERY PURGE PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK REPORT SEARCH")

// source is the part of a line that a tag's value is.
type source uint8

const (
	fromField source = iota
	fromCode
	fromFile
	fromMethod
	fromVhost
	fromRoute
	fromClient
	fromPath
	fromAgent
	fromReferer
)

var (
	sources = map[string]source{
		"code": fromCode, "file": fromFile, "method": fromMethod, "vhost": fromVhost, series.Route: fromRoute,
		"client": fromClient, "path": fromPath, "agent": fromAgent, "referer": fromReferer,
	}
	// splitting can be tags, and ranking can be top items.
	splitting = []string{"vhost", series.Route, "code", "method", "file"}
	ranking   = []string{"client", "path", "agent", "referer", series.Route, "vhost"}
)

// Tag is something in a line that totals are split by, or whose values are ranked.
type Tag struct {
	Name   string
	source source
	field  int // among the entry's Fields
}

// parseTags checks an option's list of known names, names of earlier tags and NAME=FIELD.
func parseTags(option string, list, known []string, earlier []Tag, need *logformat.Need) (tags []Tag, err error) {
	for _, text := range list {
		name, field, named := strings.Cut(text, "=")
		t, field := Tag{Name: strings.TrimSpace(name)}, strings.TrimSpace(field)
		switch i := slices.IndexFunc(earlier, func(o Tag) bool { return o.Name == t.Name && o.source == fromField }); {
		case named && field != "":
			if err := series.ValidateTagName(t.Name); err != nil {
				return nil, fmt.Errorf("%s: %w", option, err)
			}
			if !slices.Contains(need.Fields, field) {
				need.Fields = append(need.Fields, field)
			}
			t.field = slices.Index(need.Fields, field)
		case !named && i >= 0:
			t = earlier[i]
		case !named && slices.Contains(known, strings.ToLower(t.Name)):
			t.Name = strings.ToLower(t.Name)
			t.source = sources[t.Name]
			t.require(need)
		default:
			return nil, fmt.Errorf("%s: %.80q is not one of %s, or NAME=FIELD", option, text, strings.Join(known, ", "))
		}
		if i := slices.IndexFunc(tags, func(o Tag) bool { return o.Name == t.Name }); i < 0 {
			tags = append(tags, t)
		} else if tags[i] != t {
			return nil, fmt.Errorf("%s: %q is the name of two different things", option, t.Name)
		}
	}
	if len(tags) > series.MaxTags {
		return nil, fmt.Errorf("%s: %d given, the limit is %d", option, len(tags), series.MaxTags)
	}
	slices.SortFunc(tags, func(a, b Tag) int { return cmp.Compare(a.Name, b.Name) })
	return tags, nil
}

func (t Tag) require(need *logformat.Need) {
	flags := map[source]*bool{
		fromCode: &need.Status, fromMethod: &need.Method, fromVhost: &need.Host, fromRoute: &need.Path,
		fromClient: &need.Client, fromPath: &need.Path, fromAgent: &need.Agent, fromReferer: &need.Referer,
	}
	if flag := flags[t.source]; flag != nil {
		*flag = true
	}
}

// names returns a key that has the tags' names.
func names(tags []Tag) (k series.Key) {
	for _, t := range tags {
		k = k.With(t.Name, "")
	}
	return k
}

// raw returns bytes that differ for any two lines whose values differ. They are
// good until the next call.
func (f *File) raw(t *Tag) (raw []byte) {
	switch e := &f.entry; t.source {
	case fromField:
		raw = e.Fields[t.field]
	case fromCode:
		f.scratch = append(f.scratch[:0], byte(e.Status>>8), byte(e.Status))
		return f.scratch
	case fromFile:
		return f.name
	case fromMethod:
		raw = e.Method
	case fromVhost:
		raw = e.Host
	case fromRoute:
		f.scratch = f.counter.kind.Routes.Append(f.scratch[:0], e.Path, e.Status)
		return f.scratch
	case fromClient:
		raw = e.Client
	case fromPath:
		raw = e.Path
	case fromAgent:
		raw = e.Agent
	case fromReferer:
		raw = e.Referer
	}
	return raw[:min(len(raw), maxRawBytes)]
}

// Value returns a tag's value in the last line that was parsed.
func (f *File) Value(t Tag) string {
	value := string(f.raw(&t))
	switch t.source {
	case fromCode:
		value = strconv.Itoa(f.entry.Status)
	case fromMethod:
		if value = strings.ToUpper(value); !slices.Contains(methods, value) {
			value = series.Other
		}
	case fromVhost:
		value = hostName(value)
	}
	if value == "-" {
		value = ""
	}
	return series.Clean(value)
}

// item is Value without its cost, where the raw bytes will do.
func (f *File) item(t *Tag) []byte {
	if t.source == fromVhost {
		return []byte(f.Value(*t))
	}
	return f.raw(t)
}

// key returns what follows a counter's name in the key of the last line's series.
func (f *File) key(tags []Tag) (k series.Key) {
	for _, t := range tags {
		k = k.With(t.Name, f.Value(t))
	}
	return k
}

// hostName drops the port, the final dot and the case, none of which make another site.
func hostName(host string) string {
	if i := strings.LastIndexByte(host, ':'); i >= 0 && (strings.Count(host, ":") == 1 || host[max(i-1, 0)] == ']') {
		host = host[:i]
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}
