package appkeys

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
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
	// inheritEvery is how often a reporter whose history is short looks for a longer one.
	inheritEvery = 5 * time.Second
	// inheritTimeout limits one such look.
	inheritTimeout = 30 * time.Second
	// idleCommitSeconds is how often the state file hears that nothing happened.
	idleCommitSeconds = 10
	// keepSecondsFor spares a cold start if reporting is only briefly someone else's.
	keepSecondsFor = time.Minute
	// unshareTimeout is the keys' part of the time that stopping may take.
	unshareTimeout = 300 * time.Millisecond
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
	env     *source.Env
	cfg     *Config
	sampler *Sampler
	// seconds holds much memory, so it is nil unless the agent has reported lately, at lastDuty.
	seconds  *SecondReader
	lastDuty time.Time
	// sampling and finding are nil where there is nothing to do.
	sampling, finding *beat.Loop
	committed         int64 // second

	candidate  *fleetcache.Publisher
	election   *fleetcache.Election
	nextSearch time.Time

	mu      sync.Mutex
	sharing *fleetcache.Publisher // nil while another agent reports
	// inherited is closed when the last look for a longer history, at looked, is over.
	inherited chan struct{}
	looked    time.Time
	ctx       context.Context // of those looks
	cancel    context.CancelFunc

	listed []Key // the sampler's keys, when text was made
	text   string
}

var _ source.Reporter = (*Source)(nil)

// Open makes the keys [source.Options].
func (o Options) Open(env *source.Env) source.Source {
	k := &Source{env: env, cfg: o.On(env.Pool, env.Prefix, env.Host, env.Log), inherited: make(chan struct{})}
	k.sampler = NewSampler(k.cfg, env.Now())
	k.ctx, k.cancel = context.WithCancel(context.Background())
	close(k.inherited)
	return k
}

// Writer returns nil: every agent sees the same keys, so their counts must not be added up.
func (k *Source) Writer() *writer.Runner { return nil }

// Gather returns the keys' fields of the health point.
func (k *Source) Gather(time.Time, bool) source.Output {
	return source.Output{Health: []record.Figure{
		{Name: "series_count", Value: int64(len(k.sampler.Keys()) + len(k.cfg.Listed(PerSecond)))},
		{Name: "values_skipped", Value: k.cfg.Skipped.Load()},
	}}
}

// Await waits for a sample at a second or later.
func (k *Source) Await(ctx context.Context, end int64) {
	if k.sampling != nil {
		k.sampling.Await(ctx, end)
	}
}

// Report returns the totals of the keys that are among the agent's duties.
func (k *Source) Report(ctx context.Context, now time.Time, duties fleetcache.Duties) (totals []sums.Total) {
	brief, cancel := beat.Half(ctx)
	defer cancel()
	sampled := k.totals(brief, now, duties)
	if !duties.Any() {
		if now.Sub(k.lastDuty) > keepSecondsFor {
			k.seconds = nil
		}
		return nil
	}
	k.lastDuty = now
	if k.seconds == nil {
		k.seconds = NewSecondReader(k.cfg)
	}
	perSecond := slices.DeleteFunc(k.cfg.Listed(PerSecond), func(key Key) bool { return !duties.HasAnyWindow(key.String()) })
	for _, result := range append(sampled, k.seconds.Read(ctx, now, perSecond)...) {
		if duties.Has(result.Key.String(), result.Total.Window) {
			totals = append(totals, result.Total)
		}
	}
	return totals
}

// sampled reports whether this agent needs the history of any key.
func (k *Source) sampled() bool {
	return k.env.Reports != fleetcache.Never && slices.ContainsFunc(k.cfg.Keys, func(key Key) bool { return key.Layout != PerSecond })
}

func (k *Source) resume() {
	part := k.env.State.Take(statefile.Keys)
	if part.Snapshot == nil {
		return
	}
	if err := k.sampler.Resume(part.Snapshot, part.Notes[0], k.env.Now()); err != nil {
		k.env.Log.Warn("history", fmt.Errorf("state file %s: skipping the keys' history: %w", k.env.State.Path(), err))
	}
}

// Start goes on from the state file, and begins to sample.
func (k *Source) Start(candidate *fleetcache.Publisher) {
	if !k.sampled() {
		return
	}
	k.resume()
	k.candidate = candidate
	k.election = fleetcache.NewElection(k.env.Cache, candidate)
	k.sampling = beat.Start(func(ctx context.Context, _ time.Time) bool { return k.sample(ctx, k.env.Now()) })
	if slices.ContainsFunc(k.cfg.Keys, Key.IsPattern) {
		k.finding = beat.Start(func(ctx context.Context, _ time.Time) bool { return k.find(ctx, k.env.Now()) })
	}
}

func (k *Source) sample(ctx context.Context, now time.Time) bool {
	if changed := k.sampleOnce(ctx, now); changed || now.Unix()/idleCommitSeconds != k.committed/idleCommitSeconds {
		k.save()
		k.committed = now.Unix()
	}
	return false
}

