package trailcount

import (
	"errors"
	"fmt"
	"slices"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/source/appcount"
	"github.com/trailcount/trailcount/internal/source/datagram"
	"github.com/trailcount/trailcount/internal/source/statsd"
)

// maxStatsD limits a block's statsd tables, each of which is a writer of its own.
const maxStatsD = 16

// StatsD is one statsd table.
type StatsD struct {
	Listen string   `toml:"listen"`
	Tags   []string `toml:"tags"`
	misplaced
}

func (t *Trailcount) checkStatsD(c *agent.Config) error {
	if len(t.StatsD) > maxStatsD {
		return fmt.Errorf("statsd: %d addresses given, the limit is %d", len(t.StatsD), maxStatsD)
	}
	var earlier []datagram.Address
	for _, table := range t.StatsD {
		options, err := t.statsdOptions(table)
		if err != nil {
			return err
		}
		if slices.Contains(earlier, options.Listen) {
			return fmt.Errorf("statsd: %s is given twice", options.Listen)
		}
		earlier = append(earlier, options.Listen)
		c.Sources = append(c.Sources, options)
	}
	return nil
}

func (t *Trailcount) statsdOptions(table StatsD) (o statsd.Options, err error) {
	if err := table.vet("a statsd", t.Log); err != nil {
		return o, err
	}
	if table.Listen == "" {
		return o, errors.New(`statsd: it needs an address, as in listen = "udp://127.0.0.1:8125"`)
	}
	o.Listen, err = datagram.ParseAddress(table.Listen)
	if err != nil {
		return o, fmt.Errorf("statsd: listen: %w", err)
	}
	o.Tags, err = appcount.CheckTags(table.Tags)
	if err != nil {
		return o, fmt.Errorf("statsd: tags: %w", err)
	}
	o.Thresholds, err = summary.ParseThresholds(t.Thresholds)
	return o, err
}
