// Package agent is what runs for one block of options.
//
// Each second it reads the logs, commits their counts and positions to the state
// file, and only then publishes them. Beside that it samples the application
// keys. A gather finds out what this agent must report, and returns those totals
// with the host's own and its health. None of the three waits for another.
package agent

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/accesslog"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/statefile"
	"github.com/trailcount/trailcount/internal/store/writer"
	"github.com/trailcount/trailcount/mempool"
)

const (
	// flushTimeout leaves time to exit before Telegraf loses patience.
	flushTimeout = 1500 * time.Millisecond
	// drainTimeout is how long a host that retires goes on reading a backlog.
	drainTimeout = time.Second
	// idleCommitSeconds is how often the state file hears that nothing happened.
	idleCommitSeconds = 10
)

// Agent is safe for concurrent use.
type Agent struct {
	cfg       *Config
	log       *warn.Log
	pool      *mempool.Pool
	cache     *fleetcache.Cache
	publisher *fleetcache.Publisher
	loop      *beat.Loop
	// clock is the host's, which a simulation sets wrong.
	clock func() time.Time

	// These are the loop's until it has set started.
	writer writer.Writer
	logs   *accesslog.Source
	keys   *keys
	state  *statefile.File // nil if there is none
	// contents is what the state file held at the time opened, until it has been resumed from.
	contents *statefile.Contents
	opened   time.Time
	// overtaken is set if an agent with another state file followed our logs.
	overtaken bool
	// preceded is the last second that a writer which we have waited for may have counted in.
	preceded int64
	// superseded are the host's other writers whose lines we count again.
	superseded []*record.Head

	started, waiting atomic.Bool
	reporter         reporter
}

// Start starts an agent, which passes its warnings to show. It waits for nothing.
func Start(cfg *Config, show func(warning string)) (*Agent, error) {
	a, err := newAgent(cfg, show, time.Now())
	if err == nil {
		a.loop = beat.Start(a.tick)
	}
	return a, err
}

func newAgent(cfg *Config, show func(warning string), now time.Time) (*Agent, error) {
	pool, err := cfg.Connect()
	if err != nil {
		return nil, err
	}
	a, err := assemble(cfg, pool, fleetcache.NewCache(cfg.Prefix, pool, warn.New(show)), now)
	if err != nil && pool != nil {
		pool.Close()
	}
	return a, err
}

func assemble(cfg *Config, pool *mempool.Pool, cache *fleetcache.Cache, now time.Time) (*Agent, error) {
	origin := record.None
	if len(cfg.Logs) > 0 {
		origin = record.Log
	}
	head, err := history.NewHead(origin, cfg.Hostname, now)
	if err != nil {
		return nil, err
	}
	a := &Agent{cfg: cfg, log: cache.Log, pool: pool, cache: cache, clock: time.Now}
	// The oldest candidate reports, and "always" is older than any.
	head.Windows, head.Rank = cfg.Windows.Lengths, map[Report]int64{Always: 1, Auto: head.StartedNano}[cfg.Report]
	a.publisher = fleetcache.Publish(a.cache, cfg.Windows, cfg.Memcached.Timeout)
	h := history.New(head, cfg.Windows, cfg.MaxSeries)
	a.logs = accesslog.New(accesslog.Config{Prefix: cfg.Prefix, Logs: cfg.Logs, Windows: cfg.Windows, MaxSeries: cfg.MaxSeries, Period: cfg.Period}, h, a.log)
	a.keys, a.writer = newKeys(a), writer.Writer{History: h, Publisher: a.publisher}
	if len(cfg.Logs) > 0 {
		a.writer.Source = a.logs
		a.writer.Commit = func(s *history.Snapshot, notes []byte) {
			a.commit(statefile.Logs, statefile.Part{Snapshot: s, Notes: notes})
		}
	}
	a.reporter.init(a, now)
	return a, nil
}

func (a *Agent) tick(ctx context.Context, now time.Time) (more bool) {
	if a.started.Load() {
		defer a.withdraw(ctx)
		return a.step(now)
	}
	if a.waiting.Store(a.mustWait() || !a.resume(ctx, now)); a.waiting.Load() {
		return false
	}
	more = a.step(a.clock())
	a.keys.start()
	a.started.Store(true)
	return more
}

// mustWait reports whether another agent on this machine has all of our logs.
// This one then publishes nothing, and takes over when the other ends.
func (a *Agent) mustWait() bool {
	if !a.logs.Waiting() {
		return false
	}
	a.log.Warn("waiting", fmt.Errorf("another agent on this machine follows the same logs under prefix %q: waiting for it to end", a.cfg.Prefix))
	if _, err := statefile.Read(a.cfg.StateFile); a.logs.Waiting() {
		a.overtaken = err == nil
	}
	return true
}

func (a *Agent) step(now time.Time) (more bool) {
	head := &a.writer.History.Head
	head.Keys, head.Windows, head.Reporting = annexDuty+"\n"+a.keys.lines(), a.cfg.Windows.Lengths, a.reporter.active.Load()
	if a.reporter.idle(now) { // with no windows it has no duties, so another agent takes them
		head.Windows, head.Reporting = nil, false
	}
	return a.writer.Step(now)
}

// Stop commits and publishes what has been counted, and returns within 3 s even
// if memcached hangs. A host that retires has the totals of its last periods.
func (a *Agent) Stop() (periods []sums.Total) {
	a.loop.Stop()
	a.reporter.stop()
	if a.started.Load() {
		a.keys.stop()
		for began := time.Now(); a.cfg.RetireOnStop && time.Since(began) < drainTimeout && a.step(a.clock()); {
			continue
		}
		periods = a.finish(a.clock())
	}
	a.close()
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	_ = a.publisher.Close(ctx) // each server's failure has been reported
	if a.pool != nil {
		a.pool.Close()
	}
	return periods
}

func (a *Agent) finish(now time.Time) (periods []sums.Total) {
	a.writer.History.Head.Stopped, a.writer.History.Head.Retired = true, a.cfg.RetireOnStop
	if a.step(now); a.cfg.RetireOnStop {
		return a.logs.Periods.Take(math.MaxInt, now)
	}
	return nil
}

func (a *Agent) close() {
	a.logs.Close() // before the state file, as mustWait assumes
	if a.state != nil {
		a.state.Close()
	}
}
