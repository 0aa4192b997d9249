package sums

import (
	"cmp"
	"errors"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// A table tells apart far more series than it reports. That lets it report the
// largest, each of them exactly, while some hosts are flooded with junk.
const (
	minSeriesRoom = 100_000
	roomPerSeries = 10
)

// Table keeps the totals of some pages in windows that move. It is not safe for concurrent use.
type Table struct {
	lengths   []window.Length
	maxSeries int
	end       int64

	counts, folds, latency *runningTotals
	summaries              summaryBuckets
	// sliding is nil unless [Table.SlideTops] has been called.
	sliding map[slidingKey]*slidingTop
	// given is what Set was last given.
	given map[*record.Page]bool
}

// NewTable returns an empty table. With a maxSeries of 0, its counts and latency have no tags.
func NewTable(lengths []window.Length, maxSeries int) *Table {
	room := max(minSeriesRoom, roomPerSeries*maxSeries)
	t := &Table{
		lengths:   lengths,
		maxSeries: maxSeries,
		counts:    newRunningTotals(record.Counts, room, lengths, record.Counts),
		folds:     newRunningTotals(record.Folds, room, lengths, record.Counts, record.Latency),
		latency:   newRunningTotals(record.Latency, roomPerSeries*history.MaxTimed, lengths, record.Latency),
		summaries: summaryBuckets{},
	}
	t.counts.untagged = maxSeries == 0
	t.latency.untagged = maxSeries == 0
	return t
}

// Needs reports whether a page has anything for windows that end at a second.
func Needs(lengths []window.Length, end int64) func(record.PageID) bool {
	var needed [record.KindLimit][len(window.Widths)]window.Range
	for _, kind := range record.WindowedKinds() {
		for _, length := range lengths { // each is longer than the last
			span := kind.Span(length, end)
			if kind == record.Folds {
				span.From = min(span.From, record.Latency.Span(length, end).From)
			}
			needed[kind][window.Index(kind.Width(length))] = span
		}
	}
	return func(id record.PageID) bool {
		return id.Kind.Windowed() && id.Range().Overlaps(needed[id.Kind][window.Index(id.Width)])
	}
}

// Replace takes one page out and puts another of its kind in. Either may be nil.
// A page whose contents are unusable is left out, and is the error.
func (t *Table) Replace(old, next *record.Page) error {
	page := cmp.Or(next, old)
	switch {
	case page == nil:
		return nil
	case page.ID.Kind == record.Counts:
		return t.counts.replace(old, next)
	case page.ID.Kind == record.Folds:
		return t.folds.replace(old, next)
	case page.ID.Kind == record.Latency:
		return t.latency.replace(old, next)
	case isMergedAfresh(page.ID.Kind):
		return t.summaries.replace(old, next)
	}
	return nil
}

// Remove takes a page out. It may be nil.
func (t *Table) Remove(page *record.Page) {
	_ = t.Replace(page, nil) // only a page that is put in can be unusable
}

// Set replaces the pages that it was last given. Any may be nil.
func (t *Table) Set(pages []*record.Page) error {
	given := make(map[*record.Page]bool, len(pages))
	arriving := map[record.PageID][]*record.Page{}
	for _, page := range pages {
		if page == nil {
			continue
		}
		given[page] = true
		if !t.given[page] {
			arriving[page.ID] = append(arriving[page.ID], page)
		}
	}
	var errs []error
	for old := range t.given {
		if given[old] {
			continue
		}
		var next *record.Page // most likely its next version, which saves work
		if len(arriving[old.ID]) > 0 {
			next = arriving[old.ID][0]
			arriving[old.ID] = arriving[old.ID][1:]
		}
		errs = append(errs, t.Replace(old, next))
	}
	for _, page := range pages { // in order, since the first series to come have the first right to room
		stillArriving := page != nil && len(arriving[page.ID]) > 0 && arriving[page.ID][0] == page
		if stillArriving {
			arriving[page.ID] = arriving[page.ID][1:]
			errs = append(errs, t.Replace(nil, page))
		}
	}
	t.given = given
	return errors.Join(errs...)
}

// Move makes every window end at or, if its buckets are wider, just before a second.
func (t *Table) Move(end int64) {
	t.end = end
	t.counts.move(end)
	t.folds.move(end)
	t.latency.move(end)
}
