package check

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/mempool"
)

// clockResolutionSeconds is how far memcached's clock, which ticks once a second, may trail.
const clockResolutionSeconds = 2

func (r *Report) memcached(ctx context.Context, cfg *agent.Config) {
	pool, err := cfg.Connect()
	if err != nil {
		r.fail(err.Error())
		return
	}
	if pool == nil {
		r.ok("no servers: this agent counts alone")
		return
	}
	defer pool.Close()
	keys := cfg.KeysOn(nil, warn.New(r.warn))
	for _, s := range pool.Servers() {
		if r.server(ctx, s, cfg) {
			keys.Servers = append(keys.Servers, s)
		}
	}
	if keys.ReadOnly = true; len(keys.Servers) > 0 {
		r.keys(ctx, keys)
	}
}

// server reports whether the server answers.
func (r *Report) server(ctx context.Context, s *mempool.Server, cfg *agent.Config) bool {
	m, lead := cfg.Memcached, "memcached "+s.Addr()+": "
	if _, err := s.Bucket(string(cfg.Prefix)).GetMulti(ctx, []string{record.NonceName}); err != nil {
		r.fail(err.Error() + ": check that it runs at this address, and the options for the protocol, TLS and authentication")
		return false
	}
	how := "reachable"
	if m.Protocol == mempool.Binary {
		how += ", binary protocol"
	}
	if m.TLS != nil {
		how += ", TLS"
	}
	if m.Username != "" {
		how += ", authenticated"
	}
	stats, err := s.Stats(ctx)
	if errors.Is(err, mempool.ErrRefused) || err == nil && stats["time"] == "" {
		r.warn(lead + how + ", but gives no statistics, so evictions, clock and connections are unchecked: if it is a proxy, check each shard at its own address too")
		r.storageByTrial(ctx, s, cfg)
		return true
	} else if err != nil {
		r.fail(err.Error())
		return false
	}
	r.ok(fmt.Sprintf("%s%s, version %.40s", lead, how, stats["version"]))
	r.storage(ctx, s, cfg, stats)

	if n := number(stats["evictions"]); n > 0 {
		r.warn(fmt.Sprintf("%s%d evictions since it started: evicted keys lose counts, so give it more memory (-m)", lead, n))
	} else {
		r.ok(lead + "no evictions")
	}

	ahead := number(stats["time"]) - time.Now().Unix()
	if max(ahead, -ahead) > int64(cfg.Windows.Delay/time.Second)+clockResolutionSeconds {
		r.warn(fmt.Sprintf("%sits clock differs from this host's by %+d s: hosts must agree within delay (%v), so check NTP", lead, ahead, cfg.Windows.Delay))
	} else {
		r.ok(lead + "its clock agrees with this host's")
	}

	limit, each := number(stats["max_connections"]), int64(m.Connections)
	used := max(0, number(stats["curr_connections"])-int64(s.Connections()))
	room := fmt.Sprintf("%s%d of %d connections in use, room for %d more agents", lead, used, limit, max(0, limit-used)/each)
	switch {
	case limit == 0:
	case limit < each*int64(cfg.ExpectedHosts):
		r.fail(fmt.Sprintf("%s: %d expected hosts need %d, so raise its limit (-c) or lower connections", room, cfg.ExpectedHosts, each*int64(cfg.ExpectedHosts)))
	case limit-used < max(2*each, limit/5):
		r.warn(room + ": raise its limit (-c) or lower connections")
	default:
		r.ok(room)
	}
	return true
}

// number reads a statistic, and gives 0 for one that the server lacks.
func number(stat string) int64 {
	n, _ := strconv.ParseInt(stat, 10, 64)
	return n
}
