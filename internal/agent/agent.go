// Package agent is what runs for one block of options.
//
// It opens the block's sources, and runs their writers, which count and publish each
// second. A gather finds out what this agent must report, and returns those totals
// with the host's own and its health. None of these waits for another.
package agent

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/writer"
)

// Agent is safe for concurrent use.
type Agent struct {
	env *source.Env

	sources []source.Source
	// reporters are those of the sources that make totals of their own.
	reporters []source.Reporter
	// own is the writer whose head stands for the agent in the election. While it waits for
	// another agent on this machine to end, so do the reporters and the other writers.
	own    *writer.Runner
	others []*writer.Runner
	rank   int64

	gathers gatherWatch
	fleet   *fleetReport
	host    *hostReport
}

// Start starts an agent, which passes its warnings to show. It waits for nothing.
func Start(cfg *Config, show func(warning string)) (*Agent, error) {
	pool, err := cfg.Connect()
	if err != nil {
		return nil, err
	}
	cache := fleetcache.NewCache(cfg.Prefix, pool, warn.New(show))
	a := assemble(cfg, cfg.env(pool, cache))
	a.own.Start()
	return a, nil
}

// assemble returns an agent whose sources are open, and whose writers have not been started.
func assemble(cfg *Config, env *source.Env) *Agent {
	now := env.Now()
	a := &Agent{env: env, rank: cfg.Report.Rank(now)}
	for _, options := range cfg.Sources {
		a.add(options.Open(env))
	}
	if a.own == nil {
		a.own = env.NewRunner(record.None, "")
	}
	a.own.BeforeStep = a.standForElection
	a.own.OnCounting = a.startTheRest
	a.gathers.start(now)
	a.fleet = newFleetReport(env, a.own.Publisher, cfg.ExpectedHosts)
	for _, w := range a.others {
		a.fleet.siblings = append(a.fleet.siblings, w.Publisher)
	}
	a.host = newHostReport(env, a.own.Publisher)
	return a
}

func (a *Agent) add(s source.Source) {
	a.sources = append(a.sources, s)
	if reporter, ok := s.(source.Reporter); ok {
		a.reporters = append(a.reporters, reporter)
	}
	switch w := s.Writer(); {
	case w == nil:
	case w.History.Lineage().Origin == record.Log:
		a.own = w
	default:
		a.others = append(a.others, w)
	}
}

func (a *Agent) startTheRest() {
	for _, reporter := range a.reporters {
		reporter.Start(a.own.Publisher)
	}
	for _, w := range a.others {
		w.Start()
	}
}

// counting reports whether the agent's own writer, and with it all else, has been started.
func (a *Agent) counting() bool { return a.own.Phase() == writer.Counting }

// standForElection says in the agent's own head what it offers to report.
func (a *Agent) standForElection(h *history.History, now time.Time) {
	var offers strings.Builder
	offers.WriteString(builtinOffers)
	for _, reporter := range a.reporters {
		offers.WriteString(reporter.Offers())
	}
	candidacy := record.Candidacy{Rank: a.rank, Keys: offers.String()}
	if !a.gathers.overdue(now) { // with no windows it has no duties, so another agent takes them
		candidacy.Windows = a.env.Windows.Lengths
		candidacy.Reporting = a.fleet.reporting.Load()
	}
	h.SetCandidacy(candidacy)
}

// Stop commits and publishes what has been counted, and returns within 4 s even
// if memcached hangs. A host that retires has the totals of its last periods.
func (a *Agent) Stop() (last sums.Bill) {
	ctx, cancel := context.WithTimeout(context.Background(), a.env.StopTimeout())
	defer cancel()
	return a.stop(ctx)
}

func (a *Agent) stop(ctx context.Context) (last sums.Bill) {
	a.own.Halt() // after which nothing more is started
	a.fleet.stopReading()
	var stopping sync.WaitGroup
	if a.counting() {
		for _, reporter := range a.reporters {
			stopping.Go(reporter.Stop)
		}
	}
	for _, w := range a.writers() {
		stopping.Go(func() { w.Finish(ctx) })
	}
	stopping.Wait()
	a.env.State.Close() // soon after the sources' input, since the next agent may be waiting for both

	for _, w := range a.writers() {
		_ = w.Publisher.Close(ctx) // each server's failure has been reported
	}
	if a.env.Pool != nil {
		a.env.Pool.Close()
	}
	for _, s := range a.sources {
		if w := s.Writer(); w != nil && w.History.Retired() {
			last.Add(s.Gather(a.env.Now(), true).Periods)
		}
	}
	return last
}

func (a *Agent) writers() []*writer.Runner { return append([]*writer.Runner{a.own}, a.others...) }
