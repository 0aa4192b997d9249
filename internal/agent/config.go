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
	"github.com/trailcount/trailcount/internal/source/accesslog"
	"github.com/trailcount/trailcount/internal/source/appkeys"
	"github.com/trailcount/trailcount/internal/store/statefile"
	"github.com/trailcount/trailcount/mempool"
)

// Report says when an agent emits the fleet's points.
type Report string

// The values of the option report.
const (
	Auto   Report = "auto"
	Always Report = "always"
	Never  Report = "never"
)

// Config is one block of options, checked and with its defaults filled in.
type Config struct {
	// Memcached has no servers for a fleet of one.
	Memcached     mempool.Config
	Prefix        record.Prefix
	Windows       window.Set
	Report        Report
	Hostname      string
	ExpectedHosts int
	MaxSeries     int
	StateFile     string

	Keys              []appkeys.Key
	DiscoveryInterval time.Duration
	Logs              []accesslog.Log
	// Period is 0 if there are none.
	Period       window.Length
	RetireOnStop bool
}

// Connect returns the pool, which is nil if there are no servers.
func (c *Config) Connect() (*mempool.Pool, error) {
	if len(c.Memcached.Servers) == 0 {
		return nil, nil
	}
	return mempool.Shared(c.Memcached)
}

// KeysOn returns what reading the keys from a pool needs.
func (c *Config) KeysOn(pool *mempool.Pool, log *warn.Log) *appkeys.Config {
	keys := &appkeys.Config{
		Prefix: c.Prefix, Hostname: c.Hostname, Keys: c.Keys, Windows: c.Windows, MaxSeries: c.MaxSeries, DiscoveryInterval: c.DiscoveryInterval, Log: log,
	}
	if pool != nil {
		for _, server := range pool.Servers() {
			keys.Servers = append(keys.Servers, server)
		}
	}
	return keys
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
