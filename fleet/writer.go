package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/writer"
)

// maxCounters keeps the list of a writer's counters well inside one item.
const maxCounters = 2000

// Writer publishes the counts of one process. It is safe for concurrent use.
type Writer struct {
	link   link
	writer writer.Writer // the loop's, until Close has stopped it
	loop   *beat.Loop
	close  func() error

	thresholds []time.Duration

	mu       sync.Mutex
	counters cells[Counter, cell]
	timers   cells[Timer, timerCell]
	web      map[string]bool // by counter
	timed    map[string]bool // the timers' names
	named    bool            // whether the head has all of web and timed
}

// NewWriter starts a writer. It fails only on a bad Config. While memcached is
// down the writer keeps counting, and publishes it all afterwards.
func NewWriter(cfg Config) (*Writer, error) {
	head, err := history.NewHead(record.App, cfg.Hostname, time.Now())
	if err != nil {
		return nil, err
	}
	thresholds, err := summary.CheckThresholds(cfg.Thresholds)
	if err != nil {
		return nil, err
	}
	link, err := cfg.connect()
	if err != nil {
		return nil, err
	}
	w := &Writer{
		link: link, web: map[string]bool{},
		writer:     writer.Writer{History: history.New(head, link.windows, link.maxSeries), Publisher: fleetcache.Publish(link.cache, link.windows, link.timeout)},
		thresholds: thresholds, timed: map[string]bool{},
		counters: newCells[Counter, cell](link.maxSeries), timers: newCells[Timer, timerCell](min(link.maxSeries, history.MaxTimed/2)),
	}
	w.writer.Source = (*source)(w)
	w.loop = beat.Start(func(_ context.Context, now time.Time) bool { return w.writer.Step(now) })
	w.close = sync.OnceValue(w.finish)
	return w, nil
}

// Counter returns the counter with a name and tags, which may be nil. Tag values
// may be any text. Names must be printable, and a tag cannot have the name of one
// of a point's own tags or fields, such as "host".
//
// Keep the result where you can: Add costs far less than this lookup.
func (w *Writer) Counter(name string, tags map[string]string) (*Counter, error) {
	key, err := series.New(name, tags)
	if err != nil {
		return nil, err
	}
	return w.counter(key, false)
}

func (w *Writer) counter(key series.Key, web bool) (*Counter, error) {
	name := key.Counter()
	w.mu.Lock()
	defer w.mu.Unlock()
	if was, known := w.web[name]; !known && len(w.web) >= maxCounters {
		return nil, fmt.Errorf("counter %q: a writer can have %d names; use tags for more", name, maxCounters)
	} else if !known || web && !was {
		w.web[name], w.named = web, false
	}
	return w.counters.handle(key, func(c *cell) *Counter { return &Counter{c} }), nil
}

// source is the cells as a [writer.Source].
type source Writer

// Count takes what has been added in the last whole second or, at the end, in this one.
func (w *source) Count(h *history.History, now time.Time) writer.Progress {
	head, through := &h.Head, now.Unix()
	if head.Stopped {
		through++
	}
	second := max(through-1, head.Through)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counters.drain(h, second, func(c *cell, s *history.Series) bool { return c.take(h, s, second) })
	w.timers.drain(h, second, func(c *timerCell, s *history.Series) bool { return c.take(h, s, second) })
	if !w.named {
		head.Counters, head.Abilities, w.named = nil, nil, true
		for _, name := range slices.Sorted(maps.Keys(w.web)) {
			head.Counters = append(head.Counters, record.Counter{Name: name, Web: w.web[name]})
		}
		for _, name := range slices.Sorted(maps.Keys(w.timed)) {
			topic := record.Topic{Kind: record.Latency, Counter: name}
			head.Abilities = append(head.Abilities, record.Ability{Topic: topic, Active: true})
			for _, t := range w.thresholds {
				head.Abilities = append(head.Abilities, record.Ability{Topic: topic.Within(int64(t)), Active: true})
			}
		}
	}
	return writer.Progress{Through: through}
}

// Close publishes the last counts, and tells the fleet that this writer has
// finished and is not missing. It waits for at most twice the timeout, and fails
// if no server took the counts.
func (w *Writer) Close() error { return w.close() }

func (w *Writer) finish() error {
	defer w.link.pool.Close()
	w.loop.Stop()
	w.writer.History.Head.Stopped = true
	w.writer.Step(time.Now())
	ctx, cancel := context.WithTimeout(context.Background(), 2*w.link.timeout)
	defer cancel()
	return w.writer.Publisher.Close(ctx)
}
