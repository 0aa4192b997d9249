package sums

import (
	"cmp"
	"maps"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Report is all that can be said of a fleet at one moment.
type Report struct {
	// Totals and Latencies have, for each counter in turn, its grand totals and then
	// those of its tagged series, each for the shortest window first.
	Totals    []Total
	Latencies []Latency
	Tops      []Top
	// Absences are by window, and then by host.
	Absences []Absence
}

// Append adds another report to this one.
func (r *Report) Append(o Report) {
	r.Totals, r.Latencies = append(r.Totals, o.Totals...), append(r.Latencies, o.Latencies...)
	r.Tops, r.Absences = append(r.Tops, o.Tops...), append(r.Absences, o.Absences...)
}

// Keep drops the totals, latencies and tops that are not wanted. Absences are of no kind, and stay.
func (r *Report) Keep(wanted func(record.Kind, Scope) bool) {
	r.Totals = slices.DeleteFunc(r.Totals, func(t Total) bool { return !wanted(record.Counts, t.Scope) })
	r.Latencies = slices.DeleteFunc(r.Latencies, func(l Latency) bool { return !wanted(record.Latency, l.Scope) })
	r.Tops = slices.DeleteFunc(r.Tops, func(t Top) bool { return !wanted(record.Top, t.Scope) })
}

// Scope is what every point is about.
type Scope struct {
	Prefix string
	Origin record.Origin
	Window window.Length
	Coverage
}

// Absence is a host that is missing from something in a window, or that went
// silent before it and is still awaited. Only End is set in its Coverage.
type Absence struct {
	Scope
	Host   string
	Reason Reason
	// Lag is how many seconds its counts are behind the present.
	Lag int64
}

// Report returns what the table has as of the last Move.
func (t *Table) Report(f Fleet) (r Report) {
	if len(f.Writers) == 0 {
		return r
	}
	j := &judge{Table: t, Fleet: f, verdicts: f.Verdicts()}
	r.Totals, r.Latencies, r.Tops = j.totals(), j.latencies(), j.tops()
	for _, length := range t.lengths {
		j.verdicts.NameAbsent(coverage.Window(record.Counts, length, t.end))
	}
	for _, a := range j.verdicts.Absences() {
		scope := j.scope(a.Window, Coverage{End: a.Window.Ending(t.end).To})
		r.Absences = append(r.Absences, Absence{Scope: scope, Host: a.Host, Reason: a.Reason, Lag: a.Lag})
	}
	return r
}

// judge works out the coverage of each point in a report.
type judge struct {
	*Table
	Fleet
	verdicts *coverage.Verdicts
}

func (j *judge) scope(length window.Length, c Coverage) Scope {
	return Scope{Prefix: j.Prefix, Origin: j.Origin, Window: length, Coverage: c}
}

// active returns the topics of a kind that some writer has counted, in order.
func (j *judge) active(kind record.Kind) []record.Topic {
	topics, start := map[record.Topic]bool{}, j.lengths[len(j.lengths)-1].Ending(j.end).From
	for _, w := range j.Writers {
		for _, a := range w.Head.Abilities {
			if a.Kind == kind && a.Active && w.Heard >= start {
				topics[a.Topic] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(topics), func(a, b record.Topic) int {
		return cmp.Or(cmp.Compare(a.Counter, b.Counter), cmp.Compare(a.Detail, b.Detail))
	})
}

// folding returns the evidence on whether some of a series' counts in window w went to another.
func (j *judge) folding(kind record.Kind, w int, row line[*running]) coverage.Folding {
	f := coverage.Folding{Series: row.Key}
	if row.Key.IsFolded() {
		return f
	}
	s := row.Parts[0]
	f.Crowded = max(s.doubtful, j.folds.crowded)
	if len(j.folds.series.Values) == 0 {
		return f
	}
	if kind == record.Latency {
		w += len(j.lengths)
	}
	total := func(key series.Key, class series.Class) int64 {
		if marks := j.folds.series.Values[key]; marks != nil {
			return j.folds.lanes[w].Total(marks.column + int(history.FoldClass(kind, class)))
		}
		return 0
	}
	f.Hits = total(s.key.GroupKey(s.key.Group()), history.Hit)
	f.Spared = total(s.key, history.Spared)
	return f
}
