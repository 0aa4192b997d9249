package sums

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

var errTooManyCounters = fmt.Errorf("more than %d counter names", series.MaxCounters)

// runningTotals is the pages of one kind, and each window's totals over them.
//
// A window's totals are a row of numbered columns. They are handed to series in ranges
// of one size, and a range is named by its first column.
type runningTotals struct {
	kind     record.Kind
	untagged bool
	windows  []windowTotals
	blocks   map[record.PageID]map[*record.Page]block // by first part

	series          *series.Table[*seriesColumns]
	seriesByCounter map[string]int
	layouts         map[record.ColumnList]*pageLayout
	// crowded is the end of the last page that had a series for which there was no room.
	crowded int64

	rangeSize  int
	lastRange  int
	freeRanges []int

	thresholds []time.Duration // of latency, in the order of their columns
	scratch    []int64
}

// noRange is never handed out.
const noRange = 0

// windowTotals is one window, which ends as those of some kind do.
type windowTotals struct {
	counter.Sliding
	endsLike record.Kind
	length   window.Length
}

// seriesColumns is where a series is in the totals.
type seriesColumns struct {
	key series.Key
	// first is a range with a column for each class or, for latency, for the two parts
	// of the total and then each threshold. The bins are in a range for each octave.
	first   int
	octaves []int
	// uses counts the columns of layouts that add to it.
	uses int
	// crowded is that of the totals when the series got its room. Before then it may have had none.
	crowded int64
}

// pageLayout says where each column of a page adds to. Pages with the same columns share one.
type pageLayout struct {
	series  []*seriesColumns
	columns []int
	pages   int
}

// newRunningTotals returns totals with a window of each length for each kind to end like.
func newRunningTotals(kind record.Kind, room int, lengths []window.Length, endsLike ...record.Kind) *runningTotals {
	r := &runningTotals{
		kind:            kind,
		blocks:          map[record.PageID]map[*record.Page]block{},
		series:          series.NewTable[*seriesColumns](room),
		seriesByCounter: map[string]int{},
		layouts:         map[record.ColumnList]*pageLayout{},
		rangeSize:       series.Classes,
	}
	if kind == record.Latency {
		r.rangeSize = summary.Octave
	}
	for _, other := range endsLike {
		for _, length := range lengths {
			r.windows = append(r.windows, windowTotals{endsLike: other, length: length})
		}
	}
	return r
}

// window returns the totals that go with a stretch.
func (r *runningTotals) window(s coverage.Stretch) *windowTotals {
	matches := func(w windowTotals) bool { return w.endsLike == s.Kind && w.length == s.Length() }
	return &r.windows[slices.IndexFunc(r.windows, matches)]
}

func (r *runningTotals) replace(old, next *record.Page) (err error) {
	var out, in block
	if next != nil {
		in, err = r.hold(next)
	}
	if old != nil {
		out = r.forget(old)
	}
	in.firstRow = sharedRows(out, in)
	out.firstRow = in.firstRow
	for i := range r.windows {
		w := &r.windows[i]
		width := r.kind.Width(w.length)
		if out.page != nil && out.page.ID.Width == width {
			w.Remove(&out)
		}
		if in.page != nil && in.page.ID.Width == width {
			w.Add(&in)
		}
	}
	if out.page != nil {
		r.release(out.layout, out.page.ColumnList())
	}
	return err
}

// sharedRows returns how many leading rows are the same in two versions of a page, and can be left alone.
func sharedRows(out, in block) int {
	if in.page == nil || in.layout != out.layout || in.page.ID != out.page.ID {
		return 0
	}
	rows := 0
	for rows < in.page.Height() && bytes.Equal(out.page.Row(rows), in.page.Row(rows)) {
		rows++
	}
	return rows
}

// hold makes a page one of the blocks.
func (r *runningTotals) hold(page *record.Page) (block, error) {
	layout, err := r.layoutOf(page)
	if err != nil {
		return block{}, err
	}
	layout.pages++
	id := page.ID.First()
	if r.blocks[id] == nil {
		r.blocks[id] = map[*record.Page]block{}
	}
	held := block{totals: r, page: page, layout: layout}
	r.blocks[id][page] = held
	return held, nil
}

// forget takes a page from the blocks, and returns its block. That is empty if the page was unusable.
func (r *runningTotals) forget(page *record.Page) block {
	id := page.ID.First()
	held := r.blocks[id][page]
	delete(r.blocks[id], page)
	if len(r.blocks[id]) == 0 {
		delete(r.blocks, id)
	}
	return held
}

