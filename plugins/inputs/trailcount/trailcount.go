// Package trailcount is the Telegraf input. Importing it registers it, so a
// custom Telegraf can have it built in.
package trailcount

import (
	_ "embed"
	"time"

	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/config"
	"github.com/influxdata/telegraf/plugins/common/tls"
	"github.com/influxdata/telegraf/plugins/inputs"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/output/points"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/mempool"
)

//go:embed sample.conf
var sampleConfig string

// Trailcount is one [[inputs.trailcount]] block. sample.conf explains the options.
type Trailcount struct {
	Servers           []string          `toml:"servers"`
	Prefix            string            `toml:"prefix"`
	Windows           []config.Duration `toml:"windows"`
	Delay             config.Duration   `toml:"delay"`
	Report            string            `toml:"report"`
	ExpectedHosts     int               `toml:"expected_hosts"`
	MaxSeries         int               `toml:"max_series"`
	Latency           *bool             `toml:"latency"`
	Thresholds        []string          `toml:"thresholds"`
	Period            config.Duration   `toml:"period"`
	RetireOnStop      bool              `toml:"retire_on_stop"`
	Hostname          string            `toml:"hostname"`
	Labels            map[string]string `toml:"labels"`
	StateFile         string            `toml:"state_file"`
	Connections       int               `toml:"connections"`
	Timeout           config.Duration   `toml:"timeout"`
	DiscoveryInterval config.Duration   `toml:"discovery_interval"`
	Protocol          string            `toml:"protocol"`
	Username          config.Secret     `toml:"username"`
	Password          config.Secret     `toml:"password"`
	AccessLogs        []AccessLog       `toml:"access_log"`
	Buckets           []Bucket          `toml:"bucket"`
	StatsD            []StatsD          `toml:"statsd"`
	Log               telegraf.Logger   `toml:"-"`
	tls.ClientConfig

	settings *agent.Config
	agent    *agent.Agent
	// parting takes the points of a host that retires, after the last gather.
	parting telegraf.Accumulator
}

// New returns a block with the default options.
func New() *Trailcount {
	return &Trailcount{
		Prefix:            mempool.DefaultPrefix,
		Delay:             config.Duration(window.DefaultDelay),
		Report:            string(fleetcache.Auto),
		MaxSeries:         series.DefaultMax,
		Connections:       mempool.DefaultConnections,
		Timeout:           config.Duration(mempool.DefaultTimeout),
		Protocol:          string(mempool.Text),
		DiscoveryInterval: config.Duration(time.Minute),
	}
}

// SampleConfig returns sample.conf.
func (*Trailcount) SampleConfig() string { return sampleConfig }

// Init checks the options. It touches neither memcached nor the logs.
func (t *Trailcount) Init() (err error) {
	t.settings, err = t.check()
	return err
}

// Settings returns what Init made of the options. It is there for the trailcount
// command, and what it returns may change.
func (t *Trailcount) Settings() *agent.Config { return t.settings }

// Start begins counting. It succeeds even if memcached is down.
func (t *Trailcount) Start(acc telegraf.Accumulator) (err error) {
	t.parting = acc
	t.agent, err = agent.Start(t.settings, func(warning string) { t.Log.Warn(warning) })
	return err
}

// Gather emits the totals and the health point.
func (t *Trailcount) Gather(acc telegraf.Accumulator) error {
	now := time.Now()
	result := t.agent.Gather(now)
	points.Fleet(&result.Fleet, acc.AddMetric)
	t.addPeriods(acc, result.Periods)
	for i := range result.Host {
		acc.AddMetric(t.named(points.Host(&result.Host[i])))
	}
	for i := range result.HostLatencies {
		acc.AddMetric(t.named(points.HostLatency(&result.HostLatencies[i])))
	}
	acc.AddMetric(t.named(points.Health(t.Prefix, result.Health, now)))
	return nil
}

func (t *Trailcount) addPeriods(acc telegraf.Accumulator, bill sums.Bill) {
	for i := range bill.Totals {
		acc.AddMetric(points.Period(&bill.Totals[i], t.settings.Hostname))
	}
	for _, unbilled := range bill.Unbilled {
		acc.AddMetric(points.Unbilled(unbilled, t.settings.Hostname))
	}
}

// named leaves the tag host to Telegraf, unless hostname is set.
func (t *Trailcount) named(m telegraf.Metric) telegraf.Metric {
	if t.Hostname != "" {
		m.AddTag("host", t.Hostname)
	}
	return m
}

// Stop saves and publishes the last counts.
func (t *Trailcount) Stop() {
	if t.agent != nil {
		t.addPeriods(t.parting, t.agent.Stop())
		t.agent = nil
	}
}

func init() {
	inputs.Add("trailcount", func() telegraf.Input { return New() })
}
