package sums

import (
	"bytes"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// headroom is how many times max_series a table tells apart. Holding more than
// it reports lets it report the largest series, each of them exactly.
const headroom = 10

var errTooManyCounters = fmt.Errorf("more than %d counter names", series.MaxCounters)

// counts has the running totals of each series and class.
type counts struct {
	lengths  []window.Length
	windows  []counter.Sliding
	blocks   map[record.PageID]map[*record.Page]block // by first part
	series   *series.Table[*running]
	counters map[string]int // series, by name
	layouts  map[string]*layout
	free     []int // columns that series have given up
	scratch  []int64
}

// running is a series' place in the totals: a column for each class.
type running struct {
	key           series.Key
	column, users int
}

// layout says where each column of a page adds to. Pages with the same columns share one.
type layout struct {
	series  []*running
	columns []int
	pages   int
}

// block is a page from one of its rows on.
type block struct {
	page    *record.Page
	layout  *layout
	first   int
	scratch *[]int64
}

func newCounts(lengths []window.Length, maxSeries int) *counts {
	return &counts{
		lengths: lengths, windows: make([]counter.Sliding, len(lengths)), blocks: map[record.PageID]map[*record.Page]block{},
		series: series.NewTable[*running](headroom * max(maxSeries, series.DefaultMax)), counters: map[string]int{}, layouts: map[string]*layout{},
	}
}

func (c *counts) replace(old, next *record.Page) (err error) {
	var out, in block
	if next != nil {
		in, err = c.hold(next)
	}
	if old != nil {
		id := record.FirstPage(old.ID.Width, old.ID.Start)
		out = c.blocks[id][old]
		if delete(c.blocks[id], old); len(c.blocks[id]) == 0 {
			delete(c.blocks, id)
		}
	}
	// Leading rows that are the same in both are left alone.
	for in.page != nil && in.layout == out.layout && in.first < record.Rows && bytes.Equal(old.Row(in.first), next.Row(in.first)) {
		in.first++
	}
	out.first = in.first
	for w, length := range c.lengths {
		if out.page != nil && old.ID.Width == length.Width() {
			c.windows[w].Remove(out)
		}
		if in.page != nil && next.ID.Width == length.Width() {
			c.windows[w].Add(in)
		}
	}
	if out.page != nil {
		c.release(out.layout, old)
	}
	return err
}

func (c *counts) hold(page *record.Page) (block, error) {
	l := c.layouts[string(page.Table())]
	if l == nil {
		columns, err := page.Columns()
		if err != nil {
			return block{}, err
		}
		l = new(layout)
		for _, column := range columns {
			if len(c.counters) >= series.MaxCounters && c.counters[column.Series.Counter()] == 0 {
				c.release(l, page)
				return block{}, errTooManyCounters
			}
			_, s := c.series.Place(column.Series, c.newSeries)
			s.users++
			l.series, l.columns = append(l.series, s), append(l.columns, s.column+int(column.Class))
		}
		c.layouts[string(page.Table())] = l
	}
	l.pages++
	id := record.FirstPage(page.ID.Width, page.ID.Start)
	if c.blocks[id] == nil {
		c.blocks[id] = map[*record.Page]block{}
	}
	c.blocks[id][page] = block{page: page, layout: l, scratch: &c.scratch}
	return c.blocks[id][page], nil
}

func (c *counts) newSeries(key series.Key) *running {
	c.counters[key.Counter()]++
	s := &running{key: key, column: len(c.series.Values) * series.Classes}
	if n := len(c.free); n > 0 {
		s.column, c.free = c.free[n-1], c.free[:n-1]
	}
	return s
}

func (c *counts) release(l *layout, page *record.Page) {
	if l.pages--; l.pages > 0 {
		return
	}
	delete(c.layouts, string(page.Table()))
	for _, s := range l.series {
		if s.users--; s.users == 0 {
			c.series.Remove(s.key)
			c.free = append(c.free, s.column)
			if c.counters[s.key.Counter()]--; c.counters[s.key.Counter()] == 0 {
				delete(c.counters, s.key.Counter())
			}
		}
	}
}

func (c *counts) move(end int64) {
	for w, length := range c.lengths {
		span := length.Ending(end)
		c.windows[w].Move(span.From, span.To, c.overlapping(length.Width()))
	}
}

func (c *counts) overlapping(width int64) func(from, to int64) iter.Seq[counter.Block] {
	return func(from, to int64) iter.Seq[counter.Block] {
		return func(yield func(counter.Block) bool) {
			for id := record.FirstPage(width, from); id.Start < to; id.Start = id.Range().To {
				for _, b := range c.blocks[id] {
					if !yield(b) {
						return
					}
				}
			}
		}
	}
}

// Counts makes a block a [counter.Block].
func (b block) Counts(from, to int64, add func(column int, n int64)) {
	id := b.page.ID
	first, end := max(int64(b.first), (from-id.Start)/id.Width), min(record.Rows, (to-id.Start)/id.Width)
	if first >= end {
		return
	}
	sums := append((*b.scratch)[:0], make([]int64, len(b.layout.columns))...)
	for row := first; row < end; row++ {
		b.page.Row(int(row)).AddTo(sums)
	}
	if *b.scratch = sums; end-first > 1 && slices.Contains(sums, math.MaxInt64) {
		// A column saturated, which taking out single rows would not undo.
		for row := first; row < end; row++ {
			b.Counts(id.Start+row*id.Width, id.Start+(row+1)*id.Width, add)
		}
		return
	}
	for column, n := range sums {
		add(b.layout.columns[column], n)
	}
}
