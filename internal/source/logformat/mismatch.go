package logformat

import (
	"bytes"
	"errors"
	"fmt"
)

// maxFoundBytes is as much of a line as a mismatch quotes.
const maxFoundBytes = 24

// mismatch is an errTemplate that says where a line leaves its format.
type mismatch struct {
	// expected is a variable, or some literal text and its place.
	expected string
	// column counts bytes, from 1.
	column int
	found  string
}

func (m *mismatch) Error() string {
	return fmt.Sprintf("%v: expected %s at column %d, but found %s", errTemplate, m.expected, m.column, m.found)
}

func (m *mismatch) Unwrap() error { return errTemplate }

// Reason returns an error's text without what differs from line to line, so that a format has few of them.
func Reason(err error) string {
	var m *mismatch
	if errors.As(err, &m) {
		return fmt.Sprintf("%v: expected %s", errTemplate, m.expected)
	}
	return err.Error()
}

// An explainer is a reader that can say where a line for which it returned errTemplate goes wrong.
type explainer interface {
	explain(p *Parser, line []byte) *mismatch
}

// explain goes by the template that fits most of the line.
func (f firstFit) explain(p *Parser, line []byte) *mismatch {
	var farthest *mismatch
	for _, t := range f {
		m := t.explain(p, line)
		if farthest == nil || m.column >= farthest.column {
			farthest = m
		}
	}
	return farthest
}

// explain goes by the plainest reading of the line, with each text as short as it can be.
func (t *template) explain(p *Parser, line []byte) *mismatch {
	if !bytes.HasPrefix(line, t.lead) {
		return newMismatch(fmt.Sprintf("%#q", t.lead), line, 0)
	}
	m := &p.matcher
	m.line = line
	m.entry = new(Entry)
	stop := m.advance(t.steps[:t.required], cursor{at: len(t.lead)}, retry)
	if stop.step == t.required { // a rule refused it
		return newMismatch("another kind of line", line, 0)
	}

	s := &t.steps[stop.step]
	if s.isText() {
		return newMismatch(fmt.Sprintf("%s and then %#q", s.name, s.literal), line, stop.at)
	}
	length := m.readShaped(s, line[stop.at:])
	if length < 0 || !s.endsValue(line[stop.at+length:]) {
		return newMismatch(s.name, line, stop.at)
	}
	// The value is right, so it is the next variable that is absent or is not where it should be.
	expected := fmt.Sprintf("%#q after %s", s.literal, s.name)
	if stop.step+1 < len(t.steps) {
		expected = fmt.Sprintf("%#q and %s after %s", s.literal, t.steps[stop.step+1].name, s.name)
	}
	return newMismatch(expected, line, stop.at+length)
}

func newMismatch(expected string, line []byte, at int) *mismatch {
	return &mismatch{expected: expected, column: at + 1, found: describeAt(line, at)}
}

// describeAt quotes what stands at an index of a line, but nothing of a query, which may hold a secret.
func describeAt(line []byte, at int) string {
	wordStart := bytes.LastIndexByte(line[:at], ' ') + 1
	switch {
	case at == len(line):
		return "the end of the line"
	case bytes.IndexByte(line[wordStart:at+1], '?') >= 0:
		return "a query"
	}
	rest := line[at:]
	shown := rest[:min(indexOrEnd(rest, '?'), maxFoundBytes)]
	if len(shown) < len(rest) {
		return fmt.Sprintf("%#q", string(shown)+"…")
	}
	return fmt.Sprintf("%#q", shown)
}
