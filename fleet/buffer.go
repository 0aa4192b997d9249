package fleet

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/store/writer"
)

// These keep what a writer says of its counters and timers well inside one record.
const (
	maxCounters = 2000
	maxTimers   = 100
)

// buffer is what a service has added since the last second, and the [writer.Source] that
// takes it. It is safe for concurrent use.
type buffer struct {
	thresholds []time.Duration

	mu       sync.Mutex
	counters cells[Counter, counterCell]
	timers   cells[Timer, timerCell]
	// counterNames says of each whether it has status classes.
	counterNames map[string]bool
	timerNames   map[string]bool
	// hasNewNames is set while the history has not been told of all of them.
	hasNewNames bool
}

func newBuffer(maxSeries int, thresholds []time.Duration) *buffer {
	return &buffer{
		thresholds:   thresholds,
		counters:     newCells[Counter, counterCell](maxSeries),
		timers:       newCells[Timer, timerCell](min(maxSeries, history.MaxTimed/2)),
		counterNames: map[string]bool{},
		timerNames:   map[string]bool{},
	}
}

func (b *buffer) counter(key series.Key, web bool) (*Counter, error) {
	name := key.Counter()
	b.mu.Lock()
	defer b.mu.Unlock()
	wasWeb, known := b.counterNames[name]
	if !known && len(b.counterNames) >= maxCounters {
		return nil, fmt.Errorf("counter %q: a writer can have %d names; use tags for more", name, maxCounters)
	}
	if !known || (web && !wasWeb) {
		b.counterNames[name] = web
		b.hasNewNames = true
	}
	return b.counters.handle(key, func(c *counterCell) *Counter { return &Counter{cell: c} }), nil
}

func (b *buffer) timer(key series.Key) (*Timer, error) {
	name := key.Counter()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.timerNames[name] {
		if len(b.timerNames) >= maxTimers {
			return nil, fmt.Errorf("timer %q: a writer can have %d names; use tags for more", name, maxTimers)
		}
		b.timerNames[name] = true
		b.hasNewNames = true
	}
	return b.timers.handle(key, b.newTimer), nil
}

func (b *buffer) newTimer(c *timerCell) *Timer {
	if c.histogram == nil {
		c.histogram = summary.NewHistogram(b.thresholds)
		c.histogram.Reserve()
	}
	return &Timer{cell: c}
}

// Count takes what has been added in the last whole second or, at the end, in this one.
func (b *buffer) Count(h *history.History, now time.Time) writer.Progress {
	through := now.Unix()
	if h.Stopped() {
		through++
	}
	second := max(through-1, h.Through())

	b.mu.Lock()
	defer b.mu.Unlock()
	b.counters.drain(h, second, (*counterCell).take)
	b.timers.drain(h, second, (*timerCell).take)
	if b.hasNewNames {
		b.declareNames(h)
		b.hasNewNames = false
	}
	return writer.Progress{Through: through}
}

func (b *buffer) declareNames(h *history.History) {
	var counters []record.Counter
	for _, name := range slices.Sorted(maps.Keys(b.counterNames)) {
		counters = append(counters, record.Counter{Name: name, Web: b.counterNames[name]})
	}
	h.SetCounters(counters)
	for _, name := range slices.Sorted(maps.Keys(b.timerNames)) {
		topic := record.Topic{Kind: record.Latency, Counter: name}
		h.Activate(topic)
		for _, threshold := range b.thresholds {
			h.Activate(topic.Within(int64(threshold)))
		}
	}
}
