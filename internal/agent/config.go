package agent

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/source"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/statefile"
	"github.com/trailcount/trailcount/internal/store/writer"
	"github.com/trailcount/trailcount/mempool"
)

// Config is one block of options, checked and with its defaults filled in.
type Config struct {
	// Memcached has no servers for a fleet of one.
	Memcached     mempool.Config
	Prefix        record.Prefix
	Windows       window.Set
	Report        fleetcache.Policy
	Hostname      string
	Labels        record.Labels
	ExpectedHosts int
	MaxSeries     int
	StateFile     string
	RetireOnStop  bool
	Sources       []source.Options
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
	owner := statefile.Owner{Host: c.Hostname, Prefix: string(c.Prefix)}
	host.State = statefile.NewStore(c.StateFile, owner, cache.Log)
	return &source.Env{Host: host, Prefix: c.Prefix, Pool: pool, Log: cache.Log, Reports: c.Report}
}

// CountsAnything reports whether the block has any input of its own. If not, it can only report.
func (c *Config) CountsAnything() bool {
	return slices.ContainsFunc(c.Sources, func(options source.Options) bool {
		list, isList := options.(source.List)
		return !isList || !list.Empty()
	})
}

// CheckLabels refuses a label with the name of a source's tag, which a question could not tell from it.
func (c *Config) CheckLabels() error {
	var tags []string
	for _, options := range c.Sources {
		if tagged, ok := options.(source.Tagged); ok {
			tags = append(tags, tagged.TagNames()...)
		}
	}
	return c.Labels.RefuseTags(tags)
}

// Reconcile refuses blocks that would emit the same series or share a state
// file, and gives those with one prefix a default state file each.
func Reconcile(blocks []*Config) error {
	for i, block := range blocks {
		for j, earlier := range blocks[:i] {
			if block.StateFile == earlier.StateFile && block.hasDefaultStateFile() {
				block.StateFile = statefile.DefaultPath(string(block.Prefix) + " " + strconv.Itoa(i+1))
			}
			if err := earlier.conflict(block); err != nil {
				return fmt.Errorf("blocks %d and %d: %w", j+1, i+1, err)
			}
		}
	}
	return nil
}

func (c *Config) hasDefaultStateFile() bool {
	return c.StateFile == statefile.DefaultPath(string(c.Prefix))
}

func (c *Config) conflict(other *Config) error {
	if filepath.Clean(c.StateFile) == filepath.Clean(other.StateFile) {
		return fmt.Errorf("state_file: both use %s", c.StateFile)
	}
	var shared source.Shared
	if c.Prefix == other.Prefix {
		shared.Prefix = c.Prefix
	}
	shared.Window = slices.ContainsFunc(c.Windows.Lengths, func(l window.Length) bool {
		return slices.Contains(other.Windows.Lengths, l)
	})
	for _, options := range c.Sources {
		conflicting, ok := options.(source.Conflicting)
		if !ok {
			continue
		}
		if err := conflicting.Conflict(other.Sources, shared); err != nil {
			return err
		}
	}
	return nil
}
