package logformat

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// place is the step in which a variable is read. Variables with no literal
// between them share a step.
type place struct {
	step int
	// after is the variable that it follows at once, and before says that one follows it.
	after  string
	before bool
}

// builtIn compiles one of our own formats. Their unquoted fields have no spaces,
// which tells them from each other.
func (d *dialect) builtIn(format string, need *Need) *template {
	t, err := d.compile(format, need)
	if err != nil {
		panic(err)
	}
	// The first field takes in what a logger may have put before the line.
	for i := 1; i < len(t.steps); i++ {
		s := &t.steps[i]
		quoted := bytes.HasSuffix(t.steps[i-1].literal, []byte(`"`)) && bytes.HasPrefix(s.literal, []byte(`"`))
		if s.kind == textStep && !s.list && !quoted && len(s.literal) > 0 {
			s.kind = wordStep
		}
	}
	return t
}

// compile makes the steps from the format alone, so that what is needed
// changes only how many of them are taken after the required ones.
func (d *dialect) compile(format string, need *Need) (*template, error) {
	tokens := d.split(format)
	best := d.choose(tokens)
	t := &template{dialect: d, lead: []byte(tokens[0].literal), places: map[string]place{}}
	places := make([]place, len(tokens))
	for i := 1; i < len(tokens); i++ {
		s := d.step(tokens[i], i, &best)
		if last := len(t.steps) - 1; last >= 0 && t.steps[last].kind <= requestStep && len(t.steps[last].literal) == 0 {
			if s.kind >= timeStep {
				return nil, fmt.Errorf("nothing separates %s from %s", tokens[i].name, tokens[i-1].name)
			}
			t.steps[last].literal = s.literal
			places[i], places[i-1].before = place{step: last, after: tokens[i-1].name}, true
			continue
		}
		places[i].step = len(t.steps)
		if t.steps = append(t.steps, s); s.kind >= timeStep {
			t.required = len(t.steps)
		}
	}
	if t.required == 0 {
		t.required = len(t.steps)
	}
	for i := len(tokens) - 1; i > 0; i-- {
		if p := places[i]; p.after == "" && (!p.before || tokens[i].name == "$uri") {
			t.places[tokens[i].name] = p
		}
	}
	for i := range t.steps {
		s := &t.steps[i]
		s.finish(i == len(t.steps)-1)
		t.unquotedRequest = t.unquotedRequest || s.kind == requestStep
	}

	for r, i := range best {
		if i == 0 {
			continue
		}
		// Only a path shows where it starts, as in $host$request_uri.
		if p := places[i]; p.after == "" || role(r) == pathRole {
			t.found[r] = true
			t.bind(role(r), d.meanings[tokens[i].name], p, need)
		} else if (role(r) == hostRole || role(r) == methodRole) && need.reads(role(r)) {
			return nil, fmt.Errorf("nothing separates %s from %s", tokens[i].name, p.after)
		}
	}
	for i, field := range need.Fields {
		if p, name, ok := t.place(field); ok {
			t.bindings = append(t.bindings, binding{first: p.step, last: p.step, field: i, frontend: d == haproxy && name == "%ft"})
		}
	}
	t.wanted = max(t.wanted, t.required)
	for _, b := range t.bindings {
		t.wanted = max(t.wanted, b.last+1)
	}
	t.markStretch()
	t.markEnd()
	return t, nil
}

// markStretch finds the steps before the time that can be passed over with it.
func (t *template) markStretch() {
	at := slices.IndexFunc(t.steps, func(s step) bool { return s.kind == timeStep })
	// Another literal could be the start of a zone or a fraction, and so a longer time.
	if at < 0 || t.steps[at].first != ']' && t.steps[at].first != '"' {
		return
	}
	from := at + 1
	for i := at; i > 0 && (i == at || t.steps[i].plain) && !t.binds(i); i-- {
		from = i
	}
	if from < at {
		t.steps[from].toTime, t.steps[at].stretchFrom = at, from
	}
}

// markEnd finds the optional text that can be passed over for a duration at the line's end.
func (t *template) markEnd() {
	last := len(t.steps) - 1
	if last < 0 || !t.steps[last].endsLine {
		return
	}
	for i := last - 1; i >= t.required && t.steps[i].plain && !t.binds(i); i-- {
		t.steps[i].toEnd, t.steps[i+1].toEnd = true, false
	}
}

// binds reports whether a step's value is needed.
func (t *template) binds(step int) bool {
	return slices.ContainsFunc(t.bindings, func(b binding) bool { return b.first <= step && step <= b.last })
}

// choose returns the index of the token to read for each role, or 0.
func (d *dialect) choose(tokens []token) (best [roles]int) {
	var ranks [roles]int
	for i, t := range tokens {
		m := d.meanings[t.name]
		if m.rank > ranks[m.role] {
			best[m.role], ranks[m.role] = i, m.rank
		}
		if m.request && m.rank > ranks[pathRole] {
			best[pathRole], ranks[pathRole] = i, m.rank
		}
	}
	if d == alb { // whose requests have the whole URL
		best[hostRole] = best[pathRole]
	}
	return best
}

func (d *dialect) step(t token, index int, best *[roles]int) step {
	name, m := strings.ToLower(t.name), d.meanings[t.name]
	s := step{
		literal: []byte(t.literal), signed: d == haproxy,
		port: strings.HasSuffix(name, "_port") || t.name == "%cp" || d == apache && strings.HasSuffix(t.name, "p"),
		list: strings.HasPrefix(name, "$upstream_") || strings.Contains(name, "forwarded"),
	}
	switch {
	case index == best[timeRole]:
		s.kind = timeStep
	case index == best[sizeRole]:
		s.kind = sizeStep
	case index == best[statusRole]:
		s.kind = statusStep
	case m.request && !strings.HasPrefix(t.literal, `"`):
		s.kind = requestStep
	case d == haproxy && (name == "%hr" || name == "%hs"):
		s.kind, s.literal = capturesStep, []byte(strings.TrimPrefix(t.literal, " "))
	}
	s.spaced = m.role == agentRole
	return s
}

// bind notes where the value of a role is, if it is needed.
func (t *template) bind(r role, m meaning, p place, need *Need) {
	b := binding{role: r, first: p.step, last: p.step, unit: m.unit, request: m.request, glued: p.after != ""}
	s := &t.steps[p.step]
	switch {
	case r == durationRole && t.dialect == alb:
		b.last += 2 // the times of the request, the target and the response
	case r == durationRole && p.step >= t.required && !p.before && need.Duration:
		// Its shape helps to find it, where that can reject no line.
		s.kind, s.unit, s.endsLine = durationStep, m.unit, s.last && len(s.literal) == 0 && t.steps[p.step-1].spaced
		t.wanted = p.step + 1
		return
	case r == clientRole && t.dialect == alb:
		b.port = true
	case (r == clientRole || r == hostRole) && string(s.literal) == ":" && !s.last && t.steps[p.step+1].port:
		b.last, b.port = b.last+1, true
	}
	if r >= durationRole && need.reads(r) {
		t.bindings = append(t.bindings, b)
	}
}

// place finds the variable that a user means by a field.
func (t *template) place(field string) (p place, name string, ok bool) {
	names := t.dialect.names(field)
	if i := slices.IndexFunc(names, func(name string) bool { _, ok := t.places[name]; return ok }); i >= 0 {
		return t.places[names[i]], names[i], true
	}
	return place{}, "", false
}

func (t *template) has(field string) bool {
	_, _, ok := t.place(field)
	return ok
}
