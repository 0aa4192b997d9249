package keyledger

import (
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Timeline asks for the totals in so many steps of a span, which must be one that has buckets of a second.
type Timeline struct {
	Span  window.Range
	Steps int
}

// Step is a counter's total in the seconds from From up to End.
type Step struct {
	From int64
	coverage.Coverage
	Sum int64
}

// Of returns a counter's steps. It takes the counter's [sums.Trend], which is nil if it has no counts.
func (t Timeline) Of(trend []int64, coverageOf func(window.Range) coverage.Coverage) []Step {
	var steps []Step
	for i, span := range sums.TrendSteps(t.Span, window.Fine, t.Steps) {
		step := Step{From: span.From, Coverage: coverageOf(span)}
		if trend != nil {
			step.Sum = trend[i]
		}
		steps = append(steps, step)
	}
	return steps
}

// Timelines returns the steps of each counter in the histories that the last Totals looked at, by
// "prefix counter". A step's coverage is that of a window. The latest history that has a counter answers for it.
func (s *Shared) Timelines(t Timeline) map[string][]Step {
	timelines := map[string][]Step{}
	for _, r := range s.chosen {
		h := r.history
		index := indexCounters(h.Ledger, t.Span.From, t.Span.To)
		servers := h.Distinct(h.Servers)
		keys := evidenceByID(h.Ledger, servers)
		trends := sums.Trend(h.Pages, t.Span, window.Fine, t.Steps)
		for _, name := range slices.Concat(index.plain, index.templates) {
			if timelines[name] != nil {
				continue
			}
			evidence := r.totals.evidence(&h, len(servers), keys, index.entriesOf(series.Key(name)))
			timelines[name] = t.Of(trends[name], func(span window.Range) coverage.Coverage {
				evidence.Stretch = coverage.Window(record.Counts, window.Length(span.To-span.From), span.To)
				return evidence.Coverage()
			})
		}
	}
	return timelines
}
