package appkeys

import (
	"context"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/clock"
	"github.com/trailcount/trailcount/internal/store/keyledger"
)

// A key that a search found is sampled for at least watchSeconds after it vanished,
// since it may come back with its old value.
const watchSeconds = 3600

// Sampler follows the keys of layout [Total]. It is safe for concurrent use.
type Sampler struct {
	// Reporting is set by the owner while it reports some of the keys.
	Reporting atomic.Bool

	cfg      *Config
	patterns patterns

	mu      sync.Mutex
	history *history.History
	latest  *history.Snapshot // nil until the first sample
	ledger  *keyledger.Ledger
	totals  *keyledger.RunningTotals
	packer  keyledger.Packer
	// followed has the keys that are sampled, by id. sorted has them in order, or is nil after a change.
	followed map[string]Match
	sorted   []Match
	pending  *pendingSearch
	// generation rises with each change to the readings. Values that were fetched across one are out of date.
	generation int64

	clock clock.Watch
	// clockSteps counts the times that the clock was set. A search that spans one is given up.
	clockSteps int
	// distrusted are the writers whose histories were made by a clock that was ahead.
	distrusted map[record.WriterID]bool
}

// NewSampler returns a sampler that has read nothing.
func NewSampler(cfg *Config, now time.Time) *Sampler {
	s := &Sampler{
		cfg:        cfg,
		patterns:   cfg.patterns(),
		history:    cfg.newHistory(now),
		ledger:     keyledger.New(cfg.addresses()),
		totals:     keyledger.NewRunningTotals(cfg.Windows, cfg.MaxSeries),
		followed:   map[string]Match{},
		clock:      clock.Watch{Steady: cfg.Steady},
		distrusted: map[record.WriterID]bool{},
	}
	for _, k := range cfg.Listed(Total) {
		s.add(Match{Key: k, By: k, series: k.series()}, &keyledger.Entry{Series: k.series()})
	}
	for _, p := range s.patterns {
		entry := new(keyledger.Entry)
		if p.Layout == Template {
			entry.Series = p.series()
		}
		s.ledger.Entries[p.id()] = entry
	}
	return s
}

// add has a key sampled, or replaces its entry.
func (s *Sampler) add(m Match, entry *keyledger.Entry) {
	s.followed[m.Key.id()] = m
	s.ledger.Entries[m.Key.id()] = entry
	s.sorted = nil
}

// remove ends the sampling of a key. Its counts stay in a template's totals, so its losses must too.
func (s *Sampler) remove(id string) {
	if by := s.followed[id].By; by.Layout == Template {
		for _, lost := range s.ledger.Entries[id].Lost {
			s.ledger.Entries[by.id()].AddLost(lost.From, lost.To)
		}
	}
	delete(s.followed, id)
	s.ledger.Remove(id)
	s.sorted = nil
}

// Keys returns the keys that are sampled, in order. Those that a template found
// have a layout of their own, so that no agent takes them for counters.
func (s *Sampler) Keys() []Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	var keys []Key
	for _, m := range s.inOrder() {
		if m.By.Layout == Template {
			m.Key.Layout = templatePart
		}
		keys = append(keys, m.Key)
	}
	return keys
}

func (s *Sampler) inOrder() []Match {
	if s.sorted == nil {
		s.sorted = slices.SortedFunc(maps.Values(s.followed), compareMatches)
	}
	return s.sorted
}

// samplePlan is what one sample asks the servers for.
type samplePlan struct {
	matches    []Match
	stored     []string       // the name in memcached of each match
	search     *pendingSearch // that the sample takes in, or nil
	generation int64
}

// Sample reads every key once, and reports whether the history changed by more than the time.
func (s *Sampler) Sample(ctx context.Context, now time.Time) (changed bool) {
	plan := s.planSample(now)
	answers := s.cfg.askAll(ctx, plan.stored, now, s.Reporting.Load()) // without the lock, since it may take long
	return s.takeAnswers(plan, answers, now)
}

func (s *Sampler) planSample(now time.Time) samplePlan {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchClock(now)
	if s.latest != nil && clock.SetBack(s.latest.Head.Beat(), now) {
		s.clockWasSet(now)
	}
	if s.pending != nil {
		s.pending.overflowed = s.follow(s.pending.matches, now)
	}
	plan := samplePlan{matches: s.inOrder(), search: s.pending, generation: s.generation}
	plan.stored = make([]string, len(plan.matches))
	for i, m := range plan.matches {
		plan.stored[i] = m.Key.stored()
	}
	return plan
}

