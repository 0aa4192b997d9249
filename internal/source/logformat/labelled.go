package logformat

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

var (
	errNoNames = errors.New("it lacks the usual fields of a request: name yours after json, logfmt or ltsv, " +
		`as in format = "json size=NAME status=NAME"`)
	errNoSizeName = errors.New("it lacks the field that format names for the size")
)

// A syntax is a way of writing fields with their labels.
type syntax struct {
	name string
	// fits is a quick look at whether a line is in this syntax. If it is not, the error is errOther.
	fits     func(line []byte) bool
	errOther error
	// scan notes the values of some labels in the parser, and reports whether the line is whole.
	scan func(p *Parser, line []byte, root *label) bool
	// hasEscapes says that values are decoded like JSON's strings.
	hasEscapes bool
	// hostIsPeer is set if the label host is the client's address, unless another field gives that.
	hostIsPeer bool
}

// labelled reads lines whose fields are known by their names, in any syntax.
type labelled struct {
	syntax *syntax
	root   label
	need   Need
	// named are the roles whose field the user has named.
	named [roles]bool
	// guessing is set under auto, where a size alone does not make a request.
	guessing bool
}

// roleWords are what a user may name a field for. A start is a time that tells when the request began.
var roleWords = map[string]role{
	"time": timeRole, "start": timeRole, "size": sizeRole, "status": statusRole, "duration": durationRole,
	"vhost": hostRole, "method": methodRole, "path": pathRole, "client": clientRole, "forwarded": forwardedRole,
	"agent": agentRole, "referer": refererRole,
}

func newGuessingLabelled(s *syntax, need *Need) *labelled {
	f := &labelled{syntax: s, need: *need, guessing: true}
	f.lookFor(s.usualNames(), startNames)
	return f
}

// newLabelled takes settings such as "size=out.bytes", which replace the usual names.
func newLabelled(s *syntax, settings []string, need *Need) (*labelled, error) {
	f := &labelled{syntax: s, need: *need}
	names := s.usualNames()
	starts := startNames
	for _, setting := range settings {
		word, name, _ := strings.Cut(setting, "=")
		word = strings.ToLower(word)
		r, known := roleWords[word]
		if !known || name == "" {
			return nil, fmt.Errorf("after %s, %.80q must be one of time=, start=, size=, status=, duration=, vhost=, "+
				"method=, path=, client=, forwarded=, agent= or referer= and a field's name", s.name, setting)
		}
		bare, unit, hasUnit := strings.Cut(name, ":")
		if r == durationRole && hasUnit && (bare == "" || smallUnit(unit) == 0) {
			return nil, fmt.Errorf("after %s, %.80q must be a field's name and :s, :ms, :us or :ns", s.name, setting)
		}
		if word == "start" {
			starts = []string{name}
		}
		names[r] = []string{name}
		f.named[r] = true
	}
	f.lookFor(names, starts)
	return f, nil
}

func (s *syntax) usualNames() roleNames {
	names := usualNames
	if s.hostIsPeer {
		host := []string{"host"}
		others := slices.DeleteFunc(slices.Clone(names[hostRole]), func(name string) bool { return name == "host" })
		names[hostRole] = slices.Concat(others, host)
		names[clientRole] = slices.Concat(peerNames, laterPeerNames, host, names[forwardedRole])
	}
	return names
}

// lookFor makes the labels for all that is needed.
func (f *labelled) lookFor(names roleNames, starts []string) {
	for r := range roles {
		// A method and a path show that a line is a request, and a client that a host is none.
		tellsOfOthers := r == methodRole || r == pathRole || (r == clientRole && f.syntax.hostIsPeer)
		if !f.need.reads(r) && !tellsOfOthers {
			continue
		}
		for i, name := range names[r] {
			u := &use{name: name, slot: slot(r), rank: len(names[r]) - i, isStart: slices.Contains(starts, name)}
			if r == durationRole {
				u.name, u.unit = durationName(name)
			}
			f.root.add(u.name, u)
		}
	}

	for _, name := range messageNames {
		f.root.add(name, &use{slot: messageSlot, rank: 1})
	}
	f.root.add("logger", &use{slot: loggerSlot, rank: 1})
	for i := range servers {
		if servers[i].only != nil && servers[i].only != f.syntax {
			continue
		}
		for _, name := range servers[i].signs {
			f.root.add(name, &use{slot: serverSlot, rank: len(servers) - i, server: &servers[i]})
		}
	}
	for i, name := range f.need.Fields {
		f.root.add(name, &use{slot: firstFieldSlot + slot(i), rank: 1})
	}
}

