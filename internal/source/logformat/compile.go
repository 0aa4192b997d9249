package logformat

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"
)

// variables is what a dialect's rules may know of a format.
type variables struct {
	tokens []token
	// time is the name of the one that is read as the time, if it is not in a layout.
	time string
}

// index returns the place of a variable among the tokens, or -1.
func (v *variables) index(name string) int {
	return slices.IndexFunc(v.tokens, func(t token) bool { return t.name == name })
}

func (v *variables) has(name string) bool { return v.index(name) >= 0 }

// follows reports whether a token follows the one before it with no text between them.
func (v *variables) follows(i int) bool { return i > 0 && v.tokens[i-1].after == "" }

// compiler makes a template of a format string.
type compiler struct {
	variables
	t    *template
	need *Need
	// chosen has the token that is read in each role, or -1.
	chosen [roles]int
	// timePieces are the tokens that make up the time, if it is in layouts.
	timePieces []int
	// stepOf has the step of each token. Texts with nothing between them share one.
	stepOf []int
}

// compile makes the steps from the format alone, so that what is needed changes
// only how many of them are taken after those that decide what a line counts as.
func compile(d *dialect, format string, need *Need) (*template, error) {
	lead, tokens := d.split(format)
	c := compiler{
		variables: variables{tokens: tokens},
		t:         &template{dialect: d, lead: []byte(lead), stepOfField: map[string]int{}},
		need:      need,
	}
	c.chooseVariables()
	c.chooseTime()
	err := c.makeSteps()
	if err != nil {
		return nil, err
	}
	c.nameFields()
	c.addRules()
	c.addDuration()
	err = c.bindTexts()
	if err != nil {
		return nil, err
	}
	c.bindFields()
	c.t.markRepeat()
	for i := range c.t.steps {
		c.t.steps[i].finish()
	}
	return c.t, nil
}

// compileLayouts compiles the layouts of a built-in format.
func compileLayouts(d *dialect, layouts []string, need *Need) firstFit {
	var templates firstFit
	for _, layout := range layouts {
		templates = append(templates, compileLayout(d, layout, need))
	}
	return templates
}

// compileLayout compiles one of our own formats. Their unquoted fields have no
// spaces, which tells them from each other.
func compileLayout(d *dialect, layout string, need *Need) *template {
	t, err := compile(d, layout, need)
	if err != nil {
		panic(err) // every test compiles them all
	}
	// The first step stays as it is, and takes in what a logger may have put before the line.
	for i := 1; i < len(t.steps); i++ {
		s := &t.steps[i]
		isQuoted := bytes.HasSuffix(t.steps[i-1].literal, []byte(`"`)) && startsWith(s.literal, '"')
		if s.kind == textStep && !s.isList && !isQuoted && len(s.literal) > 0 {
			s.kind = wordStep
		}
	}
	return t
}

func (c *compiler) chooseVariables() {
	for r, names := range c.t.dialect.names {
		c.chosen[r] = -1
		best := slices.IndexFunc(names, c.has)
		if best >= 0 {
			c.chosen[r] = c.index(names[best])
		}
	}
}

// chooseTime takes a variable with the whole time if there is one, and otherwise
// pieces in layouts that together name a second. The end is better than the start.
func (c *compiler) chooseTime() {
	t := c.t
	if c.chosen[timeRole] >= 0 {
		c.time = c.tokens[c.chosen[timeRole]].name
		t.stampsStart = slices.Contains(t.dialect.startTimes, c.time)
		return
	}
	for _, ofStart := range []bool{false, true} {
		pieces, parts := c.piecesOfTime(ofStart)
		if parts.namesASecond() {
			c.timePieces = pieces
			t.timeParts = parts
			t.stampsStart = ofStart
			t.timeIsUTC = c.tokens[pieces[0]].time.isUTC
			return
		}
	}

	var unread []string
	for _, token := range c.tokens {
		if token.time != nil {
			unread = append(unread, token.name)
		}
	}
	if len(unread) > 0 {
		t.timeError = fmt.Errorf("format: its time %.200s cannot be read, "+
			"as it lacks a part from the year to the second or has an unknown conversion: log a whole time, as with %s",
			strings.Join(unread, " "), t.dialect.wholeTime())
	}
}

func (d *dialect) wholeTime() string {
	if len(d.startTimes) > 0 {
		return d.startTimes[0]
	}
	return apacheTime
}

