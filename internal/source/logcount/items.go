package logcount

import (
	"net/http"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// items has the summaries of the values in one short bucket of top items.
type items struct {
	wanted bool
	// second is that of the last line that was added. It is in bucket.
	second int64
	bucket window.Range
	// tops has a summary for each of the kind's Top.
	tops []top
}

type top struct {
	summary summary.Top
	series  history.Series
}

func newItems(k *Kind) items {
	tops := make([]top, len(k.Top))
	for i, tag := range k.Top {
		tops[i].series.Key = series.Key(tag.Name)
	}
	return items{wanted: len(tops) > 0, tops: tops}
}

// addItems ranks the values of the last line.
func (f *File) addItems(second int64, class series.Class) {
	c := f.counter
	if second < c.items.bucket.From || second >= c.items.bucket.To {
		c.flushItems()
		c.items.bucket = record.Top.PageAt(record.Top.Widths()[0], second).Range()
	}
	c.items.second = second

	weights := summary.Weights{1, f.entry.Size, 0}
	if class == series.ClassOf(http.StatusInternalServerError) {
		weights[2] = 1
	}
	for i := range c.items.tops {
		item := f.item(&c.kind.Top[i])
		if f.Rank != nil {
			f.Rank(i, item, weights)
		} else {
			c.items.tops[i].summary.Add(item, weights)
		}
	}
}

func (c *Counter) flushItems() {
	for i := range c.items.tops {
		t := &c.items.tops[i]
		if t.summary.Empty() {
			continue
		}
		c.encoded = t.summary.AppendTo(c.encoded[:0])
		c.sink.Summarize(record.Top, &t.series, c.items.second, 1, c.encoded)
		t.summary.Reset()
	}
}
