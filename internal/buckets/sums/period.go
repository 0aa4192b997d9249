package sums

import (
	"maps"
	"slices"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

type byClass = [series.Classes]int64

// Period returns a writer's totals of one period, as if it were a window. The
// writer has counted in some seconds, and has lost lines in others.
func Period(prefix string, h *record.Head, id record.PageID, parts []*record.Page, counted window.Range, lost []window.Range, maxSeries int) (totals []Total) {
	counts := map[series.Key]*byClass{}
	for _, page := range parts {
		columns, _ := page.Columns() // they are the writer's own
		row := make([]int64, len(columns))
		page.Row(0).AddTo(row)
		for i, c := range columns {
			if counts[c.Series] == nil {
				counts[c.Series] = new(byClass)
			}
			counts[c.Series][c.Class] = row[i]
		}
	}
	weighed := map[string][]weighted[*byClass]{}
	for key, n := range maps.All(counts) {
		weighed[key.Counter()] = append(weighed[key.Counter()], weighted[*byClass]{key, (&Total{ByClass: *n}).Sum(), n})
	}
	span := id.Range()
	rerouted := slices.ContainsFunc(h.Abilities, func(a record.Ability) bool { return a.IsRouting() && a.Since > span.From })
	for _, c := range h.Counters {
		scope := Scope{Prefix: prefix, Origin: h.Origin, Window: window.Length(id.Width)}
		whole := !slices.ContainsFunc(lost, span.Overlaps) && (c.Name != record.Sizes.Counter || !h.Lacks(record.Sizes, span.From))
		scope.Add(window.Range{From: span.From, To: min(span.To, counted.To)}, counted.From, whole)
		scope.End = span.To
		for _, row := range arrange(c.Name, weighed[c.Name], maxSeries) {
			t := Total{Scope: scope, Series: row.Key, Web: c.Web}
			if row.Key.Tagged() && h.Lacks(record.Topic{}.ByTags(row.Key), span.From) || rerouted && row.Key.Has(series.Route) { // the options have changed
				t.Missing = 1
			}
			for _, part := range row.Parts {
				for class, n := range part {
					t.ByClass[class] = counter.Plus(t.ByClass[class], n)
				}
			}
			totals = append(totals, t)
		}
	}
	return totals
}
