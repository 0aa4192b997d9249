package appkeys

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/internal/store/keyledger"
)

const (
	// lateSeconds of the past are read again each time, for the sake of clients
	// that are slow or whose clocks are behind.
	lateSeconds = 10
	// sweepSeconds more are, in turn, so that any later increment shows in the end.
	sweepSeconds = 300
	batchSeconds = 3600
	// Servers that started within togetherSeconds of each other are a new cache.
	togetherSeconds = 60
	// uptimeSlack is how many seconds a server's uptime may be off by.
	uptimeSlack = 2
)

// SecondReader reads the keys of layout [PerSecond]. It is not safe for
// concurrent use.
type SecondReader struct {
	cfg   *Config
	books keyledger.Notebooks[*seconds]
	reads int64

	mu      sync.Mutex // guards history while servers are read side by side
	history *history.History
	table   *sums.Table
	pages   []*record.Page
}

// seconds is what has been read of one key on one server.
type seconds struct {
	read   window.Range
	values map[int64]uint64 // those that are not 0
	swept  int64
	fresh  int64 // the last read that reached the present
	// gone are the seconds whose keys have vanished since they were read.
	gone map[int64]bool
	// emptied is set when the server's nonce has changed, until that has been noted.
	emptied bool
	// started is when the server did, if it tells. backdated is set if it has a key from before that.
	started   int64
	backdated bool
	keyledger.Doubts
}

// NewSecondReader returns a reader that has read nothing.
func NewSecondReader(cfg *Config) *SecondReader {
	return &SecondReader{cfg: cfg, books: keyledger.NewNotebooks[*seconds](), history: cfg.newHistory(time.Now()), table: sums.New(cfg.Windows.Lengths, 1)}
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
	clone := func(s *seconds, _ string) *seconds {
		next := *s
		next.values, next.gone, next.Lost, next.emptied = maps.Clone(s.values), maps.Clone(s.gone), slices.Clone(s.Lost), true
		return &next
	}
	first, cancel := beat.Half(ctx)
	defer cancel()
	// Books are copied before any is read, since the reading goes on side by side.
	var readers []func()
	open(r.books, r.cfg.askAll(first, nil, now, true), clone, func(a answer, book map[string]*seconds) {
		readers = append(readers, func() {
			if err := r.readServer(ctx, a, book, keys, needed, now.Unix()); err != nil {
				r.cfg.Log.Warn(a.server.Addr(), err)
			}
		})
	})
	beat.Each(len(readers), func(i int) { readers[i]() })

	r.pages = r.history.Seal(now).Pages
	return r.totals(keys, needed.To)
}

func (r *SecondReader) totals(keys []Key, end int64) (results []Result) {
	counters, books := make([]string, len(keys)), r.books.Of(r.cfg.addresses())
	for i, k := range keys {
		counters[i] = k.id()
	}
	totals, _ := keyledger.Sum(r.table, r.pages, counters, end) // our own pages are usable
	for _, t := range totals {
		k, span, answered := Key{t.Prefix, string(t.Series), PerSecond}, t.Window.Ending(end), false
		began, together := beginning(books, k.id())
		for _, book := range books {
			s := book[k.id()]
			read := s != nil && s.fresh == r.reads && s.read.From <= span.From
			answered = answered || read
			t.Add(span, began, read && !s.Spoil(span) && (s.backdated || s.started <= max(span.From, together)))
		}
		if answered {
			results = append(results, Result{k, t})
		}
	}
	return results
}

// beginning returns when counting began, which is when the cache did unless it has
// older keys, and the last start that is part of that. A server that started later was restarted.
func beginning(books []map[string]*seconds, id string) (began, together int64) {
	var read []*seconds
	together = record.Never
	for _, book := range books {
		if s := book[id]; s != nil {
			read, together = append(read, s), min(together, s.started+togetherSeconds)
		}
	}
	for _, s := range read {
		if s.backdated {
			return 0, together
		} else if s.started <= together {
			began = max(began, s.started)
		}
	}
	return began, together
}

// started returns the second before which a server can have had no keys, or 0 if it does not tell.
func started(ctx context.Context, server Server, now int64) int64 {
	ctx, cancel := beat.Half(ctx)
	defer cancel()
	stats, _ := server.Stats(ctx) // a proxy has none
	uptime, err := strconv.ParseInt(stats["uptime"], 10, 64)
	if err != nil {
		return 0
	}
	return now - uptime
}

// readServer reads the present of every key before the past of any.
func (r *SecondReader) readServer(ctx context.Context, a answer, book map[string]*seconds, keys []Key, needed window.Range, now int64) error {
	startedAt := sync.OnceValue(func() int64 { return started(ctx, a.server, now) })
	for _, k := range keys {
		s := book[k.id()]
		if s == nil {
			s = &seconds{values: map[int64]uint64{}, gone: map[int64]bool{}, started: startedAt()}
			if at := a.emptiedAt(); at > 0 {
				s.Lose(0, at+1)
			}
			book[k.id()] = s
		}
		if s.Forget(needed.From); s.emptied { // what had not been read is lost
			if s.Lose(s.read.To, now+1); s.read.From > needed.From {
				s.Lose(needed.From, s.read.From)
			}
			s.emptied = false
		}
		if len(s.values) > int(needed.To-needed.From)+batchSeconds/10 {
			maps.DeleteFunc(s.values, func(second int64, _ uint64) bool { return second < needed.From-lateSeconds })
			maps.DeleteFunc(s.gone, func(second int64, _ bool) bool { return second < needed.From-lateSeconds })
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
		s := book[k.id()]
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
	items, err := a.server.GetMulti(ctx, append(slices.Clip(stored), r.cfg.nonceKey()))
	if err != nil {
		return err
	}
	if a.nonce != a.server.Addr() && string(items[r.cfg.nonceKey()].Value) != a.nonce {
		return fmt.Errorf("memcached %s was emptied while its keys were read", a.server.Addr())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, key := range stored {
		second := span.From + int64(i)
		if value, ok := r.cfg.number(items, key, a.server); ok {
			r.history.Add(k.series(), 0, second, int64(min(s.gain(second, value), math.MaxInt64)))
		} else {
			s.Lose(second, second)
		}
	}
	return nil
}

// gain takes in the value of a second's key.
func (s *seconds) gain(second int64, value uint64) (n uint64) {
	old, gone := s.values[second], s.gone[second]
	if value == 0 {
		if old > 0 {
			s.gone[second] = true
		}
		return 0
	}
	if value >= old {
		n = value - old
	} else if gone || value <= old/2 { // it began again from nothing
		n = value
	}
	if value < old || gone && value > old {
		s.Lose(second, second)
	}
	delete(s.gone, second)
	s.values[second], s.backdated = value, s.backdated || second < s.started-uptimeSlack
	return n
}
