package logformat

import (
	"bytes"
	"errors"
	"slices"
	"time"
)

var errTemplate = errors.New("it does not match the format")

// template is a compiled format string. It reads a line as far as the last variable that is needed.
type template struct {
	dialect *dialect
	// lead is the text before the first variable.
	lead  []byte
	steps []step
	// A line must match the first required steps, which have its time, size and status. The first
	// decisive ones may change whether or when it counts. Up to wanted, they give what they can.
	required, decisive, wanted int

	// found says which roles have a variable.
	found       [roles]bool
	stepOfField map[string]int
	bindings    []binding
	rules       []rule
	jsonEscapes bool

	// timed says that a variable or a rule gives the duration.
	timed          bool
	duration       durationPlace
	durationCaveat string

	stampsStart bool
	// timeParts are those that the steps of kind timePieceStep read together.
	timeParts partSet
	timeIsUTC bool
	timeError error
}

// fieldRole stands in a binding for one of Need.Fields.
const fieldRole = roles

// binding says that the steps from first to last hold the value for a role, or for one of Need.Fields.
type binding struct {
	role        role
	field       int
	first, last int
	form        form
	// followsText is set on a path that shares its step with what stands before it.
	followsText bool
}

// durationPlace says how a template finds the duration.
type durationPlace struct {
	source durationSource
	step   int
	unit   time.Duration
}

type durationSource uint8

const (
	fromNowhere durationSource = iota // there is none, or it is not needed
	fromStep
	// fromLineEnd is for a duration that follows the agent and ends the line. Reading it from
	// the end spares the referer and the agent. Without that, a replay with routes takes 9 % more.
	fromLineEnd
)

// A rule works out what no one variable says.
type rule struct {
	variables     []string
	givesDuration bool
	// apply gets a value for each of the variables, which is nil if the format or the line lacks it.
	// Its error refuses the line.
	apply func(p *Parser, values [][]byte, e *Entry) error

	// steps has the step of each variable, or -1.
	steps []int
}

func (t *template) has(field string) bool {
	_, found := t.variableFor(field)
	return found
}

func (t *template) read(p *Parser, line []byte, e *Entry) error {
	m := &p.matcher
	e.Status = 0
	e.Size = 0
	e.Sizeless = false
	m.line = line
	m.entry = e
	at, ok := m.matchRequired(t, p.indented)
	if !ok {
		return errTemplate
	}
	if t.timeParts != 0 {
		stamp, err := m.time.instant(t.timeParts, t.zone())
		if err != nil {
			return err
		}
		e.stamp = stamp
	}
	if e.Sizeless {
		p.findings |= foundEarlyLine
	}
	e.Sizeless = e.Sizeless || !t.found[sizeRole]
	e.Untimed = !t.timed

	matched := t.required
	if t.wanted > t.required {
		matched = m.matchOptional(t, at)
	}
	switch {
	case t.duration.source == fromLineEnd && at != lineEnded:
		t.setDuration(t.durationAtEnd(line[at:]), e)
	case t.duration.source == fromStep && t.duration.step < matched:
		t.setDuration(m.value(t.duration.step, t.duration.step), e)
	}
	for i := range t.bindings {
		b := &t.bindings[i]
		if b.last < matched {
			t.fill(p, b, m.value(b.first, b.last), e)
		}
	}
	if len(t.rules) == 0 {
		return nil
	}
	return t.applyRules(p, matched, e)
}

// durationAtEnd returns the number that ends a line, if the right literal stands before it.
func (t *template) durationAtEnd(rest []byte) []byte {
	start := len(rest)
	for start > 0 && isDigitOrDot(rest[start-1]) {
		start--
	}
	agent := &t.steps[len(t.steps)-2]
	literalAt := start - len(agent.literal)
	if literalAt < 0 || !agent.literalAt(rest[literalAt:]) || isEscaped(rest, literalAt) {
		return nil
	}
	return rest[start:]
}

func (t *template) setDuration(value []byte, e *Entry) {
	nanos := wholeDuration(value, t.duration.unit)
	if t.stampsStart {
		e.nanosAfterStamp = nanos
	}
	isEarly := startsWith(value, '+') // see earlySize
	if isEarly {
		e.Untimed = true
	} else {
		e.Nanos = nanos
	}
}

func (t *template) applyRules(p *Parser, matched int, e *Entry) error {
	m := &p.matcher
	for i := range t.rules {
		r := &t.rules[i]
		m.ruleValues = m.ruleValues[:0]
		for _, step := range r.steps {
			var value []byte
			if 0 <= step && step < matched {
				value = m.value(step, step)
			}
			m.ruleValues = append(m.ruleValues, value)
		}
		err := r.apply(p, m.ruleValues, e)
		if err != nil {
			return err
		}
	}
	return nil
}

// fill puts a value where it belongs in the entry.
func (t *template) fill(p *Parser, b *binding, value []byte, e *Entry) {
	if t.jsonEscapes {
		value = p.unescaped(value)
	}
	switch b.role {
	case hostRole:
		e.Host = b.host(value)
	case methodRole:
		e.Method = leadingName(value)
	case pathRole:
		e.Path = b.path(value)
	case clientRole:
		e.peer = b.peer(value)
	case forwardedRole:
		e.forwarded = b.forwarded(value)
	case agentRole:
		e.Agent = value
	case refererRole:
		e.Referer = value
	case fieldRole:
		if b.form == markedIfTLS {
			value = bytes.TrimSuffix(value, []byte("~"))
		}
		e.Fields[b.field] = value
	}
}

func (b *binding) host(value []byte) []byte {
	switch b.form {
	case requestLine:
		host, _ := splitURL(requestTarget(value))
		return host
	case addressAndPort:
		return leadingName(withoutPort(value))
	}
	return leadingName(value)
}

func (b *binding) path(value []byte) []byte {
	switch {
	case b.form == requestLine:
		value = requestTarget(value)
	case b.followsText:
		value = value[indexOrEnd(value, '/'):]
	}
	return pathOf(value)
}

func (b *binding) peer(value []byte) []byte {
	if b.form != addressAndPort {
		return value
	}
	// In the first step, a logger may have put other words before it.
	lastWord := value[bytes.LastIndexByte(value, ' ')+1:]
	return withoutPort(lastWord)
}

func (b *binding) forwarded(value []byte) []byte {
	var separator string
	switch b.form {
	case capturedHeaders:
		value = bytes.Trim(value, "{} ")
		separator = "|"
	case unnamedHeader:
		separator = `" "`
	default:
		return value
	}
	var headers listPicker
	for more := true; more; {
		var header []byte
		header, value, more = bytes.Cut(value, []byte(separator))
		headers.offer(header)
	}
	return headers.only()
}

// leadingName returns the host or the method that a value starts with, as in "$host$request_uri".
func leadingName(value []byte) []byte {
	for i, b := range value {
		if isSpace(b) || b == '"' || b == '/' {
			return value[:i]
		}
	}
	return value
}

// withoutPort is for a value that is known to have one.
func withoutPort(value []byte) []byte {
	return value[:max(0, bytes.LastIndexByte(value, ':'))]
}

// firstFit reads a line by the first template that fits it.
type firstFit []*template

func (f firstFit) read(p *Parser, line []byte, e *Entry) error {
	for _, t := range f {
		err := t.read(p, line, e)
		if err != errTemplate { //nolint:errorlint // it is never wrapped here, and most of Envoy's lines meet it twice
			return err
		}
	}
	return errTemplate
}

func (f firstFit) has(field string) bool {
	return slices.ContainsFunc(f, func(t *template) bool { return t.has(field) })
}
