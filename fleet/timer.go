package fleet

import (
	"runtime"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/summary"
)

// Timer is one series of durations of a [Writer]. An agent reports the fleet's
// percentiles as trailcount_latency. It is safe for concurrent use.
type Timer struct{ cell *timerCell }

// timerCell has a lock, so that a duration is in one second with all of its parts.
type timerCell struct {
	mu        sync.Mutex
	histogram *summary.Histogram
	events    int64
}

// Observe counts a duration in the current second. It never allocates or touches
// the network. A negative duration is ignored.
func (t *Timer) Observe(d time.Duration) {
	if d < 0 {
		return
	}
	c := t.cell
	c.mu.Lock()
	c.histogram.Add(d)
	c.events++
	c.mu.Unlock()
	runtime.KeepAlive(t) // see entry.handle
}

// Since observes the time since start, as in: defer timer.Since(time.Now()).
func (t *Timer) Since(start time.Time) { t.Observe(time.Since(start)) }

// take moves the cell's durations into a second of a history, and reports whether it had any.
func (c *timerCell) take(h *history.History, s *history.Series, second int64) bool {
	encoded, events := c.empty()
	if events == 0 {
		return false
	}
	h.Summarize(record.Latency, s, second, events, encoded)
	return true
}

func (c *timerCell) empty() (encoded []byte, events int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.events == 0 {
		return nil, 0
	}
	encoded = c.histogram.AppendTo(nil)
	events = c.events
	c.histogram.Reset()
	c.events = 0
	return encoded, events
}
