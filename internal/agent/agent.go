// Package agent is what runs for one block of options.
//
// Each second it reads the logs, commits their counts and positions to the state
// file, and only then publishes them. Beside that it samples the application
// keys. A gather finds out what this agent must report, and returns those totals
// with the host's own and its health. None of the three waits for another.
package agent

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/accesslog"
	"github.com/trailcount/trailcount/internal/source/follow"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/statefile"
	"github.com/trailcount/trailcount/internal/store/writer"
	"github.com/trailcount/trailcount/mempool"
)

const (
	// flushTimeout leaves time to exit before Telegraf loses patience.
	flushTimeout = 1500 * time.Millisecond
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

	// These are the loop's until it has set started.
	writer writer.Writer
	logs   *accesslog.Source
	keys   *keys
	state  *statefile.File // nil if there is none
	// overtaken is set if an agent with another state file followed our logs.
	overtaken bool

	started, waiting atomic.Bool
	reporter         reporter
}

// Start starts an agent, which passes its warnings to show. It waits for nothing.
func Start(cfg *Config, show func(warning string)) (*Agent, error) {
	a, err := newAgent(cfg, show)
	if err == nil {
		a.loop = beat.Start(a.tick)
	}
	return a, err
}

func newAgent(cfg *Config, show func(warning string)) (*Agent, error) {
	origin := record.None
	if len(cfg.Logs) > 0 {
		origin = record.Log
	}
	head, err := history.NewHead(origin, cfg.Hostname, time.Now())
	if err != nil {
		return nil, err
	}
	a := &Agent{cfg: cfg, log: warn.New(show)}
	if a.pool, err = cfg.Connect(); err != nil {
		return nil, err
	}
	// The oldest candidate reports, and "always" is older than any.
	head.Windows, head.Rank = cfg.Windows.Lengths, map[Report]int64{Always: 1, Auto: head.StartedNano}[cfg.Report]
	a.cache = fleetcache.NewCache(cfg.Prefix, a.pool, a.log)
	a.publisher = fleetcache.Publish(a.cache, cfg.Windows, cfg.Memcached.Timeout)
	h := history.New(head, cfg.Windows, cfg.MaxSeries)
	a.logs, a.keys = accesslog.New(cfg.Prefix, cfg.Logs, h, cfg.Windows, a.log), newKeys(a)
	a.writer = writer.Writer{History: h, Publisher: a.publisher, Sources: []writer.Source{a.logs}}
	a.reporter.init(a)
	return a, nil
}

func (a *Agent) tick(ctx context.Context, now time.Time) (more bool) {
	if a.started.Load() {
		return a.step(now)
	}
	if a.mustWait() {
		return false
	}
	a.resume(ctx, now)
	more = a.step(time.Now())
	a.keys.start()
	a.started.Store(true)
	return more
}

// mustWait reports whether another agent on this machine has all of our logs.
// This one then publishes nothing, and takes over when the other ends.
func (a *Agent) mustWait() bool {
	if a.waiting.Store(a.logs.Waiting()); !a.waiting.Load() {
		return false
	}
	a.log.Warn("waiting", fmt.Errorf("another agent on this machine follows the same logs under prefix %q: waiting for it to end", a.cfg.Prefix))
	if _, err := statefile.Read(a.cfg.StateFile); a.logs.Waiting() {
		a.overtaken = err == nil
	}
	return true
}

func (a *Agent) resume(ctx context.Context, now time.Time) {
	contents := a.openState()
	if a.keys.resume(contents.Parts[statefile.Keys]); len(a.cfg.Logs) == 0 {
		return
	}
	if a.state != nil {
		a.writer.Commit = func(s *history.Snapshot) {
			a.commit(statefile.Logs, statefile.Part{Snapshot: s, Notes: a.logs.Notes()})
		}
	}
	head, start := &a.writer.History.Head, a.cfg.Windows.Start(now)
	head.Began, head.Through = now.Unix(), now.Unix()
	if part, ok := contents.Parts[statefile.Logs]; ok {
		if a.writer.History.Resume(part.Snapshot); a.overtaken {
			part.Notes = nil
		}
		if !a.logs.Restore(part.Notes, now) {
			head.LostBefore = now.Unix()
		}
		return
	}
	// A cloned machine has the logs of the one that it was cloned from.
	cloned := contents.Owner.Host != "" && contents.Owner.Host != a.cfg.Hostname
	ctx, cancel := context.WithTimeout(ctx, a.cfg.Memcached.Timeout)
	defer cancel()
	readBack := !cloned && !a.cache.Knows(ctx, a.cfg.Hostname, start)
	if a.logs.Resume(follow.Saved{}, readBack, now); readBack {
		head.Through = start - 1
	}
}

func (a *Agent) step(now time.Time) (more bool) {
	a.writer.History.Head.Keys, a.writer.History.Head.Reporting = a.keys.lines(), a.reporter.active.Load()
	return a.writer.Step(now)
}

func (a *Agent) openState() (contents statefile.Contents) {
	if len(a.cfg.Logs) == 0 && !a.keys.sampled() {
		return contents
	}
	owner := statefile.Owner{Host: a.cfg.Hostname, Prefix: string(a.cfg.Prefix)}
	var err error
	if a.state, contents, err = statefile.Open(a.cfg.StateFile, owner); errors.Is(err, statefile.ErrDamaged) {
		a.log.Warn("damaged", err)
		a.state, contents, err = statefile.Open(a.cfg.StateFile, owner)
	}
	if err != nil {
		a.log.Warn("state", fmt.Errorf("%w; running without it, so a restart will leave a gap", err))
	} else if was := contents.Owner; was != owner && was != (statefile.Owner{}) {
		a.log.Warn("state", fmt.Errorf("state file %s was that of host %q and prefix %q: starting afresh", a.cfg.StateFile, was.Host, was.Prefix))
	}
	return contents
}

// commit goes on after a failure: a restart then counts the same lines again as
// the same writer, which replaces its pages and doubles nothing.
func (a *Agent) commit(section statefile.Section, part statefile.Part) {
	if err := a.state.Commit(section, part); err != nil {
		a.log.Warn("state", err)
	}
}

// Stop commits and publishes what has been counted, and returns within 3 s even
// if memcached hangs.
func (a *Agent) Stop() {
	a.loop.Stop()
	a.reporter.stop()
	if a.started.Load() {
		a.keys.stop()
		a.writer.History.Head.Stopped = true
		a.step(time.Now())
	}
	a.logs.Close() // before the state file, as mustWait assumes
	if a.state != nil {
		a.state.Close()
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	_ = a.publisher.Close(ctx) // each server's failure has been reported
	if a.pool != nil {
		a.pool.Close()
	}
}
