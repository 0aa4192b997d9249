package trailcount

import (
	"errors"
	"fmt"
	"slices"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/source/accesslog"
	"github.com/trailcount/trailcount/internal/source/appcount"
	"github.com/trailcount/trailcount/internal/source/datagram"
	"github.com/trailcount/trailcount/internal/source/statsd"
)

// maxAddresses limits those that a block listens at.
const maxAddresses = 32

// StatsD is one statsd table.
type StatsD struct {
	Listen string   `toml:"listen"`
	Tags   []string `toml:"tags"`
	misplaced
}

// checkStatsD comes after checkAccessLogs, whose addresses it must not take.
func (t *Trailcount) checkStatsD(c *agent.Config) error {
	var addresses []datagram.Address
	for _, log := range accesslog.Of(c.Sources).Logs {
		addresses = append(addresses, log.Sockets...)
	}
	for _, table := range t.StatsD {
		options, err := t.statsdOptions(table)
		if err != nil {
			return err
		}
		addresses = append(addresses, options.Listen)
		c.Sources = append(c.Sources, options)
	}
	return checkAddresses(addresses)
}

func checkAddresses(addresses []datagram.Address) error {
	if len(addresses) > maxAddresses {
		return fmt.Errorf("statsd and files: %d addresses given, the limit is %d", len(addresses), maxAddresses)
	}
	for i, address := range addresses {
		if slices.Contains(addresses[:i], address) {
			return fmt.Errorf("statsd and files: %s is given twice", address)
		}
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