// piecesOfTime returns the tokens that add something to the time of a request's start, or of its end.
func (c *compiler) piecesOfTime(ofStart bool) (pieces []int, parts partSet) {
	zoneParts := partSet(0).with(zoneOffset).with(zoneName)
	for i, token := range c.tokens {
		if !c.hasLayout(i) {
			continue
		}
		own := token.time.layout.parts
		belongs := token.time.isStart == ofStart || own&^zoneParts == 0
		if belongs && own&^parts != 0 {
			pieces = append(pieces, i)
			parts |= own
		}
	}
	return pieces, parts
}

// hasLayout reports whether a token is a time in a layout that can be read, and whose start can be found.
func (c *compiler) hasLayout(i int) bool {
	variable := c.tokens[i].time
	if variable == nil || variable.layout == nil {
		return false
	}
	return !c.follows(i) || c.hasLayout(i-1)
}

// makeSteps makes a step of each variable, and requires those up to the last that is counted.
func (c *compiler) makeSteps() error {
	t := c.t
	for i, token := range c.tokens {
		s := c.stepFor(i)
		last := len(t.steps) - 1
		sharesStep := c.follows(i) && t.steps[last].isText()
		switch {
		case sharesStep && s.isCounted():
			return fmt.Errorf("nothing separates %s from %s", token.name, c.tokens[i-1].name)
		case sharesStep:
			t.steps[last].literal = s.literal
			t.steps[last].name += token.name
		default:
			t.steps = append(t.steps, s)
		}
		c.stepOf = append(c.stepOf, len(t.steps)-1)
		if s.isCounted() {
			t.required = len(t.steps)
		}
	}
	if t.required == 0 {
		t.required = len(t.steps)
	}
	last := &t.steps[len(t.steps)-1]
	last.endsFormat = len(last.literal) == 0
	t.decisive = t.required
	t.wanted = t.required
	t.found[sizeRole] = c.chosen[sizeRole] >= 0
	t.found[statusRole] = c.chosen[statusRole] >= 0
	return nil
}

func (c *compiler) stepFor(i int) step {
	token := c.tokens[i]
	s := step{name: token.name, literal: []byte(token.after), isList: isList(token.name)}
	form := c.t.dialect.forms[token.name]
	switch {
	case i == c.chosen[timeRole]:
		s.kind = timeStep
	case i == c.chosen[sizeRole]:
		s.kind = sizeStep
	case i == c.chosen[statusRole]:
		s.kind = statusStep
	case slices.Contains(c.timePieces, i):
		s.kind = timePieceStep
		s.layout = token.time.layout
	case c.hasLayout(i):
		s.kind = otherTimeStep
		s.layout = token.time.layout
	case form == requestLine && !strings.HasPrefix(token.after, `"`):
		s.kind = requestStep
	case form == capturedHeaders:
		s.kind = capturesStep
		s.literal = bytes.TrimPrefix(s.literal, []byte(" "))
	}
	return s
}

// startsStep and endsStep report whether a token is the first of its step, and the last.
func (c *compiler) startsStep(i int) bool { return i == 0 || c.stepOf[i-1] != c.stepOf[i] }
func (c *compiler) endsStep(i int) bool   { return i == len(c.tokens)-1 || c.stepOf[i+1] != c.stepOf[i] }

// nameFields notes the variables whose values can be told from their neighbours'.
func (c *compiler) nameFields() {
	for i, token := range slices.Backward(c.tokens) {
		// What follows $uri is the query.
		if c.startsStep(i) && (c.endsStep(i) || token.name == "$uri") {
			c.t.stepOfField[token.name] = c.stepOf[i]
		}
	}
}

// want has a step read in every line that has it.
func (t *template) want(step int) { t.wanted = max(t.wanted, step+1) }

// decideBy is like want, for a step that has a part in whether or when a line counts.
func (t *template) decideBy(step int) {
	t.decisive = max(t.decisive, step+1)
	t.want(step)
}

// requireUpTo refuses lines that end before a variable.
func (t *template) requireUpTo(name string) {
	t.required = t.stepOfField[name]
	t.decideBy(t.required - 1)
}

func (c *compiler) addRules() {
	t := c.t
	if t.dialect.rules == nil {
		return
	}
	t.rules = t.dialect.rules(&c.variables)
	for i := range t.rules {
		r := &t.rules[i]
		t.timed = t.timed || r.givesDuration
		for _, name := range r.variables {
			step := -1
			if c.has(name) {
				step = c.stepOf[c.index(name)]
			}
			r.steps = append(r.steps, step)
			t.decideBy(step)
		}
	}
}

