package logformat

import (
	"bytes"
	"strings"
)

// maxKeys is how many keys of a line a parser remembers.
const maxKeys = 128

// field is a name that is looked for, in an object that holds others.
type field struct {
	name string
	uses []use
	// inside has the fields of an object, by the length of the name.
	inside [][]*field
}

// use says that a field's value goes into a slot, unless one of a higher rank has.
type use struct {
	slot, rank int16
	// unit is a duration's, in nanoseconds. It is 0 if it is not known, or else byServer.
	unit int32
}

func (f *field) add(path string, u use) {
	leaf := f.child(path)
	leaf.uses = append(leaf.uses, u)
	if outer, inner, nested := strings.Cut(path, "."); nested {
		f.child(outer).add(inner, u)
	}
}

func (f *field) child(name string) *field {
	if found := f.find([]byte(name)); found != nil {
		return found
	}
	for len(f.inside) <= len(name) {
		f.inside = append(f.inside, nil)
	}
	c := &field{name: name}
	f.inside[len(name)] = append(f.inside[len(name)], c)
	return c
}

func (f *field) find(name []byte) *field {
	if len(name) == 0 || len(name) >= len(f.inside) {
		return nil
	}
	for _, c := range f.inside[len(name)] {
		if c.name[0]|0x20 == name[0]|0x20 && (c.name == string(name) || bytes.EqualFold([]byte(c.name), name)) {
			return c
		}
	}
	return nil
}

// object finds the wanted values in a line of JSON.
type object struct {
	// values has the best so far for each slot.
	values []value
	// keys are those of the last line. The next mostly has the same, and
	// comparing is faster than scanning and looking up.
	keys *[maxKeys]key
	next uint
}

// value is a span of the line, unless its rank is 0.
type value struct {
	start, end int32
	use
}

// key is the text from the end of one value to the start of the next, and what it names.
type key struct {
	prefix
	length        int
	parent, field *field
}

func (o *object) has(r role) bool { return o.values[r].rank != 0 }

func (o *object) text(line []byte, slot int) []byte {
	v := &o.values[slot]
	return line[v.start:v.end]
}

// scan reports whether the line has a whole object.
func (o *object) scan(line []byte, root *field, slots int) bool {
	if o.values == nil {
		o.values, o.keys = make([]value, slots), new([maxKeys]key)
	}
	clear(o.values)
	o.next = 0
	return o.walk(line, 0, root) > 0
}

// walk notes the wanted values of the object at i. It returns the index after
// the object, or -1.
func (o *object) walk(line []byte, i int, parent *field) int {
	nested := i > 0
	for i++; i < len(line); {
		if line[i] == '}' {
			return i + 1
		}
		k := &o.keys[o.next%maxKeys]
		f := k.field
		if k.parent == parent && i+k.length < len(line) && i+prefixBytes <= cap(line) && k.starts((*[prefixBytes]byte)(line[i:i+prefixBytes])) && !isSeparator(line[i+k.length]) {
			i += k.length
		} else {
			start := i
			if i = skipSeparators(line, i); i < len(line) && line[i] == '}' {
				return i + 1
			}
			if f, i = readKey(line, i, parent); i < 0 {
				return -1
			}
			if i-start <= prefixBytes && start+prefixBytes <= cap(line) {
				k.set(line[start:i])
				k.length, k.parent, k.field = i-start, parent, f
			}
		}
		o.next++

		var text span
		switch first := line[i]; {
		case first == '"':
			text.start = i + 1
			if i += 2 + bytes.IndexByte(line[i+1:], '"'); i == text.start || line[i-2] == '\\' {
				i = stringEnd(line, text.start-1)
			}
			text.end = i - 1
		case first == '{' && f != nil:
			// A fault inside must not matter more than where the object is passed over.
			if end := o.walk(line, i, f); end > 0 {
				i, f = end, nil
			} else {
				i, f = nestEnd(line, i), nil
			}
		case first == '[' && f != nil:
			o.noteFirst(line, i, f)
			fallthrough
		case first == '{' || first == '[':
			i, f = nestEnd(line, i), nil
		default:
			text.start, i = i, bareEnd(line, i)
			// An inner object must end where it would if it were passed over.
			if text.end = i; nested && i > 0 && bytes.ContainsAny(line[text.start:i], `"[]{`) {
				return -1
			}
		}
		if i < 0 {
			return -1
		}
		if f != nil {
			for _, u := range f.uses {
				o.note(u, text)
			}
		}
	}
	return -1
}

// readKey returns the field that the key at i names, if any, and the index of its value or -1.
func readKey(line []byte, i int, parent *field) (*field, int) {
	if i == len(line) || line[i] != '"' {
		return nil, -1
	}
	end := stringEnd(line, i)
	if end < 0 {
		return nil, -1
	}
	if at := skipSeparators(line, end); at < len(line) {
		return parent.find(line[i+1 : end-1]), at
	}
	return nil, -1
}

func (o *object) note(u use, text span) {
	if v := &o.values[u.slot]; u.rank > v.rank {
		*v = value{int32(text.start), int32(text.end), u}
	}
}

// noteFirst takes the first string of the array at i, as in Caddy's headers, for
// a value that has no part in whether a line counts.
func (o *object) noteFirst(line []byte, i int, f *field) {
	if i = skipSeparators(line, i+1); i < len(line) && line[i] == '"' {
		if end := stringEnd(line, i); end > 0 {
			for _, u := range f.uses {
				if u.slot >= int16(clientRole) {
					o.note(u, span{i + 1, end - 1})
				}
			}
		}
	}
}

func isSeparator(b byte) bool { return b == ',' || b == ':' || b <= ' ' }

func skipSeparators(line []byte, i int) int {
	for i < len(line) && isSeparator(line[i]) {
		i++
	}
	return i
}

// stringEnd, bareEnd and nestEnd return the index after the value at i, or -1.
func stringEnd(line []byte, i int) int {
	for {
		n := bytes.IndexByte(line[i+1:], '"')
		if n < 0 {
			return -1
		}
		if i += 1 + n; !escaped(line, i) {
			return i + 1
		}
	}
}

func bareEnd(line []byte, i int) int {
	for ; i < len(line); i++ {
		if b := line[i]; b == ',' || b == '}' || b <= ' ' {
			return i
		}
	}
	return -1
}

func nestEnd(line []byte, i int) int {
	for depth := 0; i >= 0 && i < len(line); {
		switch line[i] {
		case '"':
			i = stringEnd(line, i)
			continue
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if i++; depth == 0 {
			return i
		}
	}
	return -1
}
