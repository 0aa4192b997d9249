// Package appcount adds up the values that applications send, by name, tags and
// second, until a writer takes them into its history. It is to StatsD and feed
// what logcount is to logs.
//
// Names and tags come from anyone who can reach the source, so memory is bounded
// whatever they are. Past one limit tags are folded, and past another values are
// dropped. The history is told of both.
package appcount

import (
	"math"
	"sync"
	"time"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Config is what adding up needs.
type Config struct {
	Windows    window.Set
	Thresholds []time.Duration
	// Tags are the names of all that a series may have, in order.
	Tags []string
}

// Series says where a value counts. A buffer keeps none of its slices.
type Series struct {
	Name []byte
	// Tags are in order of name. The names have passed [CheckTags], and the values may be any text.
	Tags []Tag
}

// Tag is one tag of a series.
type Tag struct {
	Name  string
	Value []byte
}

// Buffer holds what applications have sent, until it is drained into a history. It is safe for concurrent use.
type Buffer struct {
	thresholds []time.Duration
	keptTags   record.Topic
	// keepSeconds is how long a name that gets no values is kept.
	keepSeconds int64

	mu               sync.Mutex
	counters, timers *names
	cells            cells
	// second is the one that the cells' sums belong to.
	second int64
	// ready are the sums of earlier seconds, which the next Drain takes.
	ready      []sum
	readyBytes int
	faults     faults
	// swept is the second at which idle names were last forgotten.
	swept int64
}

// faults each have the second after the last in which they occurred, or 0.
type faults struct {
	// folded is when tags were folded, and dropped when values were, for want of memory.
	folded, dropped int64
	// crowded is when a name found no room, and readmitted the last such time before one did.
	crowded, readmitted int64
}

// New returns an empty buffer.
func New(cfg Config) *Buffer {
	return &Buffer{
		thresholds:  cfg.Thresholds,
		keptTags:    record.KeptTags(cfg.Tags),
		keepSeconds: max(cfg.Windows.Retention(window.Fine), cfg.Windows.Retention(window.Coarse)),
		counters:    newNames(record.Counts, MaxCounters),
		timers:      newNames(record.Latency, maxTimerTopics/(1+len(cfg.Thresholds))),
		cells:       cells{byText: map[string]*cell{}},
	}
}

// Add adds an amount to a counter, in a second. It fails with [ErrLongName] or [ErrNoRoom].
func (buf *Buffer) Add(s Series, amount Amount, second int64) error {
	buf.mu.Lock()
	defer buf.mu.Unlock()
	c, err := buf.cellOf(buf.counters, s, second)
	if err != nil {
		return err
	}
	c.events++
	c.whole = counter.Plus(c.whole, amount.Whole)
	if amount.Fraction > 0 {
		c.name.carry.add(c, amount.Fraction)
	}
	return nil
}

// Time counts a duration that stands for so many, which is at least 1, in a second.
// It fails as Add does.
func (buf *Buffer) Time(s Series, d time.Duration, weight Amount, second int64) error {
	buf.mu.Lock()
	defer buf.mu.Unlock()
	c, err := buf.cellOf(buf.timers, s, second)
	if err != nil {
		return err
	}
	c.events++
	if weight == (Amount{Whole: 1}) {
		c.histogram.Add(d)
		return nil
	}
	c.owed += weight.Fraction
	c.histogram.AddMany(d, counter.Plus(weight.Whole, takeWhole(&c.owed)))
	return nil
}

// DurationOf returns so many of a unit. It reports false for a value that [AmountOf] refuses.
func DurationOf(value float64, unit time.Duration) (time.Duration, bool) {
	if _, ok := AmountOf(value); !ok {
		return 0, false
	}
	nanos := math.Round(value * float64(unit))
	if nanos >= math.MaxInt64 {
		return math.MaxInt64, true
	}
	return time.Duration(nanos), true
}
