// Package points names the measurements, tags and fields that users query.
package points

import (
	"time"

	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/metric"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
)

var classFields = [series.Classes]string{"sum_other", "sum_1xx", "sum_2xx", "sum_3xx", "sum_4xx", "sum_5xx"}

// Fleet returns a trailcount point or, for a tagged series, a trailcount_by point.
func Fleet(t *sums.Total) telegraf.Metric {
	name := "trailcount"
	if t.Series.Tagged() {
		name = "trailcount_by"
	}
	m := total(name, t)
	m.AddTag("host", "fleet")
	if t.Origin != record.Key {
		m.AddField("hosts", int64(t.Hosts))
	}
	m.AddField("missing", int64(t.Missing))
	return m
}

// Host returns a trailcount_host point.
func Host(t *sums.Total) telegraf.Metric {
	m := total("trailcount_host", t)
	m.AddField("missing", int64(t.Missing))
	return m
}

func total(name string, t *sums.Total) telegraf.Metric {
	m := metric.New(name, nil, nil, time.Unix(t.End, 0))
	m.AddTag("counter", t.Series.Counter())
	m.AddTag("origin", t.Origin.String())
	m.AddTag("prefix", t.Prefix)
	m.AddTag("window", t.Window.String())
	for name, value := range t.Series.Tags {
		m.AddTag(name, value)
	}
	m.AddField("sum", t.Sum())
	if t.Seconds > 0 {
		m.AddField("rate", float64(t.Sum())/float64(t.Seconds))
	}
	m.AddField("seconds", t.Seconds)
	for i := 1; t.Web && i <= series.Classes; i++ {
		m.AddField(classFields[i%series.Classes], t.ByClass[i%series.Classes])
	}
	return m
}

// Health returns the trailcount_health point.
func Health(prefix string, h *agent.Health, now time.Time) telegraf.Metric {
	m := metric.New("trailcount_health", map[string]string{"prefix": prefix}, nil, now)
	flag := map[bool]int64{true: 1}
	for _, f := range []struct {
		name  string
		value int64
	}{
		{"servers_up", int64(h.ServersUp)}, {"connections", int64(h.Connections)}, {"reporter", flag[h.Reporter]},
		{"series_count", int64(h.Series)}, {"series_folded", h.SeriesFolded},
		{"lines_read", h.LinesRead}, {"lines_rejected", h.LinesRejected},
		{"files_open", int64(h.FilesOpen)}, {"files_unreadable", int64(h.FilesUnreadable)}, {"unread_bytes", h.UnreadBytes},
		{"records_rejected", h.RecordsRejected}, {"values_skipped", h.ValuesSkipped},
		{"warnings", h.Warnings}, {"waiting", flag[h.Waiting]},
	} {
		m.AddField(f.name, f.value)
	}
	return m
}
