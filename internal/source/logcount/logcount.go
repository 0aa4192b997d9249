// Package logcount turns lines of access logs into requests, bytes, latency and
// top items, by tag and second, and judges whether rejected lines were requests.
package logcount

import (
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
)

// minGroups is how many combinations of tag values are remembered, at least.
const minGroups = 1 << 14

// Sink takes what a [Counter] has added up. A [history.History] is one.
type Sink interface {
	Count(s *history.Series, class series.Class, second, n, events int64)
	Summarize(kind record.Kind, s *history.Series, second, events int64, encoded []byte)
}

// Counter sums lines until their second changes, and then passes the sums on.
// It is not safe for concurrent use.
type Counter struct {
	// Grace is how many seconds before its file was last seen fully read a line may
	// be stamped, and still count in its own second.
	Grace int64
	// MaxSeries is how many series are expected.
	MaxSeries int

	// These count lines. Accepted includes the excluded and the late.
	Accepted, Rejected, Excluded, Late int64
	// Lag is the most seconds by which a line was stamped before its file was last
	// seen fully read, and Lost are the seconds in which requests may have been
	// rejected. Whoever looks at them may reset them.
	Lag  int64
	Lost []window.Range

	kind     *Kind
	sink     Sink
	log      *warn.Log
	groups   map[string]*group // by the raw tag values
	byRoute  []*group          // in their place, if the one tag is among listed routes
	timings  map[series.Key]*timing
	dirty    []*group
	raw      []byte
	suspects []*File

	// tops has a summary for each of the kind's Top, of the ten seconds that hold topSecond.
	tops      []ranked
	topSecond int64
	encoded   []byte

	// sized and timed are set once a line has had a size or a duration. Before
	// sizeless and untimed, some line's format has had none.
	sized, timed      bool
	sizeless, untimed int64
}

// group is the lines of one second that have the same tags.
type group struct {
	second          int64
	requests, bytes [series.Classes]int64
	dirty           bool
	timing          *timing

	requestsSeries, bytesSeries history.Series
}

// timing is the same for latency, which may have fewer tags.
type timing struct {
	second, events int64
	histogram      *summary.Histogram
	series         history.Series
}

type ranked struct {
	summary.Top
	series history.Series
}

// NewCounter returns a counter that passes its sums to a sink.
func (k *Kind) NewCounter(sink Sink, log *warn.Log) *Counter {
	c := &Counter{kind: k, sink: sink, log: log, groups: map[string]*group{}, timings: map[series.Key]*timing{}, tops: make([]ranked, len(k.Top))}
	if len(k.splits) == 1 && k.splits[0].source == fromRoute && len(k.Routes.Listed()) > 0 {
		c.byRoute = make([]*group, 1+len(k.Routes.Listed()))
	}
	for i, t := range k.Top {
		c.tops[i].series.Key = series.Key(t.Name)
	}
	return c
}

// Flush passes on all that has been counted.
func (c *Counter) Flush() {
	for _, g := range c.dirty {
		c.flush(g)
		if g.dirty = false; g.timing != nil {
			c.flushTiming(g.timing)
		}
	}
	c.dirty = c.dirty[:0]
	c.flushTops()
}

func (c *Counter) flush(g *group) {
	for class, n := range g.requests {
		if n > 0 {
			c.sink.Count(&g.requestsSeries, series.Class(class), g.second, n, n)
			c.sink.Count(&g.bytesSeries, series.Class(class), g.second, g.bytes[class], n)
			g.requests[class], g.bytes[class] = 0, 0
		}
	}
}

func (c *Counter) flushTiming(t *timing) {
	if t.events > 0 {
		c.encoded = t.histogram.AppendTo(c.encoded[:0])
		c.sink.Summarize(record.Latency, &t.series, t.second, t.events, c.encoded)
		t.histogram.Reset()
		t.events, c.timed = 0, true
	}
}

func (c *Counter) flushTops() {
	for i := range c.tops {
		if t := &c.tops[i]; !t.Empty() {
			c.encoded = t.AppendTo(c.encoded[:0])
			c.sink.Summarize(record.Top, &t.series, c.topSecond, 1, c.encoded)
			t.Reset()
		}
	}
}

// Witness notes in a head, which [Announce] has prepared, what the lines so far have had and lacked.
func (c *Counter) Witness(head *record.Head) {
	for i := range head.Abilities {
		switch a := &head.Abilities[i]; {
		case a.Topic == record.Sizes:
			a.Since, a.Active = max(a.Since, c.sizeless), a.Active || c.sized
			if head.Counters = Counters; a.Since > 0 && !a.Active {
				head.Counters = slices.DeleteFunc(slices.Clone(Counters), func(c record.Counter) bool { return c.Name == sizes })
			}
		case a.Kind == record.Latency && c.kind.Latency:
			a.Since, a.Active = max(a.Since, c.untimed), a.Active || c.timed
		}
	}
}
