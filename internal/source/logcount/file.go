package logcount

import (
	"bytes"
	"errors"
	"time"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

const maxStrays = 2

var errNoTime = errors.New("it has no time")

// File counts the lines of one file.
type File struct {
	Parser *logformat.Parser
	// Rank, if set, takes each line's item for each of the kind's Top, in place of
	// the sink. It is for sums over all time, which slices would only blur.
	Rank func(top int, item []byte, w summary.Weights)
	// OnReject, if set, is told of each line that Count rejects.
	OnReject func(line []byte, reason error)

	counter *Counter
	name    []byte
	entry   logformat.Entry
	scratch []byte
	only    *group // if no tag depends on the line
	// strays is how many more lines with no duration are requests that have none, and not a format that has none.
	strays int
	rejects
}

// File returns the counter of a file, whose name is its tag.
func (c *Counter) File(name string) *File {
	f := &File{counter: c, name: []byte(name), Parser: c.kind.Parser()}
	if splits := c.kind.splits; len(splits) == 0 || len(splits) == 1 && splits[0].source == fromFile {
		f.only = f.newGroup()
	}
	return f
}

// Bounds say when lines count. All are Unix seconds.
type Bounds struct {
	// A line stamped before Since does not count at all, nor one at or after Until, unless that is 0.
	Since, Until int64
	// Any other counts at its stamp, but no later than Latest. One that is stamped
	// more than the counter's Grace before Earliest is late, and counts at Earliest.
	Earliest, Latest int64
	// Unstamped is when a line with no stamp counts. If it is 0, the line is rejected.
	Unstamped int64
}

// Parse reads a line without counting it. The entry is good until the next line.
func (f *File) Parse(line []byte) (*logformat.Entry, error) {
	return &f.entry, f.Parser.Parse(line, &f.entry)
}

// Count counts some lines.
func (f *File) Count(lines []byte, b Bounds) {
	c, e := f.counter, &f.entry
	excludes := c.kind.Routes.HasExclusions()
	for len(lines) > 0 {
		line := lines
		if end := bytes.IndexByte(lines, '\n'); end >= 0 {
			line, lines = lines[:end], lines[end+1:]
		} else {
			lines = nil
		}
		err := f.Parser.Parse(line, e)
		if err == nil && e.Second == 0 {
			if e.Second = b.Unstamped; e.Second == 0 {
				err = errNoTime
			}
		}
		if err != nil {
			if f.Reject(line, err); f.OnReject != nil && !errors.Is(err, logformat.ErrNoRequest) {
				f.OnReject(line, err)
			}
			continue
		}
		second := min(e.Second, b.Latest)
		if second < b.Earliest && second >= b.Since {
			if c.Lag = max(c.Lag, b.Earliest-second); second < b.Earliest-c.Grace {
				second = min(b.Earliest, b.Latest)
				c.Late++
			}
		}
		if f.run.lines > 0 {
			f.endRun(second)
		}
		c.Accepted++
		f.accepted, f.lastGood = f.accepted+1, second
		switch {
		case e.Second < b.Since, b.Until != 0 && e.Second >= b.Until:
		case excludes && c.kind.Routes.Excluded(e.Path):
			c.Excluded++
		default:
			f.add(second)
		}
	}
}

// add counts the line that was parsed last.
func (f *File) add(second int64) {
	c, e, g := f.counter, &f.entry, f.only
	if g == nil {
		g = f.group()
	}
	if second != g.second {
		c.flush(g)
		g.second = second
	}
	if !g.dirty {
		g.dirty, c.dirty = true, append(c.dirty, g)
	}
	class := series.ClassOf(e.Status)
	g.requests[class]++
	g.bytes[class] = counter.Plus(g.bytes[class], e.Size)
	if e.Sizeless {
		c.sizeless = max(c.sizeless, second+1)
	} else {
		c.sized = true
	}

	switch {
	case e.Untimed:
		if f.strays--; f.strays < 0 {
			c.untimed = max(c.untimed, second+1)
		}
	case e.Nanos >= 0 && c.kind.Latency:
		f.strays = maxStrays
		if g.timing == nil {
			g.timing = f.timing()
		}
		t := g.timing
		if second != t.second {
			c.flushTiming(t)
			t.second = second
		}
		t.histogram.Add(time.Duration(e.Nanos))
		t.events++
	}

	if len(c.tops) > 0 {
		f.rank(second, class)
	}
}

func (f *File) rank(second int64, class series.Class) {
	c, step := f.counter, record.Top.Widths()[0]
	if second != c.topSecond && second/step != c.topSecond/step {
		c.flushTops()
	}
	c.topSecond = second
	w := summary.Weights{1, f.entry.Size, 0}
	if class == series.ClassOf(500) {
		w[2] = 1
	}
	for i := range c.tops {
		if item := f.item(&c.kind.Top[i]); f.Rank != nil {
			f.Rank(i, item, w)
		} else {
			c.tops[i].Add(item, w)
		}
	}
}

func (f *File) group() *group {
	c := f.counter
	if c.byRoute != nil {
		g := &c.byRoute[c.kind.Routes.Number(f.entry.Path)]
		if *g == nil {
			*g = f.newGroup()
		}
		return *g
	}
	c.raw = c.raw[:0]
	for i := range c.kind.splits {
		value := f.raw(&c.kind.splits[i])
		c.raw = append(append(c.raw, byte(len(value)), byte(len(value)>>8)), value...)
	}
	g := c.groups[string(c.raw)]
	if g == nil {
		if len(c.groups) >= max(minGroups, 2*c.MaxSeries) {
			c.Flush()
			clear(c.groups)
			clear(c.timings)
		}
		g = f.newGroup()
		c.groups[string(c.raw)] = g
	}
	return g
}

func (f *File) newGroup() *group {
	g, tagged := new(group), f.key(f.counter.kind.Tags)
	g.requestsSeries.Key, g.bytesSeries.Key = requests+tagged, sizes+tagged
	return g
}

func (f *File) timing() *timing {
	c := f.counter
	key := requests + f.key(c.kind.LatencyTags)
	if c.timings[key] == nil {
		c.timings[key] = &timing{histogram: summary.NewHistogram(c.kind.Thresholds)}
		c.timings[key].series.Key = key
	}
	return c.timings[key]
}
