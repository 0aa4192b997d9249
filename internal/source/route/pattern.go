package route

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// pattern matches its segments, and if it is a subtree, a slash and anything after them.
type pattern struct {
	text     string
	segments []segment
	subtree  bool
	excluded bool
	number   int // from 1, among the routes
}

// segment is a wildcard, or decoded text. That of {$} is empty.
type segment struct {
	literal string
	wild    bool
}

var wildcard = regexp.MustCompile(`^\{([\pL_][\pL\p{Nd}_]*)(\.\.\.)?\}$`)

func parseAll(texts []string) (patterns []*pattern, err error) {
	if len(texts) > MaxPatterns {
		return nil, fmt.Errorf("there are %d, and the limit is %d", len(texts), MaxPatterns)
	}
	for _, text := range texts {
		p, err := parse(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("%.80q %w", text, err)
		}
		patterns = append(patterns, p)
	}
	return patterns, nil
}

func parse(text string) (*pattern, error) {
	if err := checkCharacters(text); err != nil {
		return nil, err
	}
	p := &pattern{text: text}
	parts := strings.Split(text[1:], "/")
	var names []string
	for i, part := range parts {
		isLast := i == len(parts)-1
		name, takesRest := parseWildcard(part)
		switch {
		case !isLast && (takesRest || part == "{$}"):
			return nil, fmt.Errorf("must end after %s", part)
		case slices.Contains(names, name):
			return nil, fmt.Errorf("has two wildcards named %s", name)
		case isLast && (takesRest || part == ""):
			p.subtree = true
		case name != "":
			names = append(names, name)
			p.segments = append(p.segments, segment{wild: true})
		default:
			literal, err := parseLiteral(part)
			if err != nil {
				return nil, err
			}
			p.segments = append(p.segments, segment{literal: literal})
		}
	}
	return p, nil
}

func checkCharacters(text string) error {
	isUnprintable := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	switch {
	case len(text) > MaxPatternBytes:
		return fmt.Errorf("is longer than %d bytes", MaxPatternBytes)
	case !strings.HasPrefix(text, "/"):
		return errors.New("must start with /, and have no method or host")
	case strings.ContainsAny(text, "?#"):
		return errors.New("has a ? or a #, but paths are matched without their query")
	case !utf8.ValidString(text) || strings.ContainsFunc(text, isUnprintable):
		return errors.New("has a space or an unprintable character: write it as in a URL, such as %20")
	}
	return nil
}

// parseWildcard reads {name} or {name...}. The name is empty if a part of a pattern is neither.
func parseWildcard(part string) (name string, takesRest bool) {
	match := wildcard.FindStringSubmatch(part)
	if match == nil {
		return "", false
	}
	return match[1], match[2] != ""
}

// parseLiteral decodes a part of a pattern that is no wildcard.
func parseLiteral(part string) (string, error) {
	switch {
	case part == "{$}":
		return "", nil
	case part == "" || part == "." || part == "..":
		return "", errors.New("has an empty segment, a . or a .. in it")
	case strings.ContainsAny(part, "{}*") || part[0] == ':':
		return "", errors.New("has a bad wildcard: write {name} for one whole segment, or {name...} for all the rest")
	}
	if decoded, err := url.PathUnescape(part); err == nil {
		return decoded, nil
	}
	return part, nil // a % that starts no escape stands for itself
}

// shape is the same for patterns that match the same paths.
func (p *pattern) shape() string {
	var text strings.Builder
	for i, s := range p.segments {
		switch {
		case s.wild:
			fmt.Fprintf(&text, "/{x%d}", i+1)
		case s.literal == "":
			text.WriteString("/{$}")
		default:
			text.WriteString("/" + url.PathEscape(s.literal))
		}
	}
	if p.subtree {
		text.WriteString("/")
	}
	return text.String()
}

// checkOverlaps makes sure that each path has one most specific route.
func checkOverlaps(routes []*pattern) error {
	byShape := map[string]*pattern{}
	for _, p := range routes {
		other := byShape[p.shape()]
		if other != nil && other.text != p.text {
			return fmt.Errorf("%q and %q match the same paths", other.text, p.text)
		}
		byShape[p.shape()] = p
	}
	for i, later := range routes {
		for _, earlier := range routes[:i] {
			both := overlap(later, earlier)
			if both != nil && byShape[both.shape()] == nil {
				return fmt.Errorf("%q and %q both match %s, and neither is more specific: "+
					"add that as a route, or change one", earlier.text, later.text, both.shape())
			}
		}
	}
	return nil
}

// overlap returns the pattern of the paths that two patterns match, or nil.
func overlap(shorter, longer *pattern) *pattern {
	if len(shorter.segments) > len(longer.segments) {
		shorter, longer = longer, shorter
	}
	lengthsFit := shorter.subtree
	if len(shorter.segments) == len(longer.segments) {
		lengthsFit = shorter.subtree == longer.subtree
	}
	if !lengthsFit {
		return nil
	}
	for i, s := range shorter.segments {
		if !s.covers(longer.segments[i]) && !longer.segments[i].covers(s) {
			return nil
		}
	}

	both := &pattern{segments: slices.Clone(longer.segments), subtree: longer.subtree}
	for i, s := range shorter.segments {
		if !s.wild {
			both.segments[i] = s
		}
	}
	return both
}

// covers reports whether a segment matches all that another does. A wildcard matches no empty segment.
func (s segment) covers(other segment) bool { return s == other || (s.wild && other.literal != "") }
