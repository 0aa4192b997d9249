package fleet

import (
	"math"
	"runtime"
	"sync/atomic"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

// Counter is one series of a [Writer]. It is safe for concurrent use.
type Counter struct{ cell *counterCell }

// Add counts n in the current second. It never blocks, allocates or touches the
// network. A negative n is ignored, and so is any n after the writer is closed.
func (c *Counter) Add(n int64) { c.add(0, n) }

func (c *Counter) add(class series.Class, n int64) {
	c.cell[class].add(n)
	runtime.KeepAlive(c) // see entry.handle
}

// counterCell is a series' counts by class.
type counterCell [series.Classes]amount

// take moves the cell's counts into a second of a history, and reports whether it had any.
func (c *counterCell) take(h *history.History, s *history.Series, second int64) (counted bool) {
	for class := range c {
		if n := c[class].take(); n > 0 {
			h.Count(s, series.Class(class), second, n, n)
			counted = true
		}
	}
	return counted
}

// amount is a count that saturates.
type amount struct {
	n          atomic.Int64
	overflowed atomic.Bool
}

func (a *amount) add(n int64) {
	if n <= 0 {
		return
	}
	if sum := a.n.Add(n); sum < 0 {
		a.overflowed.Store(true)
	}
}

func (a *amount) take() int64 {
	if a.n.Load() == 0 && !a.overflowed.Load() {
		return 0
	}
	n := a.n.Swap(0)
	overflowed := a.overflowed.Swap(false)
	if overflowed || n < 0 {
		return math.MaxInt64
	}
	return n
}
