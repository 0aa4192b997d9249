package show

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/appkeys"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/keyledger"
	"github.com/trailcount/trailcount/mempool"
)

// keyReader reads applications' keys, and writes nothing.
type keyReader struct {
	cfg        *agent.Config
	log        *warn.Log
	keys       *appkeys.Config
	seconds    *appkeys.SecondReader
	shared     *keyledger.Shared
	found      []appkeys.Key
	discovered time.Time
}

func newKeyReader(cfg *agent.Config, pool *mempool.Pool, log *warn.Log) *keyReader {
	keys := cfg.KeysOn(pool, log)
	keys.ReadOnly = true
	shared := keyledger.NewShared(fleetcache.NewCache(cfg.Prefix, pool, log), cfg.Windows, cfg.MaxSeries)
	return &keyReader{cfg: cfg, log: log, keys: keys, shared: shared, seconds: appkeys.NewSecondReader(keys)}
}

// totals returns those of the keys whose history an agent shares, and then of
// those that have one for each second. It adds their counts to a trend.
func (r *keyReader) totals(ctx context.Context, now time.Time, to trend) []sums.Total {
	step, cancel := patiently(ctx, r.cfg)
	defer cancel()
	totals, err := r.shared.Totals(step, now)
	if err != nil {
		r.log.Warn("keys", fmt.Errorf("reading the keys' history: %w", err))
	}
	for _, pages := range slices.Backward(r.shared.Pages()) { // the latest history of a key replaces the others
		one := to
		one.steps = map[string][]int64{}
		one.add(pages)
		maps.Copy(to.steps, one.steps)
	}

	step, cancel = patiently(ctx, r.cfg)
	defer cancel()
	for _, result := range r.seconds.Read(step, now, r.keys.Listed(appkeys.PerSecond)) {
		totals = append(totals, result.Total)
	}
	to.add(r.seconds.Pages())
	return totals
}

// present returns the values of the keys that only grow.
func (r *keyReader) present(ctx context.Context, now time.Time) (list []Key) {
	for _, v := range r.peek(ctx, now) {
		k := Key{Prefix: v.Key.Prefix, Name: v.Key.Name}
		if !r.shared.Has(k.Prefix, k.Name) {
			k.Note = "windows unknown: no agent shares this key's history"
		}
		switch {
		case v.NotNumber != "":
			k.Note = "not a number on " + v.NotNumber
		case v.Servers == 0:
			k.Note = "on no server"
		}
		if v.Servers > 0 {
			k.Value = &v.Sum
		}
		list = append(list, k)
	}
	return list
}

func (r *keyReader) peek(ctx context.Context, now time.Time) []appkeys.Value {
	if now.Sub(r.discovered) >= r.cfg.DiscoveryInterval {
		ctx, cancel := patiently(ctx, r.cfg)
		defer cancel()
		var err error
		if r.found, err = r.keys.Discover(ctx); err != nil {
			r.log.Warn("discovery", fmt.Errorf("finding keys: %w", err))
		}
		r.found, r.discovered = r.found[:min(len(r.found), r.cfg.MaxSeries)], now
	}
	listed := r.keys.Listed(appkeys.Total)
	keys := slices.Concat(listed, slices.DeleteFunc(slices.Clone(r.found), func(k appkeys.Key) bool { return slices.Contains(listed, k) }))
	if len(keys) == 0 {
		return nil
	}
	return r.keys.Peek(ctx, keys)
}
