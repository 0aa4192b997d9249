package sums

import (
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
)

// Report is all that can be said of a fleet at one moment.
type Report struct {
	// Totals and Latencies have, for each counter in turn, its grand totals and then
	// those of its tagged series, each for the shortest window first.
	Totals    []Total
	Latencies []Latency
	Tops      []Top
	Distincts []Distinct
	// Absences are by window, and then by host.
	Absences []Absence
}

// Append adds another report to this one.
func (r *Report) Append(o Report) {
	r.Totals = append(r.Totals, o.Totals...)
	r.Latencies = append(r.Latencies, o.Latencies...)
	r.Tops = append(r.Tops, o.Tops...)
	r.Distincts = append(r.Distincts, o.Distincts...)
	r.Absences = append(r.Absences, o.Absences...)
}

// Keep drops the results that are not wanted. Absences are of no kind, and stay.
func (r *Report) Keep(wanted func(record.Kind, Scope) bool) {
	r.Totals = slices.DeleteFunc(r.Totals, func(t Total) bool { return !wanted(record.Counts, t.Scope) })
	r.Latencies = slices.DeleteFunc(r.Latencies, func(l Latency) bool { return !wanted(record.Latency, l.Scope) })
	r.Tops = slices.DeleteFunc(r.Tops, func(t Top) bool { return !wanted(t.Kind, t.Scope) })
	r.Distincts = slices.DeleteFunc(r.Distincts, func(d Distinct) bool { return !wanted(record.Distinct, d.Scope) })
}

// Report returns what the table has as of the last Move, given the writers whose pages it has.
func (t *Table) Report(fleet coverage.Fleet) Report {
	var report Report
	if len(fleet.Writers) == 0 {
		return report
	}
	r := newResults(fleet)
	start := t.lengths[len(t.lengths)-1].Ending(t.end).From
	writers := slices.DeleteFunc(slices.Clone(fleet.Writers), func(w *coverage.Writer) bool { return !w.HasSay(start) })
	counted := t.counts.weighed()
	for _, c := range countersOf(writers) {
		report.Totals = append(report.Totals, t.totals(r, c, counted[c.Name])...)
	}
	timed := t.latency.weighed()
	for _, name := range timersOf(writers) {
		report.Latencies = append(report.Latencies, t.latencies(r, name, timed[name])...)
	}
	for _, kind := range record.WindowedKinds() {
		if !isMergedAfresh(kind) {
			continue
		}
		for _, topic := range activeTopics(writers, kind) {
			t.reportSummaries(&report, r, topic)
		}
	}
	for _, s := range t.stretches(record.Counts) {
		r.verdicts.NameAbsent(s)
	}
	report.Absences = r.absences(t.end)
	return report
}

// Sums returns the totals of some counters with no verdict: only Window and End are set in their scopes.
func (t *Table) Sums(counters []record.Counter) []Total {
	var totals []Total
	counted := t.counts.weighed()
	for _, c := range counters {
		for _, row := range arrange(c.Name, counted[c.Name], t.maxSeries) {
			for _, s := range t.stretches(record.Counts) {
				scope := Scope{Window: s.Length(), Coverage: coverage.Coverage{End: s.Span.To}}
				counts := t.counts.window(s).byClass(row.Parts)
				totals = append(totals, Total{Scope: scope, Series: row.Key, Web: c.Web, ByClass: counts})
			}
		}
	}
	return totals
}

// stretches returns those of the windows that are a whole number of a kind's buckets.
func (t *Table) stretches(kind record.Kind) []coverage.Stretch {
	var all []coverage.Stretch
	for _, length := range t.lengths {
		if kind.Serves(length) {
			all = append(all, coverage.Window(kind, length, t.end))
		}
	}
	return all
}

func (t *Table) totals(r results, c record.Counter, all []weighted[*seriesColumns]) []Total {
	rows := arrange(c.Name, all, t.maxSeries)
	stretches := t.stretches(record.Counts)
	totals := make([]Total, len(rows)*len(stretches))
	for w, s := range stretches {
		inWindow := t.counts.window(s)
		for i, verdict := range r.verdicts.OfSeries(s, t.foldings(s, rows)) {
			totals[i*len(stretches)+w] = Total{
				Scope:   r.scope(s.Length(), verdict),
				Series:  rows[i].Key,
				Web:     c.Web,
				ByClass: inWindow.byClass(rows[i].Parts),
			}
		}
	}
	return totals
}

func (t *Table) latencies(r results, name string, all []weighted[*seriesColumns]) []Latency {
	rows := arrange(name, all, min(t.maxSeries, history.MaxTimed))
	stretches := t.stretches(record.Latency)
	latencies := make([]Latency, len(rows)*len(stretches))
	for w, s := range stretches {
		inWindow := t.latency.window(s)
		for i, verdict := range r.verdicts.OfSeries(s, t.foldings(s, rows)) {
			h := t.latency.histogram(inWindow, rows[i].Parts)
			r.setThresholds(h, s, name)
			scope := r.scope(s.Length(), verdict)
			latencies[i*len(stretches)+w] = Latency{Scope: scope, Series: rows[i].Key, Histogram: h}
		}
	}
	return latencies
}

// foldings returns, for each row, the evidence on whether some of its counts in a stretch went to another.
func (t *Table) foldings(s coverage.Stretch, rows []line[*seriesColumns]) []coverage.Folding {
	inWindow := t.folds.window(s)
	total := func(column record.Column) int64 {
		columns := t.folds.series.Values[column.Series]
		if columns == nil {
			return 0
		}
		return inWindow.Total(columns.first + int(column.Class))
	}
	foldings := make([]coverage.Folding, len(rows))
	for i, row := range rows {
		foldings[i].Series = row.Key
		if row.Key.IsFolded() {
			continue
		}
		if len(t.folds.series.Values) > 0 {
			foldings[i] = foldingOf(row.Key, s.Kind, total)
		}
		foldings[i].Crowded = max(row.Parts[0].crowded, t.folds.crowded)
	}
	return foldings
}

// foldingOf looks a series up in the totals of some pages of folds.
func foldingOf(key series.Key, kind record.Kind, total func(record.Column) int64) coverage.Folding {
	group := key.GroupKey(key.Group())
	return coverage.Folding{
		Series: key,
		Hits:   total(record.Column{Series: group, Class: history.FoldClass(kind, history.Hit)}),
		Spared: total(record.Column{Series: key, Class: history.FoldClass(kind, history.Spared)}),
	}
}

func (t *Table) reportSummaries(report *Report, r results, topic record.Topic) {
	for _, s := range t.stretches(topic.Kind) {
		switch merged := t.summaryOf(topic, s).(type) {
		case *summary.Top:
			report.Tops = append(report.Tops, r.tops(s, topic, merged)...)
		case *summary.Distinct:
			report.Distincts = append(report.Distincts, r.distinct(s, topic, merged))
		}
	}
}
