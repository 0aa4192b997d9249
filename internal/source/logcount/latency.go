package logcount

import (
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/summary"
)

// maxUntimed is how many lines in a row may lack a duration, after one that had
// it, and still be requests that have none. Any more are in a format that has none.
const maxUntimed = 2

// latency is the durations of one bucket that have the same latency tags. Several groups may share one.
type latency struct {
	bucket    bucket
	events    int64
	histogram *summary.Histogram
	series    history.Series
}

// addDuration counts the duration of the last line, which is in a group.
func (f *File) addDuration(g *group, second int64) {
	c := f.counter
	e := &f.entry
	if c.kind.LeavesOutOfLatency(e) {
		return
	}
	if e.Untimed {
		f.untimedAllowed--
		if f.untimedAllowed < 0 {
			c.durations.lackedAt(second)
		}
		return
	}
	if e.Nanos < 0 {
		return
	}

	f.untimedAllowed = maxUntimed
	if g.latency == nil {
		g.latency = f.latency()
	}
	l := g.latency
	if !l.bucket.admit(second) {
		c.flushLatency(l)
		l.bucket = c.bucketAt(record.Latency, second)
	}
	l.histogram.Add(time.Duration(e.Nanos))
	l.events++
}

// latency returns the durations that the last line belongs to.
func (f *File) latency() *latency {
	c := f.counter
	key := requests + f.key(c.kind.LatencyTags)
	if c.latencies[key] == nil {
		c.latencies[key] = &latency{
			histogram: summary.NewHistogram(c.kind.Thresholds),
			series:    history.Series{Key: key},
		}
	}
	return c.latencies[key]
}

func (c *Counter) flushLatency(l *latency) {
	if l.events == 0 {
		return
	}
	c.encoded = l.histogram.AppendTo(c.encoded[:0])
	c.sink.Summarize(record.Latency, &l.series, l.bucket.latest, l.events, c.encoded)
	c.durations.seen = true
	l.histogram.Reset()
	l.events = 0
	l.bucket = bucket{}
}
