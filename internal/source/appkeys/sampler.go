package appkeys

import (
	"cmp"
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
	table   *keyledger.Table
	// followed has the keys that are sampled, by id. A listed key is its own By.
	followed map[string]Match
	sorted   []Match
	// pending is a search that the next sample takes in.
	pending *search
	// changes counts those to the readings. Values that were fetched across one are out of date.
	changes int64
}

// NewSampler returns a sampler that has read nothing.
func NewSampler(cfg *Config, now time.Time) *Sampler {
	s := &Sampler{
		cfg: cfg, patterns: cfg.patterns(), history: cfg.newHistory(now), ledger: keyledger.New(cfg.addresses()),
		table: keyledger.NewTable(cfg.Windows, cfg.MaxSeries), followed: map[string]Match{},
	}
	for _, k := range cfg.Listed(Total) {
		s.followed[k.id()], s.ledger.Tracks[k.id()] = Match{k, k, k.series()}, &keyledger.Track{Series: k.series()}
	}
	for _, p := range s.patterns {
		if s.ledger.Tracks[p.id()] = new(keyledger.Track); p.Layout == Template {
			s.ledger.Tracks[p.id()].Series = p.series()
		}
	}
	return s
}

// Keys returns the keys that are sampled, in order. Those that a template found
// have a layout of their own, so that no agent takes them for counters.
func (s *Sampler) Keys() (keys []Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.matches() {
		if m.By.Layout == Template {
			m.Key.Layout = part
		}
		keys = append(keys, m.Key)
	}
	return keys
}

func (s *Sampler) matches() []Match {
	if s.sorted == nil {
		s.sorted = slices.SortedFunc(maps.Values(s.followed), func(a, b Match) int { return compareKeys(a.Key, b.Key) })
	}
	return s.sorted
}

// Sample reads every key once, and reports whether the history changed by more than the time.
func (s *Sampler) Sample(ctx context.Context, now time.Time) (changed bool) {
	s.mu.Lock()
	found := s.pending
	if found != nil {
		found.unfollowed = s.follow(found.matches, now)
	}
	matches, changes := s.matches(), s.changes
	s.mu.Unlock()
	stored := make([]string, len(matches))
	for i, m := range matches {
		stored[i] = m.Key.stored()
	}
	answers := s.cfg.askAll(ctx, stored, now, s.Reporting.Load())

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changes != changes {
		return false
	}
	s.changes++
	second := now.Unix()
	s.history.Trim(now)
	open(s.ledger.Notebooks, answers, carry, func(a answer, book map[string]keyledger.Reading) {
		for i, m := range matches {
			changed = s.take(a, book, m.Key.id(), stored[i], second) || changed
		}
		s.takeSearch(a, book, found, second)
	})
	if found == s.pending {
		s.pending = nil
	}
	s.expire(now)
	s.seal(now)
	return changed
}

// take counts what a key has gained on one server.
func (s *Sampler) take(a answer, book map[string]keyledger.Reading, id, stored string, second int64) (changed bool) {
	value, ok := s.cfg.number(a.items, stored, a.server)
	if !ok {
		return false
	}
	_, exists := a.items[stored]
	track, now := s.ledger.Tracks[id], keyledger.Reading{Value: value, Second: second, Zero: exists && value == 0}
	if exists && track.Seen != 0 {
		track.Seen = second
	}
	before, known := book[id]
	if !known {
		begin(track, second)
		book[id] = now
		return true
	}
	gain, sure := increase(before, &now, a.nonce)
	from := min(before.Second, second)
	if s.spread(track.Series, gain, from, second); !sure {
		track.Lose(from, second)
	} else if gain > 0 {
		track.Blur(from, second)
	}
	book[id] = now
	return gain > 0 || !sure
}

// begin notes a server's first answer, which is a baseline. If it is later than
// another server's, what it counted meanwhile is lost.
func begin(track *keyledger.Track, second int64) {
	if track.Began = cmp.Or(track.Began, second); track.Began < second {
		track.Lose(track.Began, second)
	}
}

// spread shares an increase evenly among the seconds between two samples, which
// are usually one second apart.
func (s *Sampler) spread(key series.Key, n, from, to int64) {
	if n == 0 {
		return
	}
	to = max(to, from+1)
	before := func(second int64) int64 {
		high, low := bits.Mul64(uint64(n), uint64(second-from))
		share, _ := bits.Div64(high, low, uint64(to-from))
		return int64(share)
	}
	windows := s.cfg.Windows
	fine := record.Counts.PageAt(window.Fine, to-windows.Retention(window.Fine)).Start
	for second := max(from, min(fine, record.Counts.PageAt(window.Coarse, to-windows.Retention(window.Coarse)).Start)); second < to; {
		next := second + 1
		if second < fine {
			next = window.Floor(second, window.Coarse) + window.Coarse
		}
		s.history.Add(key, 0, second, before(next)-before(second))
		second = next
	}
}

// expire drops the doubts that no window reaches, and the found keys that are long gone.
func (s *Sampler) expire(now time.Time) {
	start := s.cfg.Windows.Start(now) - maxLagSeconds
	for id, track := range s.ledger.Tracks {
		track.Began = min(track.Began, now.Unix()) // the clock may have stepped back
		if track.Forget(start); track.Seen == 0 || track.Seen >= min(start, now.Unix()-watchSeconds) {
			continue
		}
		delete(s.ledger.Tracks, id)
		delete(s.followed, id)
		for _, book := range s.ledger.Books {
			delete(book, id)
		}
		s.sorted = nil
	}
}

func (s *Sampler) seal(now time.Time) {
	s.history.Head.Through = now.Unix()
	s.latest = s.history.Seal(now)
}

// Totals returns each counter's totals, unless no server has answered for it.
func (s *Sampler) Totals(now time.Time) (results []Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil {
		return nil
	}
	templates := map[string]Key{}
	for _, p := range s.patterns {
		templates[p.id()] = p.Key
	}
	for _, t := range s.table.Totals(keyledger.History{Snapshot: s.latest, Ledger: s.ledger}, now) {
		if !t.Stale {
			results = append(results, Result{cmp.Or(templates[t.Name], keyOf(t.Name)), t.Total})
		}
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
	packed := keyledger.History{Snapshot: s.latest, Ledger: s.ledger}.Packed()
	if packed == nil {
		s.cfg.Log.Warn("sharing", fmt.Errorf("the history of %d keys is too large to share, so only this agent has it: use a narrower pattern", len(s.followed)))
	}
	return packed
}
