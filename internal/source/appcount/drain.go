package appcount

import (
	"maps"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
)

// sweepSeconds is how often idle names are looked for.
const sweepSeconds = 60

// Inherit takes over the names that a history has from an earlier run, so that they go on having points.
func (t *Tally) Inherit(h *history.History, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range h.Counters() {
		t.counters.admit(c.Name, now.Unix())
	}
	for _, ability := range h.Abilities() {
		if ability.Kind == record.Latency {
			t.timers.admit(ability.Counter, now.Unix())
		}
	}
}

// Drain moves all that has been added into a history, and reports whether there was anything.
func (t *Tally) Drain(h *history.History, now time.Time) (moved bool) {
	sums := t.take(h, now.Unix())
	// Values can come in again while the history does its work.
	for _, s := range sums {
		// After the clock was set back, a value may seem to come from the future.
		second := min(s.second, now.Unix()+1)
		if s.histogram != nil {
			h.Summarize(record.Latency, s.series, second, s.events, s.histogram)
		} else if s.amount > 0 {
			h.Count(s.series, 0, second, s.amount, s.events)
		}
	}
	return len(sums) > 0
}

// take returns the sums, and tells the history of the names and faults that go with them.
func (t *Tally) take(h *history.History, now int64) []sum {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closeSecond()
	if now/sweepSeconds != t.swept/sweepSeconds {
		t.forgetIdleNames(now)
	}
	t.declareCounters(h)
	t.declareTimers(h)
	t.declareTags(h)
	t.declareFaults(h, now)

	sums := t.ready
	t.ready = nil
	t.readyBytes = 0
	return sums
}

func (t *Tally) forgetIdleNames(now int64) {
	t.swept = now
	since := now - t.keepSeconds
	t.counters.forgetIdle(since)
	t.timers.forgetIdle(since)
	maps.DeleteFunc(t.cells.byText, func(_ string, c *cell) bool { return c.name.lastSecond < since })
}

func (t *Tally) declareCounters(h *history.History) {
	if !t.counters.changed {
		return
	}
	t.counters.changed = false
	var counters []record.Counter
	for _, text := range slices.Sorted(maps.Keys(t.counters.byText)) {
		counters = append(counters, record.Counter{Name: text})
	}
	h.SetCounters(counters)
}

func (t *Tally) declareTimers(h *history.History) {
	if !t.timers.changed {
		return
	}
	t.timers.changed = false
	for _, ability := range h.Abilities() {
		if ability.Kind == record.Latency && !t.counts(ability.Topic) {
			h.Undeclare(ability.Topic)
		}
	}
	for _, text := range slices.Sorted(maps.Keys(t.timers.byText)) {
		timer := record.Topic{Kind: record.Latency, Counter: text}
		h.Activate(timer)
		for _, threshold := range t.thresholds {
			h.Activate(timer.Within(int64(threshold)))
		}
	}
}

// counts reports whether a topic of latency is one of a present timer and threshold.
func (t *Tally) counts(topic record.Topic) bool {
	if t.timers.byText[topic.Counter] == nil {
		return false
	}
	nanos, isThreshold := topic.Threshold()
	return !isThreshold || slices.Contains(t.thresholds, time.Duration(nanos))
}

// declareTags replaces the list of an earlier run.
func (t *Tally) declareTags(h *history.History) {
	if _, declared := h.Ability(t.keptTags); declared {
		return
	}
	for _, ability := range h.Abilities() {
		if ability.IsKeptTags() {
			h.Undeclare(ability.Topic)
		}
	}
	h.Declare(t.keptTags)
}

func (t *Tally) declareFaults(h *history.History, now int64) {
	t.faults.crowded = min(t.faults.crowded, now+1) // the clock may have been set back
	h.FoldedBefore(t.faults.folded)
	h.LoseBefore(max(t.faults.dropped, t.faults.readmitted))
	h.LackedBefore(record.AnyName, t.faults.crowded)
	t.faults = faults{crowded: t.faults.crowded}
}
