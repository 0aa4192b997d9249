// Package logformat reads the few fields that counting needs from a line of an
// access log. It scans bytes, allocates nothing for a line, and never looks at a
// field that it does not need.
//
// A [Parser] takes off what a container runtime or syslog has put around a line,
// and gives the rest to a reader: combined, JSON, W3C, or a template, which is
// a server's format string. What no reader takes is a notice, or is rejected.
package logformat

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// MaxLineBytes is the length of the longest line that is read.
const MaxLineBytes = 1 << 20

// ErrNoRequest is for a line that is neither a request nor a fault: an empty
// one, a part of a longer one, or one that a server writes about itself.
var ErrNoRequest = errors.New("not a request")

// ErrTooLong is for a line of more than [MaxLineBytes].
var ErrTooLong = errors.New("it is longer than 1 MiB")

// ErrOtherFormat is for a request that auto could read, but does not count as it
// stands among combined lines. It is a second record of one of those, or it is lost.
var ErrOtherFormat = errors.New("it is a request in another format than the combined lines before it")

// Entry is one request. Its slices are good until the next line is parsed.
type Entry struct {
	// Second is a Unix time, or 0 if the format has none.
	Second int64
	Size   int64
	// Status is 0 if there was none.
	Status int
	// Nanos is the request's whole duration, or -1 if it has none or none was needed.
	Nanos int64
	// Sizeless and Untimed say that the line's format has no size, or no
	// duration. Untimed means something only if the duration was needed.
	Sizeless, Untimed bool
	// These mean something only if they were needed, and are empty if the line
	// has none. They are as logged, but that JSON's escapes are decoded, Path
	// has no query, fragment, scheme or host, and Client is one bare address.
	Host, Method, Path, Client, Agent, Referer []byte
	// Fields has an element for each of [Need.Fields], which is nil if the line lacks it.
	Fields [][]byte
}

// Need says which of the optional fields must be read. It changes neither which
// lines are accepted, nor their time, size or status.
type Need struct {
	// A pasted format is refused if it lacks one of these.
	Host, Method, Status, Path bool
	// These are read where there are any.
	Client, Agent, Referer, Duration bool
	// Fields are named as the format names them. One that it cannot have is refused.
	Fields []string
}

// role is what a field of a line means.
type role uint8

const (
	ignored role = iota
	timeRole
	sizeRole
	statusRole
	durationRole
	hostRole
	methodRole
	pathRole
	clientRole
	agentRole
	refererRole
	roles
)

func (n *Need) reads(r role) bool {
	return [roles]bool{
		timeRole: true, sizeRole: true, statusRole: true, durationRole: n.Duration, hostRole: n.Host,
		methodRole: n.Method, pathRole: n.Path, clientRole: n.Client, agentRole: n.Agent, refererRole: n.Referer,
	}[r]
}

func (n *Need) readsText() bool {
	return n.Host || n.Method || n.Path || n.Client || n.Agent || n.Referer || len(n.Fields) > 0
}

// A reader knows one format. It keeps what it learns of a file in the parser.
type reader interface {
	// read fills in an entry that was reset.
	read(p *Parser, line []byte, e *Entry) error
	// has reports whether a line could have a field.
	has(field string) bool
}

// candidate is a format that a file may be in.
type candidate struct {
	reader
	name string
	// advice says how to get a duration into the format.
	advice string
}

// Format is a checked description of lines. It is safe for concurrent use.
type Format struct {
	// candidates are all built-in formats for auto, and otherwise one.
	candidates []candidate
	need       Need
}

// New checks the option format: a name, "json" followed by field names, or a
// server's own format string. Empty means "auto".
func New(spec string, need Need) (*Format, error) {
	f := &Format{need: need}
	var err error
	if f.candidates, err = candidates(strings.TrimSpace(spec), &f.need); err != nil {
		return nil, fmt.Errorf("format: %w", err)
	}
	for _, field := range need.Fields {
		if slices.ContainsFunc(f.candidates, func(c candidate) bool { return c.has(field) }) {
			continue
		}
		if len(f.candidates) > 1 {
			return nil, fmt.Errorf("format: no built-in format has the field %.80q: set format to the server's own", field)
		}
		return nil, fmt.Errorf("format: %s has no field %.80q", f.candidates[0].name, field)
	}
	return f, nil
}

func candidates(spec string, need *Need) ([]candidate, error) {
	name := strings.ToLower(spec)
	if name == "" || name == "auto" {
		return builtIn(need), nil
	}
	if words := strings.Fields(spec); strings.EqualFold(words[0], "json") && !strings.Contains(spec, "$") {
		r, err := newJSON(words[1:], need)
		return []candidate{{r, "json", jsonAdvice}}, err
	}
	if strings.ContainsAny(spec, "$%") {
		c, err := pasted(spec, need)
		return []candidate{c}, err
	}
	all := builtIn(need)
	if i := slices.IndexFunc(all, func(c candidate) bool { return c.name == name || c.name == aliases[name] }); i >= 0 {
		return all[i : i+1], nil
	}
	return nil, fmt.Errorf("%.80q is not auto, combined, json, haproxy, envoy, alb, w3c, nginx-proxy-manager, or a format string of nginx, Apache, HAProxy or Envoy", spec)
}

// DurationAdvice says what to add to a server's format so that its lines have a
// duration. The name is that of [Parser.Name].
func (f *Format) DurationAdvice(name string) string {
	return f.candidates[max(0, slices.IndexFunc(f.candidates, func(c candidate) bool { return c.name == name }))].advice
}

// Timed reports whether the format is known to have a duration before any line is read.
func (f *Format) Timed() bool {
	t, pasted := f.candidates[0].reader.(*template)
	return len(f.candidates) == 1 && pasted && t.found[durationRole]
}
