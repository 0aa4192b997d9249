package trailcount

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/config"
	"github.com/stretchr/testify/require"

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
	require.Len(t, full.settings.Keys, 3)
	full.settings.Keys, full.settings.Logs, plain.settings.Logs = nil, nil, nil
	require.Equal(t, plain.settings, full.settings)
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
