package appkeys

import (
	"context"
	"encoding/json"
	"maps"
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Sampler follows the keys of layout [Total]. It is safe for concurrent use.
type Sampler struct {
	cfg *Config

	mu       sync.Mutex
	history  past
	latest   *history.Snapshot
	books    notebooks[baseline]
	followed map[Key]*followed
	sorted   []Key
	round    int64 // the second of the last sample
}

// baseline is a key's last value on one server, and the second it was read in.
type baseline struct {
	Value  uint64 `json:"value"`
	Second int64  `json:"second"`
}

type followed struct {
	began int64 // 0 until it has been read
	// found keys came from a pattern, and are dropped once nothing is left of them.
	found    bool
	lastSeen int64
}

// NewSampler returns a sampler that has read nothing.
func NewSampler(cfg *Config) *Sampler {
	s := &Sampler{cfg: cfg, history: newHistory(cfg.Windows), books: newNotebooks[baseline](), followed: map[Key]*followed{}}
	for _, k := range cfg.Listed(Total) {
		s.followed[k] = new(followed)
	}
	return s
}

// Keys returns the keys that are followed, in order.
func (s *Sampler) Keys() []Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.keys()
}

func (s *Sampler) keys() []Key {
	if s.sorted == nil {
		s.sorted = slices.SortedFunc(maps.Keys(s.followed), compareKeys)
	}
	return s.sorted
}

// Sample reads every key once, and reports whether any value changed. Only one
// goroutine may call it.
func (s *Sampler) Sample(ctx context.Context, now time.Time) (changed bool) {
	keys := s.Keys()
	stored := make([]string, len(keys))
	for i, k := range keys {
		stored[i] = k.stored()
	}
	answers := s.cfg.askAll(ctx, stored)

	s.mu.Lock()
	defer s.mu.Unlock()
	second := now.Unix()
	s.books.open(answers, func(b baseline) baseline { return b }, func(a answer, book map[string]baseline) {
		for i, k := range keys {
			value, ok := s.cfg.number(a.items, stored[i], a.server)
			if !ok {
				continue
			}
			f, name := s.followed[k], string(k.series())
			before, known := book[name]
			if known {
				s.spread(k, increase(before.Value, value), min(before.Second, second), second)
			}
			if f.began == 0 {
				f.began = second
			}
			if _, present := a.items[stored[i]]; present {
				f.lastSeen = second
			}
			book[name], changed = baseline{value, second}, changed || !known || before.Value != value
		}
	})
	s.round, s.latest = second, s.history.ledger.Seal(now)
	for _, k := range keys {
		if f := s.followed[k]; f.found && f.lastSeen < s.cfg.Windows.Start(now) {
			s.forget(k)
		}
	}
	return changed
}

func (s *Sampler) forget(k Key) {
	delete(s.followed, k)
	s.sorted = nil
	for _, book := range s.books.Books {
		delete(book, string(k.series()))
	}
}

// spread shares an increase evenly among the seconds between two samples, which
// are usually one second apart.
func (s *Sampler) spread(k Key, n, from, to int64) {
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
		s.history.ledger.Add(k.series(), 0, second, before(next)-before(second))
		second = next
	}
}

// Totals returns each key's totals, unless no server has answered for it.
func (s *Sampler) Totals(now time.Time) []Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil {
		return nil
	}
	return s.history.totals(s.latest.Pages, s.keys(), s.cfg.Windows.End(now), func(k Key, r window.Range, c *sums.Coverage) bool {
		began := max(s.followed[k].began, s.latest.Head.KeptFrom[window.Index(window.Length(r.To-r.From).Width())], s.latest.Head.LostBefore)
		return s.books.cover(c, r, began, s.cfg.Servers, string(k.series()), func(b baseline) bool { return b.Second == s.round && b.Second >= r.To })
	})
}

// notes is what a state file keeps of a sampler, beside its pages.
type notes struct {
	notebooks[baseline]
	Began map[string]int64 `json:"began"` // by Key.String
}

// Save returns what [Sampler.Resume] needs. Call it after a Sample.
func (s *Sampler) Save() (*history.Snapshot, []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := notes{s.books, map[string]int64{}}
	for k, f := range s.followed {
		n.Began[k.String()] = f.began
	}
	text, _ := json.Marshal(n) // maps of plain values cannot fail
	return s.latest, text
}

// Resume makes a new sampler go on from where another was saved.
func (s *Sampler) Resume(snapshot *history.Snapshot, text []byte) error {
	n := notes{notebooks: newNotebooks[baseline]()}
	if err := json.Unmarshal(text, &n); err != nil {
		return err
	}
	s.Adopt(maps.Keys(n.Began))

	s.mu.Lock()
	defer s.mu.Unlock()
	s.history.ledger.Resume(snapshot)
	names := map[string]bool{}
	for k, f := range s.followed {
		f.began, names[string(k.series())] = n.Began[k.String()], true
	}
	// All books are kept for the first sample, since a server may now have another name.
	for nonce, book := range n.Books {
		maps.DeleteFunc(book, func(name string, _ baseline) bool { return !names[name] })
		s.books.Books[nonce] = book
	}
	for _, server := range s.cfg.Servers {
		if nonce := n.Nonces[server.Addr()]; n.Books[nonce] != nil {
			s.books.Nonces[server.Addr()] = nonce
		}
	}
	return nil
}
