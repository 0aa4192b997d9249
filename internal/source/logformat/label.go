package logformat

import (
	"bytes"
	"strings"
	"time"
)

// slot is a place for a value of a line: one for each role, these, and one for each of Need.Fields.
type slot int

const (
	messageSlot = slot(roles) + iota
	loggerSlot
	serverSlot
	firstFieldSlot
)

// label is a name that is looked for. In JSON, it may be that of an object which holds others.
type label struct {
	name string
	uses []*use
	// inside has the labels in an object, by the length of their names.
	inside [][]*label
}

// use says that the value under some name goes into a slot, unless one of a higher rank has.
type use struct {
	name string
	slot slot
	rank int
	// unit is that of a duration, or 0 if its name does not tell.
	unit time.Duration
	// isStart is set on a time that tells when a request began.
	isStart bool
	// server is set on a use of serverSlot.
	server *server
}

// add looks for a name, with each of its dots taken both as a way into an object and as a part of a name.
func (l *label) add(path string, u *use) {
	leaf := l.child(path)
	leaf.uses = append(leaf.uses, u)
	outer, inner, hasDot := strings.Cut(path, ".")
	if hasDot {
		l.child(outer).add(inner, u)
	}
}

func (l *label) child(name string) *label {
	found := l.find([]byte(name))
	if found != nil {
		return found
	}
	for len(l.inside) <= len(name) {
		l.inside = append(l.inside, nil)
	}
	child := &label{name: name}
	l.inside[len(name)] = append(l.inside[len(name)], child)
	return child
}

// find returns the label with a name in either case, or nil.
func (l *label) find(name []byte) *label {
	if len(name) == 0 || len(name) >= len(l.inside) {
		return nil
	}
	for _, child := range l.inside[len(name)] {
		if lower(child.name[0]) != lower(name[0]) {
			continue
		}
		if child.name == string(name) || bytes.EqualFold([]byte(child.name), name) {
			return child
		}
	}
	return nil
}

// values has the best value that a line has had for each slot.
type values struct{ slots []value }

// value is a span of a line, and the use under which it was found. That is nil if the slot is empty.
type value struct {
	span
	use *use
}

func (v *values) reset(slots int) {
	if len(v.slots) != slots {
		v.slots = make([]value, slots)
	}
	clear(v.slots)
}

// note puts a label's value into its slots.
func (v *values) note(l *label, text span) {
	for _, u := range l.uses {
		v.noteUse(u, text)
	}
}

func (v *values) noteUse(u *use, text span) {
	best := &v.slots[u.slot]
	if best.use == nil || u.rank > best.use.rank {
		*best = value{span: text, use: u}
	}
}

func (v *values) has(s slot) bool { return v.slots[s].use != nil }

// isFrom reports whether a slot's value was under a name.
func (v *values) isFrom(s slot, name string) bool { return v.has(s) && v.slots[s].use.name == name }

// text is empty for an empty slot.
func (v *values) text(line []byte, s slot) []byte {
	return line[v.slots[s].start:v.slots[s].end]
}

// isNull reports whether a slot is empty, or has a null that is not in quotes.
func (v *values) isNull(line []byte, s slot) bool {
	return !v.has(s) || (string(v.text(line, s)) == "null" && !startsWith(line[v.slots[s].end:], '"'))
}

// isBlank is like isNull, and also takes an empty text and a dash for none.
func (v *values) isBlank(line []byte, s slot) bool {
	return v.isNull(line, s) || isAbsent(v.text(line, s))
}

// noServer stands for one that is not known.
var noServer server

func (v *values) server() *server {
	if !v.has(serverSlot) {
		return &noServer
	}
	return v.slots[serverSlot].use.server
}