// durationName takes the unit from "took:ms", from the usual names or from "took_ms". It is 0 if there is none.
func durationName(word string) (name string, unit time.Duration) {
	name, given, _ := strings.Cut(word, ":")
	for _, usual := range usualNames[durationRole] {
		usualName, usualUnit, _ := strings.Cut(usual, ":")
		if strings.EqualFold(usualName, name) {
			return usualName, smallUnit(cmp.Or(given, usualUnit))
		}
	}
	ending := name[strings.LastIndexByte(name, '_')+1:]
	return name, smallUnit(cmp.Or(given, ending))
}

// smallUnit returns a unit of up to a second by its name, or 0.
func smallUnit(name string) time.Duration {
	if units[name] > time.Second {
		return 0
	}
	return units[name]
}

func (*labelled) has(field string) bool { return isPlainName(field) }

func (f *labelled) read(p *Parser, line []byte, e *Entry) error {
	if !f.syntax.fits(line) {
		return f.syntax.errOther
	}
	v := &p.values
	v.reset(int(firstFieldSlot) + len(f.need.Fields))
	whole := f.syntax.scan(p, line, &f.root)
	// A line that breaks off is good enough if it got as far as what matters.
	hasEssentials := v.has(slot(timeRole)) && v.has(slot(sizeRole)) && v.has(slot(statusRole))
	if !whole && !hasEssentials {
		return f.syntax.errOther
	}

	hasStatus := f.readStatus(v, line, e)
	err := f.checkRequest(v, line, hasStatus)
	if err != nil {
		return err
	}
	err = readSize(v, line, e)
	if err != nil {
		return err
	}
	f.readDuration(p, line, e)
	err = readTime(p, line, e)
	if err != nil {
		return err
	}
	if p.readsText {
		f.readText(p, line, e)
	}
	return nil
}

func (f *labelled) readStatus(v *values, line []byte, e *Entry) (found bool) {
	e.Status = 0
	if !v.has(slot(methodRole)) && !f.named[statusRole] && v.isFrom(slot(statusRole), vagueStatus) {
		return false
	}
	code, length := status(v.text(line, slot(statusRole)))
	e.Status = code
	return length > 0
}

// checkRequest returns nil if a line is a request.
func (f *labelled) checkRequest(v *values, line []byte, hasStatus bool) error {
	hasSize := v.has(slot(sizeRole))
	byServer := undecided
	if v.server().classify != nil {
		byServer = v.server().classify(v, line)
	}
	switch {
	case byServer == isTCP:
		return errConnection
	case hasSize && (hasStatus || !f.guessing):
		return nil
	case isFromOtherLogger(v, line):
		return ErrNoRequest
	}

	hasMethod := v.has(slot(methodRole))
	statusIsOfRequest := hasMethod || v.has(slot(pathRole)) || f.named[statusRole]
	request := byServer == isRequest || (hasSize && hasMethod) || (hasStatus && statusIsOfRequest)
	switch {
	case request && f.named[sizeRole]:
		return errNoSizeName
	case request:
		return nil
	case v.has(messageSlot) && (byServer == isMessage || !hasClues(line)):
		return ErrNoRequest
	}
	return errNoNames
}

// isFromOtherLogger knows Caddy's errors and debug messages, which have all of their request but its size.
func isFromOtherLogger(v *values, line []byte) bool {
	logger := v.text(line, loggerSlot)
	return bytes.HasPrefix(logger, []byte("http.")) && !bytes.HasPrefix(logger, []byte("http.log.access"))
}

func readSize(v *values, line []byte, e *Entry) error {
	text := v.text(line, slot(sizeRole))
	size, length := number(text)
	if length != len(text) && !bytes.EqualFold(text, []byte("null")) {
		e.Size = 0
		e.Sizeless = earlySize(text) == len(text)
		if e.Sizeless {
			return nil
		}
		return errSize
	}
	e.Size = size
	e.Sizeless = !v.has(slot(sizeRole))

	if v.isFrom(slot(sizeRole), declaredSize) && hasNoBody(v.text(line, slot(methodRole)), e.Status) {
		e.Size = 0
	}
	return nil
}

