// Package fleet counts things in a Go service so that they add up, exactly,
// with the counts of every other instance.
//
// A [Writer] hands out counters and timers. Adding to a counter is a single atomic operation.
// Once a second the writer publishes its own absolute counts to every memcached
// server, and puts back whatever a server has lost. A trailcount agent with the
// same servers and prefix reports the totals with origin=app, and a [Reader]
// gives them to a program.
package fleet

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/mempool"
)

// Config says which fleet to join. Only Memcached.Servers is required.
type Config struct {
	// Memcached is the cache. Writers and readers share their connections.
	Memcached mempool.Config
	// Prefix names the fleet. The default is "DEFAULT".
	Prefix string
	// Windows are 1m and 1h by default. A writer keeps its counts for the longest,
	// which must be as long as any reader's.
	Windows []time.Duration
	// Delay is how long before the present a reader's windows end, which gives
	// writers time to publish. The default is 2s.
	Delay time.Duration
	// MaxSeries limits the tagged series of each counter. Further ones count
	// under the tag value "other". The default is 1,000.
	MaxSeries int
	// Thresholds each get an exact count of a timer's durations that were no longer.
	// They must be the same in all writers. The default is 100ms, 300ms and 1s.
	Thresholds []time.Duration
	// Hostname names a writer's host. The default is the machine's name.
	Hostname string
	// Labels describe a writer's host, as in {"zone": "b"}, so that a question can filter
	// and split by them. They add no series. There can be 16, and none may have a tag's name.
	Labels map[string]string
	// ExpectedHosts makes a reader count absent hosts as missing.
	ExpectedHosts int
	// Logger takes warnings, at most one a minute on each topic. The default is
	// slog's.
	Logger *slog.Logger
}

// link is a checked Config and its connections.
type link struct {
	pool      *mempool.Pool
	cache     *fleetcache.Cache
	windows   window.Set
	timeout   time.Duration
	maxSeries int
}

func (c Config) connect() (link, error) {
	windows, err := window.NewSet(c.Windows, cmp.Or(c.Delay, window.DefaultDelay))
	if err != nil {
		return link{}, err
	}
	prefix := record.Prefix(cmp.Or(c.Prefix, mempool.DefaultPrefix))
	if err := prefix.Validate(); err != nil {
		return link{}, err
	}
	maxSeries := cmp.Or(c.MaxSeries, series.DefaultMax)
	if err := series.ValidateMax(maxSeries); err != nil {
		return link{}, err
	}
	pool, err := mempool.Shared(c.Memcached)
	if err != nil {
		return link{}, err
	}
	logger := cmp.Or(c.Logger, slog.Default())
	log := warn.New(func(message string) { logger.Warn("trailcount: " + message) })
	return link{
		pool:      pool,
		cache:     fleetcache.NewCache(prefix, pool, log),
		windows:   windows,
		timeout:   cmp.Or(c.Memcached.Timeout, mempool.DefaultTimeout),
		maxSeries: maxSeries,
	}, nil
}
