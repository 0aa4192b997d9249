package logformat

import (
	"bytes"
	"errors"
)

var errNotJSON = errors.New("it is not a whole JSON object")

var jsonSyntax = &syntax{
	name:       "json",
	fits:       func(line []byte) bool { return line[0] == '{' },
	errOther:   errNotJSON,
	scan:       scanJSON,
	hasEscapes: true,
}

// broken stands for the index after a value that does not end.
const broken = -1

// maxKeys is how many keys of a line a parser remembers.
const maxKeys = 128

// jsonKey is the text from the end of one value to the start of the next, and the label that it has in an object.
type jsonKey struct {
	text          prefix
	object, label *label
}

// jsonScanner notes the wanted values of a line, and passes over the rest without checking it.
type jsonScanner struct {
	values *values
	// keys are those of the last line. The next mostly has the same, and comparing is faster
	// than scanning and looking up. Without them, a replay of JSON takes more than twice as long.
	keys *[maxKeys]jsonKey
	next uint
}

func scanJSON(p *Parser, line []byte, root *label) (whole bool) {
	s := &p.json
	if s.keys == nil {
		s.values = &p.values
		s.keys = new([maxKeys]jsonKey)
	}
	s.next = 0
	return s.scanObject(line, 0, root) != broken
}

// scanObject notes the wanted values of the object at i, and returns the index after it.
func (s *jsonScanner) scanObject(line []byte, i int, object *label) int {
	isInner := i > 0
	for i++; i < len(line); {
		if line[i] == '}' {
			return i + 1
		}
		key := &s.keys[s.next%maxKeys]
		l := key.label
		valueAt := i + key.text.length
		canCompare := key.object == object && valueAt < len(line) && i+prefixBytes <= cap(line)
		if canCompare && key.text.starts(firstBytes(line[i:i+prefixBytes])) && !isSeparator(line[valueAt]) {
			i = valueAt
		} else {
			start := i
			i = skipSeparators(line, i)
			if startsWith(line[i:], '}') {
				return i + 1
			}
			l, i = readKey(line, i, object)
			if i == broken {
				return broken
			}
			key.remember(line[start:i], object, l)
		}
		s.next++

		var text span
		switch line[i] {
		case '"':
			// This is stringEnd, without the cost of a call for a string that has no escaped quote.
			text.start = i + 1
			i = text.start + bytes.IndexByte(line[text.start:], '"') + 1
			if i == text.start || line[i-2] == '\\' {
				i = stringEnd(line, text.start-1)
			}
			text.end = i - 1
		case '{', '[':
			i = s.scanNested(line, i, l)
			l = nil
		default:
			text = span{start: i, end: bareEnd(line, i)}
			// An inner object must end where it would if it were passed over.
			if isInner && text.end != broken && bytes.ContainsAny(line[i:text.end], `"[]{`) {
				return broken
			}
			i = text.end
		}
		if i == broken {
			return broken
		}
		if l != nil {
			s.values.note(l, text)
		}
	}
	return broken
}

func (k *jsonKey) remember(text []byte, object, l *label) {
	if len(text) <= prefixBytes {
		k.text.set(text)
		k.object = object
		k.label = l
	}
}

// readKey returns the label of the key at i, or nil, and the index of its value.
func readKey(line []byte, i int, object *label) (*label, int) {
	if !startsWith(line[i:], '"') {
		return nil, broken
	}
	end := stringEnd(line, i)
	if end == broken {
		return nil, broken
	}
	valueAt := skipSeparators(line, end)
	if valueAt == len(line) {
		return nil, broken
	}
	return object.find(line[i+1 : end-1]), valueAt
}

// scanNested notes the wanted values in the object or the array at i, and returns the index after it.
func (s *jsonScanner) scanNested(line []byte, i int, l *label) (end int) {
	if l != nil && line[i] == '{' {
		end = s.scanObject(line, i, l)
		if end != broken {
			return end
		}
		// A fault inside must not matter more than where the object is passed over.
	}
	end = nestedEnd(line, i)
	if l != nil && line[i] == '[' {
		s.noteArray(line, span{start: i, end: end}, l)
	}
	return end
}

// noteArray takes a header's strings, as Caddy logs them, for the values that have no part in
// whether a line counts. That is the first string, but all of them for a forwarded list.
func (s *jsonScanner) noteArray(line []byte, array span, l *label) {
	first := skipSeparators(line, array.start+1)
	if !startsWith(line[first:], '"') {
		return
	}
	firstEnd := stringEnd(line, first)
	if firstEnd == broken {
		return
	}
	for _, u := range l.uses {
		switch {
		case u.slot == slot(forwardedRole) && array.end != broken:
			s.values.noteUse(u, span{start: first, end: array.end - 1})
		case u.slot >= slot(clientRole):
			s.values.noteUse(u, span{start: first + 1, end: firstEnd - 1})
		}
	}
}

func isSeparator(b byte) bool { return b == ',' || b == ':' || isSpace(b) }

func skipSeparators(line []byte, i int) int {
	for i < len(line) && isSeparator(line[i]) {
		i++
	}
	return i
}

// bareEnd returns the index after the number, or the word, at i.
func bareEnd(line []byte, i int) int {
	for ; i < len(line); i++ {
		if line[i] == ',' || line[i] == '}' || isSpace(line[i]) {
			return i
		}
	}
	return broken
}

// nestedEnd returns the index after the object or the array at i.
func nestedEnd(line []byte, i int) int {
	depth := 0
	for i != broken && i < len(line) {
		switch line[i] {
		case '"':
			i = stringEnd(line, i)
			continue
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		i++
		if depth == 0 {
			return i
		}
	}
	return broken
}
