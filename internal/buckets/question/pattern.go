package question

import (
	"regexp"
	"strings"
)

// endOfPath ends a pattern whose last slash is the path's last byte.
const endOfPath = "{$}"

var (
	oneSegment  = regexp.MustCompile(`^\{[\pL_][\pL\p{Nd}_]*\}$`)
	allSegments = regexp.MustCompile(`^(\{[\pL_][\pL\p{Nd}_]*\.\.\.\}|\*|)$`)
)

// pattern is a route or a path that is written as in the options routes and exclude.
// Any text may be asked for, so what is no wildcard is literal, and nothing is refused.
type pattern struct {
	segments []segment
	// subtree lets a slash and anything follow the segments.
	subtree bool
}

type segment struct {
	matching matching
	literal  string
}

// matching says what a pattern's segment stands for.
type matching int

const (
	itsText matching = iota
	anyText
	// anyWildcard is {name} among routes, where /users/{id} and /users/new are two routes.
	anyWildcard
)

// parsePattern returns nil for a value that stands only for itself. That includes "/",
// since nobody filters for everything.
func parsePattern(value string, ofRoutes bool) *pattern {
	rest, rooted := strings.CutPrefix(value, "/")
	if !rooted || rest == "" {
		return nil
	}
	p := &pattern{}
	isPlain := true
	parts := strings.Split(rest, "/")
	for i, part := range parts {
		isLast := i == len(parts)-1
		switch {
		case isLast && allSegments.MatchString(part):
			p.subtree = true
		case isLast && part == endOfPath:
			p.segments = append(p.segments, segment{matching: itsText, literal: ""})
		case ofRoutes && oneSegment.MatchString(part):
			p.segments = append(p.segments, segment{matching: anyWildcard})
		case part == "*" || oneSegment.MatchString(part):
			p.segments = append(p.segments, segment{matching: anyText})
		default:
			p.segments = append(p.segments, segment{matching: itsText, literal: part})
			continue
		}
		isPlain = false
	}
	if isPlain {
		return nil
	}
	return p
}

func matchesPattern[T text](p *pattern, path T) bool {
	for _, wanted := range p.segments {
		if len(path) == 0 || path[0] != '/' {
			return false
		}
		end := 1
		for end < len(path) && path[end] != '/' {
			end++
		}
		if !matchesSegment(wanted, path[1:end]) {
			return false
		}
		path = path[end:]
	}
	if p.subtree {
		return len(path) > 0 && path[0] == '/'
	}
	return len(path) == 0
}

func matchesSegment[T text](wanted segment, part T) bool {
	switch wanted.matching {
	case anyText:
		return len(part) > 0
	case anyWildcard:
		return len(part) > 0 && part[0] == '{' && oneSegment.MatchString(string(part))
	default:
		return string(part) == wanted.literal
	}
}
