package logformat

import (
	"bytes"
	"encoding/binary"
)

// step reads one variable, and the literal text after it.
type step struct {
	kind    stepKind
	literal []byte
	// name is the variable's, for errors.
	name string
	// layout is set on a step of kind timePieceStep or otherTimeStep.
	layout *timeLayout

	// literalStart has the literal's first bytes, and isPlainText says that they are all it takes to end a text.
	literalStart shortText
	isPlainText  bool
	// endsFormat is set on the last step, if it has no literal.
	endsFormat bool
	// isList is set on a text that has a value for each upstream or proxy.
	isList bool
	// mustEndLine is set on a duration after the agent, which may hold any number itself.
	mustEndLine bool
	// repeatedBefore, on the time, is how many steps before it are in its [repeat].
	repeatedBefore int
}

// stepKind says how the end of a value is found.
type stepKind uint8

const (
	// A text ends where the literal occurs: at first the nearest place, and if the
	// rest of the line does not match then, at a later one.
	textStep stepKind = iota
	// An unquoted request is a text that goes at least as far as its protocol.
	requestStep

	// The others end where their shape does.

	wordStep     // at the literal, and before any space
	capturesStep // after HAProxy's "{…} ", which may be absent
	durationStep
	otherTimeStep // a time in a layout, which is passed over

	// These are read into the entry as they are matched.

	timeStep
	timePieceStep
	sizeStep
	statusStep
)

func (s *step) isText() bool { return s.kind <= requestStep }

func (s *step) isCounted() bool { return s.kind >= timeStep }

// shortText is text of up to eight bytes, which is compared as one word.
// With bytes.HasPrefix for each literal, a replay in a pasted format takes 8 % more.
type shortText struct{ word, mask uint64 }

const shortTextBytes = 8

func newShortText(text []byte) shortText {
	var word, mask [shortTextBytes]byte
	length := copy(word[:], text)
	copy(mask[:], bytes.Repeat([]byte{0xff}, length))
	return shortText{word: binary.LittleEndian.Uint64(word[:]), mask: binary.LittleEndian.Uint64(mask[:])}
}

func (t shortText) first() byte { return byte(t.word) }

// starts says no for a text of under eight bytes, whatever it has.
func (t shortText) starts(text []byte) bool {
	return len(text) >= shortTextBytes && binary.LittleEndian.Uint64(text)&t.mask == t.word
}

// finish works out what the quick comparisons need, once the step's kind and literal are settled.
func (s *step) finish() {
	s.literalStart = newShortText(s.literal)
	s.isPlainText = s.kind == textStep && !s.isList && len(s.literal) > 0 && len(s.literal) <= shortTextBytes
}

// literalAt reports whether text starts with the literal.
func (s *step) literalAt(text []byte) bool {
	return (len(s.literal) <= shortTextBytes && s.literalStart.starts(text)) || bytes.HasPrefix(text, s.literal)
}

// plainlyEndsAt is true for most texts, given the index of the literal's first byte. For the others, textEnd decides.
func (s *step) plainlyEndsAt(text []byte, i int) bool {
	return s.isPlainText && i > 0 && text[i-1] != '\\' && s.literalStart.starts(text[i:])
}

// textEnd returns the first index, from one on, at which a text may end, or -1.
func (s *step) textEnd(line []byte, from int) int {
	if len(s.literal) == 0 { // the format ends here
		return len(line)
	}
	for {
		i := bytes.IndexByte(line[from:], s.literal[0])
		if i < 0 {
			return -1
		}
		end := from + i
		isEscapedQuote := line[end] == '"' && isEscaped(line, end)
		if !isEscapedQuote && s.literalAt(line[end:]) && (!s.isList || !isInsideList(line, end)) {
			return end
		}
		from = end + 1
	}
}

// isInsideList reports whether the byte at i is part of a ", " or a " : ".
func isInsideList(line []byte, i int) bool {
	before := line[:i]
	after := line[i:]
	followsSeparator := bytes.HasSuffix(before, []byte(",")) || bytes.HasSuffix(before, []byte(" :"))
	return bytes.HasPrefix(after, []byte(" : ")) || (after[0] == ' ' && followsSeparator)
}

// endsValue reports whether the text after a value shows that the value has ended,
// even if not all of the literal follows.
func (s *step) endsValue(rest []byte) bool {
	switch {
	case len(rest) == 0:
		return true
	case len(s.literal) == 0:
		return isSpace(rest[0])
	}
	return rest[0] == s.literal[0]
}

// protocolEnd returns the index after the " HTTP/" of an unquoted request, or 0.
func protocolEnd(text []byte) int {
	i := bytes.Index(text, []byte(protocol))
	if i < 0 || closingQuote(text[:i]) >= 0 {
		return 0
	}
	return i + len(protocol)
}

// capturesLength returns the length of the "{…} " that text starts with, or 0.
func capturesLength(text []byte) int {
	if !startsWith(text, '{') {
		return 0
	}
	return min(indexOrEnd(text, '}')+len("} "), len(text))
}
