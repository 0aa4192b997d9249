package fleet

import (
	"math"
	"runtime"
	"sync/atomic"
	"weak"

	"github.com/trailcount/trailcount/internal/buckets/series"
)

// Counter is one series of a [Writer]. It is safe for concurrent use.
type Counter struct{ cell *cell }

// Add counts n in the current second. It never blocks, allocates or touches the
// network. A negative n is ignored, and so is any n after the writer is closed.
func (c *Counter) Add(n int64) { c.add(0, n) }

func (c *Counter) add(class series.Class, n int64) {
	c.cell.classes[class].add(n)
	runtime.KeepAlive(c) // see cell.handle
}

// cell gathers a series' counts until the writer takes them, once a second.
type cell struct {
	classes [series.Classes]amount
	// handle tells when no caller can add to the cell any more, so that tag values
	// that come and go do not use up the room for series.
	handle weak.Pointer[Counter]
}

// amount is a count that saturates.
type amount struct {
	n          atomic.Int64
	overflowed atomic.Bool
}

func (a *amount) add(n int64) {
	if n > 0 && a.n.Add(n) < 0 {
		a.overflowed.Store(true)
	}
}

func (a *amount) take() int64 {
	if a.n.Load() == 0 && !a.overflowed.Load() {
		return 0
	}
	if n := a.n.Swap(0); !a.overflowed.Swap(false) && n >= 0 {
		return n
	}
	return math.MaxInt64
}
