package show

import (
	"time"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/output/points"
)

// The counters that logs and a Go service's handler both have.
const requestsCounter, bytesCounter = "requests", "bytes"

var errorClass = series.ClassOf(500)

// total returns the grand totals in a report of one origin and window.
func total(r *sums.Report) Row {
	return gather(r, func(key series.Key) (string, bool) { return "", !key.Tagged() })[""].row("")
}

// split returns a row for each value of a tag that has requests, summed over the other tags.
func split(r *sums.Report, tag string) []Row {
	groups := gather(r, func(key series.Key) (string, bool) {
		for name, value := range key.Tags {
			if name == tag {
				return value, true
			}
		}
		return "", false
	})
	// A series that was folded whole has no point to mark, and with several tags
	// it may have belonged to any row.
	foldedCounts, foldedLatency := false, false
	for _, t := range r.Totals {
		foldedCounts = foldedCounts || t.Series.Counter() == requestsCounter && mixed(t.Series) && t.Sum() > 0
	}
	for _, l := range r.Latencies {
		foldedLatency = foldedLatency || l.Series.Counter() == requestsCounter && mixed(l.Series) && l.Count() > 0
	}
	all, rows := total(r), []Row{}
	for value, g := range groups {
		if g.counted && !g.sized && all.Bytes != nil { // a series of empty responses has no bytes
			g.sized, g.bytes.Missing = true, all.Bytes.Missing
		}
		if foldedCounts {
			g.requests.Missing, g.bytes.Missing = max(g.requests.Missing, 1), max(g.bytes.Missing, 1)
		}
		if foldedLatency {
			g.timed.Missing = max(g.timed.Missing, 1)
		}
		if row := g.row(value); row.requests() > 0 || row.Latency != nil && row.Latency.Count > 0 {
			rows = append(rows, row)
		}
	}
	if rest := remainder(all, rows); rest.requests() > 0 {
		rest.Name = "(no " + tag + ")"
		rows = append(rows, rest)
	}
	return rows
}

// mixed reports whether a series is one that others with several tags were folded into.
func mixed(key series.Key) bool {
	tags := 0
	for range key.Tags {
		tags++
	}
	return tags > 1 && key.IsFolded()
}

// remainder returns the counts that are in none of some rows, if any of them has counts.
func remainder(all Row, rows []Row) Row {
	if all.Requests == nil {
		return Row{}
	}
	requests, bytes := *all.Requests, all.Bytes
	for _, row := range rows {
		if row.Requests != nil {
			requests.Sum, requests.Sum5xx = requests.Sum-row.Requests.Sum, requests.Sum5xx-row.Requests.Sum5xx
		}
		if row.Bytes != nil && bytes != nil {
			bytes = &Amount{bytes.Sum - row.Bytes.Sum, bytes.Missing}
		}
	}
	if requests.Sum <= 0 || requests.Sum == all.Requests.Sum {
		return Row{}
	}
	requests.ErrorRatio = float64(requests.Sum5xx) / float64(requests.Sum)
	requests.Rate *= float64(requests.Sum) / float64(all.Requests.Sum)
	return Row{Requests: &requests, Bytes: bytes}
}

// group is series that are added up to one row.
type group struct {
	counted, sized bool
	requests       Requests
	bytes          Amount
	seconds        int64
	histogram      *summary.Histogram
	timed          sums.Coverage
}

// gather adds up a report's series of requests under the names that they are given.
func gather(r *sums.Report, name func(series.Key) (string, bool)) map[string]*group {
	groups := map[string]*group{}
	find := func(key series.Key) *group {
		name, wanted := name(key)
		if !wanted {
			return nil
		}
		if groups[name] == nil {
			groups[name] = &group{}
		}
		return groups[name]
	}
	for _, t := range r.Totals {
		switch g := find(t.Series); {
		case g == nil || !t.Web:
		case t.Series.Counter() == requestsCounter:
			g.requests.add(&t)
			g.counted, g.seconds, g.requests.Sum5xx = true, t.Seconds, counter.Plus(g.requests.Sum5xx, t.ByClass[errorClass])
		case t.Series.Counter() == bytesCounter:
			g.bytes.add(&t)
			g.sized = true
		}
	}
	for _, l := range r.Latencies {
		if g := find(l.Series); g != nil && l.Series.Counter() == requestsCounter {
			if g.histogram == nil {
				g.histogram = &summary.Histogram{}
			}
			g.histogram.Merge(l.AppendTo(nil))
			g.timed.End, g.timed.Missing = l.End, max(g.timed.Missing, l.Missing)
		}
	}
	return groups
}

func (a *Amount) add(t *sums.Total) {
	a.Sum, a.Missing = counter.Plus(a.Sum, t.Sum()), max(a.Missing, t.Missing)
}

// row may be called on nil, for which nothing is known.
func (g *group) row(name string) Row {
	row := Row{Name: name}
	if g == nil {
		return row
	}
	if g.counted {
		row.Requests = &g.requests
		g.requests.ErrorRatio = float64(g.requests.Sum5xx) / float64(max(g.requests.Sum, 1))
		g.requests.Rate = float64(g.requests.Sum) / float64(max(g.seconds, 1))
	}
	if g.sized {
		row.Bytes = &g.bytes
	}
	if g.histogram != nil {
		row.Latency = newLatency(g.histogram, g.timed)
	}
	return row
}

func newLatency(h *summary.Histogram, c sums.Coverage) *Latency {
	l := &Latency{Time: time.Unix(c.End, 0), Durations: points.DurationsOf(h), Within: map[string]int64{}, Missing: c.Missing}
	for _, w := range h.Within {
		l.Within[points.Threshold(w.Threshold)] = w.N
	}
	return l
}
