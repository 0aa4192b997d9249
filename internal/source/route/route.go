// Package route names the route of a request's path, and says which paths are
// excluded from counting. Patterns are written like the paths of [net/http.ServeMux].
package route

import (
	"bytes"
	"fmt"
)

const (
	// Unmatched is the route of a path that has none.
	Unmatched = "unmatched"
	// MaxPatterns limits the routes, and also the exclusions.
	MaxPatterns = 1000
	// MaxPatternBytes is the length of the longest pattern.
	MaxPatternBytes = 200
)

// Table is a set of routes and exclusions, of which the most specific that
// matches a path decides. It is safe for concurrent use, and allocates nothing.
type Table struct {
	root      node
	stem      stem
	listed    []string
	excluding bool
}

// New checks the options routes and exclude. With no routes, they are made from the paths.
func New(routes, exclude []string) (*Table, error) {
	routePatterns, err := parseAll(routes)
	if err != nil {
		return nil, fmt.Errorf("routes: %w", err)
	}
	if err := checkOverlaps(routePatterns); err != nil {
		return nil, fmt.Errorf("routes: %w", err)
	}
	exclusions, err := parseAll(exclude)
	if err != nil {
		return nil, fmt.Errorf("exclude: %w", err)
	}

	t := &Table{excluding: len(exclude) > 0}
	for i, p := range routePatterns {
		p.number = i + 1
		t.listed = append(t.listed, p.text)
		t.root.add(p)
	}
	// These come last, so that one replaces a route for the same paths.
	for _, p := range exclusions {
		p.excluded = true
		t.root.add(p)
	}
	t.stem = findStem(&t.root, routePatterns)
	return t, nil
}

// HasExclusions reports whether any path is excluded.
func (t *Table) HasExclusions() bool { return t.excluding }

// Excluded reports whether the requests for a path are not to be counted.
func (t *Table) Excluded(path []byte) bool {
	if !t.excluding {
		return false
	}
	p := t.find(path)
	return p != nil && p.excluded && !climbs(path)
}

// climbs reports whether a path has a "..", by which a client could hide any request under an exclusion.
func climbs(path []byte) bool {
	for segment := range bytes.SplitSeq(path, []byte("/")) {
		if decodesTo(segment, "..") {
			return true
		}
	}
	return false
}

// Listed returns the routes, which must not be changed.
func (t *Table) Listed() []string { return t.listed }

// Number returns a path's route by its place in the list, from 1, or 0 if it has none.
func (t *Table) Number(path []byte) int {
	p := t.find(path)
	if p == nil {
		return 0
	}
	return p.number
}

// Append appends the route of a request: its pattern as written, [Unmatched], or
// if the table has no routes, at most 256 bytes of the path with {id} for its ids.
func (t *Table) Append(to, path []byte, status int) []byte {
	if len(t.listed) == 0 {
		return appendAutomatic(to, path, status)
	}
	p := t.find(path)
	if p == nil || p.excluded {
		return append(to, Unmatched...)
	}
	return append(to, p.text...)
}

func (t *Table) find(path []byte) *pattern {
	if !isAbsolute(path) {
		return nil
	}
	if p := t.stem.find(path); p != nil {
		return p
	}
	return t.root.find(path)
}

func isAbsolute(path []byte) bool { return len(path) > 0 && path[0] == '/' }