func (c *compiler) addDuration() {
	t := c.t
	i := c.chosen[durationRole]
	if i < 0 || !c.startsStep(i) {
		c.noteUnreadDuration()
		return
	}
	name := c.tokens[i].name
	t.timed = true
	t.durationCaveat = t.dialect.caveats[name]

	step := c.stepOf[i]
	s := &t.steps[step]
	t.duration = durationPlace{step: step, unit: t.dialect.units[name]}
	if step >= t.required && c.endsStep(i) {
		s.kind = durationStep // its shape helps to find it, where that can reject no line
		followsAgent := i-1 == c.chosen[agentRole] && step > t.required
		s.mustEndLine = followsAgent && s.endsFormat
	}

	switch {
	case !c.need.Duration && !t.stampsStart:
	case s.mustEndLine:
		t.duration.source = fromLineEnd
	case t.stampsStart:
		t.duration.source = fromStep
		t.decideBy(step)
	default:
		t.duration.source = fromStep
		t.want(step)
	}
}

// noteUnreadDuration explains a variable that a user would take for the duration that the format lacks.
func (c *compiler) noteUnreadDuration() {
	for _, token := range c.tokens {
		caveat, has := c.t.dialect.caveats[token.name]
		if has && !c.t.timed {
			c.t.durationCaveat = caveat
		}
	}
}

// bindTexts notes where the needed host, method, path, addresses, agent and referer are.
func (c *compiler) bindTexts() error {
	for r := hostRole; r < roles; r++ {
		i := c.chosen[r]
		if i < 0 {
			continue
		}
		// Only a path shows where it starts, as in $host$request_uri.
		if !c.startsStep(i) && r != pathRole {
			if (r == hostRole || r == methodRole) && c.need.reads(r) && !c.need.lenient {
				return fmt.Errorf("nothing separates %s from %s", c.tokens[i].name, c.tokens[i-1].name)
			}
			continue
		}
		c.t.found[r] = true
		if c.need.reads(r) {
			c.t.bind(c.bindingFor(r, i))
		}
	}
	return nil
}

func (c *compiler) bindingFor(r role, i int) binding {
	token := c.tokens[i]
	b := binding{
		role:        r,
		first:       c.stepOf[i],
		last:        c.stepOf[i],
		form:        c.t.dialect.forms[token.name],
		followsText: !c.startsStep(i),
	}
	// An IPv6 address has colons of its own, so it is read together with its port.
	portFollows := token.after == ":" && i+1 < len(c.tokens) && isPort(c.tokens[i+1].name)
	if portFollows && (r == clientRole || r == hostRole) {
		b.last = c.stepOf[i+1]
		b.form = addressAndPort
	}
	return b
}

func (c *compiler) bindFields() {
	for i, field := range c.need.Fields {
		name, found := c.t.variableFor(field)
		if found {
			step := c.t.stepOfField[name]
			c.t.bind(binding{role: fieldRole, field: i, first: step, last: step, form: c.t.dialect.forms[name]})
		}
	}
}

func (t *template) bind(b binding) {
	t.bindings = append(t.bindings, b)
	t.want(b.last)

	// The agent ends where the duration begins, which only the duration's own step finds.
	last := len(t.steps) - 1
	if b.last == last-1 && t.steps[last].mustEndLine {
		t.want(last)
	}
}

// variableFor returns the variable that a user means by a field.
func (t *template) variableFor(field string) (name string, found bool) {
	for _, name := range t.dialect.variablesFor(field) {
		_, found := t.stepOfField[name]
		if found {
			return name, true
		}
	}
	return "", false
}

// markRepeat finds the steps before the time whose values nobody needs. See [repeat].
func (t *template) markRepeat() {
	timeAt := slices.IndexFunc(t.steps, func(s step) bool { return s.kind == timeStep })
	if timeAt < 0 || timeAt == t.required-1 {
		return
	}
	// Another literal could be the start of a zone or a fraction, and so of a longer time.
	literal := t.steps[timeAt].literal
	if !startsWith(literal, ']') && !startsWith(literal, '"') {
		return
	}
	first := timeAt
	for first > 1 && t.steps[first-1].kind == textStep && !t.steps[first-1].isList && !t.usesValueOf(first-1) {
		first--
	}
	if !t.usesValueOf(timeAt) {
		t.steps[timeAt].repeatedBefore = timeAt - first
	}
}

func (t *template) usesValueOf(step int) bool {
	isBound := slices.ContainsFunc(t.bindings, func(b binding) bool { return b.first <= step && step <= b.last })
	isInRule := slices.ContainsFunc(t.rules, func(r rule) bool { return slices.Contains(r.steps, step) })
	return isBound || isInRule || (t.duration.source == fromStep && t.duration.step == step)
}

// zone returns that of a time whose layouts have none.
func (t *template) zone() *time.Location {
	if t.timeIsUTC {
		return time.UTC
	}
	return time.Local
}
