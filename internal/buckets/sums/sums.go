// Package sums keeps the trailing totals of the pages of any number of writers.
//
// It is a conveyor like [counter.Queue], but the belt is the encoded pages
// themselves: as time moves, rows that enter a window are added to its running
// sums and rows that leave are taken out. The work is in proportion to what
// changed, and no count is held twice.
package sums

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// headroom is how many times max_series a tally tells apart. Holding more than
// it reports lets it report the largest series, each of them exactly.
const headroom = 10

var errTooManyCounters = fmt.Errorf("more than %d counter names", series.MaxCounters)

// Table is not safe for concurrent use.
type Table struct {
	lengths   []window.Length
	ranges    []window.Range // what each window's sums cover now
	maxSeries int

	writers  map[record.WriterID][]held
	series   *series.Table[*running]
	counters map[string]int // series, by name
	scratch  []int64
}

// running is one series' running totals.
type running struct {
	key     series.Key
	byClass []counter.Sum // Classes × windows
	columns int           // of layouts, that add to it
}

// layout says where each column of a page adds to. Pages share one as long as
// their columns are the same.
type layout struct {
	series  []*running
	windows [][]counter.Sum
	pages   int
}

type held struct {
	id     record.PageID
	page   *record.Page
	layout *layout
}

// New returns an empty tally.
func New(lengths []window.Length, maxSeries int) *Table {
	return &Table{
		lengths: lengths, ranges: make([]window.Range, len(lengths)), maxSeries: maxSeries,
		writers:  map[record.WriterID][]held{},
		series:   series.NewTable[*running](headroom * max(maxSeries, series.DefaultMax)),
		counters: map[string]int{},
	}
}

// Set replaces a writer's pages, which are in the order of PageID.Compare and
// may have nils among them. A page whose columns are unusable is left out, and
// is the error.
func (t *Table) Set(writer record.WriterID, pages []*record.Page) (err error) {
	list, i := t.writers[writer], 0
	for _, page := range pages {
		if page == nil {
			continue
		}
		if i < len(list) && list[i].page == page {
			i++
			continue
		}
		for i < len(list) && list[i].id.Compare(page.ID) < 0 {
			t.replace(list[i], held{})
			list = append(list[:i], list[i+1:]...)
		}
		if i == len(list) || list[i].id != page.ID {
			list = append(list, held{})
			copy(list[i+1:], list[i:])
			list[i] = held{}
		}
		if list[i].page != page {
			next, failed := t.hold(page, list[i], list[max(i-1, 0)])
			t.replace(list[i], next)
			if list[i] = next; failed != nil {
				list, err = append(list[:i], list[i+1:]...), errors.Join(err, failed)
				continue
			}
		}
		i++
	}
	for _, h := range list[i:] {
		t.replace(h, held{})
	}
	clear(list[i:cap(list)])
	if t.writers[writer] = list[:i]; i == 0 {
		delete(t.writers, writer)
	}
	return err
}

// hold finds the page a layout: that of a similar page, if it fits.
func (t *Table) hold(page *record.Page, similar ...held) (held, error) {
	for _, h := range similar {
		if h.page != nil && h.page.SameColumns(page) {
			h.layout.pages++
			return held{page.ID, page, h.layout}, nil
		}
	}
	columns, err := page.Columns()
	if err != nil {
		return held{}, err
	}
	l := &layout{pages: 1, series: make([]*running, 0, len(columns)), windows: make([][]counter.Sum, len(columns))}
	for i, c := range columns {
		if len(t.counters) >= series.MaxCounters && t.counters[c.Series.Counter()] == 0 {
			t.release(l)
			return held{}, errTooManyCounters
		}
		_, s := t.series.Place(c.Series, func(key series.Key) *running {
			t.counters[key.Counter()]++
			return &running{key: key, byClass: make([]counter.Sum, series.Classes*len(t.lengths))}
		})
		s.columns++
		l.series, l.windows[i] = append(l.series, s), s.byClass[int(c.Class)*len(t.lengths):]
	}
	return held{page.ID, page, l}, nil
}

func (t *Table) release(l *layout) {
	if l.pages--; l.pages > 0 {
		return
	}
	for _, s := range l.series {
		if s.columns--; s.columns == 0 {
			t.series.Remove(s.key)
			if t.counters[s.key.Counter()]--; t.counters[s.key.Counter()] == 0 {
				delete(t.counters, s.key.Counter())
			}
		}
	}
}

// replace takes one page's rows out of the sums and puts another's in. Either
// may be absent. Leading rows that are the same in both are left alone.
func (t *Table) replace(old, next held) {
	same := 0
	for old.layout == next.layout && old.page != nil && same < record.Rows && bytes.Equal(old.page.Row(same), next.page.Row(same)) {
		same++
	}
	for w, r := range t.ranges {
		if same > 0 {
			r.From = max(r.From, old.id.Start+int64(same)*old.id.Width)
		}
		t.apply(&old, w, r, (*counter.Sum).Sub)
		t.apply(&next, w, r, (*counter.Sum).Add)
	}
	if old.page != nil {
		t.release(old.layout)
	}
}

// Move makes every window end at or, for long ones, just before a second.
func (t *Table) Move(end int64) {
	for w, length := range t.lengths {
		old, next := t.ranges[w], length.Ending(end)
		t.ranges[w] = next
		leaving, entering := without(old, next), without(next, old)
		if leaving.From >= leaving.To && entering.From >= entering.To {
			continue
		}
		for _, list := range t.writers {
			for i := range list {
				if r := list[i].id.Range(); r.Overlaps(leaving) || r.Overlaps(entering) {
					t.apply(&list[i], w, leaving, (*counter.Sum).Sub)
					t.apply(&list[i], w, entering, (*counter.Sum).Add)
				}
			}
		}
	}
}

// without returns the part of a that is not in b, which is no shorter.
func without(a, b window.Range) window.Range {
	switch {
	case !a.Overlaps(b):
		return a
	case a.From < b.From:
		return window.Range{From: a.From, To: b.From}
	default:
		return window.Range{From: b.To, To: a.To}
	}
}

// apply adds a page's rows inside r to the sums of window w, or takes them out.
func (t *Table) apply(h *held, w int, r window.Range, op func(*counter.Sum, int64)) {
	span := h.id.Range()
	if h.id.Width != t.lengths[w].Width() || !span.Overlaps(r) {
		return
	}
	first, end := (max(r.From, span.From)-span.From)/h.id.Width, (min(r.To, span.To)-span.From)/h.id.Width
	if t.applyRows(h, w, int(first), int(end), op) {
		return
	}
	// A column's total saturated, which taking out single rows would not undo.
	for row := int(first); row < int(end); row++ {
		t.applyRows(h, w, row, row+1, op)
	}
}

func (t *Table) applyRows(h *held, w, first, end int, op func(*counter.Sum, int64)) (exact bool) {
	t.scratch = append(t.scratch[:0], make([]int64, len(h.layout.windows))...)
	for row := first; row < end; row++ {
		h.page.Row(row).AddTo(t.scratch)
	}
	for _, n := range t.scratch {
		if n == math.MaxInt64 && end-first > 1 {
			return false
		}
	}
	for column, n := range t.scratch {
		op(&h.layout.windows[column][w], n)
	}
	return true
}
