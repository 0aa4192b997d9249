// Package keyledger is the history of applications' keys, as an agent keeps it in
// its state file and shares it through memcached.
//
// A history is pages of counts and a [Ledger], which says what each server last
// held and where the counts have gaps. [RunningTotals] adds up one history, and
// [Shared] reads those that reporters have published. Two histories of one key
// tell of the same increments, so one is chosen and they are never added.
package keyledger

import (
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/clock"
)

// History is one sampler's counts, with the ledger that goes with them.
type History struct {
	*history.Snapshot
	*Ledger
	// ClockAhead is set once a reader has found it to be [History.AheadOf] its own clock.
	ClockAhead bool
}

// AheadOf reports whether the history was written by a clock that is ahead of the
// present by more than the windows' delay allows for.
func (h History) AheadOf(now time.Time, windows window.Set) bool {
	return clock.SetBack(h.Head.Beat(), now.Add(windows.Delay))
}

// Ledger is what is known of the keys beside their counts. A key or a pattern has
// the id "prefix name" in it, and a template "prefix text template".
type Ledger struct {
	PerServer[Reading]
	// Servers are the addresses that are sampled.
	Servers []string `json:"servers"`
	// Entries has each key, pattern and template, by id.
	Entries map[string]*Entry `json:"tracks"`
}

// New returns an empty ledger for the servers at some addresses.
func New(servers []string) *Ledger {
	return &Ledger{PerServer: NewPerServer[Reading](), Servers: servers, Entries: map[string]*Entry{}}
}

// Remove forgets a key, with its readings.
func (l *Ledger) Remove(id string) {
	delete(l.Entries, id)
	l.RemoveReadings(id)
}

// RemoveReadings makes the next reading of a key or a pattern its first, on every server.
func (l *Ledger) RemoveReadings(id string) {
	for _, readings := range l.ByNonce {
		delete(readings, id)
	}
}

// SkipAhead keeps the found keys from seeming long gone after the clock has been set ahead.
// One that was forgotten and then found again would have all of its value taken for traffic.
func (l *Ledger) SkipAhead(seconds int64) {
	for _, entry := range l.Entries {
		if entry.Seen != 0 {
			entry.Seen += seconds
		}
	}
}

// Rewind moves every later time back to the present second, after the clock has been
// set. It drops the gaps, so the caller must note all before that second as lost.
func (l *Ledger) Rewind(now int64) {
	for _, entry := range l.Entries {
		entry.Began = min(entry.Began, now)
		entry.Seen = min(entry.Seen, now)
		entry.Searched = min(entry.Searched, now)
		entry.Due = min(entry.Due, now)
		entry.Gaps = Gaps{}
	}
	for _, readings := range l.ByNonce {
		for id, reading := range readings {
			reading.Second = min(reading.Second, now)
			readings[id] = reading
		}
	}
}

// Reading is a key's last value on one server. That of a pattern or a template has
// no value: it says that every key which matched at its Second has an [Entry].
type Reading struct {
	Value  uint64 `json:"value"`
	Second int64  `json:"second"`
	// Zero tells a key that holds 0 from one that is absent.
	Zero bool `json:"zero,omitempty"`
	// OldNonce is the nonce that the server had then, if it has had another since.
	OldNonce string `json:"under,omitempty"`
	// Vanished is the value that the key had when it vanished, and may come back with.
	// VanishedNonce is the nonce that the server had at that time.
	Vanished      uint64 `json:"was,omitempty"`
	VanishedNonce string `json:"was_under,omitempty"`
}

// Exists reports whether the server had the key.
func (r Reading) Exists() bool { return r.Value > 0 || r.Zero }

// Entry is what is known of a key, a pattern or a template over all servers.
type Entry struct {
	// Series has "prefix counter" as its counter. A pattern has none.
	Series series.Key `json:"series,omitempty"`
	// Began is the second of the first reading, and 0 until a server has answered.
	Began int64 `json:"began,omitempty"`
	// Seen is when a key that was found by a search last existed, and 0 for other entries.
	Seen int64 `json:"seen,omitempty"`
	// Searched is when a template's keys were last looked for, and Due when the next search is overdue.
	Searched int64 `json:"searched,omitempty"`
	Due      int64 `json:"due,omitempty"`
	Gaps
}

// GoneSince reports whether a key that a search found has been absent since before a second.
func (e *Entry) GoneSince(second int64) bool { return e.Seen != 0 && e.Seen < second }
