package fleet

import (
	"weak"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

// cells gather a writer's series of one sort, until it takes them once a second.
type cells[Handle, Cell any] struct {
	table *series.Table[*entry[Handle, Cell]]
}

type entry[Handle, Cell any] struct {
	cell   Cell
	series history.Series
	// handle tells when no caller can add to the cell any more, so that tag values
	// that come and go do not use up the room for series.
	handle weak.Pointer[Handle]
	// crowded is set if other series were folded into this one.
	crowded bool
}

// newCells leaves room for idle cells that the garbage collector has yet to give
// up. The history folds series; this limit only bounds memory.
func newCells[Handle, Cell any](maxSeries int) cells[Handle, Cell] {
	return cells[Handle, Cell]{table: series.NewTable[*entry[Handle, Cell]](10 * maxSeries)}
}

// handle returns that of a series, or has one made.
func (c cells[Handle, Cell]) handle(key series.Key, newHandle func(*Cell) *Handle) *Handle {
	placed, e := c.table.Place(key, func(key series.Key) *entry[Handle, Cell] {
		return &entry[Handle, Cell]{series: history.Series{Key: key}}
	})
	e.crowded = e.crowded || placed != key
	handle := e.handle.Value()
	if handle == nil {
		handle = newHandle(&e.cell)
		e.handle = weak.Make(handle)
	}
	return handle
}

// drain has each cell emptied into a second of a history, by a function that
// reports whether it had anything.
func (c cells[Handle, Cell]) drain(
	h *history.History, second int64, take func(*Cell, *history.History, *history.Series, int64) bool,
) {
	for key, e := range c.table.Values {
		abandoned := e.handle.Value() == nil // looked at first, so that nothing is added after the take
		hadAny := take(&e.cell, h, &e.series, second)
		if hadAny && e.crowded {
			h.FoldedBefore(second + 1)
		}
		if abandoned {
			c.table.Remove(key)
		}
	}
}
