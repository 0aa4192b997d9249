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
func (buf *Buffer) Inherit(h *history.History, now time.Time) {
	buf.mu.Lock()
	defer buf.mu.Unlock()
	for _, c := range h.Counters() {
		buf.counters.admit(c.Name, now.Unix())
	}
	for _, ability := range h.Abilities() {
		if ability.Kind == record.Latency {
			buf.timers.admit(ability.Counter, now.Unix())
		}
	}
}

// Drain moves all that has been added into a history, and reports whether there was anything.
func (buf *Buffer) Drain(h *history.History, now time.Time) (moved bool) {
	sums := buf.take(h, now.Unix())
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
func (buf *Buffer) take(h *history.History, now int64) []sum {
	buf.mu.Lock()
	defer buf.mu.Unlock()
	buf.closeSecond()
	if now/sweepSeconds != buf.swept/sweepSeconds {
		buf.forgetIdleNames(now)
	}
	buf.declareCounters(h)
	buf.declareTimers(h)
	buf.declareTags(h)
	buf.declareFaults(h, now)

	sums := buf.ready
	buf.ready = nil
	buf.readyBytes = 0
	return sums
}

func (buf *Buffer) forgetIdleNames(now int64) {
	buf.swept = now
	since := now - buf.keepSeconds
	buf.counters.forgetIdle(since)
	buf.timers.forgetIdle(since)
	maps.DeleteFunc(buf.cells.byText, func(_ string, c *cell) bool { return c.name.lastSecond < since })
}

func (buf *Buffer) declareCounters(h *history.History) {
	if !buf.counters.changed {
		return
	}
	buf.counters.changed = false
	var counters []record.Counter
	for _, text := range slices.Sorted(maps.Keys(buf.counters.byText)) {
		counters = append(counters, record.Counter{Name: text})
	}
	h.SetCounters(counters)
}

func (buf *Buffer) declareTimers(h *history.History) {
	if !buf.timers.changed {
		return
	}
	buf.timers.changed = false
	for _, ability := range h.Abilities() {
		if ability.Kind == record.Latency && !buf.counts(ability.Topic) {
			h.Undeclare(ability.Topic)
		}
	}
	for _, text := range slices.Sorted(maps.Keys(buf.timers.byText)) {
		timer := record.Topic{Kind: record.Latency, Counter: text}
		h.Activate(timer)
		for _, threshold := range buf.thresholds {
			h.Activate(timer.Within(int64(threshold)))
		}
	}
}

// counts reports whether a topic of latency is one of a present timer and threshold.
func (buf *Buffer) counts(topic record.Topic) bool {
	if buf.timers.byText[topic.Counter] == nil {
		return false
	}
	nanos, isThreshold := topic.Threshold()
	return !isThreshold || slices.Contains(buf.thresholds, time.Duration(nanos))
}

// declareTags replaces the list of an earlier run.
func (buf *Buffer) declareTags(h *history.History) {
	if _, declared := h.Ability(buf.keptTags); declared {
		return
	}
	for _, ability := range h.Abilities() {
		if ability.IsKeptTags() {
			h.Undeclare(ability.Topic)
		}
	}
	h.Declare(buf.keptTags)
}

func (buf *Buffer) declareFaults(h *history.History, now int64) {
	buf.faults.crowded = min(buf.faults.crowded, now+1) // the clock may have been set back
	h.FoldedBefore(buf.faults.folded)
	h.LoseBefore(max(buf.faults.dropped, buf.faults.readmitted))
	h.LackedBefore(record.AnyName, buf.faults.crowded)
	buf.faults = faults{crowded: buf.faults.crowded}
}
