package appkeys

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/beat"
)

const (
	// lateSeconds of the past are read again each time, for the sake of clients
	// that are slow or whose clocks are behind.
	lateSeconds = 10
	// sweepSeconds more are, in turn, so that any later increment shows in the end.
	sweepSeconds = 300
	batchSeconds = 3600
)

// SecondReader reads the keys of layout [PerSecond]. It is not safe for
// concurrent use.
type SecondReader struct {
	cfg   *Config
	books notebooks[*seconds]
	reads int64

	mu      sync.Mutex // guards history while servers are read side by side
	history past
	pages   []*record.Page
}

// seconds is what has been read of one key on one server.
type seconds struct {
	read   window.Range
	values map[int64]uint64 // those that are not 0
	swept  int64
	fresh  int64 // the last read that reached the present
}

// NewSecondReader returns a reader that has read nothing.
func NewSecondReader(cfg *Config) *SecondReader {
	return &SecondReader{cfg: cfg, books: newNotebooks[*seconds](), history: newHistory(cfg.Windows)}
}

// Pages returns the counts as of the last Read, as series named "prefix key".
func (r *SecondReader) Pages() []*record.Page { return r.pages }

// Read fetches what is new of the keys, and as much of their past as ctx allows.
// It returns each key's totals, unless no server has answered for it.
func (r *SecondReader) Read(ctx context.Context, now time.Time, keys []Key) []Result {
	if len(keys) == 0 {
		return nil
	}
	r.reads++
	needed := window.Range{From: r.cfg.Windows.Start(now), To: r.cfg.Windows.End(now)}
	clone := func(s *seconds) *seconds { return &seconds{read: s.read, values: maps.Clone(s.values)} }
	first, cancel := beat.Half(ctx)
	defer cancel()
	// Books are copied before any is read, since the reading goes on side by side.
	var readers []func()
	r.books.open(r.cfg.askAll(first, nil), clone, func(a answer, book map[string]*seconds) {
		readers = append(readers, func() {
			if err := r.readServer(ctx, a, book, keys, needed); err != nil {
				r.cfg.Log.Warn(a.server.Addr(), err)
			}
		})
	})
	beat.Each(len(readers), func(i int) { readers[i]() })

	r.pages = r.history.ledger.Seal(now).Pages
	return r.history.totals(r.pages, keys, needed.To, func(k Key, span window.Range, c *sums.Coverage) bool {
		return r.books.cover(c, span, span.From, r.cfg.Servers, string(k.series()), func(s *seconds) bool {
			return s.fresh == r.reads && s.read.From <= span.From
		})
	})
}

// readServer reads the present of every key before the past of any.
func (r *SecondReader) readServer(ctx context.Context, a answer, book map[string]*seconds, keys []Key, needed window.Range) error {
	for _, k := range keys {
		s := book[string(k.series())]
		if s == nil {
			s = &seconds{values: map[int64]uint64{}}
			book[string(k.series())] = s
		}
		if len(s.values) > int(needed.To-needed.From)+batchSeconds/10 {
			maps.DeleteFunc(s.values, func(second int64, _ uint64) bool { return second < needed.From-lateSeconds })
		}
		if s.read.To < needed.To-batchSeconds || s.read.To > needed.To {
			s.read = window.Range{From: needed.To, To: needed.To}
		}
		recent := window.Range{From: max(needed.From, s.read.To-lateSeconds), To: needed.To}
		if err := r.fetch(ctx, a, k, s, recent); err != nil {
			return err
		}
		s.read, s.fresh = window.Range{From: min(s.read.From, recent.From), To: needed.To}, r.reads
	}
	for _, k := range keys {
		s := book[string(k.series())]
		if s.read.From <= needed.From {
			if s.swept <= needed.From {
				s.swept = needed.To - lateSeconds
			}
			to := s.swept
			s.swept = max(needed.From, to-sweepSeconds)
			if err := r.fetch(ctx, a, k, s, window.Range{From: s.swept, To: to}); err != nil {
				return err
			}
		}
		for s.read.From > needed.From {
			batch := window.Range{From: max(needed.From, s.read.From-batchSeconds), To: s.read.From}
			if err := r.fetch(ctx, a, k, s, batch); err != nil {
				return err
			}
			s.read.From = batch.From
		}
	}
	return nil
}

// fetch counts what some seconds' keys have gained. What a server forgets stays counted.
func (r *SecondReader) fetch(ctx context.Context, a answer, k Key, s *seconds, span window.Range) error {
	var stored []string
	for second := span.From; second < span.To; second++ {
		stored = append(stored, k.storedAt(second))
	}
	items, err := a.server.GetMulti(ctx, stored)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, key := range stored {
		second := span.From + int64(i)
		if value, ok := r.cfg.number(items, key, a.server); ok {
			r.history.ledger.Add(k.series(), 0, second, increase(s.values[second], value))
			if s.values[second] = value; value == 0 {
				delete(s.values, second)
			}
		}
	}
	return nil
}
