package appkeys

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/statefile"
	"github.com/trailcount/trailcount/internal/store/writer"
	"github.com/trailcount/trailcount/mempool"
)

const (
	// discoveryTimeout is enough to walk a cache of a hundred million keys.
	discoveryTimeout = 5 * time.Minute
	// idleCommitSeconds is how often the state file hears that nothing happened.
	idleCommitSeconds = 10
	// keepSecondsFor spares a cold start if reporting is only briefly someone else's.
	keepSecondsFor = time.Minute
)

// Options are a block's application keys, of which there may be none.
type Options struct {
	Keys              []Key
	DiscoveryInterval time.Duration
}

// On returns what reading the keys from a pool needs. The pool may be nil.
func (o Options) On(pool *mempool.Pool, prefix record.Prefix, host *writer.Host, log *warn.Log) *Config {
	cfg := &Config{
		Prefix:            prefix,
		Hostname:          host.Name,
		Keys:              o.Keys,
		Windows:           host.Windows,
		MaxSeries:         host.MaxSeries,
		DiscoveryInterval: o.DiscoveryInterval,
		Log:               log,
	}
	if sim := host.Simulation; sim != nil {
		cfg.Steady = func(time.Time) time.Time { return sim.Steady() }
	}
	if pool != nil {
		for _, server := range pool.Servers() {
			cfg.Servers = append(cfg.Servers, server)
		}
	}
	return cfg
}

// Source samples the application keys, and finds those that match patterns. While
// the agent reports any of them, it shares their history as a writer of its own.
type Source struct {
	env       *source.Env
	cfg       *Config
	sampler   *Sampler
	sharer    *sharer
	inheritor *inheritor

	// For Report. lastDuty is when the agent last had anything to report.
	seconds  *SecondReader
	lastDuty time.Time

	// For the loop that samples, which is nil if there is nothing to sample.
	sampling    *beat.Loop
	savedSecond int64

	// For the loop that finds keys, which is nil if there are no patterns.
	finding    *beat.Loop
	candidate  *fleetcache.Publisher
	election   *fleetcache.Election
	nextSearch time.Time

	// For Offers: the sampler's keys when it was last called, and what it returned.
	offeredKeys []Key
	offers      string
}

var _ source.Reporter = (*Source)(nil)

// Open makes the keys [source.Options].
func (o Options) Open(env *source.Env) source.Source {
	cfg := o.On(env.Pool, env.Prefix, env.Host, env.Log)
	s := &Source{env: env, cfg: cfg, sampler: NewSampler(cfg, env.Now()), seconds: NewSecondReader(cfg)}
	s.sharer = &sharer{cache: env.Cache, windows: cfg.Windows, timeout: env.Timeout, sampler: s.sampler}
	s.inheritor = newInheritor(s.inherit)
	return s
}

// Writer returns nil: every agent sees the same keys, so their counts must not be added up.
func (s *Source) Writer() *writer.Runner { return nil }

// Gather returns the keys' fields of the health point.
func (s *Source) Gather(time.Time, bool) source.Output {
	return source.Output{Health: []record.HealthField{
		{Name: "series_count", Value: int64(len(s.sampler.Keys()) + len(s.cfg.Listed(PerSecond)))},
		{Name: "values_skipped", Value: s.cfg.Skipped.Load()},
	}}
}

// Start goes on from the state file, and begins to sample.
func (s *Source) Start(candidate *fleetcache.Publisher) {
	if !s.samples() {
		return
	}
	s.resume()
	s.sampling = s.eachSecond(s.sampleAndSave)
	if slices.ContainsFunc(s.cfg.Keys, Key.IsPattern) {
		s.candidate = candidate
		s.election = fleetcache.NewElection(s.env.Cache, candidate)
		s.finding = s.eachSecond(s.find)
	}
}

// Stop saves and shares the last samples.
func (s *Source) Stop() {
	s.inheritor.cancel()
	if s.finding != nil {
		s.finding.Stop()
	}
	if s.sampling == nil {
		return
	}
	s.sampling.Stop()
	s.inheritor.await(context.Background())
	s.save()
	s.sharer.stop()
}

// samples reports whether this agent needs the history of any key.
func (s *Source) samples() bool {
	isSampled := func(k Key) bool { return k.Layout != PerSecond }
	return s.env.Reports != fleetcache.Never && slices.ContainsFunc(s.cfg.Keys, isSampled)
}

func (s *Source) eachSecond(job func(context.Context, time.Time)) *beat.Loop {
	return beat.Start(func(ctx context.Context, _ time.Time) (more bool) {
		job(ctx, s.env.Now())
		return false
	})
}

func (s *Source) resume() {
	saved := s.env.State.Take(statefile.Keys)
	if saved.Snapshot == nil {
		return
	}
	if err := s.sampler.Resume(saved.Snapshot, slices.Concat(saved.Notes...), s.env.Now()); err != nil {
		s.env.Log.Warn("history", fmt.Errorf("state file %s: skipping the keys' history: %w", s.env.State.Path(), err))
	}
}

func (s *Source) save() {
	snapshot, notes := s.sampler.Save()
	if snapshot != nil {
		s.env.State.Commit(statefile.Keys, statefile.Part{Snapshot: snapshot, Notes: [][]byte{notes}})
	}
}

