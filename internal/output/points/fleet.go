package points

import (
	"strconv"

	"github.com/influxdata/telegraf"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// maxNamed limits the hosts that are named as missing from one window.
const maxNamed = 100

// Fleet passes on the points of a report.
func Fleet(r *sums.Report, emit func(telegraf.Metric)) {
	emitAsFleet := func(m telegraf.Metric) {
		m.AddTag("host", "fleet")
		emit(m)
	}
	for i := range r.Totals {
		emitAsFleet(fleetTotal(&r.Totals[i]))
	}
	for i := range r.Latencies {
		emitAsFleet(latencyPoint("trailcount_latency", &r.Latencies[i]))
	}
	for i := range r.Tops {
		for index := range r.Tops[i].Items {
			emitAsFleet(topItem(&r.Tops[i], index))
		}
	}
	for i := range r.Distincts {
		emitAsFleet(distinct(&r.Distincts[i]))
	}
	for _, absence := range named(r.Absences) {
		emitAsFleet(missingHost(&absence))
	}
}

func fleetTotal(t *sums.Total) telegraf.Metric {
	m := totalPoint("trailcount", t)
	if t.Origin != record.Key { // nothing says which hosts have incremented a key
		m.AddField("hosts", int64(t.Hosts))
	}
	m.AddField("missing", int64(t.Missing))
	return m
}

func topItem(t *sums.Top, index int) telegraf.Metric {
	item := t.Items[index]
	m := seriesPoint("trailcount_top", &t.Scope, series.Key(t.Counter))
	m.AddTag("by", t.By)
	m.AddTag("rank", strconv.Itoa(index+1))
	m.AddField("item", item.Item)
	m.AddField("sum", item.Sum)
	m.AddField("sum_max", item.SumMax)
	m.AddField("missing", int64(t.Missing))
	return m
}

func distinct(d *sums.Distinct) telegraf.Metric {
	m := windowPoint("trailcount_distinct", &d.Scope)
	m.AddTag("by", d.By)
	m.AddField("count", d.Count)
	m.AddField("missing", int64(d.Missing))
	return m
}

func missingHost(a *sums.Absence) telegraf.Metric {
	m := windowPoint("trailcount_missing", &a.Scope)
	m.AddTag("name", a.Host)
	m.AddTag("reason", string(a.Reason))
	m.AddField("lag", a.Lag)
	return m
}

// named returns all absences of the first maxNamed hosts in each window.
func named(absences []sums.Absence) []sums.Absence {
	var kept []sums.Absence
	hostsByWindow := map[window.Length]map[string]bool{}
	for _, a := range absences {
		if hostsByWindow[a.Window] == nil {
			hostsByWindow[a.Window] = map[string]bool{}
		}
		hosts := hostsByWindow[a.Window]
		if hosts[a.Host] || len(hosts) < maxNamed {
			hosts[a.Host] = true
			kept = append(kept, a)
		}
	}
	return kept
}
