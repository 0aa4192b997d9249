// Package logcount turns lines of access logs into counts of requests and
// bytes, by tag, status class and second.
package logcount

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

const (
	// maxGroups limits the combinations of tag values that are remembered.
	maxGroups   = 1 << 14
	sampleBytes = 120
	// So many rejected lines in a row mean a wrong format, if they are the first
	// or go on for so long. A shorter burst may be a stack trace.
	misreadLines, misreadSeconds = 20, 10
)

// Counters are what every line adds to.
var Counters = []record.Counter{{Name: "bytes", Web: true}, {Name: "requests", Web: true}}

var errNoTime = errors.New("it has no time")

// Kind is how some logs are written, and which tags are taken from them.
type Kind struct {
	format *logformat.Format
	tags   tags
}

// NewKind checks the options format and tags.
func NewKind(format string, tagNames []string) (k Kind, err error) {
	if k.tags, err = newTags(tagNames); err != nil {
		return k, err
	}
	k.format, err = logformat.New(format, logformat.Need{Host: k.tags.vhost, Method: k.tags.method, Status: k.tags.code})
	return k, err
}

// Parser returns a parser of this kind of line.
func (k Kind) Parser() *logformat.Parser { return k.format.NewParser() }

// Counter sums lines until their second changes, and then passes the sums on.
// It is not safe for concurrent use.
type Counter struct {
	// Accepted and Rejected count lines.
	Accepted, Rejected int64

	kind   Kind
	add    Add
	log    *warn.Log
	groups map[string]*group // by the raw tag values
	dirty  []*group
	raw    []byte

	// run is the lines rejected since one was accepted, as Misreads last saw them.
	run struct{ accepted, rejected, lines, first, last int64 }
}

// Add takes a count.
type Add func(key series.Key, class series.Class, second, n int64)

type group struct {
	requestsKey, bytesKey series.Key
	second                int64
	requests, bytes       [series.Classes]int64
	dirty                 bool
}

// NewCounter returns a counter that passes its sums to add.
func (k Kind) NewCounter(add Add, log *warn.Log) *Counter {
	return &Counter{kind: k, add: add, log: log, groups: map[string]*group{}}
}

// Misreads reports whether the format seems not to fit the logs. Call it each second.
func (c *Counter) Misreads(now int64) bool {
	r := &c.run
	switch {
	case c.Accepted > r.accepted:
		r.lines, r.first = 0, 0
	case c.Rejected > r.rejected:
		r.lines, r.first, r.last = r.lines+c.Rejected-r.rejected, cmp.Or(r.first, now), now
	}
	r.accepted, r.rejected = c.Accepted, c.Rejected
	return r.lines >= misreadLines && (c.Accepted == 0 || r.last-r.first >= misreadSeconds)
}

// Flush passes on all that has been counted.
func (c *Counter) Flush() {
	for _, g := range c.dirty {
		c.flush(g)
		g.dirty = false
	}
	c.dirty = c.dirty[:0]
}

func (c *Counter) flush(g *group) {
	for class, n := range g.requests {
		if n > 0 {
			c.add(g.requestsKey, series.Class(class), g.second, n)
			c.add(g.bytesKey, series.Class(class), g.second, g.bytes[class])
			g.requests[class], g.bytes[class] = 0, 0
		}
	}
}

// File counts the lines of one file.
type File struct {
	counter *Counter
	name    string
	parser  *logformat.Parser
	entry   logformat.Entry
	only    *group // if no tag depends on the line
}

// File returns the counter of a file, whose name is its tag.
func (c *Counter) File(name string) *File {
	f := &File{counter: c, name: name, parser: c.kind.Parser()}
	if !c.kind.tags.varyByLine() {
		f.only = f.newGroup()
	}
	return f
}

// Bounds say when lines count. All are Unix seconds.
type Bounds struct {
	// A line stamped before Since does not count at all.
	Since int64
	// Any other counts at its stamp, but within Earliest and Latest.
	Earliest, Latest int64
	// Unstamped is when a line with no stamp counts. If it is 0, the line is rejected.
	Unstamped int64
}

// Count counts some lines.
func (f *File) Count(lines []byte, b Bounds) {
	c, e := f.counter, &f.entry
	for len(lines) > 0 {
		line := lines
		if end := bytes.IndexByte(lines, '\n'); end >= 0 {
			line, lines = lines[:end], lines[end+1:]
		} else {
			lines = nil
		}
		err := f.parser.Parse(line, e)
		if err == nil && e.Second == 0 {
			if e.Second = b.Unstamped; e.Second == 0 {
				err = errNoTime
			}
		}
		if err != nil {
			f.Reject(line, err)
			continue
		}
		if c.Accepted++; e.Second < b.Since {
			continue
		}
		g := f.only
		if g == nil {
			g = f.group()
		}
		if second := min(max(e.Second, b.Earliest), b.Latest); second != g.second {
			c.flush(g)
			g.second = second
		}
		if !g.dirty {
			g.dirty, c.dirty = true, append(c.dirty, g)
		}
		class := series.ClassOf(e.Status)
		g.requests[class]++
		g.bytes[class] = counter.Plus(g.bytes[class], e.Size)
	}
}

// Reject counts and reports a line that cannot be used.
func (f *File) Reject(line []byte, reason error) {
	if !errors.Is(reason, logformat.ErrNoRequest) {
		f.counter.Rejected++
		f.counter.log.Warn(f.name, &rejection{f.name, line, reason})
	}
}

// rejection is formatted only if it is shown.
type rejection struct {
	file   string
	line   []byte
	reason error
}

func (r *rejection) Error() string {
	return fmt.Sprintf("%s: rejected a line because %v: %s", r.file, r.reason, Sample(r.line))
}

// Sample returns the start of a line, up to any query string, which may hold a secret.
func Sample(line []byte) string {
	short, _, _ := bytes.Cut(line[:min(len(line), sampleBytes)], []byte("?"))
	if len(short) < len(line) {
		return string(short) + "…"
	}
	return string(short)
}

func (f *File) group() *group {
	c := f.counter
	c.raw = c.kind.tags.appendRaw(c.raw[:0], f.name, &f.entry)
	g := c.groups[string(c.raw)]
	if g == nil {
		if len(c.groups) >= maxGroups {
			c.Flush()
			clear(c.groups)
		}
		g = f.newGroup()
		c.groups[string(c.raw)] = g
	}
	return g
}

func (f *File) newGroup() *group {
	tagged := f.counter.kind.tags.key(f.name, &f.entry)
	return &group{requestsKey: "requests" + tagged, bytesKey: "bytes" + tagged}
}
