package logformat

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"
)

// maxRetries limits how often a line's fields are split another way.
const maxRetries = 200

var errTemplate = errors.New("it does not match the format")

// template reads a line as far as the last variable that is needed.
type template struct {
	dialect *dialect
	lead    []byte
	steps   []step
	// A line must match so many steps, which have its time, size and status. Up
	// to wanted, they give what they can.
	required, wanted int
	bindings         []binding
	places           map[string]place
	found            [roles]bool
	// json says that values have JSON's escapes.
	json, unquotedRequest bool
}

// stepKind says how the end of a value is found.
type stepKind uint8

const (
	textStep     stepKind = iota // at any place where the literal occurs
	requestStep                  // likewise, but after its protocol
	wordStep                     // at the first, and before any space
	capturesStep                 // after HAProxy's "{…} ", which may be absent
	durationStep                 // this and the rest, by their shape
	timeStep
	sizeStep
	statusStep
)

// step reads one variable and the literal after it.
type step struct {
	literal []byte
	// start has the first eight bytes of the literal, and mask those of them that it has.
	start, mask uint64
	kind        stepKind
	// list is set on variables that hold a value for each upstream or proxy.
	list bool
	// signed allows the size "+512" and the status "-1".
	signed bool
	// spaced is set on text that usually has spaces, so the duration after it
	// is known only in that it endsLine.
	spaced, endsLine bool
	port, last       bool
}

// binding says that some steps hold a role's value, or else one of Need.Fields.
type binding struct {
	role        role
	first, last int
	field       int
	unit        time.Duration
	// The value is a request line, follows other text, ends in a port, or may end in the "~" of TLS.
	request, glued, port, frontend bool
}

// span is where a step's value is in a line.
type span struct{ start, end int }

func (s *step) finish(last bool) {
	var start, mask [8]byte
	copy(mask[:], bytes.Repeat([]byte{0xff}, copy(start[:], s.literal)))
	s.start, s.mask, s.last = binary.LittleEndian.Uint64(start[:]), binary.LittleEndian.Uint64(mask[:]), last
}

// literalAt reports whether text starts with the literal.
func (s *step) literalAt(text []byte) bool {
	if len(text) >= 8 && len(s.literal) <= 8 {
		return binary.LittleEndian.Uint64(text)&s.mask == s.start
	}
	return bytes.HasPrefix(text, s.literal)
}

func (t *template) read(p *Parser, line []byte, e *Entry) error {
	if len(t.lead) > 0 && !bytes.HasPrefix(line, t.lead) {
		return errTemplate
	}
	if len(p.spans) < len(t.steps) {
		p.spans = make([]span, len(t.steps))
	}
	matched, at := t.match(p, line, e, 0, t.required, len(t.lead), maxRetries, true)
	if matched < t.required && t.unquotedRequest { // a malformed request has no protocol
		matched, at = t.match(p, line, e, 0, t.required, len(t.lead), maxRetries, false)
	}
	if matched < t.required {
		return errTemplate
	}
	e.Sizeless, e.Untimed = !t.found[sizeRole], !t.found[durationRole]
	if t.wanted > matched && at >= 0 {
		if matched, _ = t.match(p, line, e, t.required, t.wanted, at, maxRetries, true); matched < t.wanted {
			matched = t.matchShort(p, line, e, at)
		}
	}
	for i := range t.bindings {
		if b := &t.bindings[i]; b.last < matched {
			t.fill(p, b, line[p.spans[b.first].start:p.spans[b.last].end], e)
		}
	}
	return nil
}

// match takes the steps from first up to stop, beginning at an index of the line.
// When one fails, the text before it is tried with a later end. It returns the
// step that failed, or stop, and the index at which that begins, or -1.
func (t *template) match(p *Parser, line []byte, e *Entry, first, stop, at, retries int, toProtocol bool) (reached, next int) {
	steps := t.steps[:stop]
	spans := p.spans[:len(steps)]
	for i, from := first, at; i < len(steps); {
		s := &steps[i]
		end, n := -1, 0
		switch s.kind {
		case requestStep:
			if toProtocol && from == at {
				from += protocolEnd(line[from:])
			}
			fallthrough
		case textStep:
			if end = s.find(line, from); end >= 0 {
				spans[i] = span{at, end}
				at = end + len(s.literal)
				i, from = i+1, at
				continue
			}
		case wordStep:
			end = at + indexEither(line[at:], s.literal[0], ' ')
		case capturesStep:
			end = at + capturesEnd(line[at:])
		case durationStep:
			if _, n = duration(line[at:], 1); s.endsLine && at+n < len(line) {
				n = 0
			}
		case timeStep:
			e.Second, n = p.clock.any(line[at:])
		case sizeStep:
			if e.Size, n = number(line[at:]); n == 0 && s.signed {
				e.Size, n = afterPlus(line[at:])
			}
		case statusStep:
			if e.Status, n = status(line[at:]); n == 1 && s.signed && bytes.HasPrefix(line[at:], []byte("-1")) {
				n = 2
			}
		}
		if n > 0 {
			end = at + n
		}
		if end >= 0 {
			spans[i] = span{at, end}
			rest := line[end:]
			if s.literalAt(rest) && (!s.last || len(s.literal) > 0) {
				at = end + len(s.literal)
				i, from = i+1, at
				continue
			}
			// The rest is not ours to check, but the value must not go on.
			if i == stop-1 && (len(rest) == 0 || len(s.literal) == 0 && rest[0] <= ' ' || len(s.literal) > 0 && rest[0] == s.literal[0]) {
				return stop, -1
			}
		}
		failed := i
		for i--; i >= first && steps[i].kind > requestStep; {
			i--
		}
		if retries--; i < first || retries < 0 {
			return failed, at
		}
		at, from = spans[i].start, spans[i].end+1
	}
	return stop, at
}

