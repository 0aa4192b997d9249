package sums

import (
	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

// seriesList is the sum of each series that passes a query's filter.
type seriesList struct {
	counts, durations *series.Table[*amounts]
	// crowded has the counters for some of whose series there was no room.
	crowded map[kindOfCounter]bool
}

func newSeriesList(maxSeries int) *seriesList {
	return &seriesList{
		counts:    series.NewTable[*amounts](max(minSeriesRoom, roomPerSeries*maxSeries)),
		durations: series.NewTable[*amounts](roomPerSeries * history.MaxTimed),
		crowded:   map[kindOfCounter]bool{},
	}
}

func (l *seriesList) of(kind record.Kind) *series.Table[*amounts] {
	if kind == record.Latency {
		return l.durations
	}
	return l.counts
}

func (l *seriesList) add(key series.Key, more addition) {
	kind := record.Counts
	if more.durations != nil {
		kind = record.Latency
	}
	placed, sum := l.of(kind).Place(key, func(series.Key) *amounts { return new(amounts) })
	sum.add(more)
	if placed != key {
		l.crowded[kindOfCounter{kind: kind, counter: key.Counter()}] = true
	}
}

// seriesWeights has the size of each counter's series, over several queries.
type seriesWeights map[kindOfCounter]map[series.Key]int64

func weighSeries(tallies []*Tally, origin record.Origin) seriesWeights {
	weights := seriesWeights{}
	for _, t := range tallies {
		if t.eachSeries == nil || t.query.Origin != origin {
			continue
		}
		for key, sum := range t.eachSeries.counts.Values {
			weights.add(record.Counts, key, sum.counts.Sum())
		}
		for key, sum := range t.eachSeries.durations.Values {
			weights.add(record.Latency, key, sum.durations.Count())
		}
	}
	return weights
}

func (w seriesWeights) add(kind record.Kind, key series.Key, n int64) {
	of := kindOfCounter{kind: kind, counter: key.Counter()}
	if w[of] == nil {
		w[of] = map[series.Key]int64{}
	}
	w[of][key] = counter.Plus(w[of][key], n)
}

// listSeries adds each series' totals and latencies to an answer, folded as those of points are.
func (t *Tally) listSeries(a *Answer, r *groupResults, answerable []kindOfCounter, weights seriesWeights) {
	for _, of := range answerable {
		s := *t.stretches[of.kind]
		lines := t.seriesLines(of, weights[of])
		listed, _ := r.counter(of.counter)
		for i, verdict := range t.verdictsOnLines(r, of, lines) {
			var f Figures
			r.fill(&f, s, of.counter, sumOfParts(lines[i].Parts), verdict)
			scope := r.scope(t.query.Window, verdict)
			key := lines[i].Key
			if f.Count != nil {
				a.Totals = append(a.Totals, Total{Scope: scope, Series: key, Web: listed.Web, ByClass: f.Count.ByClass})
			} else {
				a.Latencies = append(a.Latencies, Latency{Scope: scope, Series: key, Histogram: f.Timing.Histogram})
			}
		}
	}
}

// seriesLines has a nil part for a series that only another query has seen.
func (t *Tally) seriesLines(of kindOfCounter, weights map[series.Key]int64) []line[*amounts] {
	var all []weighted[*amounts]
	for key, weight := range weights {
		if weight > 0 && t.filter.allowsSeries(key) {
			all = append(all, weighted[*amounts]{Key: key, Weight: weight, Value: t.eachSeries.of(of.kind).Values[key]})
		}
	}
	limit := t.maxSeries
	if of.kind == record.Latency {
		limit = min(limit, history.MaxTimed)
	}
	return arrange(of.counter, all, limit)
}

func (t *Tally) verdictsOnLines(r *groupResults, of kindOfCounter, lines []line[*amounts]) []coverage.Coverage {
	s := *t.stretches[of.kind]
	foldings := make([]coverage.Folding, len(lines))
	for i, l := range lines {
		foldings[i] = r.folds.folding(of.kind, l.Key)
		hadNoRoom := t.eachSeries.crowded[of] && !l.Key.IsFolded() && l.Parts[0] == nil
		if hadNoRoom {
			foldings[i].Crowded = s.Span.To
		}
	}
	verdicts := r.verdicts.OfSeries(s, foldings)
	for i, l := range lines {
		// Under a filter on tags, the grand total and "other" are selections too.
		if l.Key.IsFolded() && len(t.filter.tags) > 0 {
			verdicts[i] = t.verdictOnTotal(r, s, of.counter)
		}
	}
	return verdicts
}

func sumOfParts(parts []*amounts) amounts {
	var sum amounts
	for _, part := range parts {
		if part == nil {
			continue
		}
		sum.counts.add(part.counts)
		if part.durations != nil {
			sum.add(addition{durations: part.durations.AppendTo(nil)})
		}
	}
	return sum
}
