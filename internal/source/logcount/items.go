package logcount

import (
	"net/http"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
)

// items has the top items and distinct counts of one bucket, which is as wide for both.
type items struct {
	wanted bool
	bucket bucket
	// These have an element for each of the kind's Top and Distinct.
	tops      []top
	distincts []distinct
}

type top struct {
	summary summary.Top
	series  history.Series
}

type distinct struct {
	summary summary.Distinct
	series  history.Series
	values  presence
}

func newItems(k *Kind) items {
	tops := make([]top, len(k.Top))
	for i, tag := range k.Top {
		tops[i].series.Key = series.Key(tag.Name)
	}
	distincts := make([]distinct, len(k.Distinct))
	for i, tag := range k.Distinct {
		distincts[i].series.Key = series.Key(tag.Name)
	}
	return items{wanted: len(tops)+len(distincts) > 0, tops: tops, distincts: distincts}
}

// addItems adds the last line to the summaries.
func (f *File) addItems(second int64, class series.Class) {
	c := f.counter
	if !c.items.bucket.admit(second) {
		c.flushItems()
		c.items.bucket = c.bucketAt(record.Top, second)
	}
	if len(c.items.tops) > 0 {
		f.rank(class)
	}
	if len(c.items.distincts) > 0 {
		f.tellApart(second)
	}
}

// rank adds the last line to the top items.
func (f *File) rank(class series.Class) {
	c := f.counter
	var errors int64
	if class == series.ClassOf(http.StatusInternalServerError) {
		errors = 1
	}
	weights := summary.Weights{1, f.entry.Size, errors}
	for i := range c.items.tops {
		c.items.tops[i].summary.Add(f.item(&c.kind.Top[i]), weights)
	}
}

// tellApart adds the last line to the distinct counts. No value, or a dash, is not one of the different values.
func (f *File) tellApart(second int64) {
	c := f.counter
	for i := range c.items.distincts {
		tag := &c.kind.Distinct[i]
		value := f.whole(tag)
		if len(value) == 0 {
			if !f.hasHad[i] && f.mustHave(tag) {
				c.items.distincts[i].values.lackedAt(second)
			}
			continue
		}
		f.hasHad[i] = true
		if string(value) == "-" {
			continue
		}
		if tag.part == fromVhost {
			value = f.shown(tag)
		}
		c.items.distincts[i].summary.Add(value)
	}
}

// mustHave reports whether the line's request had a value for a tag, even if the line has none.
func (l *Line) mustHave(t *Tag) bool {
	status := l.entry.Status
	wasUnderstood := status != 0 && status != http.StatusBadRequest && status != http.StatusRequestTimeout
	switch t.part {
	case fromClient:
		return true
	case fromVhost, fromPath:
		return wasUnderstood
	default:
		return false
	}
}

// itemSummary is a [summary.Top] or a [summary.Distinct].
type itemSummary interface {
	summary.Summary
	Empty() bool
	Reset()
}

func (c *Counter) flushItems() {
	for i := range c.items.tops {
		t := &c.items.tops[i]
		c.flushSummary(c.kind.Top[i].rankedIn(), &t.series, &t.summary)
	}
	for i := range c.items.distincts {
		d := &c.items.distincts[i]
		c.flushSummary(record.Distinct, &d.series, &d.summary)
	}
	c.items.bucket = bucket{}
}

func (c *Counter) flushSummary(kind record.Kind, name *history.Series, s itemSummary) {
	if s.Empty() {
		return
	}
	c.encoded = s.AppendTo(c.encoded[:0])
	c.sink.Summarize(kind, name, c.items.bucket.latest, 1, c.encoded)
	s.Reset()
}
