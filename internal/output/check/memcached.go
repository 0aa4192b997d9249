package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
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
	keys := cfg.KeysOn(pool, warn.New(r.warn))
	keys.ReadOnly = true
	if keys.Servers = slices.DeleteFunc(keys.Servers, func(s *mempool.Server) bool { return !r.server(ctx, s, cfg) }); len(keys.Servers) > 0 {
		r.keys(ctx, keys)
	}
}

// server reports whether the server answers.
func (r *Report) server(ctx context.Context, s *mempool.Server, cfg *agent.Config) bool {
	m, lead := cfg.Memcached, "memcached "+s.Addr()+": "
	if _, err := s.Bucket(string(cfg.Prefix)).GetMulti(ctx, []string{record.NonceName}); err != nil {
		r.fail(err.Error() + ": check that it runs at this address, and the options for TLS and authentication")
		return false
	}
	how := "reachable"
	if m.TLS != nil {
		how += ", TLS"
	}
	if m.Username != "" {
		how += ", authenticated"
	}
	stats, err := s.Stats(ctx)
	if errors.Is(err, mempool.ErrRefused) || err == nil && stats["time"] == "" {
		r.warn(lead + how + ", but gives no statistics, so evictions, clock and connections are unchecked")
		return true
	} else if err != nil {
		r.fail(err.Error())
		return false
	}
	stat := func(name string) int64 {
		n, _ := strconv.ParseInt(stats[name], 10, 64)
		return n
	}
	r.ok(fmt.Sprintf("%s%s, version %.40s", lead, how, stats["version"]))

	if n := stat("evictions"); n > 0 {
		r.warn(fmt.Sprintf("%s%d evictions since it started: evicted keys lose counts, so give it more memory (-m)", lead, n))
	} else {
		r.ok(lead + "no evictions")
	}

	ahead := stat("time") - time.Now().Unix()
	if max(ahead, -ahead) > int64(cfg.Windows.Delay/time.Second)+clockResolutionSeconds {
		r.warn(fmt.Sprintf("%sits clock differs from this host's by %+d s: hosts must agree within delay (%v), so check NTP", lead, ahead, cfg.Windows.Delay))
	} else {
		r.ok(lead + "its clock agrees with this host's")
	}

	limit, each := stat("max_connections"), int64(m.Connections)
	used := max(0, stat("curr_connections")-int64(s.Connections()))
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

func (r *Report) keys(ctx context.Context, cfg *appkeys.Config) {
	for _, v := range cfg.Peek(ctx, cfg.Listed(appkeys.Total)) {
		lead := "key " + v.Key.Prefix + "_" + v.Key.Name + ": "
		switch {
		case v.NotNumber != "":
			r.fail(lead + "its value on " + v.NotNumber + " is not a whole number: create it with the text 0, not a serialized object")
		case v.Servers == 0:
			r.warn(lead + "on no server yet: check the prefix and the name, in the application's letter case")
		default:
			r.ok(fmt.Sprintf("%s%d, on %d of the servers", lead, v.Sum, v.Servers))
		}
	}

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	results := appkeys.NewSecondReader(cfg).Read(ctx, time.Now(), cfg.Listed(appkeys.PerSecond))
	for _, result := range results {
		t := &result.Total
		lead := fmt.Sprintf("keys %s_%s_<unix second>: ", result.Key.Prefix, result.Key.Name)
		switch {
		case t.Window != cfg.Windows.Longest():
		case t.Sum() == 0:
			r.warn(fmt.Sprintf("%snone in the last %v: check the prefix and the name", lead, t.Window))
		default:
			r.ok(fmt.Sprintf("%s%d in the last %v", lead, t.Sum(), t.Window))
		}
	}
	if cfg.Skipped.Load() > 0 {
		r.fail("some per_second keys do not hold whole numbers")
	}
	if slices.ContainsFunc(cfg.Keys, appkeys.Key.IsPattern) {
		r.patterns(ctx, cfg)
	}
}

func (r *Report) patterns(ctx context.Context, cfg *appkeys.Config) {
	found, err := cfg.Discover(ctx)
	var names []string
	for _, k := range found[:min(len(found), 10)] {
		names = append(names, k.Prefix+"_"+k.Name)
	}
	text := fmt.Sprintf("key patterns: %d keys match (%s)", len(found), cmp.Or(strings.Join(names, ", "), "check the prefix"))
	switch {
	case err != nil:
		r.fail(err.Error())
	case len(found) > cfg.MaxSeries:
		r.warn(fmt.Sprintf("%s, and only %d will be counted: raise max_series", text, cfg.MaxSeries))
	case len(found) == 0:
		r.warn(text)
	default:
		r.ok(text)
	}
}
