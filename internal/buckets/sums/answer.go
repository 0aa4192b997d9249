package sums

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
)

// Answers returns each tally's answer, once all pages have been added.
func Answers(tallies []*Tally) []Answer {
	answers := make([]Answer, len(tallies))
	for i, t := range tallies {
		answers[i] = t.answer(weighSeries(tallies, t.query.Origin))
	}
	return answers
}

// groupResults gives the figures of some writers.
type groupResults struct {
	results
	folds    folds
	counters []record.Counter
	timers   []string
}

func newGroupResults(g *hostGroup) *groupResults {
	r := &groupResults{
		results:  newResults(g.fleet),
		counters: countersOf(g.heard),
		timers:   timersOf(g.heard),
	}
	for _, m := range g.members {
		r.folds.absorb(m.folds)
	}
	return r
}

// counter returns the entry for a counter, and whether any of the writers has it.
func (r *groupResults) counter(name string) (record.Counter, bool) {
	i, found := slices.BinarySearchFunc(r.counters, name, func(c record.Counter, name string) int {
		return cmp.Compare(c.Name, name)
	})
	if !found {
		return record.Counter{}, false
	}
	return r.counters[i], true
}

// has reports whether any of the writers has a counter's counts, or its latency.
func (r *groupResults) has(of kindOfCounter) bool {
	if of.kind == record.Latency {
		return slices.Contains(r.timers, of.counter)
	}
	_, found := r.counter(of.counter)
	return found
}

// fill sets the part of some figures that goes with a stretch.
func (r *groupResults) fill(f *Figures, s coverage.Stretch, name string, sum amounts, verdict coverage.Coverage) {
	if s.Kind == record.Counts {
		f.Count = &Count{From: s.Span.From, Coverage: verdict, ByClass: sum.counts}
		return
	}
	h := sum.durations
	if h == nil {
		h = new(summary.Histogram)
	}
	r.setThresholds(h, s, name)
	f.Timing = &Timing{From: s.Span.From, Coverage: verdict, Histogram: h}
}

func (t *Tally) answer(weights seriesWeights) Answer {
	a := Answer{Origin: t.query.Origin, Writers: len(t.members), Earliest: t.earliest}
	r := newGroupResults(t.everyone)
	answerable := t.answerable(r)
	a.Counters = t.counterFigures(r, answerable)
	for _, b := range t.breakdowns {
		a.Breakdowns = append(a.Breakdowns, t.breakdownFigures(b, r, answerable))
	}
	if t.eachSeries != nil {
		t.listSeries(&a, r, answerable, weights)
	}
	t.addSummaries(&a, r.results)
	if s := t.stretches[record.Counts]; s != nil {
		r.verdicts.NameAbsent(*s)
	}
	a.Absences = r.absences(t.query.End)
	a.Omissions = t.omissions
	return a
}

// answerable returns the counts and latencies that the filter allows, and can be applied to. It omits the others.
func (t *Tally) answerable(r *groupResults) []kindOfCounter {
	var all []kindOfCounter
	for _, c := range r.counters {
		all = append(all, kindOfCounter{kind: record.Counts, counter: c.Name})
	}
	for _, name := range r.timers {
		all = append(all, kindOfCounter{kind: record.Latency, counter: name})
	}
	return slices.DeleteFunc(all, func(of kindOfCounter) bool {
		if t.stretches[of.kind] == nil || !t.filter.allowsCounter(of.counter) {
			return true
		}
		if t.isSplitBy(r, of, t.filter.tags, t.filter.byStatus) {
			return false
		}
		t.omit(Omission{Kind: of.kind, Subject: of.counter, Cause: CannotFilter, Names: t.filter.seriesNames()})
		return true
	})
}

// isSplitBy reports whether any writer stores a counter by all of some tags at once, and by status if that is asked.
func (t *Tally) isSplitBy(r *groupResults, of kindOfCounter, tags []string, byStatus bool) bool {
	c, _ := r.counter(of.counter)
	hasClasses := of.kind == record.Counts && c.Web
	if byStatus && !hasClasses {
		return false
	}
	hasTags := func(split record.Topic) bool { return split.Kind == of.kind && split.SplitsBy(tags) }
	if len(tags) == 0 || slices.ContainsFunc(t.splits[of], hasTags) {
		return true
	}
	if t.query.Origin == record.Log {
		return slices.ContainsFunc(t.everyone.heard, func(w *coverage.Writer) bool {
			isListed := func(a record.Ability) bool { return !a.Assumed && hasTags(a.Topic) }
			return slices.ContainsFunc(w.Head.Abilities, isListed)
		})
	}
	// A counter that was idle is 0 under any filter, which is worth saying if it has had those tags.
	wasIdle := len(t.splits[of]) == 0
	return wasIdle && containsAll(t.query.Names.Tags[t.query.Origin][of.counter], tags)
}

func containsAll(list, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(list, name) })
}

// verdictOnTotal returns the coverage of all that passes the filter, of a counter in a stretch.
func (t *Tally) verdictOnTotal(r *groupResults, s coverage.Stretch, name string) coverage.Coverage {
	figure := coverage.Figure{Stretch: s, Series: series.Key(name), Tags: t.filter.tags}
	if len(t.filter.tags) == 0 {
		return r.verdicts.Of(figure)
	}
	selection := r.folds.selection(kindOfCounter{kind: s.Kind, counter: name}, t.filter.onlyValue)
	return r.verdicts.OfSelections(figure, []coverage.Selection{selection})[0]
}

