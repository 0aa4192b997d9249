package sums

import (
	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
)

// An adder forgets the series and layouts that it has met once they are this many.
const maxRememberedColumns = 200_000

// Adder adds pages to a tally. Each goroutine needs its own.
//
// It first sums a writer's pages by series, and then adds each series to the tally's rows.
// So a page is decoded once, however many groupings there are.
type Adder struct {
	tally *Tally

	series     map[kindOfSeries]*seriesSum
	layouts    map[kindOfColumns][]summedColumn
	remembered int // columns in layouts
	// touched are the series that have had something since they were last added to the tally.
	touched []*seriesSum
	folds   folds

	// These stay with the adder until the answer is put together.
	steps     map[string]*steps // by counter
	summaries map[record.Topic]summary.Summary

	scratch []int64
	encoded []byte
}

type kindOfSeries struct {
	kind record.Kind
	key  series.Key
}

type kindOfColumns struct {
	kind record.Kind
	list record.ColumnList
}

// summedColumn is where a page's column adds to.
type summedColumn struct {
	sum   *seriesSum
	class series.Class
}

// seriesSum is what the query makes of one series of one kind, and the current writer's sum of it.
type seriesSum struct {
	kindOfSeries
	counter, route string
	split          record.Topic
	folded         bool
	// passes is set if the filter allows it. Only then does it have steps, and a target in each breakdown.
	passes  bool
	targets []target
	steps   *steps

	amounts
	touched bool
	// noted is set once the tally knows of its split and route.
	noted bool
}

// NewAdder returns another adder. Top items have the same bounds each time
// only if the same adders, in the same order, are given the same pages.
func (t *Tally) NewAdder() *Adder {
	a := &Adder{
		tally:     t,
		series:    map[kindOfSeries]*seriesSum{},
		layouts:   map[kindOfColumns][]summedColumn{},
		steps:     map[string]*steps{},
		summaries: map[record.Topic]summary.Summary{},
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.adders = append(t.adders, a)
	return a
}

// Add adds those of a writer's pages that the tally needs, and keeps none. The pages may also be the sum
// of several writers', unless the tally tells hosts apart. One that is unusable is lacking, and is the error.
func (a *Adder) Add(writer record.WriterID, pages []*record.Page) error {
	m := a.tally.members[writer]
	if m == nil {
		return nil
	}
	var failure error
	for _, page := range pages {
		if !a.tally.Needs(page.ID) {
			continue
		}
		if err := a.addPage(page); err != nil {
			a.tally.Lack(writer, page.ID)
			failure = err
		}
	}
	a.flush(m)
	if a.remembered > maxRememberedColumns {
		clear(a.series)
		clear(a.layouts)
		a.remembered = 0
	}
	return failure
}

func (a *Adder) addPage(page *record.Page) error {
	switch kind := page.ID.Kind; {
	case kind == record.Folds:
		return a.addFolds(page)
	case isMergedAfresh(kind):
		return a.addSummaries(page)
	}
	layout, err := a.layoutOf(page)
	if err != nil {
		return err
	}
	if page.ID.Kind == record.Counts {
		a.addCounts(page, layout)
	} else {
		a.addLatency(page, layout)
	}
	return nil
}

func (a *Adder) layoutOf(page *record.Page) ([]summedColumn, error) {
	list := kindOfColumns{kind: page.ID.Kind, list: page.ColumnList()}
	layout, known := a.layouts[list]
	if known {
		return layout, nil
	}
	columns, err := page.Columns()
	if err != nil {
		return nil, err
	}
	layout = make([]summedColumn, len(columns))
	for i, c := range columns {
		layout[i] = summedColumn{sum: a.sumOf(kindOfSeries{kind: list.kind, key: c.Series}), class: c.Class}
	}
	a.layouts[list] = layout
	a.remembered += len(layout)
	return layout, nil
}

func (a *Adder) sumOf(of kindOfSeries) *seriesSum {
	if known := a.series[of]; known != nil {
		return known
	}
	key := of.key
	s := &seriesSum{
		kindOfSeries: of,
		counter:      key.Counter(),
		route:        tagValue(key, series.Route),
		split:        record.Topic{Kind: of.kind}.ByTags(key),
		folded:       key.Tagged() && key.IsFolded(),
		passes:       a.tally.filter.allowsSeries(key),
	}
	a.series[of] = s
	if !s.passes {
		return s
	}
	for _, b := range a.tally.breakdowns {
		s.targets = append(s.targets, b.targetOf(key))
	}
	if a.steps[s.counter] == nil {
		a.steps[s.counter] = new(steps)
	}
	s.steps = a.steps[s.counter]
	return s
}

func (a *Adder) touch(s *seriesSum) {
	if !s.touched {
		s.touched = true
		a.touched = append(a.touched, s)
	}
}

func (a *Adder) addCounts(page *record.Page, layout []summedColumn) {
	division := a.tally.division(record.Counts)
	classes := &a.tally.filter.classes
	for step, rows := range division.rowsOf(page) {
		for i, n := range sumRows(page, rows.first, rows.end, &a.scratch) {
			if n == 0 {
				continue
			}
			s := layout[i].sum
			class := layout[i].class
			a.touch(s)
			if !s.passes || !classes[class] {
				continue
			}
			s.counts[class] = counter.Plus(s.counts[class], n)
			if a.tally.query.Steps > 0 {
				s.steps.addCount(division, step, class, n)
			}
		}
	}
}

func (a *Adder) addLatency(page *record.Page, layout []summedColumn) {
	division := a.tally.division(record.Latency)
	step := division.stepAt(page.ID.Start)
	for i, encoded := range page.Summaries() {
		s := layout[i].sum
		a.touch(s)
		if !s.passes || len(encoded) == 0 {
			continue
		}
		s.add(addition{durations: encoded})
		if a.tally.query.Steps > 0 {
			s.steps.addDurations(division, step, encoded)
		}
	}
}

func (a *Adder) addFolds(page *record.Page) error {
	columns, err := page.Columns()
	if err != nil {
		return err
	}
	for _, kind := range []record.Kind{record.Counts, record.Latency} {
		if !a.tally.hasFoldsFor(kind, page.ID) {
			continue
		}
		rows := rowsIn(page, a.tally.stretches[kind].Span)
		for i, n := range sumRows(page, rows.first, rows.end, &a.scratch) {
			a.folds.count(kind, columns[i], n)
		}
	}
	return nil
}

func (a *Adder) addSummaries(page *record.Page) error {
	columns, err := page.Columns()
	if err != nil {
		return err
	}
	for i, encoded := range page.Summaries() {
		topic := record.Topic{Kind: page.ID.Kind, Detail: string(columns[i].Series)}
		if !a.tally.canFilterSummary(topic) {
			continue
		}
		if a.summaries[topic] == nil {
			a.summaries[topic] = summary.New(topic.Kind)
		}
		a.summaries[topic].Merge(encoded)
	}
	return nil
}

// flush adds a writer's sums to the tally, and empties them.
func (a *Adder) flush(m *member) {
	t := a.tally
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range a.touched {
		t.noteSeries(m, s)
		switch {
		case s.counts != ByClass{}:
			t.add(m, s, addition{counts: s.counts})
			s.counts = ByClass{}
		case s.durations != nil:
			a.encoded = s.durations.AppendTo(a.encoded[:0])
			t.add(m, s, addition{durations: a.encoded})
			s.durations.Within = s.durations.Within[:0] // the next writer may have other thresholds
			s.durations.Reset()
		}
		s.touched = false
	}
	a.touched = a.touched[:0]
	m.folds.absorb(a.folds)
	a.folds = folds{}
}
