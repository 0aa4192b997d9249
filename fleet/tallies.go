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

// tallies is what a service has added since the last second, and the [writer.Source] that
// takes it. It is safe for concurrent use.
type tallies struct {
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

func newTallies(maxSeries int, thresholds []time.Duration) *tallies {
	return &tallies{
		thresholds:   thresholds,
		counters:     newCells[Counter, counterCell](maxSeries),
		timers:       newCells[Timer, timerCell](min(maxSeries, history.MaxTimed/2)),
		counterNames: map[string]bool{},
		timerNames:   map[string]bool{},
	}
}

func (t *tallies) counter(key series.Key, web bool) (*Counter, error) {
	name := key.Counter()
	t.mu.Lock()
	defer t.mu.Unlock()
	wasWeb, known := t.counterNames[name]
	if !known && len(t.counterNames) >= maxCounters {
		return nil, fmt.Errorf("counter %q: a writer can have %d names; use tags for more", name, maxCounters)
	}
	if !known || (web && !wasWeb) {
		t.counterNames[name] = web
		t.hasNewNames = true
	}
	return t.counters.handle(key, func(c *counterCell) *Counter { return &Counter{cell: c} }), nil
}

func (t *tallies) timer(key series.Key) (*Timer, error) {
	name := key.Counter()
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.timerNames[name] {
		if len(t.timerNames) >= maxTimers {
			return nil, fmt.Errorf("timer %q: a writer can have %d names; use tags for more", name, maxTimers)
		}
		t.timerNames[name] = true
		t.hasNewNames = true
	}
	return t.timers.handle(key, t.newTimer), nil
}

func (t *tallies) newTimer(c *timerCell) *Timer {
	if c.histogram == nil {
		c.histogram = summary.NewHistogram(t.thresholds)
		c.histogram.Reserve()
	}
	return &Timer{cell: c}
}

// Count takes what has been added in the last whole second or, at the end, in this one.
func (t *tallies) Count(h *history.History, now time.Time) writer.Progress {
	through := now.Unix()
	if h.Stopped() {
		through++
	}
	second := max(through-1, h.Through())

	t.mu.Lock()
	defer t.mu.Unlock()
	t.counters.drain(h, second, (*counterCell).take)
	t.timers.drain(h, second, (*timerCell).take)
	if t.hasNewNames {
		t.declareNames(h)
		t.hasNewNames = false
	}
	return writer.Progress{Through: through}
}

func (t *tallies) declareNames(h *history.History) {
	var counters []record.Counter
	for _, name := range slices.Sorted(maps.Keys(t.counterNames)) {
		counters = append(counters, record.Counter{Name: name, Web: t.counterNames[name]})
	}
	h.SetCounters(counters)
	for _, name := range slices.Sorted(maps.Keys(t.timerNames)) {
		topic := record.Topic{Kind: record.Latency, Counter: name}
		h.Activate(topic)
		for _, threshold := range t.thresholds {
			h.Activate(topic.Within(int64(threshold)))
		}
	}
}