func (t *Tally) counterFigures(r *groupResults, answerable []kindOfCounter) []Counter {
	// Steps have verdicts of their own, so that no host is named for each step.
	ofSteps := *r
	ofSteps.results = newResults(r.fleet)

	byName := map[string]*Counter{}
	for _, of := range answerable {
		c := byName[of.counter]
		if c == nil {
			listed, _ := r.counter(of.counter)
			c = &Counter{Name: of.counter, Web: listed.Web}
			byName[of.counter] = c
		}
		s := *t.stretches[of.kind]
		total := cmp.Or(t.totals[of.counter], new(amounts))
		r.fill(&c.Figures, s, c.Name, *total, t.verdictOnTotal(r, s, c.Name))
		if t.query.Steps > 0 {
			t.addSteps(c, &ofSteps, s)
		}
	}
	var counters []Counter
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		counters = append(counters, *byName[name])
	}
	return counters
}

func (t *Tally) addSteps(c *Counter, r *groupResults, whole coverage.Stretch) {
	d := t.division(whole.Kind)
	for i := range int(d.steps) {
		s := whole.Step(d.step(i))
		verdict := t.verdictOnTotal(r, s, c.Name)
		var f Figures
		if s.Kind == record.Counts {
			r.fill(&f, s, c.Name, amounts{counts: t.countsInStep(c.Name, i)}, verdict)
			c.CountSteps = append(c.CountSteps, *f.Count)
		} else {
			r.fill(&f, s, c.Name, amounts{durations: t.durationsInStep(c.Name, i)}, verdict)
			c.TimingSteps = append(c.TimingSteps, *f.Timing)
		}
	}
}

// tagsOf returns the tags that a breakdown's figures depend on: its own, and the filter's.
func (t *Tally) tagsOf(b *breakdown) []string { return sortedSet(slices.Concat(b.tags, t.filter.tags)) }

func (t *Tally) breakdownFigures(b *breakdown, everyone *groupResults, answerable []kindOfCounter) Breakdown {
	tags := t.tagsOf(b)
	names := tags
	if b.byStatus {
		names = append(slices.Clip(tags), question.Status)
	}
	var splittable []kindOfCounter
	for _, of := range answerable {
		leftOut := of.kind == record.Latency && (b.CountsOnly || b.FailingOnly)
		switch {
		case leftOut || !slices.Contains(b.Counters, of.counter):
		case t.isSplitBy(everyone, of, tags, b.byStatus):
			splittable = append(splittable, of)
		default:
			t.omit(Omission{Kind: of.kind, Subject: of.counter, Cause: CannotGroup, Names: names})
		}
	}
	if b.overflowed {
		t.omit(Omission{Kind: record.Counts, Cause: TooManyRows, Names: b.By})
	}
	result := Breakdown{By: b.By}
	for _, g := range b.groups {
		r := everyone
		if len(b.groups) > 1 || g.fleet.ExpectedHosts != everyone.fleet.ExpectedHosts {
			r = newGroupResults(g)
		}
		result.Rows = append(result.Rows, t.groupRows(b, g, r, splittable)...)
	}
	slices.SortFunc(result.Rows, func(x, y Row) int { return slices.Compare(x.Values, y.Values) })
	return result
}

// groupRows returns the rows of one group of hosts, with the figures that its writers have among some.
func (t *Tally) groupRows(b *breakdown, g *hostGroup, r *groupResults, figures []kindOfCounter) []Row {
	keys := b.listedRows(g, figures)
	rows := make([]Row, len(keys))
	for i, key := range keys {
		rows[i] = Row{Values: b.valuesOf(g, key), Figures: map[string]Figures{}}
	}
	for _, of := range figures {
		if !r.has(of) {
			continue
		}
		s := *t.stretches[of.kind]
		column := slices.Index(b.Counters, of.counter)
		for i, verdict := range t.verdictsOnRows(b, r, of, keys) {
			f := rows[i].Figures[of.counter]
			r.fill(&f, s, of.counter, g.rows[keys[i]][column], verdict)
			rows[i].Figures[of.counter] = f
		}
	}
	return rows
}

// listedRows returns the keys of a group's rows that have something in one of some figures.
// A group that is not split further has its one row in any case.
func (b *breakdown) listedRows(g *hostGroup, figures []kindOfCounter) []rowKey {
	if len(b.tags) == 0 && !b.byStatus {
		b.row(g, rowKey{})
		return []rowKey{{}}
	}
	var keys []rowKey
	for key, row := range g.rows {
		hasSome := func(of kindOfCounter) bool {
			sum := row[slices.Index(b.Counters, of.counter)]
			if of.kind == record.Latency {
				return sum.durations != nil
			}
			return sum.counts != ByClass{}
		}
		if slices.ContainsFunc(figures, hasSome) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (t *Tally) verdictsOnRows(b *breakdown, r *groupResults, of kindOfCounter, keys []rowKey) []coverage.Coverage {
	s := *t.stretches[of.kind]
	if len(b.tags) == 0 {
		return slices.Repeat([]coverage.Coverage{t.verdictOnTotal(r, s, of.counter)}, len(keys))
	}
	selections := make([]coverage.Selection, len(keys))
	for i, key := range keys {
		selections[i] = r.folds.selection(of, func(tag string) (string, bool) {
			if at := slices.Index(b.tags, tag); at >= 0 {
				return strings.Split(key.tags, valueSeparator)[at], true
			}
			return t.filter.onlyValue(tag)
		})
		// Under a filter on tags, "other" also has series that the filter would have left out.
		selections[i].Rest = key.tags == b.rest && len(t.filter.tags) == 0
	}
	figure := coverage.Figure{Stretch: s, Series: series.Key(of.counter), Tags: t.tagsOf(b)}
	return r.verdicts.OfSelections(figure, selections)
}
