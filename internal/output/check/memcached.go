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
	"github.com/trailcount/trailcount/internal/source/appkeys"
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
	keys := appkeys.Of(cfg.Sources).On(nil, cfg.Prefix, cfg.Host(nil), warn.New(r.warn))
	for _, s := range pool.Servers() {
		if r.server(ctx, s, cfg) {
			keys.Servers = append(keys.Servers, s)
		}
	}
	keys.ReadOnly = true
	if len(keys.Servers) > 0 {
		r.keys(ctx, keys)
		r.exclusions(ctx, cfg, pool)
	}
}

// about begins a finding on a server.
func about(s *mempool.Server) string { return "memcached " + s.Addr() + ": " }

// server checks one server, and reports whether it answers.
func (r *Report) server(ctx context.Context, s *mempool.Server, cfg *agent.Config) bool {
	if !r.reach(ctx, s, cfg) {
		return false
	}
	reached := about(s) + howReached(cfg.Memcached)
	stats, err := s.Stats(ctx)
	if err != nil && !errors.Is(err, mempool.ErrRefused) {
		r.fail(err.Error())
		return false
	}
	if err != nil || stats["time"] == "" {
		r.warn(reached + ", but gives no statistics, so evictions, clock and connections are unchecked: " +
			"if it is a proxy, check each shard at its own address too")
		r.storageByTrial(ctx, s, cfg)
		return true
	}
	r.ok(fmt.Sprintf("%s, version %.40s", reached, stats["version"]))
	r.storage(ctx, s, cfg, stats)
	r.evictions(s, stats)
	r.serverClock(s, cfg, stats)
	r.connections(s, cfg, stats)
	return true
}

// reach reports whether a server answers a request for a key.
func (r *Report) reach(ctx context.Context, s *mempool.Server, cfg *agent.Config) bool {
	_, err := s.Bucket(string(cfg.Prefix)).GetMulti(ctx, []string{record.NonceName})
	switch {
	case errors.Is(err, mempool.ErrTooManyConnections): // which says what to do
		r.fail(err.Error())
	case err != nil:
		r.fail(err.Error() +
			": check that it runs at this address, and the options for the protocol, TLS and authentication")
	}
	return err == nil
}

func howReached(cfg mempool.Config) string {
	how := "reachable"
	if cfg.Protocol == mempool.Binary {
		how += ", binary protocol"
	}
	if cfg.TLS != nil {
		how += ", TLS"
	}
	if cfg.Username != "" {
		how += ", authenticated"
	}
	return how
}

func (r *Report) evictions(s *mempool.Server, stats statistics) {
	evictions := stats.number("evictions")
	if evictions == 0 {
		r.ok(about(s) + "no evictions")
		return
	}
	r.warn(fmt.Sprintf("%s%d evictions since it started: evicted keys lose counts, so give it more memory (-m)",
		about(s), evictions))
}

func (r *Report) serverClock(s *mempool.Server, cfg *agent.Config, stats statistics) {
	ahead := stats.number("time") - time.Now().Unix()
	allowed := int64(cfg.Windows.Delay/time.Second) + clockResolutionSeconds
	if max(ahead, -ahead) <= allowed {
		r.ok(about(s) + "its clock agrees with this host's")
		return
	}
	r.warn(fmt.Sprintf("%sits clock differs from this host's by %+d s: "+
		"hosts must agree within delay (%v), so check NTP", about(s), ahead, cfg.Windows.Delay))
}

func (r *Report) connections(s *mempool.Server, cfg *agent.Config, stats statistics) {
	limit := stats.number("max_connections")
	if limit == 0 {
		return
	}
	perAgent := int64(cfg.Memcached.Connections)
	needed := perAgent * int64(cfg.ExpectedHosts)
	usedByOthers := max(0, stats.number("curr_connections")-int64(s.Connections()))
	free := max(0, limit-usedByOthers)
	room := fmt.Sprintf("%s%d of %d connections in use, room for %d more agents",
		about(s), usedByOthers, limit, free/perAgent)
	switch {
	case limit < needed:
		r.fail(fmt.Sprintf("%s: %d expected hosts need %d, so raise its limit (-c) or lower connections",
			room, cfg.ExpectedHosts, needed))
	case free < max(2*perAgent, limit/5):
		r.warn(room + ": raise its limit (-c) or lower connections")
	default:
		r.ok(room)
	}
}

// statistics are what a server says of itself, by name.
type statistics map[string]string

// number gives 0 for a statistic that the server lacks.
func (s statistics) number(name string) int64 {
	n, _ := strconv.ParseInt(s[name], 10, 64)
	return n
}
