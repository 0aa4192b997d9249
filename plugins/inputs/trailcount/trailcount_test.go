package trailcount

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/config"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/source/accesslog"
	"github.com/trailcount/trailcount/internal/source/appkeys"
	"github.com/trailcount/trailcount/internal/testbed"
)

var _ telegraf.ServiceInput = New()

func load(t *testing.T, text string) *Trailcount {
	c := config.NewConfig()
	require.NoError(t, c.LoadConfigData([]byte(text), config.EmptySourcePath))
	require.Len(t, c.Inputs, 1)
	return c.Inputs[0].Input.(*Trailcount)
}

func TestSampleConfigLoadsAndShowsTheDefaults(t *testing.T) {
	plain := load(t, New().SampleConfig())
	require.NoError(t, plain.Init())

	// With every option that needs no file or secret uncommented.
	text := regexp.MustCompile(`(?m)# (\[\[|\w+ = )`).ReplaceAllString(sampleConfig, "$1")
	full := load(t, regexp.MustCompile(`(?m)^ *(tls_|username|password|hostname|state_file).*$`).ReplaceAllString(text, ""))
	require.NoError(t, full.Init())
	require.Len(t, appkeys.Of(full.settings.Sources).Keys, 3)
	require.Equal(t, appkeys.Of(plain.settings.Sources).DiscoveryInterval, appkeys.Of(full.settings.Sources).DiscoveryInterval)
	require.Equal(t, accesslog.Of(plain.settings.Sources).Period, accesslog.Of(full.settings.Sources).Period)
	require.Equal(t, "b", full.settings.Labels.Value("zone"))
	require.Len(t, full.settings.Sources, len(plain.settings.Sources)+1)
	full.settings.Labels, full.settings.Sources, plain.settings.Sources = nil, nil, nil
	require.Equal(t, plain.settings, full.settings)
}

type warnings struct {
	telegraf.Logger
	text string
}

func (w *warnings) Warnf(format string, args ...any) { w.text += fmt.Sprintf(format, args...) }

func TestOptionsThatWouldDoNothingOrSomethingElseAreNamed(t *testing.T) {
	const block = "[[inputs.trailcount]]\nservers = ['127.0.0.1:1']\n"
	const log, bucket = "[[inputs.trailcount.access_log]]\nfiles = ['a.log']\n", "[[inputs.trailcount.bucket]]\nkeys = ['a']\n"
	for text, want := range map[string]string{
		block + log + "period = '1h'":                                               "period: it belongs to the block",
		block + bucket + "period = '1h'":                                            "period: it belongs to the block",
		block + "thresholds = ['300']\n" + log:                                      `thresholds: "300" is not a duration with a unit`,
		block + "labels = {host = 'a'}":                                             `labels: the name "host" is built in`,
		block + "labels = {vhost = 'a'}\n" + log + "tags = ['vhost']":               `labels: "vhost" is the name of a tag`,
		block + "labels = {city = 'a'}\n" + bucket + "templates = ['sales_{city}']": `labels: "city" is the name of a tag`,
		"[[inputs.trailcount]]\nprotocol = 'meta'":                                  "protocol:",
	} {
		require.ErrorContains(t, load(t, text).Init(), want, text)
	}
	require.ErrorContains(t, config.NewConfig().LoadConfigData([]byte(block+"thresholds = [300]"), config.EmptySourcePath), "Thresholds")

	var said warnings
	plugin := load(t, block+log+"delay = '15s'")
	plugin.Log = &said
	require.NoError(t, plugin.Init())
	require.Contains(t, said.text, "delay: it belongs to the block")
}

type collector struct {
	telegraf.Accumulator
	points testbed.Points
}

func (c *collector) AddMetric(m telegraf.Metric) {
	c.points = append(c.points, testbed.Point{Metric: m})
}

// As in a custom Telegraf, with two blocks that share one pool.
func TestBuiltIn(t *testing.T) {
	m := testbed.NewMemcached(t)
	m.Set(fmt.Sprint("SHOP_orders_", time.Now().Unix()-600), "42")
	before := m.Stat("total_connections")
	for _, prefix := range []string{"a", "b"} {
		plugin := load(t, fmt.Sprintf(`[[inputs.trailcount]]
			servers = [%q]
			prefix = %q
			[[inputs.trailcount.bucket]]
			prefix = "SHOP"
			keys = ["orders"]
			layout = "per_second"`, m.Addr, prefix))
		require.NoError(t, plugin.Init())
		require.NoError(t, plugin.Start(nil))
		defer plugin.Stop()
		testbed.Eventually(t, func() error {
			var c collector
			require.NoError(t, plugin.Gather(&c))
			if hour := c.points.Where("trailcount", "prefix=SHOP", "window=1h"); len(hour) != 1 || hour[0].Int("sum") != 42 || c.points.Health("connections") != 5 {
				return fmt.Errorf("got %v", c.points)
			}
			return nil
		})
	}
	require.Equal(t, 5, m.Stat("total_connections")-before)
}
