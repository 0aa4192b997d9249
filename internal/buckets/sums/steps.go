package sums

import (
	"iter"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// division cuts a span into steps of whole buckets, as equal as can be.
type division struct {
	span           window.Range
	width          int64
	buckets, steps int64
}

// divide gives at least one step, and at most one for each bucket.
func divide(span window.Range, width int64, steps int) division {
	buckets := (span.To - span.From) / width
	return division{span: span, width: width, buckets: buckets, steps: min(max(int64(steps), 1), buckets)}
}

func (t *Tally) division(kind record.Kind) division {
	s := t.stretches[kind]
	return divide(s.Span, s.Width, t.query.Steps)
}

// stepAt returns the step that holds a second of the span.
func (d division) stepAt(second int64) int {
	bucket := (second - d.span.From) / d.width
	return int(((bucket+1)*d.steps - 1) / d.buckets)
}

// step returns the seconds of a step.
func (d division) step(i int) window.Range {
	start := func(step int64) int64 { return d.span.From + step*d.buckets/d.steps*d.width }
	return window.Range{From: start(int64(i)), To: start(int64(i) + 1)}
}

// rowRange is the rows of a page from first up to, but not including, end.
type rowRange struct{ first, end int }

// rowsIn returns the rows of a page that lie in a span, which begins and ends with a bucket.
func rowsIn(page *record.Page, span window.Range) rowRange {
	id := page.ID
	return rowRange{
		first: max(0, int((span.From-id.Start)/id.Width)),
		end:   min(page.Height(), int((span.To-id.Start)/id.Width)),
	}
}

// rowsOf yields each step that a page of counts has a part in, with the rows of that part.
func (d division) rowsOf(page *record.Page) iter.Seq2[int, rowRange] {
	return func(yield func(int, rowRange) bool) {
		seconds := page.ID.Range()
		first := d.stepAt(max(seconds.From, d.span.From))
		last := d.stepAt(min(seconds.To, d.span.To) - 1)
		for step := first; step <= last; step++ {
			if !yield(step, rowsIn(page, d.step(step))) {
				return
			}
		}
	}
}

// steps is a counter's amounts in each step. A list is nil until something is added to it.
type steps struct {
	counts    []ByClass
	durations []summary.Histogram
}

func (s *steps) addCount(d division, step int, class series.Class, n int64) {
	if s.counts == nil {
		s.counts = make([]ByClass, d.steps)
	}
	s.counts[step][class] = counter.Plus(s.counts[step][class], n)
}

func (s *steps) addDurations(d division, step int, encoded []byte) {
	if s.durations == nil {
		s.durations = make([]summary.Histogram, d.steps)
	}
	s.durations[step].Merge(encoded)
}

// countsInStep returns what all adders have for a counter in a step.
func (t *Tally) countsInStep(name string, step int) ByClass {
	var counts ByClass
	for _, a := range t.adders {
		if s := a.steps[name]; s != nil && s.counts != nil {
			counts.add(s.counts[step])
		}
	}
	return counts
}

// durationsInStep returns what all adders have for a timer in a step.
func (t *Tally) durationsInStep(name string, step int) *summary.Histogram {
	h := new(summary.Histogram)
	for _, a := range t.adders {
		if s := a.steps[name]; s != nil && s.durations != nil {
			h.Merge(s.durations[step].AppendTo(nil))
		}
	}
	return h
}

// Trend returns each counter's total in so many steps of a span, from the pages of counts
// that have buckets of a width. It is for pages that are no writer's, and so gives no verdict.
func Trend(pages []*record.Page, span window.Range, width int64, steps int) map[string][]int64 {
	d := divide(span, width, steps)
	trends := map[string][]int64{}
	var scratch []int64
	for _, page := range pages {
		if page.ID.Kind != record.Counts || page.ID.Width != width || !page.ID.Range().Overlaps(span) {
			continue
		}
		columns, err := page.Columns()
		if err != nil {
			continue // whoever totals the page reports that
		}
		for step, rows := range d.rowsOf(page) {
			for i, n := range sumRows(page, rows.first, rows.end, &scratch) {
				name := columns[i].Series.Counter()
				if trends[name] == nil {
					trends[name] = make([]int64, d.steps)
				}
				trends[name][step] = counter.Plus(trends[name][step], n)
			}
		}
	}
	return trends
}

// TrendSteps returns the seconds of each step of a [Trend].
func TrendSteps(span window.Range, width int64, steps int) []window.Range {
	d := divide(span, width, steps)
	ranges := make([]window.Range, d.steps)
	for i := range ranges {
		ranges[i] = d.step(i)
	}
	return ranges
}
