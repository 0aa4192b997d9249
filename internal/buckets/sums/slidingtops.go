package sums

import (
	"bytes"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// SlideTops makes the table keep each window's sum of top items from one report to the next.
// It is for replay, of whose time merging them afresh was a quarter. The sum needs memory
// for every item in the window, and its bounds are no wider than a merge's.
func (t *Table) SlideTops() {
	t.sliding = map[slidingKey]*slidingTop{}
}

type slidingKey struct {
	topic  record.Topic
	length window.Length
}

// slidingTop is the sum of one topic's summaries in one window.
type slidingTop struct {
	sum summary.SlidingTop
	// added has those summaries by the start of their bucket.
	added map[int64][]byte
}

// summaryOf returns that of a topic over a window's stretch.
func (t *Table) summaryOf(topic record.Topic, s coverage.Stretch) summary.Summary {
	if t.sliding == nil || topic.Kind == record.Distinct {
		return t.summaries.merge(topic, s)
	}
	key := slidingKey{topic: topic, length: s.Length()}
	if t.sliding[key] == nil {
		t.sliding[key] = &slidingTop{added: map[int64][]byte{}}
	}
	top := t.sliding[key]
	top.moveTo(s, t.summaries, series.Key(topic.Detail))
	if leaders := top.sum.Leaders(Ranks); leaders != nil {
		return leaders
	}
	return t.summaries.merge(topic, s)
}

// moveTo takes out the summaries that have left a stretch or have changed, and adds those that are new.
func (t *slidingTop) moveTo(s coverage.Stretch, buckets summaryBuckets, name series.Key) {
	for start, encoded := range t.added {
		if !s.Span.Contains(start) {
			t.sum.Remove(encoded)
			delete(t.added, start)
		}
	}
	for id := s.Kind.PageAt(s.Width, s.Span.From); id.Start < s.Span.To; id.Start += id.Width {
		var encoded []byte
		if bucket := buckets[id]; bucket != nil {
			encoded = bucket.summaries()[name]
		}
		if !bytes.Equal(encoded, t.added[id.Start]) {
			t.sum.Remove(t.added[id.Start])
			t.sum.Add(encoded)
			t.added[id.Start] = encoded
		}
	}
}
