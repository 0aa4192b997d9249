package logformat

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

// maxRetries limits how often a line's fields are split another way.
const maxRetries = 200

var errTemplate = errors.New("it does not match the format")

// step reads one variable and the literal after it.
type step struct {
	meaning
	literal []byte
	// list is set on variables that hold a value for each upstream or proxy.
	list bool
}

// template reads a line as far as the last variable that is needed.
type template struct {
	lead  []byte
	steps []step
}

func newTemplate(spec string, need Need) (func(*clock, []byte, *Entry) error, error) {
	format, d := unquote(spec), apache
	if nginx.variable.MatchString(format) {
		d = nginx
	}
	tokens := d.split(format)
	var best [roles]int // index in tokens
	for i, t := range tokens {
		if m := variables[t.name]; need.reads(m.role) && m.rank > variables[tokens[best[m.role]].name].rank {
			best[m.role] = i
		}
	}
	for r, what := range [roles]string{sizeRole: "size", statusRole: "status for the tag code", hostRole: "host for the tag vhost", methodRole: "method for its tag"} {
		if what != "" && best[r] == 0 && need.reads(role(r)) && (role(r) != statusRole || need.Status) {
			return nil, fmt.Errorf("it has no %s: add %s", what, d.examples[r])
		}
	}

	t, needed := &template{lead: []byte(tokens[0].literal)}, 0
	for i := 1; i < len(tokens); i++ {
		name := tokens[i].name
		s := step{literal: []byte(tokens[i].literal), list: strings.HasPrefix(name, "$upstream_") || strings.Contains(name, "forwarded")}
		if m := variables[name]; best[m.role] == i {
			s.meaning = m
		}
		if last := len(t.steps) - 1; last >= 0 && t.steps[last].isText() && len(t.steps[last].literal) == 0 {
			if s.role != ignored {
				return nil, fmt.Errorf("nothing separates %s from %s", name, tokens[i-1].name)
			}
			t.steps[last].literal = s.literal
			continue
		}
		if t.steps = append(t.steps, s); s.role != ignored {
			needed = len(t.steps)
		}
	}
	open := needed < len(t.steps) && len(t.steps[needed-1].literal) == 0
	if t.steps = t.steps[:needed]; open { // another variable follows at once
		t.steps = append(t.steps, step{})
	}
	return t.parse, nil
}

// isText reports whether only the literal after the variable shows where it ends.
// A host and a method are text, so that asking for their tags changes no total.
func (s *step) isText() bool { return s.role == ignored || s.role == hostRole || s.role == methodRole }

func (t *template) parse(c *clock, line []byte, e *Entry) error {
	retries := maxRetries
	if rest, ok := bytes.CutPrefix(line, t.lead); !ok || !match(t.steps, rest, c, e, &retries) {
		return errTemplate
	}
	return nil
}

func match(steps []step, line []byte, c *clock, e *Entry, retries *int) bool {
	for i := range steps {
		s := &steps[i]
		if s.isText() {
			return matchText(steps[i:], line, c, e, retries)
		}
		n := s.read(line, c, e)
		if n < 0 {
			return false
		}
		if line = line[n:]; i == len(steps)-1 {
			// The rest is not ours to check, but the value must not go on.
			return len(line) == 0 || len(s.literal) == 0 && line[0] <= ' ' || len(s.literal) > 0 && line[0] == s.literal[0]
		}
		var ok bool
		if line, ok = bytes.CutPrefix(line, s.literal); !ok {
			return false
		}
	}
	return true
}

// matchText tries each place where the first step's literal occurs.
func matchText(steps []step, line []byte, c *clock, e *Entry, retries *int) bool {
	s := &steps[0]
	switch s.role {
	case hostRole:
		e.Host = s.word(line)
	case methodRole:
		e.Method = s.word(line)
	}
	if len(steps) == 1 {
		return true
	}
	for end := 0; *retries > 0; end++ {
		i := bytes.Index(line[end:], s.literal)
		if i < 0 {
			return false
		}
		end += i
		if s.literal[0] == '"' && escaped(line, end) || s.list && insideList(line, end) {
			continue
		}
		if match(steps[1:], line[end+len(s.literal):], c, e, retries) {
			return true
		}
		*retries--
	}
	return false
}

// insideList reports whether the byte at i is part of a ", " or a " : ".
func insideList(line []byte, i int) bool {
	before, after := line[:i], line[i:]
	return bytes.HasPrefix(after, []byte(" : ")) ||
		after[0] == ' ' && (bytes.HasSuffix(before, []byte(",")) || bytes.HasSuffix(before, []byte(" :")))
}

// read takes a value of a known shape, and returns its length or -1.
func (s *step) read(line []byte, c *clock, e *Entry) (n int) {
	switch s.role {
	case timeRole:
		e.Second, n = c.any(line)
	case sizeRole:
		e.Size, n = number(line)
	case statusRole:
		e.Status, n = status(line)
	}
	if n == 0 {
		return -1
	}
	return n
}

// word returns the host or the method that a line starts with. "$host:$server_port"
// and "$host$request_uri" are both common, and an IPv6 address has colons of its own.
func (s *step) word(line []byte) []byte {
	bracketed := false
	for i, b := range line {
		if b <= ' ' || b == '"' || b == '/' || !bracketed && len(s.literal) > 0 && b == s.literal[0] {
			return line[:i]
		}
		bracketed = b == '[' || bracketed && b != ']'
	}
	return line
}
