package points_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/influxdata/telegraf"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/output/points"
	"github.com/trailcount/trailcount/internal/testbed"
)

func emitted(r sums.Report) (all testbed.Points) {
	points.Fleet(&r, func(m telegraf.Metric) { all = append(all, testbed.Point{Metric: m}) })
	return all
}

func TestEachWindowNamesAHundredHostsWithAllTheirReasons(t *testing.T) {
	var r sums.Report
	for _, length := range []window.Length{60, 3600} {
		for host := range 150 {
			for _, reason := range []coverage.Reason{coverage.Lost, coverage.Silent} {
				r.Absences = append(r.Absences, sums.Absence{Scope: sums.Scope{Window: length}, Host: fmt.Sprint("web-", host), Reason: reason})
			}
		}
	}
	all := emitted(r)
	require.Len(t, all, 400)
	require.Len(t, all.Where("trailcount_missing", "window=1h", "name=web-99"), 2)
}

// Line protocol has no NaN, so the point would be lost.
func TestNothingIsDividedByZero(t *testing.T) {
	all := emitted(sums.Report{
		Totals:    []sums.Total{{Series: "orders"}},
		Latencies: []sums.Latency{{Series: "query", Histogram: summary.NewHistogram([]time.Duration{time.Second})}},
	})
	zero := int64(0)
	require.Equal(t, map[string]any{"sum": zero, "seconds": zero, "hosts": zero, "missing": zero}, all[0].Fields())
	require.Equal(t, map[string]any{"count": zero, "within_1s": zero, "seconds": zero, "hosts": zero, "missing": zero}, all[1].Fields())
}

func TestEachFieldHasItsOwnPercentile(t *testing.T) {
	var h summary.Histogram
	for ms := range time.Duration(1000) {
		h.Add((ms + 1) * (ms + 1) * time.Millisecond)
	}
	fields := emitted(sums.Report{Latencies: []sums.Latency{{Series: "query", Histogram: &h}}})[0].Fields()
	for name, rank := range map[string]float64{"p50_ms": 500, "p90_ms": 900, "p95_ms": 950, "p99_ms": 990, "p999_ms": 999} {
		require.InEpsilon(t, rank*rank, fields[name], 0.01, name)
	}
	require.Equal(t, 1001*2001/6.0, fields["mean_ms"])
}

func TestAThresholdIsAWholeNumberOfOneUnit(t *testing.T) {
	for want, d := range map[string]time.Duration{
		"250us": 250 * time.Microsecond, "1500us": 1500 * time.Microsecond, "2500ms": 2500 * time.Millisecond, "90s": 90 * time.Second, "5m": 5 * time.Minute,
	} {
		require.Equal(t, want, points.Threshold(d))
	}
}

func TestNoTagOfLatencyHasTheNameOfAField(t *testing.T) {
	tags := map[string]string{"count": "a", "tag_count": "b", "p99_ms": "c", "within_1s": "d", "budget_ms": "e"}
	key, err := series.New("requests", tags)
	require.NoError(t, err)
	all := emitted(sums.Report{
		Totals:    []sums.Total{{Series: key}},
		Latencies: []sums.Latency{{Series: key, Histogram: summary.NewHistogram([]time.Duration{time.Second})}},
	})
	require.Subset(t, all[0].Tags(), tags, "a total has no such fields")
	require.Subset(t, all[1].Tags(), map[string]string{
		"tag_tag_count": "a", "tag_count": "b", "tag_p99_ms": "c", "tag_within_1s": "d", "budget_ms": "e",
	})
	for field := range all[1].Fields() {
		require.False(t, all[1].HasTag(field), field)
	}
}