// matchShort takes what there is of the optional steps, in a line that ends early.
func (t *template) matchShort(p *Parser, line []byte, e *Entry, at int) (matched int) {
	matched, at = t.match(p, line, e, t.required, t.wanted, at, 0, false)
	if matched == t.wanted || t.steps[matched].kind > requestStep {
		return matched
	}
	p.spans[matched] = span{at, len(line)}
	if end := closingQuote(line[at:]); end >= 0 {
		p.spans[matched].end = at + end
	}
	return matched + 1
}

// find returns the next place at which text may end, or -1.
func (s *step) find(line []byte, from int) int {
	if len(s.literal) == 0 { // the format ends here
		return len(line)
	}
	for first := s.literal[0]; from < len(line); from++ {
		i := bytes.IndexByte(line[from:], first)
		if i < 0 {
			break
		}
		if from += i; s.literalAt(line[from:]) && (first != '"' || !escaped(line, from)) && (!s.list || !insideList(line, from)) {
			return from
		}
	}
	return -1
}

// insideList reports whether the byte at i is part of a ", " or a " : ".
func insideList(line []byte, i int) bool {
	before, after := line[:i], line[i:]
	return bytes.HasPrefix(after, []byte(" : ")) ||
		after[0] == ' ' && (bytes.HasSuffix(before, []byte(",")) || bytes.HasSuffix(before, []byte(" :")))
}

// protocolEnd returns the index after the " HTTP/" of an unquoted request, or 0.
func protocolEnd(text []byte) int {
	i := bytes.Index(text, []byte(" HTTP/"))
	if i < 0 || closingQuote(text[:i]) >= 0 {
		return 0
	}
	return i + len(" HTTP/")
}

func capturesEnd(text []byte) int {
	if len(text) == 0 || text[0] != '{' {
		return 0
	}
	return min(indexEither(text, '}', '}')+len("} "), len(text))
}

func afterPlus(text []byte) (value int64, length int) {
	if len(text) < 2 || text[0] != '+' || !isDigit(text[1]) {
		return 0, 0
	}
	if value, length = number(text[1:]); length > 0 {
		length++
	}
	return value, length
}

// fill puts a value where it belongs in the entry.
func (t *template) fill(p *Parser, b *binding, value []byte, e *Entry) {
	if t.json && b.role != durationRole {
		value = p.unescaped(value)
	}
	switch b.role {
	case durationRole:
		if e.Nanos = wholeDuration(value, b.unit); b.last > b.first {
			e.Nanos = sumOfDurations(value, b.unit)
		}
	case hostRole:
		if b.request {
			e.Host, _ = splitURL(requestTarget(value))
		} else {
			e.Host = leadingName(withoutPort(value, b.port))
		}
	case methodRole:
		e.Method = leadingName(value)
	case pathRole:
		if b.request {
			value = requestTarget(value)
		} else if b.glued {
			value = value[indexEither(value, '/', '/'):]
		}
		e.Path = pathOf(value)
	case clientRole:
		if b.port {
			value = value[bytes.LastIndexByte(value, ' ')+1:]
		}
		e.Client = clientOf(withoutPort(value, b.port))
	case agentRole:
		e.Agent = value
	case refererRole:
		e.Referer = value
	default:
		if b.frontend {
			value = bytes.TrimSuffix(value, []byte("~"))
		}
		e.Fields[b.field] = value
	}
}

func sumOfDurations(words []byte, unit time.Duration) (sum int64) {
	for ; len(words) > 0; words = afterWord(words) {
		nanos := wholeDuration(firstWord(words), unit)
		if nanos < 0 {
			return -1
		}
		sum += nanos
	}
	return sum
}

// leadingName returns the host or the method that a value starts with, as in "$host$request_uri".
func leadingName(value []byte) []byte {
	for i, b := range value {
		if b <= ' ' || b == '"' || b == '/' {
			return value[:i]
		}
	}
	return value
}

// withoutPort cuts at the last colon if there is a port, since an IPv6 address has colons of its own.
func withoutPort(value []byte, hasPort bool) []byte {
	if !hasPort {
		return value
	}
	return value[:max(0, bytes.LastIndexByte(value, ':'))]
}
