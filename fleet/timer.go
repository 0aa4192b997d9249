package fleet

import (
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
)

// maxTimers keeps what a writer says of its timers well inside one item.
const maxTimers = 100

// Timer is one series of durations of a [Writer]. An agent reports the fleet's
// percentiles as trailcount_latency. It is safe for concurrent use.
type Timer struct{ cell *timerCell }

// timerCell has a lock, so that a duration is in one second with all of its parts.
type timerCell struct {
	mu        sync.Mutex
	histogram *summary.Histogram
	events    int64
}

// Timer returns the timer with a name and tags, which are as for [Writer.Counter].
// It may have the same name as a counter.
func (w *Writer) Timer(name string, tags map[string]string) (*Timer, error) {
	key, err := series.New(name, tags)
	if err != nil {
		return nil, err
	}
	for tag := range tags {
		if err := series.ValidateTagName(tag); err != nil {
			return nil, fmt.Errorf("timer %q: %w", name, err)
		}
	}
	return w.timer(key)
}

func (w *Writer) timer(key series.Key) (*Timer, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if name := key.Counter(); !w.timed[name] {
		if len(w.timed) >= maxTimers {
			return nil, fmt.Errorf("timer %q: a writer can have %d names; use tags for more", name, maxTimers)
		}
		w.timed[name], w.named = true, false
	}
	return w.timers.handle(key, func(c *timerCell) *Timer {
		if c.histogram == nil {
			c.histogram = summary.NewHistogram(w.thresholds)
			c.histogram.Reserve()
		}
		return &Timer{c}
	}), nil
}

// Observe counts a duration in the current second. It never allocates or touches
// the network. A negative duration is ignored.
func (t *Timer) Observe(d time.Duration) {
	if c := t.cell; d >= 0 {
		c.mu.Lock()
		c.histogram.Add(d)
		c.events++
		c.mu.Unlock()
	}
	runtime.KeepAlive(t) // see entry.handle
}

// Since observes the time since start, as in: defer timer.Since(time.Now()).
func (t *Timer) Since(start time.Time) { t.Observe(time.Since(start)) }

func (c *timerCell) take(h *history.History, s *history.Series, second int64) bool {
	c.mu.Lock()
	var encoded []byte
	events := c.events
	if events > 0 {
		encoded, c.events = c.histogram.AppendTo(nil), 0
		c.histogram.Reset()
	}
	c.mu.Unlock()
	if events > 0 {
		h.Summarize(record.Latency, s, second, events, encoded)
	}
	return events > 0
}
