package logcount

import (
	"bytes"

	"github.com/trailcount/trailcount/internal/buckets/series"
)

// File counts the lines of one file.
type File struct {
	Line
	// LateInARow is how many of the last lines were late, up to a few. Whoever goes on in a file may set it.
	LateInARow int
	// AmongMessages is set if other messages come the same way, as they do by syslog. Only
	// rejected lines that look like requests are then a loss, unless no line at all can be read.
	AmongMessages bool

	counter *Counter
	// onlyGroup is set if no tag depends on the line.
	onlyGroup *group
	// untimedAllowed is how many more lines may lack a duration before their format is taken to have none.
	untimedAllowed int
	// hasHad says for each of the kind's Distinct whether a line of this file has had a value for it.
	hasHad  [maxTop]bool
	rejects rejects
	backlog backlog
}

// File returns the counter of a file, whose name is its tag.
func (c *Counter) File(name string) *File {
	f := &File{Line: c.kind.NewLine(name), counter: c}
	if len(c.kind.splits) == 0 || c.kind.splitsOnlyBy(fromFile) {
		f.onlyGroup = f.newGroup()
	}
	return f
}

// Count counts some lines.
func (f *File) Count(lines []byte, b Bounds) {
	for len(lines) > 0 {
		end := bytes.IndexByte(lines, '\n')
		if end < 0 {
			f.countLine(lines, &b)
			return
		}
		f.countLine(lines[:end], &b)
		lines = lines[end+1:]
	}
}

func (f *File) countLine(line []byte, b *Bounds) {
	c := f.counter
	e, err := f.Parse(line)
	if err == nil && e.Second == 0 {
		err = b.stamp(e)
		f.backlog.misplaced = f.backlog.misplaced || b.Backlog
	}
	if err != nil {
		f.Reject(line, err)
		return
	}

	second := min(e.Second, b.Latest)
	if second < b.Earliest && second >= b.Since {
		second = f.placeOverdue(second, b)
	} else if f.LateInARow > 0 {
		f.endLateLines(second, b)
	}
	f.accept(second)

	if !b.includes(e.Second) {
		return
	}
	if f.Excluded() {
		c.Excluded++
		return
	}
	f.add(second)
}

// add counts the line that was parsed last, at a second.
func (f *File) add(second int64) {
	c := f.counter
	e := &f.entry
	if e.Sizeless {
		e.Size = 0
		c.sizes.lackedAt(second)
	} else {
		c.sizes.seen = true
	}

	g := f.onlyGroup
	if g == nil {
		g = f.group()
	}
	if second != g.second || !g.pending {
		c.open(g, second)
	}
	class := series.ClassOf(e.Status)
	g.add(class, e.Size)

	if c.kind.Latency {
		f.addDuration(g, second)
	}
	if c.items.wanted {
		f.addItems(second, class)
	}
}
