package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/internal/source/appkeys"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/statefile"
)

// discoveryTimeout is enough to walk a cache of a hundred million keys.
const discoveryTimeout = 5 * time.Minute

// keys samples the application keys, and finds those that match patterns.
type keys struct {
	*Agent
	source  *appkeys.Config
	sampler *appkeys.Sampler
	// sampling and finding are nil where there is nothing to do.
	sampling, finding *beat.Loop
	committed         int64 // second

	election   *fleetcache.Election
	discovered time.Time

	listed []appkeys.Key // the sampler's keys, when text was made
	text   string
}

func newKeys(a *Agent) *keys {
	k := &keys{Agent: a, source: a.cfg.KeysOn(a.pool, a.log), election: fleetcache.NewElection(a.cache, a.publisher)}
	k.sampler = appkeys.NewSampler(k.source)
	return k
}

// sampled reports whether this agent needs the history of any key.
func (k *keys) sampled() bool {
	return k.cfg.Report != Never && slices.ContainsFunc(k.cfg.Keys, func(key appkeys.Key) bool { return key.Layout == appkeys.Total })
}

func (k *keys) resume(part statefile.Part) {
	if part.Snapshot == nil {
		return
	}
	if err := k.sampler.Resume(part.Snapshot, part.Notes); err != nil {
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
	ctx, cancel := context.WithTimeout(ctx, k.cfg.Memcached.Timeout)
	defer cancel()
	if changed := k.sampler.Sample(ctx, now); changed || now.Unix()/idleCommitSeconds != k.committed/idleCommitSeconds {
		k.save()
		k.committed = now.Unix()
	}
	return false
}

func (k *keys) save() {
	if k.state != nil {
		snapshot, notes := k.sampler.Save()
		k.commit(statefile.Keys, statefile.Part{Snapshot: snapshot, Notes: notes})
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
		k.sampler.Adopt(k.election.ElderKeys)
		ours = slices.ContainsFunc(k.cfg.Keys, func(key appkeys.Key) bool { return key.IsPattern() && k.reports(won, key.String()) })
	}
	if !ours || k.publisher.Up() == 0 || now.Sub(k.discovered) < k.cfg.DiscoveryInterval {
		return false
	}
	long, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	found, err := k.source.Discover(long)
	if err != nil && ctx.Err() == nil {
		k.log.Warn("discovery", fmt.Errorf("finding keys: %w", err))
	}
	k.sampler.Follow(found)
	k.discovered = now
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
	if k.finding != nil {
		k.finding.Stop()
	}
	if k.sampling != nil {
		k.sampling.Stop()
		k.save()
	}
}
