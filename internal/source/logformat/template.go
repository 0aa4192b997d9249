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
	first       byte
	kind        stepKind
	// plain says that start and mask are enough to end text, and afterDash also a lone "-".
	plain, afterDash bool
	unit             time.Duration
	// The first step of a stretch has the index of its time, and the time has that of the first.
	toTime, stretchFrom int
	// list is set on variables that hold a value for each upstream or proxy.
	list bool
	// signed allows the size "+512" and the status "-1".
	signed bool
	// spaced is set on text that usually has spaces, so the duration after it
	// is known only in that it endsLine.
	spaced, endsLine bool
	port, last       bool
	// toEnd is set if nothing from here on is needed but a duration that ends the line.
	toEnd bool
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

// attempt is a way of matching a line.
type attempt uint8

const (
	firstTry   attempt = iota
	toProtocol         // likewise, an unquoted request goes as far as its protocol
	anywhere           // it need not
)

// stretch is the text of some unneeded steps and the time after them, such as
// `- [10/Mar/2025:12:00:00 +0000] "`, which the next line mostly repeats.
type stretch struct {
	from   *step
	text   []byte
	second int64
}

// span is where a step's value is in a line.
type span struct{ start, end int }

func (s *step) finish(last bool) {
	var start, mask [8]byte
	copy(mask[:], bytes.Repeat([]byte{0xff}, copy(start[:], s.literal)))
	s.start, s.mask, s.last = binary.LittleEndian.Uint64(start[:]), binary.LittleEndian.Uint64(mask[:]), last
	s.first, s.plain = start[0], s.kind == textStep && !s.list && len(s.literal) > 0 && len(s.literal) <= 8
	s.afterDash = s.plain && s.first != '-'
}

// literalAt reports whether text starts with the literal.
func (s *step) literalAt(text []byte) bool {
	return len(s.literal) <= 8 && s.shortLiteralAt(text) || bytes.HasPrefix(text, s.literal)
}

// shortLiteralAt compares as a [prefix] does, and so says no at the end of a buffer.
func (s *step) shortLiteralAt(text []byte) bool {
	return len(text) >= len(s.literal) && cap(text) >= 8 && binary.LittleEndian.Uint64(text[:8])&s.mask == s.start
}

func (t *template) read(p *Parser, line []byte, e *Entry) error {
	if len(t.lead) > 0 && !bytes.HasPrefix(line, t.lead) {
		return errTemplate
	}
	if len(p.spans) < len(t.steps) {
		p.spans = make([]span, len(t.steps))
	}
	// Nearly every line matches with each text as short as it can be.
	matched, _ := p.advance(t.steps[:t.wanted], line, e, 0, len(t.lead), firstTry)
	if matched < t.wanted {
		p.stretch.from = nil
		if matched = t.search(p, line, e); matched < t.required {
			return errTemplate
		}
	}
	e.Sizeless, e.Untimed = !t.found[sizeRole], !t.found[durationRole]
	for i := range t.bindings {
		if b := &t.bindings[i]; b.last < matched {
			t.fill(p, b, line[p.spans[b.first].start:p.spans[b.last].end], e)
		}
	}
	return nil
}

// search returns the number of steps that match with some other split of the line.
func (t *template) search(p *Parser, line []byte, e *Entry) (matched int) {
	matched, at := p.backtrack(t.steps[:t.required], line, e, 0, len(t.lead), toProtocol)
	if matched < t.required && t.unquotedRequest { // a malformed request has no protocol
		matched, at = p.backtrack(t.steps[:t.required], line, e, 0, len(t.lead), anywhere)
	}
	if e.Nanos = -1; matched < t.required || at < 0 {
		return matched
	}
	if matched, _ = p.backtrack(t.steps[:t.wanted], line, e, t.required, at, toProtocol); matched == t.wanted {
		return matched
	}
	e.Nanos = -1
	return t.matchShort(p, line, e, at)
}

