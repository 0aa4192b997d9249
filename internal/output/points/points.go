// Package points names the measurements, tags and fields that users query.
package points

import (
	"strconv"
	"time"

	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/metric"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// maxNamed limits the hosts that are named as missing from one window.
const maxNamed = 100

var classFields = [series.Classes]string{"sum_other", "sum_1xx", "sum_2xx", "sum_3xx", "sum_4xx", "sum_5xx"}

// Fleet passes on the points of a report.
func Fleet(r *sums.Report, emit func(telegraf.Metric)) {
	fleet := func(m telegraf.Metric) {
		m.AddTag("host", "fleet")
		emit(m)
	}
	for i := range r.Totals {
		t := &r.Totals[i]
		m := total("trailcount", t)
		if t.Origin != record.Key {
			m.AddField("hosts", int64(t.Hosts))
		}
		m.AddField("missing", int64(t.Missing))
		fleet(m)
	}
	for i := range r.Latencies {
		fleet(latency(&r.Latencies[i]))
	}
	for _, t := range r.Tops {
		for i, item := range t.Items {
			m := point("trailcount_top", &t.Scope, series.Key(t.Counter))
			m.AddTag("by", t.By)
			m.AddTag("rank", strconv.Itoa(i+1))
			m.AddField("item", item.Item)
			m.AddField("sum", item.Sum)
			m.AddField("sum_max", item.SumMax)
			m.AddField("missing", int64(t.Missing))
			fleet(m)
		}
	}
	named := map[window.Length]map[string]bool{}
	for _, a := range r.Absences {
		if named[a.Window] == nil {
			named[a.Window] = map[string]bool{}
		}
		if hosts := named[a.Window]; len(hosts) < maxNamed || hosts[a.Host] {
			hosts[a.Host] = true
			m := point("trailcount_missing", &a.Scope, "")
			m.AddTag("name", a.Host)
			m.AddTag("reason", string(a.Reason))
			m.AddField("lag", a.Lag)
			fleet(m)
		}
	}
}

// Host returns a trailcount_host point.
func Host(t *sums.Total) telegraf.Metric {
	m := total("trailcount_host", t)
	m.AddField("missing", int64(t.Missing))
	return m
}

// Period returns a trailcount_period point, or a trailcount_period_by point, at the period's start.
// It always names its host, since hosts with no name would overwrite each other's totals.
func Period(t *sums.Total, host string) telegraf.Metric {
	m := total("trailcount_period", t)
	m.AddTag("host", host)
	m.RemoveTag("window")
	m.RemoveField("rate")
	m.AddTag("period", t.Window.String())
	m.AddField("missing", int64(t.Missing))
	m.SetTime(m.Time().Add(-t.Window.Duration()))
	return m
}

// point adds _by to the name of a tagged series' measurement.
func point(name string, s *sums.Scope, key series.Key) telegraf.Metric {
	if key.Tagged() {
		name += "_by"
	}
	m := metric.New(name, nil, nil, time.Unix(s.End, 0))
	if key != "" {
		m.AddTag("counter", key.Counter())
	}
	m.AddTag("origin", s.Origin.String())
	m.AddTag("prefix", s.Prefix)
	m.AddTag("window", s.Window.String())
	for name, value := range key.Tags {
		m.AddTag(name, value)
	}
	return m
}

func total(name string, t *sums.Total) telegraf.Metric {
	m := point(name, &t.Scope, t.Series)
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

func latency(l *sums.Latency) telegraf.Metric {
	m, d := point("trailcount_latency", &l.Scope, l.Series), DurationsOf(l.Histogram)
	if m.AddField("count", d.Count); d.Count > 0 {
		for i, ms := range d.Millis() {
			m.AddField(DurationFields[i], ms)
		}
	}
	for _, w := range l.Within {
		m.AddField("within_"+Threshold(w.Threshold), w.N)
	}
	m.AddField("seconds", l.Seconds)
	m.AddField("hosts", int64(l.Hosts))
	m.AddField("missing", int64(l.Missing))
	return m
}

// Health returns the trailcount_health point.
func Health(prefix string, fields []record.Figure, now time.Time) telegraf.Metric {
	m := metric.New("trailcount_health", map[string]string{"prefix": prefix}, nil, now)
	for _, field := range fields {
		m.AddField(field.Name, field.Value)
	}
	return m
}
