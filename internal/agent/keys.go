package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/internal/source/appkeys"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/statefile"
)

const (
	// discoveryTimeout is enough to walk a cache of a hundred million keys.
	discoveryTimeout = 5 * time.Minute
	// inheritEvery is how often a reporter whose history is short looks for a longer one.
	inheritEvery = 5 * time.Second
	// unshareTimeout is the keys' part of the time that stopping may take.
	unshareTimeout = 300 * time.Millisecond
)

// keys samples the application keys, and finds those that match patterns. While
// the agent reports any of them, it shares their history as a writer of its own.
type keys struct {
	*Agent
	source  *appkeys.Config
	sampler *appkeys.Sampler
	// sampling and finding are nil where there is nothing to do.
	sampling, finding *beat.Loop
	committed         int64 // second

	election   *fleetcache.Election
	nextSearch time.Time

	mu      sync.Mutex
	sharing *fleetcache.Publisher // nil while another agent reports
	// inherited is closed when the last look for a longer history, at looked, is over.
	inherited chan struct{}
	looked    time.Time
	ctx       context.Context // of those looks
	cancel    context.CancelFunc

	listed []appkeys.Key // the sampler's keys, when text was made
	text   string
}

func newKeys(a *Agent) *keys {
	k := &keys{Agent: a, source: a.cfg.KeysOn(a.pool, a.log), election: fleetcache.NewElection(a.cache, a.publisher), inherited: make(chan struct{})}
	k.sampler = appkeys.NewSampler(k.source, time.Now())
	k.ctx, k.cancel = context.WithCancel(context.Background())
	close(k.inherited)
	return k
}

// sampled reports whether this agent needs the history of any key.
func (k *keys) sampled() bool {
	return k.cfg.Report != Never && slices.ContainsFunc(k.cfg.Keys, func(key appkeys.Key) bool { return key.Layout != appkeys.PerSecond })
}

func (k *keys) resume(part statefile.Part) {
	if part.Snapshot == nil {
		return
	}
	if err := k.sampler.Resume(part.Snapshot, part.Notes, k.opened); err != nil {
		k.log.Warn("history", fmt.Errorf("state file %s: skipping the keys' history: %w", k.cfg.StateFile, err))
	}
}

func (k *keys) start() {
	if !k.sampled() {
		return
	}
	k.sampling = beat.Start(k.sample)
	if slices.ContainsFunc(k.cfg.Keys, appkeys.Key.IsPattern) {
		k.finding = beat.Start(k.find)
	}
}

func (k *keys) sample(ctx context.Context, now time.Time) bool {
	if changed := k.sampleOnce(ctx, now); changed || now.Unix()/idleCommitSeconds != k.committed/idleCommitSeconds {
		k.save()
		k.committed = now.Unix()
	}
	return false
}

func (k *keys) sampleOnce(ctx context.Context, now time.Time) (changed bool) {
	ctx, cancel := context.WithTimeout(ctx, k.cfg.Memcached.Timeout)
	defer cancel()
	changed = k.sampler.Sample(ctx, now)
	k.share(false)
	return changed
}

func (k *keys) save() {
	if k.state == nil {
		return
	}
	if snapshot, notes := k.sampler.Save(); snapshot != nil {
		k.commit(statefile.Keys, statefile.Part{Snapshot: snapshot, Notes: notes})
	}
}

// share publishes the history if this agent reports, and ends that if it does not, or stops.
func (k *keys) share(stopped bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	var snapshot *history.Snapshot
	if k.sampler.Reporting.Load() {
		snapshot = k.sampler.Share()
	}
	if snapshot != nil {
		if k.sharing == nil {
			k.sharing = fleetcache.Publish(k.cache, k.cfg.Windows, k.cfg.Memcached.Timeout)
		}
		snapshot.Head.Stopped = stopped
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
func (k *keys) totals(ctx context.Context, now time.Time, won map[fleetcache.Duty]bool) []appkeys.Result {
	ours := k.sampled() && slices.ContainsFunc(slices.Concat(k.cfg.Keys, k.sampler.Keys()), func(key appkeys.Key) bool {
		return key.Layout != appkeys.PerSecond && k.reports(won, key.String())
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
func (k *keys) inherit(ctx context.Context, now time.Time) {
	k.mu.Lock()
	select {
	case <-k.inherited:
		if now.Sub(k.looked).Abs() >= inheritEvery {
			done := make(chan struct{})
			k.inherited, k.looked = done, now
			go func() {
				defer close(done)
				began := time.Now()
				long, cancel := context.WithTimeout(k.ctx, catchUpTimeout)
				defer cancel()
				// Each server's failure has been reported, and the next look tries again.
				if took, _ := k.sampler.Inherit(long, k.cache, now); took {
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
func (k *keys) find(ctx context.Context, now time.Time) bool {
	brief, cancel := context.WithTimeout(ctx, k.cfg.Memcached.Timeout)
	defer cancel()
	ours := k.cfg.Report == Always
	if !ours {
		won := k.election.Hold(brief, now)
		k.sampler.Adopt(k.election.ElderKeys, now)
		ours = slices.ContainsFunc(k.cfg.Keys, func(key appkeys.Key) bool { return key.IsPattern() && k.reports(won, key.String()) })
	}
	if wait := k.nextSearch.Sub(now); !ours || k.publisher.Up() == 0 || wait > 0 && wait <= k.cfg.DiscoveryInterval {
		return false
	}
	// The last reporter's search tells the keys that are new from those that are baselines.
	k.inherit(ctx, now)
	long, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	var err error
	if k.nextSearch, err = k.sampler.Search(long, time.Now()); err != nil && ctx.Err() == nil {
		k.log.Warn("discovery", fmt.Errorf("finding keys: %w", err))
	}
	return false
}

// lines returns the keys and patterns that this agent offers to report.
func (k *keys) lines() string {
	if followed := k.sampler.Keys(); k.cfg.Report != Never && (k.text == "" || !slices.Equal(followed, k.listed)) {
		var text strings.Builder
		unsampled := slices.DeleteFunc(slices.Clone(k.cfg.Keys), func(key appkeys.Key) bool { return key.Layout == appkeys.Total && !key.IsPattern() })
		for _, key := range append(unsampled, followed...) {
			text.WriteString(key.String() + "\n")
		}
		k.listed, k.text = followed, text.String()
	}
	return k.text
}

func (k *keys) stop() {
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
