package show

import (
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

// State is the first thing to know about a host. docs/show.md explains each.
type State string

// The states.
const (
	Failing State = "failing"
	Missing State = "missing"
	Slow    State = "slow"
	Errors  State = "errors"
	Unknown State = "unknown"
	Idle    State = "idle"
	OK      State = "ok"
	Stopped State = "stopped"
	Retired State = "retired"
)

const (
	// failingRatio is well below the shipped alert's, since an incident fills only
	// part of the window at first.
	failingRatio = 0.01
	// A host is slow if its p99 is slowFactor times the median host's, and slowMillis more.
	slowFactor, slowMillis = 2, 100
)

// hosts returns one for each name among the origin's writers.
func (o *origin) hosts(all []fleetcache.Status, by string, absences []Absence) []Host {
	writers, statuses, reasons := map[string][]*sums.Writer{}, map[string][]fleetcache.Status{}, map[string][]string{}
	for _, w := range o.Writers {
		writers[hostOf(w)] = append(writers[hostOf(w)], w)
	}
	for _, s := range all {
		if s.Head.Origin == o.Origin {
			statuses[hostOf(s.Writer)] = append(statuses[hostOf(s.Writer)], s)
		}
	}
	for _, a := range absences {
		if slices.Contains(a.Windows, o.Window.String()) {
			reasons[a.Host] = append(reasons[a.Host], a.Reason)
		}
	}
	hosts, tables := []Host{}, map[string]*sums.Table{}
	for name, list := range statuses {
		if tables[name] = o.tables[o.Origin][name]; tables[name] == nil {
			tables[name] = sums.New([]window.Length{o.Window}, o.cfg.MaxSeries)
		}
		r, latest := o.reportOn(tables[name], writers[name], list), list[len(list)-1]
		h := Host{Row: total(&r), Reasons: reasons[name], Version: latest.Head.Software}
		if h.Name = name; h.errors() > 0 {
			h.MostErrors = mostErrors(split(&sums.Report{Totals: r.Totals}, by))
		}
		running := slices.ContainsFunc(list, func(s fleetcache.Status) bool { return s.Alive && !s.Head.Stopped && !s.Head.Retired })
		h.State = h.state(running, latest.Head.Retired)
		if h.State == OK && !o.keeps(record.Counts, o.Window) {
			h.State = Unknown
		}
		hosts = append(hosts, h)
	}
	o.tables[o.Origin] = tables
	markSlow(hosts)
	return hosts
}

// reportOn brings a host's table up to date, and returns its totals and latency.
// The table would keep a histogram for each route, so it is given only the counts.
// It still judges the latency, which comes from the digests.
func (o *origin) reportOn(table *sums.Table, writers []*sums.Writer, statuses []fleetcache.Status) sums.Report {
	needs := sums.Needs([]window.Length{o.Window}, o.end)
	var pages [record.Top + 1][]*record.Page
	for _, s := range statuses {
		for _, page := range s.Pages {
			if needs(page.ID) {
				pages[page.ID.Kind] = append(pages[page.ID.Kind], page)
			}
		}
	}
	table.Move(o.end)
	_ = table.Set(pages[record.Counts]) // the reader has reported any that is unusable
	part := o.Fleet
	part.Writers = writers
	r := o.within(table.Report(part))
	if i := slices.IndexFunc(r.Latencies, func(l sums.Latency) bool { return l.Series == requestsCounter }); i >= 0 {
		o.digests.merge(r.Latencies[i].Histogram, requestsCounter, pages[record.Latency])
	}
	return r
}

// mostErrors returns the name of the row with the most, or "" if none has any.
func mostErrors(rows []Row) string {
	if rows = slices.DeleteFunc(rows, func(r Row) bool { return r.errors() == 0 }); len(rows) == 0 {
		return ""
	}
	return slices.MinFunc(rows, ByErrors.compareRows).Name
}

func (h *Host) state(running, retired bool) State {
	switch {
	case retired && !running:
		return Retired
	case h.isFailing():
		return Failing
	case len(h.Reasons) > 0:
		return Missing
	case !running:
		return Stopped
	case h.errors() > 0:
		return Errors
	case h.Requests != nil && h.Requests.Sum == 0:
		return Idle
	}
	return OK
}

func markSlow(hosts []Host) {
	var all []float64
	for _, h := range hosts {
		if h.Latency != nil && h.Latency.Count > 0 {
			all = append(all, h.p99())
		}
	}
	if slices.Sort(all); len(all) == 0 {
		return
	}
	median := all[(len(all)-1)/2]
	for i, h := range hosts {
		if (h.State == OK || h.State == Errors) && isSlower(h.p99(), median) {
			hosts[i].State = Slow
		}
	}
}

// isSlower reports whether a latency is so much above another that a person should look.
func isSlower(millis, usual float64) bool { return millis >= max(slowFactor*usual, usual+slowMillis) }
