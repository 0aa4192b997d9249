// Package logformat reads the few fields that counting needs from a line of an
// access log. It scans bytes, allocates nothing for a line, and never looks at a
// field that it does not need.
//
// A [Parser] takes off what a container runtime or syslog has put around a line,
// and gives the rest to a reader. There are four kinds of reader:
//
//   - combined, for the common log format with anything before and after it;
//   - a template, compiled from a format string in some server's dialect;
//   - labelled, for JSON, logfmt and LTSV, whose fields are known by their names;
//   - w3c, for files that name their columns.
//
// The parser then works out when the request ended, and who its client was. A line
// that no reader takes is a server's notice, or is rejected.
//
// A new format is a row in builtIns, a new server's format strings are a row in
// dialects, and a new name of a field is a word in usualNames.
package logformat

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/source/proxies"
)

// MaxLineBytes is the length of the longest line that is read.
const MaxLineBytes = 1 << 20

var (
	// ErrNoRequest is for a line that is neither a request nor a fault: an empty
	// one, a part of a longer one, or one that a server writes about itself.
	ErrNoRequest = errors.New("not a request")

	// ErrTooLong is for a line of more than [MaxLineBytes].
	ErrTooLong = errors.New("it is longer than 1 MiB")

	// ErrOtherFormat is for a request that auto could read, but does not count as it
	// stands among combined lines. It is a second record of one of those, or it is lost.
	ErrOtherFormat = errors.New("it is a request in another format than the combined lines before it")

	// errConnection is an [ErrNoRequest] for a proxy's line about a TCP connection.
	errConnection = fmt.Errorf("%w, but a TCP connection", ErrNoRequest)
)

// Entry is one request. Its slices are good until the next line is parsed.
type Entry struct {
	// Second is the Unix time at which the request ended, or 0 if the format has no time.
	// It is the line's stamp, plus its duration if the format is known to stamp the start.
	Second int64
	Size   int64
	// Status is 0 if there was none.
	Status int
	// Nanos is the request's whole duration, or -1 if it has none.
	Nanos int64
	// Sizeless and Untimed say that the server measured no size, or no duration.
	// Nanos and Untimed mean something only if the duration was needed.
	Sizeless, Untimed bool
	// These mean something only if they were needed, and are empty if the line
	// has none. They are as logged, but that JSON's escapes are decoded, Path
	// has no query, fragment, scheme or host, and Client is one bare address.
	Host, Method, Path, Client, Agent, Referer []byte
	// Fields has an element for each of [Need.Fields], which is nil if the line lacks it.
	Fields [][]byte

	// A reader leaves the rest for the parser, which makes Second and Client of them.

	// stamp is the line's time, or 0, and nanosAfterStamp how much later the request ended.
	stamp           unixMicros
	nanosAfterStamp int64
	// peer is the client's field as it was logged, and forwarded the list of addresses that it passed on.
	peer, forwarded []byte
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
	// Proxies, unless it is nil, are passed over on the way to the client.
	Proxies *proxies.Trusted

	// lenient says that no format is refused for lacking a host, a method, a status or a path.
	lenient bool
}

// role is what a field of a line means.
type role uint8

const (
	timeRole role = iota
	sizeRole
	statusRole
	durationRole
	hostRole
	methodRole
	pathRole
	clientRole
	forwardedRole
	agentRole
	refererRole
	roles // their number
)

// roleNames lists, for each role, the names under which a format may have it. The first that is there is read.
type roleNames [roles][]string

// reads reports whether the field in a role is to be read. Those that
// decide whether and when a line counts always are.
func (n *Need) reads(r role) bool {
	switch r {
	case hostRole:
		return n.Host
	case methodRole:
		return n.Method
	case pathRole:
		return n.Path
	case clientRole, forwardedRole:
		return n.Client
	case agentRole:
		return n.Agent
	case refererRole:
		return n.Referer
	}
	return true
}

