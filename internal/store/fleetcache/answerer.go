package fleetcache

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/beat"
)

const (
	// horizon is how far back an answerer knows the writers: past all that any can keep.
	horizon = window.Max + 3600
	// chunkPages is how many pages a worker holds at a time.
	chunkPages = 128
	// Twice as many workers as cores keep the cores busy while some wait for memcached.
	workersPerCore, maxWorkers = 2, 16
)

// AnswererConfig is how an [Answerer] reads.
type AnswererConfig struct {
	// Windows gives the delay, and with its longest window how long a writer that has gone is still listed.
	Windows   window.Set
	MaxSeries int
	// Timeout limits each call to memcached, unless it is 0.
	Timeout time.Duration
	// Keep holds on to what recent queries needed, so that asking again fetches only what has
	// changed. Otherwise each page is let go once it is added.
	Keep bool
	// Progress, unless it is nil, is told how many of the pages that are being read have been.
	// It is called from one goroutine at a time.
	Progress func(done, total int)
}

// Answerer answers any [sums.Query] about a fleet, and fetches only the pages that it needs.
// It only reads. It uses all cores, and is not safe for concurrent use.
type Answerer struct {
	cfg    AnswererConfig
	census *census
	// kept and cohorts are nil unless it keeps.
	kept    *keptPages
	cohorts *cohortSums
}

// NewAnswerer returns an answerer that has read nothing.
func NewAnswerer(c *Cache, cfg AnswererConfig) *Answerer {
	known := window.Set{Lengths: []window.Length{horizon}, Delay: cfg.Windows.Delay}
	a := &Answerer{cfg: cfg, census: newCensus(c, nil, known)}
	a.census.fetcher.timeout = cfg.Timeout
	if cfg.Keep {
		a.kept = &keptPages{pages: map[pageOfWriter]keptPage{}}
		a.cohorts = &cohortSums{sums: map[pageOfCohort]*cohortSum{}}
	}
	return a
}

// Refresh reads the roster and the heads. Queries are answered as of then. Between
// two calls, an answerer that keeps asks memcached for no page twice.
func (a *Answerer) Refresh(ctx context.Context, now time.Time) error {
	if a.cfg.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 2*a.cfg.Timeout) // each of the two calls gets half of what is left
		defer cancel()
	}
	if err := a.census.update(ctx, now); err != nil {
		return err
	}
	if a.cfg.Keep {
		a.kept.expire(a.census)
		a.cohorts.expire(now.Unix())
	}
	return nil
}

// Now returns the time of the last Refresh.
func (a *Answerer) Now() time.Time { return a.census.now }

// End returns the second at which the latest windows end.
func (a *Answerer) End() int64 { return a.cfg.Windows.End(a.Now()) }

// Fleet returns the writers of an origin that matter to the longest window. The result is good until the next Refresh.
func (a *Answerer) Fleet(origin record.Origin) coverage.Fleet {
	return a.fleetSince(origin, a.cfg.Windows.Start(a.Now()))
}

// fleetSince has the writers in order, so that the same pages are added up in the same way.
func (a *Answerer) fleetSince(origin record.Origin, start int64) coverage.Fleet {
	f := a.census.fleet(origin, window.Floor(start, window.Coarse))
	f.Start = start
	f.End = a.End()
	slices.SortFunc(f.Writers, func(x, y *coverage.Writer) int { return cmp.Compare(x.Head.Writer, y.Head.Writer) })
	return f
}

// Status describes one writer to a person.
type Status struct {
	*coverage.Writer
	// Alive is set if it wrote just now.
	Alive bool
}

// Writers returns those that were heard from since a second or are still awaited, by
// host name and then by age. The result is good until the next Refresh.
func (a *Answerer) Writers(since int64) []Status {
	var list []Status
	for _, w := range a.census.writers {
		isHost := w.Head.Origin != record.Key // and not a history of keys
		if isHost && (w.Heard >= since || w.Awaited()) {
			list = append(list, Status{Writer: &w.Writer, Alive: a.census.isAlive(w)})
		}
	}
	slices.SortFunc(list, func(x, y Status) int {
		return cmp.Or(
			cmp.Compare(x.Head.Host, y.Head.Host),
			cmp.Compare(x.Head.StartedNano, y.Head.StartedNano),
			cmp.Compare(x.Head.Writer, y.Head.Writer),
		)
	})
	return list
}

// Ask answers some queries in one pass over the pages. A page that cannot be had makes its
// writer missing. The error is that of ctx, or a [*question.Error].
func (a *Answerer) Ask(ctx context.Context, queries ...sums.Query) ([]sums.Answer, error) {
	tallies, err := a.tally(ctx, queries)
	if err != nil {
		return nil, err
	}
	pinned, askAgain := sums.PinRoutes(tallies)
	if askAgain {
		tallies, err = a.tally(ctx, pinned)
		if err != nil {
			return nil, err
		}
	}
	return sums.Answers(tallies), nil
}

// tally returns a tally for each query, with all pages added.
func (a *Answerer) tally(ctx context.Context, queries []sums.Query) ([]*sums.Tally, error) {
	start := a.cfg.Windows.Start(a.Now())
	for _, q := range queries {
		start = min(start, window.Floor(q.End, window.Coarse)-int64(q.Window))
	}
	var tallies []*sums.Tally
	for _, q := range queries {
		t, err := sums.NewTally(q, a.fleetSince(q.Origin, start), a.cfg.MaxSeries)
		if err != nil {
			return nil, err
		}
		tallies = append(tallies, t)
	}
	newPass(a, tallies).run(ctx)
	return tallies, ctx.Err()
}

// sortedWriters returns all that are known, in order of id.
func (a *Answerer) sortedWriters() []*knownWriter {
	return slices.SortedFunc(maps.Values(a.census.writers), func(x, y *knownWriter) int {
		return cmp.Compare(x.Head.Writer, y.Head.Writer)
	})
}

func (w *knownWriter) request(ref record.PageRef) pageRequest {
	return pageRequest{head: &w.Head, ref: ref, server: w.server}
}

// get gives each request its page, if it can be had. It is safe for concurrent use.
// An answerer that keeps holds on to those for which keep is true.
func (a *Answerer) get(ctx context.Context, requests []pageRequest, keep func(record.PageID) bool) {
	unknown := make([]*pageRequest, len(requests))
	for i := range requests {
		unknown[i] = &requests[i]
	}
	if a.cfg.Keep {
		unknown = a.kept.fill(unknown)
	}
	a.census.fetcher.fetch(ctx, unknown)
	if a.cfg.Keep {
		a.kept.store(unknown, keep, ctx.Err() == nil)
	}
}

func keepAny(record.PageID) bool { return true }

func workerCount() int { return min(workersPerCore*runtime.GOMAXPROCS(0), maxWorkers) }

// share has each worker do every so-many-th of some jobs, until ctx ends.
func share(ctx context.Context, jobs int, do func(worker, job int)) {
	workers := workerCount()
	beat.Each(min(workers, jobs), func(worker int) {
		for job := worker; job < jobs && ctx.Err() == nil; job += workers {
			do(worker, job)
		}
	})
}

// stream gets pages a chunk at a time on each worker, and lets each chunk go once use has returned.
func (a *Answerer) stream(ctx context.Context, requests []pageRequest, use func(worker int, chunk []pageRequest)) {
	chunks := slices.Collect(slices.Chunk(requests, chunkPages))
	share(ctx, len(chunks), func(worker, i int) {
		a.get(ctx, chunks[i], keepAny)
		use(worker, chunks[i])
		clear(chunks[i])
	})
}
