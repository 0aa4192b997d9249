package show

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

func (l *look) traffic(plan *originPlan, writers []fleetcache.Status) Traffic {
	answer := &plan.main.answer
	t := Traffic{
		Origin:   plan.origin.String(),
		Hosts:    l.hosts(plan, writers),
		Tags:     l.requestTags(plan.origin),
		Labels:   append([]string{}, l.inquiry.Names.Labels...),
		Ranked:   slices.Clone(l.inquiry.Names.Ranked),
		Rows:     []Row{},
		Tops:     l.tops(answer.Tops),
		Distinct: l.distinct(answer.Distincts),
	}
	if !hasTraffic(plan) {
		return t
	}
	t.Total = l.trafficRow(answer.Counter(requestsCounter).Figures, answer.Counter(bytesCounter).Figures)
	t.By = strings.Join(plan.by, ",")
	t.Rows = l.trafficRows(plan.breakdown(plan.rows))
	for _, place := range plan.tables {
		breakdown := plan.breakdown(place)
		if rows := l.trafficRows(breakdown); len(rows) > 0 {
			name := breakdown.By[0]
			t.Tables = append(t.Tables, Table{By: name, IsLabel: slices.Contains(t.Labels, name), Rows: rows})
		}
	}
	return t
}

// hasTraffic is false for applications that serve no requests, even if one has a counter of that name.
func hasTraffic(plan *originPlan) bool {
	answer := &plan.main.answer
	return plan.origin == record.Log || answer.Counter(requestsCounter).Web || answer.Counter(bytesCounter).Web
}

func (l *look) tops(answered []sums.Top) []Top {
	tops := []Top{}
	for _, top := range answered {
		items := make([]Item, len(top.Items))
		for i, item := range top.Items {
			items[i] = Item(item)
		}
		tops = append(tops, Top{
			By:      top.By,
			Counter: top.Counter,
			Time:    l.time(top.End),
			Items:   items,
			Missing: top.Missing,
		})
	}
	return tops
}

func (l *look) distinct(answered []sums.Distinct) []Distinct {
	list := []Distinct{}
	for _, d := range answered {
		list = append(list, Distinct{By: d.By, Count: d.Count, Time: l.time(d.End), Missing: d.Missing})
	}
	return list
}

// addAbsences keeps one entry for each host and reason, which lists its windows.
func (f *Fleet) addAbsences(absences []sums.Absence) {
	type identity struct{ host, origin, reason string }
	places := map[identity]int{}
	for i, a := range f.Missing {
		places[identity{host: a.Host, origin: a.Origin, reason: a.Reason}] = i
	}
	for _, a := range absences {
		id := identity{host: a.Host, origin: a.Origin.String(), reason: string(a.Reason)}
		if _, listed := places[id]; !listed {
			places[id] = len(f.Missing)
			f.Missing = append(f.Missing, Absence{Host: id.host, Origin: id.origin, Reason: id.reason})
		}
		entry := &f.Missing[places[id]]
		entry.LagSeconds = max(entry.LagSeconds, a.Lag)
		if !slices.Contains(entry.Windows, a.Window.String()) {
			entry.Windows = append(entry.Windows, a.Window.String())
			slices.SortFunc(entry.Windows, compareWindows)
		}
	}
}

// compareWindows puts the shorter first, given as window.Length spells them.
func compareWindows(a, b string) int {
	first, _ := time.ParseDuration(a)
	second, _ := time.ParseDuration(b)
	return cmp.Compare(first, second)
}