func (k *Source) sampleOnce(ctx context.Context, now time.Time) (changed bool) {
	ctx, cancel := context.WithTimeout(ctx, k.env.Timeout)
	defer cancel()
	changed = k.sampler.Sample(ctx, now)
	k.share(false)
	return changed
}

func (k *Source) save() {
	if snapshot, notes := k.sampler.Save(); snapshot != nil {
		k.env.State.Commit(statefile.Keys, statefile.Part{Snapshot: snapshot, Notes: [][]byte{notes}})
	}
}

// share publishes the history if this agent reports, and ends that if it does not, or stops.
func (k *Source) share(stopped bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	var snapshot *history.Snapshot
	if k.sampler.Reporting.Load() {
		snapshot = k.sampler.Share()
	}
	if snapshot != nil {
		if k.sharing == nil {
			k.sharing = fleetcache.Publish(k.env.Cache, k.cfg.Windows, k.env.Timeout)
		}
		if stopped {
			snapshot = snapshot.AsStopped()
		}
		k.sharing.Offer(snapshot)
	}
	if k.sharing != nil && (snapshot == nil || stopped) {
		ctx, cancel := context.WithTimeout(context.Background(), unshareTimeout)
		defer cancel()
		_ = k.sharing.Close(ctx) // each server's failure has been reported
		k.sharing = nil
	}
}

// totals returns those of the keys that are sampled, if any is among some duties.
func (k *Source) totals(ctx context.Context, now time.Time, duties fleetcache.Duties) []Result {
	ours := k.sampled() && slices.ContainsFunc(slices.Concat(k.cfg.Keys, k.sampler.Keys()), func(key Key) bool {
		return key.Layout != PerSecond && duties.HasAnyWindow(key.String())
	})
	was := k.sampler.Reporting.Swap(ours)
	if !ours {
		return nil
	}
	if k.inherit(ctx, now); !was {
		k.share(false)
	}
	return k.sampler.Totals(now)
}

// inherit looks for a longer history than ours. That goes on after ctx has ended.
func (k *Source) inherit(ctx context.Context, now time.Time) {
	k.mu.Lock()
	select {
	case <-k.inherited:
		if now.Sub(k.looked).Abs() >= inheritEvery {
			done := make(chan struct{})
			k.inherited, k.looked = done, now
			go func() {
				defer close(done)
				began := time.Now()
				long, cancel := context.WithTimeout(k.ctx, inheritTimeout)
				defer cancel()
				// Each server's failure has been reported, and the next look tries again.
				if took, _ := k.sampler.Inherit(long, k.env.Cache, now); took {
					k.sampleOnce(long, now.Add(time.Since(began)))
				}
			}()
		}
	default:
	}
	done := k.inherited
	k.mu.Unlock()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// find takes over the keys that the reporter has found or, in the reporter,
// walks the cache for them.
func (k *Source) find(ctx context.Context, now time.Time) bool {
	brief, cancel := context.WithTimeout(ctx, k.env.Timeout)
	defer cancel()
	ours := k.env.Reports == fleetcache.Always
	if !ours {
		duties := k.election.Duties(brief, k.env.Reports, now)
		k.sampler.Adopt(k.election.ElderKeys, now)
		ours = slices.ContainsFunc(k.cfg.Keys, func(key Key) bool { return key.IsPattern() && duties.HasAnyWindow(key.String()) })
	}
	if wait := k.nextSearch.Sub(now); !ours || k.candidate.Up() == 0 || wait > 0 && wait <= k.cfg.DiscoveryInterval {
		return false
	}
	// The last reporter's search tells the keys that are new from those that are baselines.
	k.inherit(ctx, now)
	long, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	var err error
	if k.nextSearch, err = k.sampler.Search(long, k.env.Now()); err != nil && ctx.Err() == nil {
		k.env.Log.Warn("discovery", fmt.Errorf("finding keys: %w", err))
	}
	return false
}

// Offers returns the keys and patterns that this agent offers to report.
func (k *Source) Offers() string {
	if followed := k.sampler.Keys(); k.env.Reports != fleetcache.Never && (k.text == "" || !slices.Equal(followed, k.listed)) {
		var text strings.Builder
		unsampled := slices.DeleteFunc(slices.Clone(k.cfg.Keys), func(key Key) bool { return key.Layout == Total && !key.IsPattern() })
		for _, key := range append(unsampled, followed...) {
			text.WriteString(key.String() + "\n")
		}
		k.listed, k.text = followed, text.String()
	}
	return k.text
}

// Stop saves and shares the last samples.
func (k *Source) Stop() {
	if k.cancel(); k.finding != nil {
		k.finding.Stop()
	}
	if k.sampling != nil {
		k.sampling.Stop()
		k.mu.Lock()
		inherited := k.inherited
		k.mu.Unlock()
		<-inherited
		k.save()
		k.share(true)
	}
}
