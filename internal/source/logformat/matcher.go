package logformat

import (
	"bytes"
	"time"
)

// maxRetries limits how often a line's fields are split another way.
const maxRetries = 200

// matcher finds where the steps of a template are in a line. Nearly every line
// matches with each text as short as it can be, which advance tries. For the others,
// backtrack lengthens the texts one by one, from the last.
type matcher struct {
	// line is the one in hand, and entry takes its time, size and status.
	line  []byte
	entry *Entry

	clock clock
	// spans has the value of each step that matched.
	spans []span
	// time collects the pieces of a time in layouts, and otherTime those that are passed over.
	time, otherTime calendarTime
	repeat          repeat
	ruleValues      [][]byte
}

// repeat is the text of some unneeded steps and the time after them, such as
// `- [10/Mar/2025:12:00:00 +0000] "`. The next line mostly has the same, and is then
// passed over with one comparison. Without that, a replay in a pasted format takes 18 % more.
type repeat struct {
	// first is the step at which the text starts, or nil, and last the index of the time's.
	first *step
	last  int
	text  []byte
	stamp unixMicros
}

// cursor is a step, and the index of the line at which it begins.
type cursor struct{ step, at int }

// lineEnded stands for the index of a step that the line does not go on to.
const lineEnded = -1

// attempt is a way of matching.
type attempt uint8

const (
	firstTry    attempt = iota // it may pass over a repeat, and then has no spans for it
	retry                      // it has all spans, so that texts can be lengthened
	anyRequests                // like retry, but an unquoted request need not reach a protocol
)

func (m *matcher) value(first, last int) []byte {
	return m.line[m.spans[first].start:m.spans[last].end]
}

// matchRequired matches the steps that every line must have, and returns the index after them.
func (m *matcher) matchRequired(t *template, indented bool) (at int, ok bool) {
	if len(t.lead) > 0 && !bytes.HasPrefix(m.line, t.lead) {
		return 0, false
	}
	if len(m.spans) < len(t.steps) {
		m.spans = make([]span, len(t.steps))
	}
	steps := t.steps[:t.required]
	start := cursor{step: 0, at: len(t.lead)}
	if indented && m.startsEmpty(t) {
		m.spans[0] = span{}
		start = cursor{step: 1, at: len(steps[0].literal) - 1}
	}

	end := m.advance(steps, start, firstTry)
	if end.step < len(steps) {
		end = m.backtrack(steps, start, retry)
	}
	if end.step < len(steps) && t.hasUnquotedRequest() { // a malformed request has no protocol
		end = m.backtrack(steps, start, anyRequests)
	}
	return end.at, end.step == len(steps)
}

func (t *template) hasUnquotedRequest() bool {
	for i := range t.required {
		if t.steps[i].kind == requestStep {
			return true
		}
	}
	return false
}

// startsEmpty reports whether the space before a line is the one after an empty first
// value, such as $host. It is if the line matches so at once, with one word for its second value.
func (m *matcher) startsEmpty(t *template) bool {
	first := &t.steps[0]
	if len(t.lead) > 0 || !first.isText() || !startsWith(first.literal, ' ') || t.required < 2 {
		return false
	}
	restOfLiteral := first.literal[1:]
	if !bytes.HasPrefix(m.line, restOfLiteral) {
		return false
	}
	end := m.advance(t.steps[:t.required], cursor{step: 1, at: len(restOfLiteral)}, retry)
	if end.step < t.required {
		return false
	}
	second := m.value(1, 1)
	return t.steps[1].kind != textStep || len(leadingList(second)) == len(second)
}

// matchOptional matches what there is of the steps after the required ones, and returns
// how many match in all. The decisive ones go first, so that what else is wanted cannot move them.
func (m *matcher) matchOptional(t *template, at int) (matched int) {
	c := cursor{step: t.required, at: at}
	for _, count := range [...]int{t.decisive, t.wanted} {
		if c.at == lineEnded || c.step == count {
			continue
		}
		end := m.backtrack(t.steps[:count], c, retry)
		if end.step < count {
			return m.matchCutShort(t.steps[:count], c)
		}
		c = end
	}
	return c.step
}

