package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/summary"
)

// tally adds up the requests of one span. Each of its parts may have a goroutine of its own.
type tally struct {
	plan *plan
	span Span

	// These are one part, the totals. first and last are seconds.
	first, last int64
	total       sums
	minutes     minutes
	clients     summary.Distinct
	notes       notes

	// table and timeline are nil unless they are asked for.
	table    *table
	timeline *timeline
	// rankings has one for each of the plan's top.
	rankings []ranking
}

func newTally(p *plan, span Span) *tally {
	t := &tally{plan: p, span: span, first: math.MaxInt64, rankings: make([]ranking, len(p.top))}
	if p.hasTable() {
		t.table = newTable(p)
	}
	if p.WithTimeline {
		t.timeline = newTimeline(p)
	}
	return t
}

// parts returns what adds a selection to each part.
func (t *tally) parts() []func(*selection) {
	parts := []func(*selection){t.addTotals}
	if t.table != nil {
		parts = append(parts, t.table.add)
	}
	if t.timeline != nil {
		parts = append(parts, t.timeline.add)
	}
	for i := range t.rankings {
		parts = append(parts, func(s *selection) { t.rankings[i].add(&s.ranked[i]) })
	}
	return parts
}

func (t *tally) addTotals(s *selection) {
	t.notes.add(&s.notes)
	for i := range s.requests {
		r := &s.requests[i]
		t.first = min(t.first, r.second)
		t.last = max(t.last, r.second)
		t.total.add(r)
		t.total.addDuration(r, t.plan.thresholds)
		t.minutes.add(r.second)
	}
	for _, hash := range s.clients {
		t.clients.AddHash(hash)
	}
}

// check returns an error if a part has run out of room.
func (t *tally) check() error {
	const advice = "choose some with --since and --until"
	if t.minutes.isFull() {
		return fmt.Errorf("the logs have lines in more hours than %d years have: %s", maxYears, advice)
	}
	if t.table != nil && t.table.hasTooManyPeriods {
		return fmt.Errorf("the logs have lines in more than %d minutes: %s, or take a longer --per", maxRows, advice)
	}
	return nil
}

// hasSizes reports whether there is a number of bytes to give.
func (t *tally) hasSizes() bool { return t.notes.sized > 0 || t.notes.sizeless == 0 }

// answer returns the report, with the results of the question's requirements.
func (t *tally) answer(found *findings) *Report {
	r := t.report(found)
	r.Warnings = slices.Concat(found.warnings(t.plan), found.advice(r.topClient()), r.Warnings)
	for _, requirement := range t.plan.Question.Require {
		r.Require = append(r.Require, requirement.Check(t.measure(requirement.Figure, found)))
	}
	return r
}

// topClient returns the one with most requests, or "" if clients are not ranked.
func (r *Report) topClient() string {
	for _, ranking := range r.Top {
		if ranking.By == client && len(ranking.Requests) > 0 {
			return ranking.Requests[0].Item
		}
	}
	return ""
}

// report returns all that is known of the span. Its warnings are only those about the span.
func (t *tally) report(found *findings) *Report {
	calendar := t.plan.calendar()
	r := &Report{
		Timezone: calendar.Zone.String(),
		Totals:   t.total.totals(t.hasSizes()),
		Lines:    t.lines(found),
		Question: t.plan.Question,
		Per:      t.plan.Per,

		LatencyExcluded: t.notes.longLived,
	}
	if t.span.Since != 0 {
		r.Since = calendar.at(t.span.Since)
	}
	if t.span.Until != 0 {
		r.Until = calendar.at(t.span.Until)
	}
	for _, condition := range t.plan.Question.Where {
		r.Where = append(r.Where, condition.String())
	}
	if r.Requests == 0 || !t.clients.Empty() {
		r.Distinct.Client = new(min(t.clients.Count(), r.Requests))
	}
	if r.Requests == 0 {
		r.Warnings = append(r.Warnings, t.whyEmpty())
		return r
	}

	r.First = calendar.at(t.first)
	r.Last = calendar.at(t.last)
	r.BusiestMinute, r.BusiestHour = t.minutes.busiest(calendar)
	r.Chart = t.minutes.chart(calendar, t.first, t.last)
	for i, name := range t.plan.top {
		t.rankings[i].finish()
		r.Top = append(r.Top, t.rankings[i].heaviest(name, t.plan.Items))
	}
	if t.notes.sized > 0 && t.notes.sizeless > 0 {
		r.Warnings = append(r.Warnings, "Some of the lines are in a format with no size, so the bytes are too low.")
	}
	if t.table != nil {
		t.table.finish()
		r.Rows = t.table.rows(t.hasSizes())
		r.Warnings = append(r.Warnings, t.table.warnings()...)
	}
	if t.timeline != nil {
		r.Timeline = t.timeline.result(t.hasSizes())
	}
	return r
}

func (t *tally) lines(found *findings) Lines {
	inSpan := t.total.requests() + t.notes.excluded + t.notes.filtered
	return Lines{
		Read:       found.accepted + found.rejected,
		Rejected:   found.rejected,
		Excluded:   t.notes.excluded,
		Filtered:   t.notes.filtered,
		Outside:    found.accepted - inSpan,
		Lost:       found.lost,
		Rejections: found.commonestFirst(),
	}
}

func (t *tally) whyEmpty() string {
	if t.notes.filtered > 0 {
		return "No request counts: --where leaves out all that are in the span."
	}
	return "No request counts: all are excluded, or outside --since and --until."
}
