package points

import (
	"time"

	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/metric"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Host returns a trailcount_host point.
func Host(t *sums.Total) telegraf.Metric {
	m := totalPoint("trailcount_host", t)
	m.AddField("missing", int64(t.Missing))
	return m
}

// HostLatency returns a trailcount_host_latency point.
func HostLatency(l *sums.Latency) telegraf.Metric {
	return latencyPoint("trailcount_host_latency", l)
}

// Period returns a trailcount_period point, or a trailcount_period_by point, at the period's start.
// It always names its host, since hosts with no name would overwrite each other's totals.
func Period(t *sums.Total, host string) telegraf.Metric {
	m := totalPoint("trailcount_period", t)
	m.RemoveTag("window")
	m.RemoveField("rate")
	m.AddTag("host", host)
	m.AddTag("period", t.Window.String())
	m.AddField("missing", int64(t.Missing))
	m.SetTime(m.Time().Add(-t.Window.Duration()))
	return m
}

// Unbilled returns a trailcount_unbilled point, at the period's start, so that a later one replaces it.
func Unbilled(u sums.Unbilled, host string) telegraf.Metric {
	tags := map[string]string{
		"host":   host,
		"origin": record.Log.String(),
		"period": window.Length(u.Span.To - u.Span.From).String(),
		"prefix": u.Prefix,
	}
	m := metric.New("trailcount_unbilled", tags, nil, time.Unix(u.Span.From, 0))
	m.AddField("seconds", u.Seconds)
	return m
}

// Health returns the trailcount_health point.
func Health(prefix string, fields []record.HealthField, now time.Time) telegraf.Metric {
	m := metric.New("trailcount_health", map[string]string{"prefix": prefix}, nil, now)
	for _, field := range fields {
		m.AddField(field.Name, field.Value)
	}
	return m
}
