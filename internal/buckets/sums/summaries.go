package sums

import (
	"cmp"
	"maps"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
)

// isMergedAfresh reports whether a kind's summaries cannot be taken out of a window again.
func isMergedAfresh(kind record.Kind) bool { return kind.Summarized() && kind != record.Latency }

// summaryBuckets has the pages of the kinds that are merged afresh, by first part.
type summaryBuckets map[record.PageID]*summaryBucket

// summaryBucket is all writers' pages of one kind and one stretch of time.
type summaryBucket struct {
	pages map[*record.Page]bool
	// merged has an encoded summary for each thing that is ranked or told apart. It is nil after a change.
	merged map[series.Key][]byte
}

func (all summaryBuckets) replace(old, next *record.Page) error {
	if old != nil {
		all.remove(old)
	}
	if next == nil {
		return nil
	}
	if _, err := next.Columns(); err != nil {
		return err
	}
	id := next.ID.First()
	if all[id] == nil {
		all[id] = &summaryBucket{pages: map[*record.Page]bool{}}
	}
	all[id].pages[next] = true
	all[id].merged = nil
	return nil
}

func (all summaryBuckets) remove(page *record.Page) {
	id := page.ID.First()
	bucket := all[id]
	if bucket == nil {
		return
	}
	delete(bucket.pages, page)
	bucket.merged = nil
	if len(bucket.pages) == 0 {
		delete(all, id)
	}
}

// merge returns the summary of a topic over a stretch.
func (all summaryBuckets) merge(topic record.Topic, s coverage.Stretch) summary.Summary {
	merged := summary.New(s.Kind)
	for id := s.Kind.PageAt(s.Width, s.Span.From); id.Start < s.Span.To; id.Start += id.Width {
		if bucket := all[id]; bucket != nil {
			merged.Merge(bucket.summaries()[series.Key(topic.Detail)])
		}
	}
	return merged
}

// summaries merges the writers' pages once, however many gathers they are in.
func (b *summaryBucket) summaries() map[series.Key][]byte {
	if b.merged != nil {
		return b.merged
	}
	// In a fixed order, so that the same pages give the same bounds.
	pages := slices.SortedFunc(maps.Keys(b.pages), func(x, y *record.Page) int {
		return cmp.Or(cmp.Compare(x.Writer, y.Writer), x.ID.Compare(y.ID))
	})
	if len(pages) > 1 {
		pages, _ = history.Merge(pages) // replace has checked them
	}
	b.merged = map[series.Key][]byte{}
	for _, page := range pages {
		columns, _ := page.Columns()
		for i, encoded := range page.Summaries() {
			b.merged[columns[i].Series] = encoded
		}
	}
	return b.merged
}