func (s *Sampler) takeAnswers(plan samplePlan, answers []answer, now time.Time) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.generation != plan.generation {
		return false
	}
	s.generation++
	s.history.Trim(now)
	second := now.Unix()
	eachServer(s.ledger.PerServer, answers, madeUnder, func(a answer, readings map[string]keyledger.Reading) {
		for i, m := range plan.matches {
			if s.takeValue(a, readings, m.Key.id(), plan.stored[i], second) {
				changed = true
			}
		}
		for _, p := range s.patterns {
			s.noteNewNonce(p, a, readings, second)
			if plan.search != nil {
				s.noteSearch(p, plan.search, a, readings, second)
			}
		}
	})
	if s.pending == plan.search {
		s.pending = nil
	}
	s.expire(now)
	s.seal(now)
	return changed
}

// takeValue counts what a key has gained on one server.
func (s *Sampler) takeValue(
	a answer, readings map[string]keyledger.Reading, id, stored string, second int64,
) (changed bool) {
	value, isNumber := s.cfg.number(a.items, stored, a.server)
	if !isNumber {
		return false
	}
	_, exists := a.items[stored]
	reading := keyledger.Reading{Value: value, Second: second, Zero: exists && value == 0}
	entry := s.ledger.Entries[id]
	if exists && entry.Seen != 0 {
		entry.Seen = second
	}
	last, readBefore := readings[id]
	if !readBefore {
		noteBaseline(entry, second)
		readings[id] = reading
		return true
	}

	gain := increaseBetween(last, reading, a.nonce)
	readings[id] = gain.next
	since := min(last.Second, second)
	s.spread(entry.Series, gain.amount, since, second)
	switch {
	case !gain.exact:
		entry.AddLost(since, second)
	case gain.amount > 0:
		entry.AddSpread(since, second)
	default:
		return false
	}
	return true
}

// noteBaseline notes a server's first answer, of which nothing is counted. If it is
// later than another server's, what this one gained meanwhile is lost.
func noteBaseline(entry *keyledger.Entry, second int64) {
	if entry.Began == 0 {
		entry.Began = second
	}
	if entry.Began < second {
		entry.AddLost(entry.Began, second)
	}
}

// spread shares an increase evenly among the seconds between two samples, which
// are usually one second apart.
func (s *Sampler) spread(key series.Key, amount, from, to int64) {
	if amount == 0 {
		return
	}
	to = max(to, from+1)
	shareBefore := func(second int64) int64 {
		high, low := bits.Mul64(uint64(amount), uint64(second-from))
		share, _ := bits.Div64(high, low, uint64(to-from))
		return int64(share)
	}
	// However long the gap, only what the history keeps is added: whole minutes, and then seconds.
	keptFrom := func(width int64) int64 {
		return record.Counts.PageAt(width, to-s.cfg.Windows.Retention(width)).Start
	}
	secondsFrom := keptFrom(window.Fine)
	second := max(from, min(secondsFrom, keptFrom(window.Coarse)))
	for second < to {
		next := second + 1
		if second < secondsFrom {
			next = window.Floor(second, window.Coarse) + window.Coarse
		}
		s.history.Add(key, 0, second, shareBefore(next)-shareBefore(second))
		second = next
	}
}

// expire drops the gaps whose seconds the history no longer has, and the found keys that are long gone.
func (s *Sampler) expire(now time.Time) {
	start := s.cfg.Windows.Start(now) - maxLagSeconds
	watchedFrom := min(start, now.Unix()-watchSeconds)
	for id, entry := range s.ledger.Entries {
		entry.Began = min(entry.Began, now.Unix()) // by a clock that was a little ahead
		entry.Forget(min(start, s.history.KeptFrom()))
		if entry.GoneSince(watchedFrom) {
			s.remove(id)
		}
	}
}

func (s *Sampler) seal(now time.Time) {
	s.history.Advance(now.Unix())
	s.latest = s.history.Seal(now)
}

// sealed returns the history as of the last sample.
func (s *Sampler) sealed() keyledger.History {
	return keyledger.History{Snapshot: s.latest, Ledger: s.ledger}
}

// Totals returns each counter's totals, unless no server has answered for it.
func (s *Sampler) Totals(now time.Time) []Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil {
		return nil
	}
	s.watchClock(now)
	templates := map[string]Key{}
	for _, p := range s.patterns {
		templates[p.id()] = p.Key
	}
	var results []Result
	for _, total := range s.totals.Totals(s.sealed(), now) {
		if total.Stale {
			continue
		}
		key, isTemplate := templates[total.ID]
		if !isTemplate {
			key = keyOf(total.ID)
		}
		results = append(results, Result{Key: key, Total: total.Total})
	}
	return results
}

// Save returns what [Sampler.Resume] needs. Call it after a Sample.
func (s *Sampler) Save() (*history.Snapshot, []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest, s.ledger.Encode()
}

// Share returns the history to publish, or nil if there is none.
func (s *Sampler) Share() *history.Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil {
		return nil
	}
	packed, err := s.packer.Pack(s.sealed())
	if err != nil {
		s.cfg.Log.Warn("sharing", fmt.Errorf("the history of %d keys is too large to share, "+
			"so only this agent has it: %w: use a narrower pattern", len(s.followed), err))
	}
	return packed
}
