// Package logcount turns lines of access logs into requests, bytes, latency, top items
// and distinct counts, by tag and second. It also decides whether rejected lines were requests.
//
// A [Kind] holds the checked options of some logs. A [Counter] adds up the lines of
// that kind, which reach it through a [File] for each log, and passes the sums to a [Sink].
package logcount

import (
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
)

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
	// WholeMinutesBefore, if set, is a second before which the sink keeps summaries only by the minute.
	// Those of a backlog are then passed on once a minute, and not once for each short bucket.
	WholeMinutesBefore int64
	// LatencyByMinute is the same for latency alone, at any second. That changes no sum, as it may for top items.
	LatencyByMinute bool

	// These count lines. Accepted includes the excluded and the late.
	Accepted, Rejected, Excluded, Late int64

	// Whoever looks at the next three may reset them.

	// Lag is the most seconds by which a line was stamped before its file was last seen fully read.
	Lag int64
	// Buffered are the late lines that the server may have kept in a buffer.
	Buffered Lateness
	// Lost are the seconds in which requests may have been rejected.
	Lost []window.Range

	kind *Kind
	sink Sink
	log  *warn.Log

	groups    groups
	latencies map[series.Key]*latency
	items     items
	// encoded is room for a summary on its way to the sink.
	encoded []byte

	sizes, durations presence
	// rejecting are the files whose rejected lines [Counter.Review] has to look at.
	rejecting []*File
}

// presence says how far the lines so far have had a field.
type presence struct {
	// seen is set once a line has had the field.
	seen bool
	// since is the second after the last line whose format lacked it, or 0.
	since int64
}

func (p *presence) lackedAt(second int64) {
	p.since = max(p.since, second+1)
}

// bucket is the seconds whose lines go into one summary.
type bucket struct {
	// seconds is empty until the summary has had a line.
	seconds window.Range
	// latest is the latest second of those lines.
	latest int64
}

// bucketAt returns the bucket of a kind of summary that holds a second.
func (c *Counter) bucketAt(kind record.Kind, second int64) bucket {
	width := kind.Widths()[0]
	isBacklog := second < window.Floor(c.WholeMinutesBefore, window.Coarse)
	if isBacklog || (kind == record.Latency && c.LatencyByMinute) {
		width = window.Coarse
	}
	return bucket{seconds: kind.PageAt(width, second).Range(), latest: second}
}

// admit reports whether a second is in the bucket, and notes it if so.
func (b *bucket) admit(second int64) bool {
	if !b.seconds.Contains(second) {
		return false
	}
	b.latest = max(b.latest, second)
	return true
}

// NewCounter returns a counter that passes its sums to a sink.
func (k *Kind) NewCounter(sink Sink, log *warn.Log) *Counter {
	return &Counter{
		kind:      k,
		sink:      sink,
		log:       log,
		groups:    newGroups(k),
		latencies: map[series.Key]*latency{},
		items:     newItems(k),
	}
}

// Flush passes on all that has been counted.
func (c *Counter) Flush() {
	for _, g := range c.groups.pending {
		g.flush(c.sink)
		g.pending = false
		if g.latency != nil {
			c.flushLatency(g.latency)
		}
	}
	c.groups.pending = c.groups.pending[:0]
	c.flushItems()
}
