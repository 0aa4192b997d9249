package check

import (
	"context"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/accesslog"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/inquiry"
	"github.com/trailcount/trailcount/mempool"
)

// exclusions warns if the fleet's hosts leave out different requests. This host is taken
// as the options have it, whatever its running agent does.
func (r *Report) exclusions(ctx context.Context, cfg *agent.Config, pool *mempool.Pool) {
	cache := fleetcache.NewCache(cfg.Prefix, pool, warn.New(func(string) {})) // faults of servers have been reported
	ctx, cancel := context.WithTimeout(ctx, cfg.Memcached.Timeout)
	defer cancel()
	heads, err := cache.HeadsOf(ctx, record.Log, cfg.Windows.Start(time.Now()))
	if err != nil {
		r.warn("the other hosts' option exclude is unchecked: " + err.Error())
		return
	}
	byHost := map[string]record.Exclusion{}
	for _, head := range slices.Backward(heads) { // a host's latest is last
		byHost[head.Host] = head.Exclusion
		if head.Retired {
			delete(byHost, head.Host)
		}
	}

	var kinds []*logcount.Kind
	for _, log := range accesslog.Of(cfg.Sources).Logs {
		kinds = append(kinds, log.Kind)
	}
	if len(kinds) > 0 {
		byHost[cfg.Hostname] = logcount.Exclusion(kinds)
	}
	if sentence := inquiry.Exclusions(byHost); sentence != "" {
		r.warn(sentence)
	}
}
