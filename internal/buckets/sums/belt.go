package sums

import (
	"bytes"
	"fmt"
	"iter"
	"time"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

var errTooManyCounters = fmt.Errorf("more than %d counter names", series.MaxCounters)

// belt is the pages of one kind, and each window's running totals over them.
type belt struct {
	kind     record.Kind
	untagged bool
	lanes    []lane
	blocks   map[record.PageID]map[*record.Page]block // by first part

	series   *series.Table[*running]
	counters map[string]int // series, by name
	layouts  map[record.Table]*layout
	// crowded is the end of the last page that had a series for which there was no room.
	crowded int64

	// Columns are handed out in runs of one length.
	run, used int
	free      []int

	thresholds []time.Duration // of latency, in the order of their columns
	scratch    []int64
}

// lane is one window, which ends as those of some kind do.
type lane struct {
	counter.Sliding
	kind   record.Kind
	length window.Length
}

// running is a series' place in the totals.
type running struct {
	key series.Key
	// column starts a run with a column for each class or, for latency, the two
	// parts of the total and then each threshold. The bins are in a run for each octave.
	column  int
	octaves []int
	users   int
	// doubtful is the belt's crowded from when the series got its place.
	doubtful int64
}

// layout says where each column of a page adds to. Pages with the same columns share one.
type layout struct {
	series  []*running
	columns []int
	pages   int
}

// newBelt returns a belt with a lane for each kind and length, by kind first.
func newBelt(kind record.Kind, room int, lengths []window.Length, endings ...record.Kind) *belt {
	b := &belt{
		kind: kind, blocks: map[record.PageID]map[*record.Page]block{}, run: series.Classes,
		series: series.NewTable[*running](room), counters: map[string]int{}, layouts: map[record.Table]*layout{},
	}
	if kind == record.Latency {
		b.run = summary.Octave
	}
	for _, ending := range endings {
		for _, length := range lengths {
			b.lanes = append(b.lanes, lane{kind: ending, length: length})
		}
	}
	return b
}

func (b *belt) replace(old, next *record.Page) (err error) {
	var out, in block
	if next != nil {
		in, err = b.hold(next)
	}
	if old != nil {
		id := old.ID.First()
		out = b.blocks[id][old]
		if delete(b.blocks[id], old); len(b.blocks[id]) == 0 {
			delete(b.blocks, id)
		}
	}
	// Leading rows that are the same in both are left alone.
	for in.page != nil && in.layout == out.layout && old.ID == next.ID && in.first < next.Height() && bytes.Equal(old.Row(in.first), next.Row(in.first)) {
		in.first++
	}
	out.first = in.first
	for i := range b.lanes {
		l := &b.lanes[i]
		if out.page != nil && old.ID.Width == b.kind.Width(l.length) {
			l.Remove(&out)
		}
		if in.page != nil && next.ID.Width == b.kind.Width(l.length) {
			l.Add(&in)
		}
	}
	if out.page != nil {
		b.release(out.layout, old)
	}
	return err
}

func (b *belt) hold(page *record.Page) (block, error) {
	l := b.layouts[page.Table()]
	if l == nil {
		columns, err := page.Columns()
		if err != nil {
			return block{}, err
		}
		l = &layout{series: make([]*running, 0, len(columns)), columns: make([]int, 0, len(columns))}
		crowded := false
		for _, column := range columns {
			if len(b.counters) >= series.MaxCounters && b.counters[column.Series.Counter()] == 0 {
				b.release(l, page)
				return block{}, errTooManyCounters
			}
			if b.untagged {
				column.Series = series.Key(column.Series.Counter())
			}
			key, s := b.series.Place(column.Series, b.newSeries)
			s.users++
			l.series, l.columns, crowded = append(l.series, s), append(l.columns, s.column+int(column.Class)), crowded || key != column.Series
		}
		// A layout that folds a series is not shared, since that series may yet get room.
		if crowded {
			b.crowded = max(b.crowded, page.ID.Range().To)
		} else {
			b.layouts[page.Table()] = l
		}
	}
	l.pages++
	id := page.ID.First()
	if b.blocks[id] == nil {
		b.blocks[id] = map[*record.Page]block{}
	}
	held := block{belt: b, page: page, layout: l}
	b.blocks[id][page] = held
	return held, nil
}

func (b *belt) newSeries(key series.Key) *running {
	b.counters[key.Counter()]++
	return &running{key: key, column: b.newRun(), doubtful: b.crowded}
}

// newRun never returns 0, which stands for none.
func (b *belt) newRun() (column int) {
	if n := len(b.free); n > 0 {
		column, b.free = b.free[n-1], b.free[:n-1]
		return column
	}
	b.used += b.run
	return b.used
}

func (b *belt) release(l *layout, page *record.Page) {
	if l.pages--; l.pages > 0 {
		return
	}
	if b.layouts[page.Table()] == l {
		delete(b.layouts, page.Table())
	}
	for _, s := range l.series {
		if s.users--; s.users > 0 {
			continue
		}
		b.series.Remove(s.key)
		for _, column := range append(s.octaves, s.column) {
			if column != 0 {
				b.free = append(b.free, column)
			}
		}
		if b.counters[s.key.Counter()]--; b.counters[s.key.Counter()] == 0 {
			delete(b.counters, s.key.Counter())
		}
	}
}

func (b *belt) move(end int64) {
	for i := range b.lanes {
		l := &b.lanes[i]
		span := l.kind.Span(l.length, end)
		l.Move(span.From, span.To, b.overlapping(b.kind.Width(l.length)))
	}
}

func (b *belt) overlapping(width int64) func(from, to int64) iter.Seq[counter.Block] {
	return func(from, to int64) iter.Seq[counter.Block] {
		return func(yield func(counter.Block) bool) {
			var held block
			for id := b.kind.PageAt(width, from); id.Start < to && len(b.blocks) > 0; id.Start = id.Range().To {
				for _, held = range b.blocks[id] {
					if !yield(&held) {
						return
					}
				}
			}
		}
	}
}
