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
	switch {
	case len(text) > MaxPatternBytes:
		return nil, fmt.Errorf("is longer than %d bytes", MaxPatternBytes)
	case !strings.HasPrefix(text, "/"):
		return nil, errors.New("must start with /, and have no method or host")
	case strings.ContainsAny(text, "?#"):
		return nil, errors.New("has a ? or a #, but paths are matched without their query")
	case !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }):
		return nil, errors.New("has a space or an unprintable character: write it as in a URL, such as %20")
	}
	p, parts := &pattern{text: text}, strings.Split(text[1:], "/")
	var names []string
	for i, part := range parts {
		last, m := i == len(parts)-1, wildcard.FindStringSubmatch(part)
		switch {
		case !last && (part == "{$}" || m != nil && m[2] != ""):
			return nil, fmt.Errorf("must end after %s", part)
		case m != nil && slices.Contains(names, m[1]):
			return nil, fmt.Errorf("has two wildcards named %s", m[1])
		case last && (part == "" || m != nil && m[2] != ""):
			p.subtree = true
		case m != nil:
			p.segments, names = append(p.segments, segment{wild: true}), append(names, m[1])
		case part == "{$}":
			p.segments = append(p.segments, segment{})
		case part == "" || part == "." || part == "..":
			return nil, errors.New("has an empty segment, a . or a .. in it")
		case strings.ContainsAny(part, "{}*") || part[0] == ':':
			return nil, errors.New("has a bad wildcard: write {name} for one whole segment, or {name...} for all the rest")
		default:
			if decoded, err := url.PathUnescape(part); err == nil {
				part = decoded
			}
			p.segments = append(p.segments, segment{literal: part})
		}
	}
	return p, nil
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
	shapes := map[string]*pattern{}
	for _, p := range routes {
		if other := shapes[p.shape()]; other != nil && other.text != p.text {
			return fmt.Errorf("%q and %q match the same paths", other.text, p.text)
		}
		shapes[p.shape()] = p
	}
	for i, a := range routes {
		for _, b := range routes[:i] {
			if both := overlap(a, b); both != nil && shapes[both.shape()] == nil {
				return fmt.Errorf("%q and %q both match %s, and neither is more specific: add that as a route, or change one", b.text, a.text, both.shape())
			}
		}
	}
	return nil
}

// overlap returns the pattern of the paths that two patterns match, or nil.
func overlap(a, b *pattern) *pattern {
	if len(a.segments) > len(b.segments) {
		a, b = b, a
	}
	if len(a.segments) < len(b.segments) && !a.subtree || len(a.segments) == len(b.segments) && a.subtree != b.subtree {
		return nil
	}
	for i, s := range a.segments {
		if other := b.segments[i]; !s.covers(other) && !other.covers(s) {
			return nil
		}
	}
	both := &pattern{segments: slices.Clone(b.segments), subtree: b.subtree}
	for i, s := range a.segments {
		if !s.wild {
			both.segments[i] = s
		}
	}
	return both
}

func (s segment) covers(other segment) bool { return s == other || s.wild && other.literal != "" }