// matchCutShort takes what there is of some steps in a line that ends early, and returns how many match.
func (m *matcher) matchCutShort(steps []step, from cursor) int {
	end := m.advance(steps, from, anyRequests)
	if end.step == len(steps) || !steps[end.step].isText() {
		return end.step
	}
	rest := m.line[end.at:]
	length := closingQuote(rest)
	if length < 0 {
		length = len(rest)
	}
	m.spans[end.step] = span{start: end.at, end: end.at + length}
	return end.step + 1
}

// backtrack is like advance, but when a step fails, it tries the text before it with a later end.
func (m *matcher) backtrack(steps []step, from cursor, how attempt) cursor {
	end := m.advance(steps, from, how)
	retries := 0
	for i := end.step - 1; i >= from.step && end.step < len(steps) && retries < maxRetries; i-- {
		s := &steps[i]
		if !s.isText() || len(s.literal) == 0 {
			continue
		}
		retries++
		laterEnd := s.textEnd(m.line, m.spans[i].end+1)
		if laterEnd < 0 {
			continue
		}
		m.spans[i].end = laterEnd
		end = m.advance(steps, cursor{step: i + 1, at: laterEnd + len(s.literal)}, how)
		i = end.step // go back from the new failure
	}
	return end
}

// advance takes one step after another. It stops after the last, or at one that does not match.
func (m *matcher) advance(steps []step, c cursor, how attempt) cursor {
	for ; c.step < len(steps); c.step++ {
		s := &steps[c.step]
		rest := m.line[c.at:]
		if s == m.repeat.first && how == firstTry && bytes.HasPrefix(rest, m.repeat.text) {
			m.entry.stamp = m.repeat.stamp
			c = cursor{step: m.repeat.last, at: c.at + len(m.repeat.text)}
			continue
		}

		var length int
		if s.isText() {
			length = bytes.IndexByte(rest, s.literalStart.first())
			if !s.plainlyEndsAt(rest, length) {
				length = m.textLength(s, c.at, how)
			}
		} else {
			length = m.readShaped(s, rest)
			if length >= 0 && (s.endsFormat || !s.literalAt(rest[length:])) {
				return m.stopAfterValue(steps, c, c.at+length)
			}
		}
		if length < 0 {
			return c
		}
		m.spans[c.step] = span{start: c.at, end: c.at + length}
		c.at += length + len(s.literal)

		if s.repeatedBefore > 0 && how == firstTry {
			m.noteRepeat(steps, c)
		}
	}
	return c
}

// textLength returns the length of the shortest text that a step can have at an index, or less than 0.
func (m *matcher) textLength(s *step, at int, how attempt) int {
	from := at
	if s.kind == requestStep && how != anyRequests {
		from += protocolEnd(m.line[at:])
	}
	return s.textEnd(m.line, from) - at
}

// stopAfterValue is for a step whose value is there, and whose literal is not. That fails
// unless it is the last of the steps. What follows that one is not ours to check.
func (m *matcher) stopAfterValue(steps []step, c cursor, end int) cursor {
	if c.step < len(steps)-1 || !steps[c.step].endsValue(m.line[end:]) {
		return c
	}
	m.spans[c.step] = span{start: c.at, end: end}
	return cursor{step: len(steps), at: lineEnded}
}

// noteRepeat takes the step of the time, and the index after its literal.
func (m *matcher) noteRepeat(steps []step, c cursor) {
	first := c.step - steps[c.step].repeatedBefore
	r := &m.repeat
	r.first = &steps[first]
	r.last = c.step
	r.text = append(r.text[:0], m.line[m.spans[first].start:c.at]...)
	r.stamp = m.entry.stamp
}

// readShaped returns the length of the value that text starts with, or -1. The step is not a text.
func (m *matcher) readShaped(s *step, text []byte) (length int) {
	e := m.entry
	switch s.kind {
	case wordStep:
		return indexEither(text, s.literal[0], ' ')
	case capturesStep:
		return capturesLength(text)

	// These cannot be empty.
	case durationStep:
		_, length = duration(text, time.Nanosecond)
		if s.mustEndLine && length < len(text) {
			return -1
		}
	case otherTimeStep:
		length = s.layout.read(text, &m.otherTime)
	case timePieceStep:
		length = s.layout.read(text, &m.time)
	case timeStep:
		e.stamp, length = m.clock.read(text)
	case statusStep:
		e.Status, length = status(text)
	case sizeStep:
		e.Size, length = number(text)
		e.Sizeless = length == 0
		if e.Sizeless {
			length = earlySize(text)
		}
	}
	if length == 0 {
		return -1
	}
	return length
}
