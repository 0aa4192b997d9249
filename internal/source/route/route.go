// Package route names the route of a request's path, and says which paths are
// excluded from counting. Patterns are written like the paths of [net/http.ServeMux].
package route

import (
	"bytes"
	"fmt"
	"math/bits"
	"slices"
	"strings"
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
	listed    []string
	excluding bool
}

// node is the place after some segments.
type node struct {
	literals []*edge
	// byHash chains those of the literals that a path with no escapes can match.
	byHash   []*edge
	wildcard *node
	// whole is the pattern that ends here, and subtree the one that takes any further segments.
	whole, subtree *pattern
}

type edge struct {
	segment string
	to      *node
	next    *edge
	// escaped is set if the segment has a slash or a percent sign, which a path may have escaped.
	escaped bool
}

// New checks the options routes and exclude. With no routes, they are made from the paths.
func New(routes, exclude []string) (*Table, error) {
	t := &Table{excluding: len(exclude) > 0}
	kept, err := parseAll(routes)
	if err == nil {
		err = checkOverlaps(kept)
	}
	if err != nil {
		return nil, fmt.Errorf("routes: %w", err)
	}
	dropped, err := parseAll(exclude)
	if err != nil {
		return nil, fmt.Errorf("exclude: %w", err)
	}
	for i, p := range kept {
		p.number, t.listed = i+1, append(t.listed, p.text)
		t.root.add(p)
	}
	for _, p := range dropped { // last, so that it replaces a route for the same paths
		p.excluded = true
		t.root.add(p)
	}
	return t, nil
}

func (n *node) add(p *pattern) {
	for _, s := range p.segments {
		if s.wild {
			if n.wildcard == nil {
				n.wildcard = new(node)
			}
			n = n.wildcard
			continue
		}
		n = n.child(s.literal)
	}
	if p.subtree {
		n.subtree = p
	} else {
		n.whole = p
	}
}

func (n *node) child(segment string) *node {
	if i := slices.IndexFunc(n.literals, func(e *edge) bool { return e.segment == segment }); i >= 0 {
		return n.literals[i].to
	}
	e := &edge{segment: segment, to: new(node), escaped: strings.ContainsAny(segment, "/%")}
	n.literals = append(n.literals, e)
	n.byHash = make([]*edge, 8<<bits.Len(uint(len(n.literals))))
	for _, e := range n.literals {
		if !e.escaped {
			chain := n.chain([]byte(e.segment))
			e.next, *chain = *chain, e
		}
	}
	return e.to
}

// chain goes by a segment's length and ends, which tell nearly all siblings apart
// for far less than a real hash.
func (n *node) chain(segment []byte) **edge {
	hash := len(segment)
	if hash > 1 {
		hash += 3*int(segment[0]) + 31*int(segment[hash-2]) + 7*int(segment[hash-1])
	}
	return &n.byHash[hash&(len(n.byHash)-1)]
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
		if encodedLength(segment, "..") > 0 {
			return true
		}
	}
	return false
}

// Listed returns the routes, which must not be changed.
func (t *Table) Listed() []string { return t.listed }

// Number returns a path's route by its place in the list, from 1, or 0 if it has none.
func (t *Table) Number(path []byte) int {
	if p := t.find(path); p != nil {
		return p.number
	}
	return 0
}

// Append appends the route of a request: its pattern as written, [Unmatched], or
// if the table has no routes, at most 256 bytes of the path with {id} for its ids.
func (t *Table) Append(to, path []byte, status int) []byte {
	if len(t.listed) == 0 {
		return appendAutomatic(to, path, status)
	}
	if p := t.find(path); p != nil && !p.excluded {
		return append(to, p.text...)
	}
	return append(to, Unmatched...)
}

func (t *Table) find(path []byte) *pattern {
	if len(path) == 0 || path[0] != '/' {
		return nil
	}
	return t.root.find(path)
}

// find takes the rest of a path, which is empty or starts with a slash. It tries a
// literal before a wildcard, so the first match is the most specific.
func (n *node) find(path []byte) (best *pattern) {
	for len(path) > 0 {
		if path = path[1:]; n.subtree != nil {
			best = n.subtree
		}
		next, length := n.literal(path)
		if next == nil && len(n.literals) > 0 {
			next, length = n.escapedLiteral(path)
		}
		if n.wildcard != nil && len(path) > 0 && path[0] != '/' {
			if next != nil {
				if p := next.find(path[length:]); p != nil {
					return p
				}
			}
			if next, length = n.wildcard, bytes.IndexByte(path, '/'); length < 0 {
				length = len(path)
			}
		}
		if next == nil {
			return best
		}
		n, path = next, path[length:]
	}
	if n.whole != nil {
		return n.whole
	}
	return best
}

// literal follows the edge for the segment that path starts with, if that has no
// escapes, and returns its length.
func (n *node) literal(path []byte) (*node, int) {
	switch len(n.literals) {
	case 0:
	case 1:
		if e := n.literals[0]; (len(e.segment) == len(path) || len(e.segment) < len(path) && path[len(e.segment)] == '/') &&
			string(path[:len(e.segment)]) == e.segment && !e.escaped {
			return e.to, len(e.segment)
		}
	default:
		if end := bytes.IndexByte(path, '/'); end >= 0 {
			path = path[:end]
		}
		for e := *n.chain(path); e != nil; e = e.next {
			if string(path) == e.segment {
				return e.to, len(path)
			}
		}
	}
	return nil, 0
}

// escapedLiteral is the same for a segment with escapes.
func (n *node) escapedLiteral(path []byte) (*node, int) {
	if i := bytes.IndexByte(path, '%'); i < 0 || bytes.IndexByte(path[:i], '/') >= 0 {
		return nil, 0
	}
	for _, e := range n.literals {
		if length := encodedLength(path, e.segment); length >= 0 {
			return e.to, length
		}
	}
	return nil, 0
}

// encodedLength returns the length of the path's first segment if that decodes to a text, or else -1.
func encodedLength(path []byte, text string) (length int) {
	for i := range len(text) {
		if length == len(path) || path[length] == '/' {
			return -1
		}
		b := path[length]
		if length++; b == '%' && length+2 <= len(path) && isHex(path[length]) && isHex(path[length+1]) {
			b, length = hexValue(path[length])<<4|hexValue(path[length+1]), length+2
		}
		if b != text[i] {
			return -1
		}
	}
	if length < len(path) && path[length] != '/' {
		return -1
	}
	return length
}

func isHex(b byte) bool { return b-'0' <= 9 || (b|0x20)-'a' < 6 }

func hexValue(b byte) byte { return b&0xf + b>>6*9 }
