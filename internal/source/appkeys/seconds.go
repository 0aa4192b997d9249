package appkeys

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/internal/process/clock"
	"github.com/trailcount/trailcount/internal/store/keyledger"
	"github.com/trailcount/trailcount/mempool"
)

const (
	// lateSeconds of the past are read again each time, for the sake of clients
	// that are slow or whose clocks are behind.
	lateSeconds = 10
	// sweepSeconds more are, in turn, so that any later increment shows in the end.
	sweepSeconds = 300
	// batchSeconds is how much of the past one request asks for.
	batchSeconds = 3600
)

// SecondReader reads the keys of layout [PerSecond]. It is not safe for
// concurrent use.
type SecondReader struct {
	cfg   *Config
	known keyledger.PerServer[*secondKeys]
	// round is the number of the present Read.
	round int64

	clock clock.Watch
	// lastRead is the second of the last Read. clockSetBefore is the one after that in
	// which the clock was last found set, or 0.
	lastRead, clockSetBefore int64
	// repeated are the seconds that the clock shows for the second time, since it was set back.
	repeated window.Range

	mu      sync.Mutex // guards history while servers are read side by side
	history *history.History
	table   *sums.Table
	pages   []*record.Page
}

// NewSecondReader returns a reader that has read nothing.
func NewSecondReader(cfg *Config) *SecondReader {
	r := &SecondReader{cfg: cfg, clock: clock.Watch{Steady: cfg.Steady}}
	r.forgetAll(time.Now())
	return r
}

// forgetAll drops all that has been read, but not what is known of the clock.
func (r *SecondReader) forgetAll(now time.Time) {
	r.known = keyledger.NewPerServer[*secondKeys]()
	r.history = r.cfg.newHistory(now)
	r.table = sums.NewTable(r.cfg.Windows.Lengths, 1)
	r.pages = nil
}

// Pages returns the counts as of the last Read, as series named "prefix key".
func (r *SecondReader) Pages() []*record.Page { return r.pages }

// serverRead is one server's part in a Read.
type serverRead struct {
	answer
	known map[string]*secondKeys // by the keys' ids
	// needed is the longest window, and now the present second.
	needed window.Range
	now    int64
}

// Read fetches what is new of the keys, and as much of their past as ctx allows.
// It returns each key's totals, unless no server has answered for it.
//
// An earlier time than that of the last call means that the clock was set back. A call
// with no keys only watches the clock, for the sake of keys that are asked for later.
func (r *SecondReader) Read(ctx context.Context, now time.Time, keys []Key) []Result {
	r.watchClock(now)
	if len(keys) == 0 {
		return nil
	}
	r.round++
	needed := window.Range{From: r.cfg.Windows.Start(now), To: r.cfg.Windows.End(now)}

	brief, cancel := beat.Half(ctx)
	defer cancel()
	nonces := r.cfg.askAll(brief, nil, now, true)
	// All that is carried over to a new nonce is copied before the reading begins.
	var reads []serverRead
	eachServer(r.known, nonces, (*secondKeys).underNewNonce, func(a answer, known map[string]*secondKeys) {
		reads = append(reads, serverRead{answer: a, known: known, needed: needed, now: now.Unix()})
	})
	beat.Each(len(reads), func(i int) {
		if err := r.readServer(ctx, reads[i], keys); err != nil {
			r.cfg.Log.Warn(reads[i].server.Addr(), err)
		}
	})

	r.pages = r.history.Seal(now).Pages
	return r.totals(keys, needed.To)
}

// readServer reads the present of every key before the past of any.
func (r *SecondReader) readServer(ctx context.Context, read serverRead, keys []Key) error {
	started := sync.OnceValue(func() int64 { return serverStart(ctx, read.server, read.now) })
	for _, k := range keys {
		if read.known[k.id()] == nil {
			emptiedAt := min(read.emptiedAt(), read.now) // it may have been noted by a clock that was ahead
			read.known[k.id()] = newSecondKeys(started(), emptiedAt, r.repeated)
		}
		if err := r.checkRepeated(ctx, read, k); err != nil {
			return err
		}
		if err := r.readPresent(ctx, read, k); err != nil {
			return err
		}
	}
	for _, k := range keys {
		if err := r.readPast(ctx, read, k); err != nil {
			return err
		}
	}
	return nil
}

// serverStart returns the second before which a server can have had no keys, or 0 if it does not tell.
func serverStart(ctx context.Context, server Server, now int64) int64 {
	ctx, cancel := beat.Half(ctx)
	defer cancel()
	stats, _ := server.Stats(ctx) // a proxy has none
	uptime, err := strconv.ParseInt(stats["uptime"], 10, 64)
	if err != nil {
		return 0
	}
	return now - uptime
}