func (r *runningTotals) layoutOf(page *record.Page) (*pageLayout, error) {
	if shared := r.layouts[page.ColumnList()]; shared != nil {
		return shared, nil
	}
	columns, err := page.Columns()
	if err != nil {
		return nil, err
	}
	layout := &pageLayout{series: make([]*seriesColumns, 0, len(columns)), columns: make([]int, 0, len(columns))}
	anyFolded := false
	for _, column := range columns {
		name := column.Series.Counter()
		if len(r.seriesByCounter) >= series.MaxCounters && r.seriesByCounter[name] == 0 {
			r.release(layout, page.ColumnList())
			return nil, errTooManyCounters
		}
		if r.untagged {
			column.Series = series.Key(name)
		}
		key, s := r.series.Place(column.Series, r.newSeries)
		s.uses++
		layout.series = append(layout.series, s)
		layout.columns = append(layout.columns, s.first+int(column.Class))
		anyFolded = anyFolded || key != column.Series
	}
	// A layout that folds a series is not shared, since that series may yet get room.
	if anyFolded {
		r.crowded = max(r.crowded, page.ID.Range().To)
	} else {
		r.layouts[page.ColumnList()] = layout
	}
	return layout, nil
}

func (r *runningTotals) newSeries(key series.Key) *seriesColumns {
	r.seriesByCounter[key.Counter()]++
	return &seriesColumns{key: key, first: r.newRange(), crowded: r.crowded}
}

func (r *runningTotals) newRange() int {
	if len(r.freeRanges) == 0 {
		r.lastRange += r.rangeSize
		return r.lastRange
	}
	last := len(r.freeRanges) - 1
	free := r.freeRanges[last]
	r.freeRanges = r.freeRanges[:last]
	return free
}

// release takes one page from a layout. With the last go the series that no other layout has.
func (r *runningTotals) release(layout *pageLayout, list record.ColumnList) {
	layout.pages--
	if layout.pages > 0 {
		return
	}
	if r.layouts[list] == layout {
		delete(r.layouts, list)
	}
	for _, s := range layout.series {
		s.uses--
		if s.uses == 0 {
			r.removeSeries(s)
		}
	}
}

func (r *runningTotals) removeSeries(s *seriesColumns) {
	r.series.Remove(s.key)
	r.freeRanges = append(r.freeRanges, s.first)
	for _, octave := range s.octaves {
		if octave != noRange {
			r.freeRanges = append(r.freeRanges, octave)
		}
	}
	name := s.key.Counter()
	r.seriesByCounter[name]--
	if r.seriesByCounter[name] == 0 {
		delete(r.seriesByCounter, name)
	}
}

func (r *runningTotals) move(end int64) {
	for i := range r.windows {
		w := &r.windows[i]
		span := w.endsLike.Span(w.length, end)
		width := r.kind.Width(w.length)
		blocks := func(from, to int64) iter.Seq[counter.Block] { return r.overlapping(width, from, to) }
		w.Move(span.From, span.To, blocks)
	}
}

// overlapping yields the blocks of a width that have any of the seconds from from up to to.
func (r *runningTotals) overlapping(width, from, to int64) iter.Seq[counter.Block] {
	return func(yield func(counter.Block) bool) {
		if len(r.blocks) == 0 {
			return
		}
		var held block
		for id := r.kind.PageAt(width, from); id.Start < to; id.Start = id.Range().To {
			for _, held = range r.blocks[id] {
				if !yield(&held) {
					return
				}
			}
		}
	}
}

// weighed returns, by counter, the series that have anything in any window.
func (r *runningTotals) weighed() map[string][]weighted[*seriesColumns] {
	all := map[string][]weighted[*seriesColumns]{}
	for key, s := range r.series.Values {
		weight := r.weight(s)
		if weight > 0 {
			name := key.Counter()
			all[name] = append(all[name], weighted[*seriesColumns]{Key: key, Weight: weight, Value: s})
		}
	}
	return all
}

// weight returns a series' count, summed over the windows.
func (r *runningTotals) weight(s *seriesColumns) int64 {
	if r.kind != record.Latency {
		return r.rangeTotal(s.first)
	}
	var weight int64
	for _, octave := range s.octaves {
		if octave != noRange {
			weight = counter.Plus(weight, r.rangeTotal(octave))
		}
	}
	return weight
}

func (r *runningTotals) rangeTotal(first int) int64 {
	var total int64
	for i := range r.windows {
		for column := first; column < first+r.rangeSize; column++ {
			total = counter.Plus(total, r.windows[i].Total(column))
		}
	}
	return total
}

// byClass returns the counts of some series in the window.
func (w *windowTotals) byClass(all []*seriesColumns) ByClass {
	var counts ByClass
	for _, s := range all {
		for class := range counts {
			counts[class] = counter.Plus(counts[class], w.Total(s.first+class))
		}
	}
	return counts
}

// histogram returns the durations of some series in a window.
func (r *runningTotals) histogram(w *windowTotals, all []*seriesColumns) *summary.Histogram {
	h := new(summary.Histogram)
	for _, s := range all {
		h.AddTotal(w.Total(s.first+microsColumn), w.Total(s.first+nanosColumn))
		for i, threshold := range r.thresholds {
			h.AddWithin(summary.Within{Threshold: threshold, N: w.Total(s.first + firstThresholdColumn + i)})
		}
		for octave, first := range s.octaves {
			if first == noRange {
				continue
			}
			for i := range summary.Octave {
				h.AddBin(octave*summary.Octave+i, w.Total(first+i))
			}
		}
	}
	return h
}
