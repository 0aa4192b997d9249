// Package sums adds up the pages of any number of writers over trailing windows,
// and says how far each total can be relied on.
//
// The pages stay encoded. They are the blocks of a [counter.Sliding] for each
// window, so the work is in proportion to what changed, and no count is held twice.
// Only top items, which cannot be taken out again, are merged afresh.
package sums

import (
	"errors"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// A table tells apart far more series than it reports. That lets it report the
// largest, each of them exactly, while some hosts are flooded with junk.
const minSeries, headroom = 100_000, 10

// Table is not safe for concurrent use.
type Table struct {
	lengths   []window.Length
	maxSeries int
	end       int64

	counts, folds, latency *belt
	tops                   tops
	set                    map[*record.Page]bool // what Set was last given
}

// New returns an empty table. With a maxSeries of 0, its counts have no tags.
func New(lengths []window.Length, maxSeries int) *Table {
	room := max(minSeries, headroom*maxSeries)
	t := &Table{
		lengths: lengths, maxSeries: maxSeries, tops: tops{},
		counts:  newBelt(record.Counts, room, lengths, record.Counts),
		folds:   newBelt(record.Folds, room, lengths, record.Counts, record.Latency),
		latency: newBelt(record.Latency, headroom*history.MaxTimed, lengths, record.Latency),
	}
	t.counts.untagged = maxSeries == 0
	return t
}

// Needs reports whether a page has anything for windows that end at a second.
func Needs(lengths []window.Length, end int64) func(record.PageID) bool {
	var needed [record.Top + 1][len(window.Widths)]window.Range
	for _, length := range lengths { // each is longer than the last
		for kind := range record.Top + 1 {
			span := kind.Span(length, end)
			if kind == record.Folds {
				span.From = min(span.From, record.Latency.Span(length, end).From)
			}
			needed[kind][window.Index(kind.Width(length))] = span
		}
	}
	return func(id record.PageID) bool {
		return id.Kind <= record.Top && id.Range().Overlaps(needed[id.Kind][window.Index(id.Width)])
	}
}

// Replace takes one page out and puts another of its kind in. Either may be nil.
// A page whose contents are unusable is left out, and is the error.
func (t *Table) Replace(old, next *record.Page) error {
	page := next
	if page == nil {
		page = old
	}
	switch {
	case page == nil:
	case page.ID.Kind == record.Counts:
		return t.counts.replace(old, next)
	case page.ID.Kind == record.Folds:
		return t.folds.replace(old, next)
	case page.ID.Kind == record.Latency:
		return t.latency.replace(old, next)
	case page.ID.Kind == record.Top:
		return t.tops.replace(old, next)
	}
	return nil
}

// Set replaces the pages that it was last given.
func (t *Table) Set(pages []*record.Page) (err error) {
	set, added := make(map[*record.Page]bool, len(pages)), map[record.PageID][]*record.Page{}
	for _, page := range pages {
		if set[page] = true; page != nil && !t.set[page] {
			added[page.ID] = append(added[page.ID], page)
		}
	}
	for old := range t.set {
		if old == nil || set[old] {
			continue
		}
		var next *record.Page // most likely its next version, which saves work
		if list := added[old.ID]; len(list) > 0 {
			next, added[old.ID] = list[0], list[1:]
		}
		err = errors.Join(err, t.Replace(old, next))
	}
	for _, page := range pages { // in order, since the first series to come have the first right to room
		if list := added[idOf(page)]; len(list) > 0 && list[0] == page {
			added[page.ID] = list[1:]
			err = errors.Join(err, t.Replace(nil, page))
		}
	}
	t.set = set
	return err
}

func idOf(page *record.Page) (id record.PageID) {
	if page != nil {
		id = page.ID
	}
	return id
}

// Move makes every window end at or, if its buckets are wider, just before a second.
func (t *Table) Move(end int64) {
	t.end = end
	for _, b := range [...]*belt{t.counts, t.folds, t.latency} {
		b.move(end)
	}
}