func (n *Need) readsText() bool {
	return n.Host || n.Method || n.Path || n.Client || n.Agent || n.Referer || len(n.Fields) > 0
}

// A reader knows one format. It keeps what it learns of a file in the parser.
type reader interface {
	// read fills in an entry that was reset. The line is not empty.
	read(p *Parser, line []byte, e *Entry) error
	// has reports whether a line could have a field.
	has(field string) bool
}

// candidate is a format that a file may be in.
type candidate struct {
	reader
	name string
	// durationAdvice says how to get a duration into the format.
	durationAdvice string
}

// Format is a checked description of lines. It is safe for concurrent use.
type Format struct {
	// candidates are all built-in formats for auto, and otherwise one.
	candidates []candidate
	// pasted is the one candidate's template, if the format is a server's format string.
	pasted *template
	spec   string
	need   Need
}

// New checks the option format: the name of a built-in one, which may be followed
// by the names of fields, or a server's own format string. Empty means "auto".
func New(spec string, need Need) (*Format, error) {
	f := &Format{spec: strings.TrimSpace(spec), need: need}
	err := f.setCandidates()
	if err != nil {
		return nil, fmt.Errorf("format: %w", err)
	}
	for _, field := range need.Fields {
		err := f.checkField(field)
		if err != nil {
			return nil, fmt.Errorf("format: %w", err)
		}
	}
	return f, nil
}

func (f *Format) setCandidates() error {
	spec := f.spec
	if spec == "" || strings.EqualFold(spec, "auto") {
		for _, b := range builtIns {
			f.candidates = append(f.candidates, b.candidate(b.newReader(&f.need)))
		}
		return nil
	}

	words := strings.Fields(spec)
	named := findBuiltIn(words[0])
	switch {
	case named != nil && named.syntax != nil && !strings.Contains(spec, "$"):
		r, err := newLabelled(named.syntax, words[1:], &f.need)
		f.candidates = []candidate{named.candidate(r)}
		return err
	case strings.ContainsAny(spec, "$%") || tomcatPattern.MatchString(spec):
		t, err := compilePasted(spec, &f.need)
		if err != nil {
			return err
		}
		f.pasted = t
		f.candidates = []candidate{{reader: t, name: t.dialect.title, durationAdvice: t.dialect.durationAdvice}}
		return nil
	case named != nil && len(words) == 1:
		f.candidates = []candidate{named.candidate(named.newReader(&f.need))}
		return nil
	}
	return fmt.Errorf("%.80q is not auto, %s, or a format string of %s", spec, builtInNames(), dialectNames())
}

func (f *Format) checkField(field string) error {
	hasField := func(c candidate) bool { return c.has(field) }
	switch {
	case slices.ContainsFunc(f.candidates, hasField):
		return nil
	case f.isAuto():
		return fmt.Errorf("no built-in format has the field %.80q: set format to the server's own", field)
	}
	return fmt.Errorf("%s has no field %.80q", f.candidates[0].name, field)
}

func (f *Format) isAuto() bool { return len(f.candidates) > 1 }

// Timed reports whether the format is known to have a duration before any line is read.
func (f *Format) Timed() bool { return f.pasted != nil && f.pasted.timed }

// TimeError is nil unless the format has a time that cannot be read. Its lines are then read as having none.
func (f *Format) TimeError() error {
	if f.pasted == nil {
		return nil
	}
	return f.pasted.timeError
}

// WithMore returns a format that accepts the same lines, and also reads the
// host, the method, the path and the client where there are any.
func (f *Format) WithMore() *Format {
	more := &Format{spec: f.spec, need: f.need}
	more.need.Host = true
	more.need.Method = true
	more.need.Path = true
	more.need.Client = true
	more.need.lenient = true
	err := more.setCandidates()
	if err != nil {
		return f // the format has no way to tell its host or its method from their neighbours
	}
	return more
}
