package trailcount

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/config"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/statefile"
)

// check turns the options into settings, or names the first that is wrong.
func (t *Trailcount) check() (*agent.Config, error) {
	c := &agent.Config{
		Prefix:        record.Prefix(t.Prefix),
		Report:        fleetcache.Policy(strings.ToLower(t.Report)),
		StateFile:     t.StateFile,
		RetireOnStop:  t.RetireOnStop,
		ExpectedHosts: t.ExpectedHosts,
		MaxSeries:     t.MaxSeries,
	}
	steps := []func(*agent.Config) error{
		t.checkPlainValues,
		t.checkTimes,
		t.checkMemcached,
		t.checkBuckets,
		t.checkAccessLogs,
		t.checkStatsD,
		t.checkHost,
		t.checkLabels,
	}
	for _, step := range steps {
		if err := step(c); err != nil {
			return nil, err
		}
	}
	if c.StateFile == "" {
		c.StateFile = statefile.DefaultPath(t.Prefix)
	}
	return c, nil
}

func (t *Trailcount) checkPlainValues(c *agent.Config) error {
	switch {
	case !slices.Contains([]fleetcache.Policy{fleetcache.Auto, fleetcache.Always, fleetcache.Never}, c.Report):
		return fmt.Errorf("report: %q is not auto, always or never", t.Report)
	case c.ExpectedHosts < 0:
		return fmt.Errorf("expected_hosts: %d is negative", c.ExpectedHosts)
	case len(t.Buckets) > 0 && len(t.Servers) == 0:
		return errors.New("servers: none given, so there is nowhere to read the keys from")
	}
	if err := c.Prefix.Validate(); err != nil {
		return err
	}
	return series.ValidateMax(c.MaxSeries)
}

func (t *Trailcount) checkTimes(c *agent.Config) (err error) {
	c.Windows, err = window.NewSet(durations(t.Windows), time.Duration(t.Delay))
	return err
}

func (t *Trailcount) checkHost(c *agent.Config) (err error) {
	if strings.Contains(t.Hostname, "${") { // every host would have the same name
		return fmt.Errorf("hostname: %.80q names an environment variable that is not set", t.Hostname)
	}
	c.Hostname, err = history.HostName(t.Hostname)
	return err
}

// checkLabels comes after the sources, whose tags it needs.
func (t *Trailcount) checkLabels(c *agent.Config) (err error) {
	c.Labels, err = record.NewLabels(t.Labels)
	if err != nil {
		return err
	}
	return c.CheckLabels()
}

func durations(list []config.Duration) []time.Duration {
	converted := make([]time.Duration, len(list))
	for i, d := range list {
		converted[i] = time.Duration(d)
	}
	return converted
}

// misplaced catches options of the block that were written below a table's header.
// Telegraf refuses any other, but passes over these names, which it has too.
type misplaced struct {
	Period *config.Duration `toml:"period"`
	Delay  *config.Duration `toml:"delay"`
}

// vet refuses a period. A delay is only warned of, since the first release ran with one.
func (m misplaced) vet(table string, log telegraf.Logger) error {
	const text = "%s: it belongs to the block, and does nothing in %s table: move it above the first table"
	if m.Delay != nil {
		log.Warnf(text, "delay", table)
	}
	if m.Period != nil {
		return fmt.Errorf(text, "period", table)
	}
	return nil
}