func (s *Source) sampleAndSave(ctx context.Context, now time.Time) {
	changed := s.sample(ctx, now)
	idleCommitDue := now.Unix()/idleCommitSeconds != s.savedSecond/idleCommitSeconds
	if changed || idleCommitDue {
		s.save()
		s.savedSecond = now.Unix()
	}
}

func (s *Source) sample(ctx context.Context, now time.Time) (changed bool) {
	ctx, cancel := context.WithTimeout(ctx, s.env.Timeout)
	defer cancel()
	changed = s.sampler.Sample(ctx, now)
	s.sharer.share()
	return changed
}

// inherit takes over any better history than ours, and brings it up to the present.
func (s *Source) inherit(ctx context.Context) {
	// Each server's failure has been reported, and the next look tries again.
	took, _ := s.sampler.Inherit(ctx, s.env.Cache, s.env.Now())
	if took {
		s.sample(ctx, s.env.Now())
	}
}

// find takes over the keys that the reporter has found or, in the reporter,
// walks the cache for them.
func (s *Source) find(ctx context.Context, now time.Time) {
	reportsPattern := s.env.Reports == fleetcache.Always
	if !reportsPattern {
		brief, cancel := context.WithTimeout(ctx, s.env.Timeout)
		defer cancel()
		duties := s.election.Duties(brief, s.env.Reports, now)
		s.sampler.Adopt(s.election.ElderOffers, now)
		reportsPattern = slices.ContainsFunc(s.cfg.Keys, func(k Key) bool {
			return k.IsPattern() && duties.HasAnyWindow(k.String())
		})
	}
	wait := s.nextSearch.Sub(now)
	due := wait <= 0 || wait > s.cfg.DiscoveryInterval // which it can be only if the clock was set back
	if reportsPattern && due && s.candidate.Up() > 0 {
		s.search(ctx, now)
	}
}

func (s *Source) search(ctx context.Context, now time.Time) {
	// The last reporter's search tells the keys that are new from those that are baselines.
	s.inheritor.look(ctx, now)
	long, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	next, err := s.sampler.Search(long, s.env.Now())
	s.nextSearch = next
	if err != nil && ctx.Err() == nil {
		s.env.Log.Warn("discovery", fmt.Errorf("finding keys: %w", err))
	}
}

// Offers returns the keys and patterns that this agent offers to report.
func (s *Source) Offers() string {
	if s.env.Reports == fleetcache.Never {
		return ""
	}
	followed := s.sampler.Keys()
	if s.offers != "" && slices.Equal(followed, s.offeredKeys) {
		return s.offers
	}
	var lines strings.Builder
	for _, k := range s.cfg.Keys {
		if k.IsPattern() || k.Layout == PerSecond { // the others are followed
			lines.WriteString(k.String() + "\n")
		}
	}
	for _, k := range followed {
		lines.WriteString(k.String() + "\n")
	}
	s.offeredKeys = followed
	s.offers = lines.String()
	return s.offers
}

// Await waits for a sample at a second or later.
func (s *Source) Await(ctx context.Context, end int64) {
	if s.sampling != nil {
		s.sampling.Await(ctx, end)
	}
}

// Report returns the totals of the keys that are among the agent's duties.
func (s *Source) Report(ctx context.Context, now time.Time, duties fleetcache.Duties) []sums.Total {
	brief, cancel := beat.Half(ctx)
	defer cancel()
	sampled := s.sampledResults(brief, now, duties)
	perSecond := s.perSecondResults(ctx, now, duties)
	var totals []sums.Total
	for _, result := range slices.Concat(sampled, perSecond) {
		if duties.Has(result.Key.String(), result.Total.Window) {
			totals = append(totals, result.Total)
		}
	}
	return totals
}

// sampledResults returns the totals of the keys that are sampled, if any of them is among the duties.
func (s *Source) sampledResults(ctx context.Context, now time.Time, duties fleetcache.Duties) []Result {
	isDuty := func(k Key) bool { return k.Layout != PerSecond && duties.HasAnyWindow(k.String()) }
	reporting := s.samples() && slices.ContainsFunc(slices.Concat(s.cfg.Keys, s.sampler.Keys()), isDuty)
	wasReporting := s.sampler.Reporting.Swap(reporting)
	if !reporting {
		return nil
	}
	s.inheritor.look(ctx, now)
	if !wasReporting {
		s.sharer.share()
	}
	return s.sampler.Totals(now)
}

// perSecondResults reads the per_second keys that are among the duties. It calls the
// reader even if there are none, so that it sees a clock that is set meanwhile.
func (s *Source) perSecondResults(ctx context.Context, now time.Time, duties fleetcache.Duties) []Result {
	if duties.Any() {
		s.lastDuty = now
	} else if now.Sub(s.lastDuty) > keepSecondsFor {
		s.seconds.forgetAll(now) // which holds much memory
	}
	keys := slices.DeleteFunc(s.cfg.Listed(PerSecond), func(k Key) bool { return !duties.HasAnyWindow(k.String()) })
	return s.seconds.Read(ctx, now, keys)
}
