package show

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/appkeys"
	"github.com/trailcount/trailcount/mempool"
)

// keyReader reads applications' keys, and writes nothing.
type keyReader struct {
	cfg        *agent.Config
	log        *warn.Log
	keys       *appkeys.Config
	seconds    *appkeys.SecondReader
	found      []appkeys.Key
	discovered time.Time
}

func newKeyReader(cfg *agent.Config, pool *mempool.Pool, log *warn.Log) *keyReader {
	keys := cfg.KeysOn(pool, log)
	keys.ReadOnly = true
	return &keyReader{cfg: cfg, log: log, keys: keys, seconds: appkeys.NewSecondReader(keys)}
}

// perSecond returns the totals of the keys that have one for each second, and their pages.
func (r *keyReader) perSecond(ctx context.Context, now time.Time) (totals []sums.Total, pages []*record.Page) {
	ctx, cancel := patiently(ctx, r.cfg)
	defer cancel()
	for _, result := range r.seconds.Read(ctx, now, r.keys.Listed(appkeys.PerSecond)) {
		totals = append(totals, result.Total)
	}
	return totals, r.seconds.Pages()
}

// present returns the values of the keys that only grow.
func (r *keyReader) present(ctx context.Context, now time.Time) (list []Key) {
	for _, v := range r.peek(ctx, now) {
		k := Key{Prefix: v.Key.Prefix, Name: v.Key.Name, Note: "windows unknown: they need the history that only a running agent has"}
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
