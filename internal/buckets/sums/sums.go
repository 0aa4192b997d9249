// Package sums adds up the pages of any number of writers over trailing windows,
// and says how far each total can be relied on.
//
// The pages stay encoded. They are the blocks of a [counter.Sliding] for each
// window, so the work is in proportion to what changed, and no count is held twice.
package sums

import (
	"errors"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Table is not safe for concurrent use.
type Table struct {
	lengths   []window.Length
	maxSeries int
	end       int64
	counts    *counts
	set       map[*record.Page]bool // what Set was last given
}

// New returns an empty table.
func New(lengths []window.Length, maxSeries int) *Table {
	return &Table{lengths: lengths, maxSeries: maxSeries, counts: newCounts(lengths, maxSeries)}
}

// Replace takes one page out and puts another version of it in. Either may be
// nil. A page whose contents are unusable is left out, and is the error.
func (t *Table) Replace(old, next *record.Page) error { return t.counts.replace(old, next) }

// Set is Replace for a table of one writer, whose own pages are usable.
func (t *Table) Set(pages []*record.Page) (err error) {
	set := make(map[*record.Page]bool, len(pages))
	for _, page := range pages {
		if set[page] = true; !t.set[page] {
			err = errors.Join(err, t.Replace(nil, page))
		}
		delete(t.set, page)
	}
	for page := range t.set {
		err = errors.Join(err, t.Replace(page, nil))
	}
	t.set = set
	return err
}

// Move makes every window end at or, for long ones, just before a second.
func (t *Table) Move(end int64) {
	t.end = end
	t.counts.move(end)
}
