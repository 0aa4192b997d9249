package agent

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source"
	"github.com/trailcount/trailcount/internal/source/accesslog"
	"github.com/trailcount/trailcount/internal/source/appkeys"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/statefile"
	"github.com/trailcount/trailcount/internal/store/writer"
	"github.com/trailcount/trailcount/mempool"
)

// Report says when an agent emits the fleet's points.
type Report = fleetcache.Policy

// The values of the option report.
const (
	Auto   = fleetcache.Auto
	Always = fleetcache.Always
	Never  = fleetcache.Never
)

// Config is one block of options, checked and with its defaults filled in.
type Config struct {
	// Memcached has no servers for a fleet of one.
	Memcached     mempool.Config
	Prefix        record.Prefix
	Windows       window.Set
	Report        Report
	Hostname      string
	Labels        record.Labels
	ExpectedHosts int
	MaxSeries     int
	StateFile     string

	Keys              []appkeys.Key
	DiscoveryInterval time.Duration
	Logs              []accesslog.Log
	// Period is 0 if there are none.
	Period       window.Length
	RetireOnStop bool
	// Sources are those beside logs and keys.
	Sources []source.Options
}

// Connect returns the pool, which is nil if there are no servers.
func (c *Config) Connect() (*mempool.Pool, error) {
	if len(c.Memcached.Servers) == 0 {
		return nil, nil
	}
	return mempool.Shared(c.Memcached)
}

// Host returns what the block's writers have in common. It has no state file.
func (c *Config) Host(cache *fleetcache.Cache) *writer.Host {
	return &writer.Host{
		Name:         c.Hostname,
		Labels:       c.Labels,
		Windows:      c.Windows,
		MaxSeries:    c.MaxSeries,
		Timeout:      c.Memcached.Timeout,
		RetireOnStop: c.RetireOnStop,
		Cache:        cache,
	}
}

func (c *Config) env(pool *mempool.Pool, cache *fleetcache.Cache) *source.Env {
	host := c.Host(cache)
	host.State = statefile.NewStore(c.StateFile, statefile.Owner{Host: c.Hostname, Prefix: string(c.Prefix)}, cache.Log)
	return &source.Env{Host: host, Prefix: c.Prefix, Pool: pool, Log: cache.Log, Reports: c.Report}
}

func (c *Config) sources() []source.Options {
	return append([]source.Options{accesslog.Options{Logs: c.Logs, Period: c.Period}, c.keys()}, c.Sources...)
}

func (c *Config) keys() appkeys.Options {
	return appkeys.Options{Keys: c.Keys, DiscoveryInterval: c.DiscoveryInterval}
}

// KeysOn returns what reading the keys from a pool needs.
func (c *Config) KeysOn(pool *mempool.Pool, log *warn.Log) *appkeys.Config {
	return c.keys().On(pool, c.Prefix, c.Host(nil), log)
}

// Reconcile refuses blocks that would emit the same series or share a state
// file, and gives those with one prefix a default state file each.
func Reconcile(blocks []*Config) error {
	for i, b := range blocks {
		for j, a := range blocks[:i] {
			if b.StateFile == a.StateFile && b.StateFile == statefile.DefaultPath(string(b.Prefix)) {
				b.StateFile = statefile.DefaultPath(string(b.Prefix) + " " + strconv.Itoa(i+1))
			}
			if err := conflict(a, b); err != nil {
				return fmt.Errorf("blocks %d and %d: %w", j+1, i+1, err)
			}
		}
	}
	return nil
}

func conflict(a, b *Config) error {
	if filepath.Clean(a.StateFile) == filepath.Clean(b.StateFile) {
		return fmt.Errorf("state_file: both use %s", a.StateFile)
	}
	if a.Prefix == b.Prefix && len(a.Logs) > 0 && len(b.Logs) > 0 {
		return fmt.Errorf("access_log: both count logs under prefix %q, which makes the same series: put the tables in one block", a.Prefix)
	}
	if !slices.ContainsFunc(a.Windows.Lengths, func(l window.Length) bool { return slices.Contains(b.Windows.Lengths, l) }) {
		return nil
	}
	return appkeys.Distinct(slices.Concat(a.Keys, b.Keys))
}
