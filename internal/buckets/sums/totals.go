package sums

import (
	"maps"
	"slices"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

// Total is a series' sum over one window.
type Total struct {
	Scope
	// Series has no tags on a counter's grand total.
	Series  series.Key
	Web     bool
	ByClass [series.Classes]int64
}

// Sum returns the total of all classes.
func (t *Total) Sum() (sum int64) {
	for _, n := range t.ByClass {
		sum = counter.Plus(sum, n)
	}
	return sum
}

func (j *judge) totals() (totals []Total) {
	weighed := j.counts.weighed()
	for _, c := range j.counters() {
		rows := arrange(c.Name, weighed[c.Name], j.maxSeries)
		totals = slices.Grow(totals, len(rows)*len(j.lengths))
		for i, scope := range j.scopes(record.Counts, rows) {
			row, lane := rows[i/len(j.lengths)], &j.counts.lanes[i%len(j.lengths)]
			t := Total{Scope: scope, Series: row.Key, Web: c.Web}
			for _, s := range row.Parts {
				for class := range t.ByClass {
					t.ByClass[class] = counter.Plus(t.ByClass[class], lane.Total(s.column+class))
				}
			}
			totals = append(totals, t)
		}
	}
	return totals
}

// counters returns those that the writers name, in order.
func (j *judge) counters() (counters []record.Counter) {
	web, start := map[string]bool{}, j.lengths[len(j.lengths)-1].Ending(j.end).From
	var previous []record.Counter // most writers have the same
	for _, w := range j.Writers {
		if w.Heard < start || slices.Equal(w.Head.Counters, previous) {
			continue
		}
		previous = w.Head.Counters
		for _, c := range previous {
			web[c.Name] = web[c.Name] || c.Web
		}
	}
	for _, name := range slices.Sorted(maps.Keys(web)) {
		counters = append(counters, record.Counter{Name: name, Web: web[name]})
	}
	return counters[:min(len(counters), series.MaxCounters)]
}