// readPresent reads a key's seconds since the last read, and the few before them again.
func (r *SecondReader) readPresent(ctx context.Context, read serverRead, k Key) error {
	known := read.known[k.id()]
	needed := read.needed
	known.forget(needed)
	known.noteNewNonce(needed, read.now)

	farBehind := known.read.To < needed.To-batchSeconds
	if farBehind || known.read.To > needed.To {
		known.read = window.Range{From: needed.To, To: needed.To}
	}
	recent := window.Range{From: max(needed.From, known.read.To-lateSeconds), To: needed.To}
	if err := r.count(ctx, read, k, recent); err != nil {
		return err
	}
	known.read = window.Range{From: min(known.read.From, recent.From), To: needed.To}
	known.currentIn = r.round
	return nil
}

// readPast reads a key back to the start of the longest window or, once that has
// been done, the next stretch of the window again.
func (r *SecondReader) readPast(ctx context.Context, read serverRead, k Key) error {
	known := read.known[k.id()]
	if known.read.From <= read.needed.From {
		return r.count(ctx, read, k, known.nextSweep(read.needed))
	}
	for known.read.From > read.needed.From {
		batch := window.Range{From: max(read.needed.From, known.read.From-batchSeconds), To: known.read.From}
		if err := r.count(ctx, read, k, batch); err != nil {
			return err
		}
		known.read.From = batch.From
	}
	return nil
}

// count adds what some seconds' keys have gained to the history. What a server forgets stays counted.
func (r *SecondReader) count(ctx context.Context, read serverRead, k Key, span window.Range) error {
	stored, items, err := r.fetch(ctx, read.answer, k, span)
	if err != nil {
		return err
	}
	known := read.known[k.id()]
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, name := range stored {
		second := span.From + int64(i)
		value, isNumber := r.cfg.number(items, name, read.server)
		if !isNumber {
			known.gaps.AddLost(second, second)
			continue
		}
		gain := known.take(second, value)
		r.history.Add(k.series(), 0, second, int64(min(gain, math.MaxInt64)))
	}
	return nil
}

// fetch returns the name in memcached of each second in a span, and those that the server has.
func (r *SecondReader) fetch(
	ctx context.Context, a answer, k Key, span window.Range,
) (stored []string, items map[string]mempool.Item, err error) {
	for second := span.From; second < span.To; second++ {
		stored = append(stored, k.storedAt(second))
	}
	items, err = a.server.GetMulti(ctx, append(slices.Clip(stored), r.cfg.nonceKey()))
	if err != nil {
		return nil, nil, err
	}
	if a.hasNonce() && string(items[r.cfg.nonceKey()].Value) != a.nonce {
		return nil, nil, fmt.Errorf("memcached %s was emptied while its keys were read", a.server.Addr())
	}
	return stored, items, nil
}

// Timelines returns the steps of each key that the last Read was given, by "prefix name".
func (r *SecondReader) Timelines(keys []Key, t keyledger.Timeline) map[string][]keyledger.Step {
	trends := sums.Trend(r.pages, t.Span, window.Fine, t.Steps)
	timelines := map[string][]keyledger.Step{}
	for _, k := range keys {
		timelines[k.id()] = t.Of(trends[k.id()], func(span window.Range) coverage.Coverage {
			evidence := r.evidence(k, span)
			return evidence.Coverage()
		})
	}
	return timelines
}

func (r *SecondReader) evidence(k Key, span window.Range) coverage.PerSecond {
	evidence := coverage.PerSecond{Span: span, ClockSetBefore: r.clockSetBefore}
	for _, known := range r.known.Distinct(r.cfg.addresses()) {
		evidence.Servers = append(evidence.Servers, known[k.id()].evidence(r.round))
	}
	return evidence
}

func (r *SecondReader) totals(keys []Key, end int64) []Result {
	counters := make([]string, len(keys))
	for i, k := range keys {
		counters[i] = k.id()
	}
	totals, _ := keyledger.Sum(r.table, r.pages, counters, end) // our own pages are usable
	var results []Result
	for _, t := range totals {
		k := Key{Prefix: t.Prefix, Name: string(t.Series), Layout: PerSecond}
		evidence := r.evidence(k, t.Window.Ending(end))
		if !evidence.Stale() {
			t.Coverage = evidence.Coverage()
			results = append(results, Result{Key: k, Total: t})
		}
	}
	return results
}
