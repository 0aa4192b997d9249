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

// Ranks is how many items a [Top] lists at most.
const Ranks = 10

// Top is the heaviest items in one window.
type Top struct {
	Scope
	// Counter is one of [summary.TopCounters], and By says what the items are.
	Counter, By string
	Items       []summary.Ranked
}

// tops has the pages of top items, by first part.
type tops map[record.PageID]*bucket

// bucket is all writers' pages of one stretch of time.
type bucket struct {
	pages map[*record.Page]bool
	// merged has a summary for each thing that is ranked. It is nil after a change.
	merged map[series.Key][]byte
}

func (t tops) replace(old, next *record.Page) error {
	if old != nil && t[old.ID.First()] != nil {
		b := t[old.ID.First()]
		delete(b.pages, old)
		if b.merged = nil; len(b.pages) == 0 {
			delete(t, old.ID.First())
		}
	}
	if next == nil {
		return nil
	}
	if _, err := next.Columns(); err != nil {
		return err
	}
	id := next.ID.First()
	if t[id] == nil {
		t[id] = &bucket{pages: map[*record.Page]bool{}}
	}
	t[id].pages[next], t[id].merged = true, nil
	return nil
}

// summary merges the writers' pages once, however many gathers they are in.
func (b *bucket) summary(by series.Key) []byte {
	if b.merged == nil {
		// In a fixed order, so that the same pages give the same bounds.
		pages := slices.SortedFunc(maps.Keys(b.pages), func(x, y *record.Page) int { return cmp.Or(cmp.Compare(x.Writer, y.Writer), x.ID.Compare(y.ID)) })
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
	}
	return b.merged[by]
}

func (j *judge) tops() (list []Top) {
	var merged summary.Top
	for _, topic := range j.active(record.Top) {
		for _, length := range j.lengths {
			if !record.Top.Serves(length) {
				continue
			}
			merged.Reset()
			span := record.Top.Span(length, j.end)
			for id := record.Top.PageAt(record.Top.Width(length), span.From); id.Start < span.To; id.Start += id.Width {
				if b := j.Table.tops[id]; b != nil {
					merged.Merge(b.summary(series.Key(topic.Detail)))
				}
			}
			for c, name := range summary.TopCounters {
				if items := merged.Heaviest(c, Ranks); len(items) > 0 {
					figure := coverage.Figure{Stretch: coverage.Window(record.Top, length, j.end), Series: series.Key(name), Topic: topic}
					list = append(list, Top{j.scope(length, j.verdicts.Of(figure)), name, topic.Detail, items})
				}
			}
		}
	}
	return list
}