func hasNoBody(method []byte, status int) bool {
	return string(method) == "HEAD" || status == 204 || status == 304
}

// readTime comes after the duration, which it adds to a start.
func readTime(p *Parser, line []byte, e *Entry) error {
	v := &p.values
	found := v.slots[timeRole]
	if found.use == nil {
		return nil
	}
	// The time finds its own end, which in logfmt may be after a space.
	text := line[found.start:]
	if startsWith(text, '[') {
		text = text[1:]
	}
	stamp, length := p.clock.read(text)
	if length == 0 {
		return errTime
	}
	e.stamp = stamp
	if found.use.isStart || v.server().stampsStart {
		e.nanosAfterStamp = e.Nanos
	}
	return nil
}

func (f *labelled) readDuration(p *Parser, line []byte, e *Entry) {
	v := &p.values
	named := f.named[durationRole]
	if !v.has(slot(durationRole)) {
		e.Untimed = !named
		return
	}
	e.Untimed = false
	text := v.text(line, slot(durationRole))
	switch {
	case !startsWithDigit(text):
		// A request with no duration has "-", -1 or null. A word shows that the name means something else.
		isNone := v.isBlank(line, slot(durationRole)) || text[0] == '-'
		e.Untimed = !named && !isNone
	case !isDigit(text[len(text)-1]):
		nanos, hasUnit := durationWithUnit(text)
		e.Nanos = nanos
		e.Untimed = !named && !hasUnit
	case named:
		e.Nanos = wholeDuration(text, cmp.Or(v.durationUnit(), time.Second))
	case unitIsCertain(p, text):
		e.Nanos = wholeDuration(text, v.durationUnit())
	default:
		e.Untimed = true
	}
}

// durationUnit returns the unit that the duration's name or the server gives, or 0.
func (v *values) durationUnit() time.Duration {
	u := v.slots[durationRole].use
	if u.unit != 0 {
		return u.unit
	}
	return v.server().units[u.name]
}

// unitIsCertain is for a bare number under one of the usual names. If it is not, the parser notes why.
func unitIsCertain(p *Parser, number []byte) bool {
	v := &p.values
	unit := v.durationUnit()
	isWholeSeconds := unit == time.Second && isWholeNumber(number)
	switch {
	case isWholeSeconds && v.server().wholeIsOtherUnit && v.slots[durationRole].use.unit == 0:
		if string(number) != "0" {
			p.findings |= foundWholeNumber
		}
		return false
	case unit == 0, isWholeSeconds && len(number) > 3: // so many seconds are some other unit under the usual name
		p.findings |= foundNoUnit
		return false
	}
	return true
}

func (f *labelled) readText(p *Parser, line []byte, e *Entry) {
	v := &p.values
	if f.need.Method {
		e.Method = firstWord(f.text(p, line, slot(methodRole)))
	}
	if f.need.Path || f.need.Host {
		e.Host, e.Path = splitURL(targetOf(f.text(p, line, slot(pathRole))))
	}
	hostIsPeer := f.syntax.hostIsPeer && v.slots[hostRole].span == v.slots[clientRole].span
	if f.need.Host && v.has(slot(hostRole)) && !hostIsPeer {
		e.Host = f.text(p, line, slot(hostRole))
	}
	if f.need.Client {
		e.peer = f.text(p, line, slot(clientRole))
		e.forwarded = f.text(p, line, slot(forwardedRole))
	}
	if f.need.Agent {
		e.Agent = f.text(p, line, slot(agentRole))
	}
	if f.need.Referer {
		e.Referer = f.text(p, line, slot(refererRole))
	}
	for i := range e.Fields {
		e.Fields[i] = f.text(p, line, firstFieldSlot+slot(i))
	}
}

// text returns a slot's decoded value, or nil if it has none.
func (f *labelled) text(p *Parser, line []byte, s slot) []byte {
	if p.values.isNull(line, s) {
		return nil
	}
	text := p.values.text(line, s)
	if f.syntax.hasEscapes {
		return p.unescaped(text)
	}
	return text
}

// targetOf takes a field that is either a request's target or its whole first line.
func targetOf(field []byte) []byte {
	isWholeLine := !startsWith(field, '/') && len(firstWord(field)) < len(field)
	if isWholeLine {
		return requestTarget(field)
	}
	return field
}