// backtrack is like advance, but when a step fails, it tries the text before it with a later end.
func (p *Parser) backtrack(steps []step, line []byte, e *Entry, first, at int, how attempt) (reached, next int) {
	reached, next = p.advance(steps, line, e, first, at, how)
	for i, retries := reached, maxRetries; reached < len(steps) && retries > 0; {
		if i--; i < first {
			break
		}
		if s := &steps[i]; s.kind <= requestStep && len(s.literal) > 0 {
			retries--
			if end := s.find(line, p.spans[i].end+1); end >= 0 {
				p.spans[i].end = end
				reached, next = p.advance(steps, line, e, i+1, end+len(s.literal), how)
				i = reached
			}
		}
	}
	return reached, next
}

// advance takes the steps from i on, beginning at an index of the line. It returns
// the step that failed, or else their number, and the index at which that begins, or -1.
func (p *Parser) advance(steps []step, line []byte, e *Entry, i, at int, how attempt) (reached, next int) {
	spans := p.spans[:len(steps)]
	for ; uint(i) < uint(len(steps)); i++ {
		s, rest := &steps[i], line[at:]
		if m := &p.stretch; m.from == s && bytes.HasPrefix(rest, m.text) {
			i, at, e.Second = s.toTime, at+len(m.text), m.second
			continue
		}
		n := 0
		switch s.kind {
		case textStep, requestStep:
			if s.toEnd && endingDuration(steps, rest, e) {
				return len(steps), -1
			}
			if len(rest) > 0 && rest[0] == '-' && s.afterDash && s.shortLiteralAt(rest[1:]) {
				n = 1
			} else if n = bytes.IndexByte(rest, s.first); !s.plain || n <= 0 || !s.shortLiteralAt(rest[n:]) || rest[n-1] == '\\' {
				from := at
				if s.kind == requestStep && how != anywhere {
					from += protocolEnd(rest)
				}
				if n = s.find(line, from) - at; n < 0 {
					return i, at
				}
			}
			spans[i] = span{at, at + n}
			at += n + len(s.literal)
			continue
		case wordStep:
			n = indexEither(rest, s.first, ' ')
		case capturesStep:
			n = capturesEnd(rest)
		case durationStep:
			if e.Nanos, n = duration(rest, s.unit); s.endsLine && n < len(rest) {
				n = 0
			}
		case timeStep:
			e.Second, n = p.clock.any(rest)
		case sizeStep:
			if e.Size, n = number(rest); n == 0 && s.signed {
				e.Size, n = afterPlus(rest)
			}
		case statusStep:
			if e.Status, n = status(rest); n == 1 && s.signed && bytes.HasPrefix(rest, []byte("-1")) {
				n = 2
			}
		}
		if n == 0 && s.kind >= durationStep {
			return i, at
		}
		spans[i] = span{at, at + n}
		if rest = rest[n:]; len(s.literal) == 0 && s.last || !s.literalAt(rest) {
			// The rest is not ours to check, but the value must not go on.
			if i == len(steps)-1 && (len(rest) == 0 || len(s.literal) == 0 && rest[0] <= ' ' || len(s.literal) > 0 && rest[0] == s.first) {
				return len(steps), -1
			}
			return i, at
		}
		if at += n + len(s.literal); s.stretchFrom > 0 && how == firstTry {
			m := &p.stretch
			m.from, m.text, m.second = &steps[s.stretchFrom], append(m.text[:0], line[spans[s.stretchFrom].start:at]...), e.Second
		}
	}
	return len(steps), at
}

// endingDuration reads the last step from the end of a line, which spares the text before it.
func endingDuration(steps []step, rest []byte, e *Entry) bool {
	before, start := &steps[len(steps)-2], len(rest)
	for start > 0 && rest[start-1]-'.' <= '9'-'.' {
		start--
	}
	at := start - len(before.literal)
	if at < 1 || rest[at-1] == '\\' || !before.literalAt(rest[at:]) {
		return false
	}
	nanos, n := duration(rest[start:], steps[len(steps)-1].unit)
	if n == 0 || start+n < len(rest) {
		return false
	}
	e.Nanos = nanos
	return true
}

// matchShort takes what there is of the optional steps, in a line that ends early.
func (t *template) matchShort(p *Parser, line []byte, e *Entry, at int) (matched int) {
	matched, at = p.advance(t.steps[:t.wanted], line, e, t.required, at, anywhere)
	if matched == t.wanted {
		return matched
	}
	if kind := t.steps[matched].kind; kind > requestStep {
		if kind == durationStep {
			e.Nanos = -1
		}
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
