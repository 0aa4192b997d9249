package show

import (
	"fmt"
	"slices"

	"github.com/trailcount/trailcount/internal/output/screen"
)

// figure is a column of numbers in a table of rows.
type figure struct {
	title    string
	optional bool
	// isKnown reports whether a row has the part that the figure is of.
	isKnown func(Row) bool
	// read returns the number as text, and how many are missing from it. The row's part is known.
	read func(Row) (number string, missing int)
	// aboutErrors makes the figure stand out in a row that is failing.
	aboutErrors bool
	of          side
}

// side says which of a pair's rows a figure is about.
type side int

const (
	nowSide side = iota
	beforeSide
	bothSides
)

func isCounted(r Row) bool  { return r.Requests != nil }
func isSized(r Row) bool    { return r.Bytes != nil }
func hasLatency(r Row) bool { return r.Latency != nil }

var (
	requestsFigure = figure{title: "REQUESTS", isKnown: isCounted, read: func(r Row) (string, int) {
		return screen.Count(r.Requests.Sum), r.Requests.Missing
	}}
	rateFigure = figure{title: "REQ/S", optional: true, isKnown: isCounted, read: func(r Row) (string, int) {
		return screen.Rate(r.Requests.Rate), r.Requests.Missing
	}}
	errorsFigure = figure{title: "5XX", aboutErrors: true, isKnown: isCounted, read: func(r Row) (string, int) {
		return screen.Count(r.Requests.Sum5xx), r.Requests.Missing
	}}
	ratioFigure = figure{title: "5XX%", aboutErrors: true, isKnown: isCounted, read: func(r Row) (string, int) {
		return screen.Percent(r.Requests.Sum5xx, r.Requests.Sum), r.Requests.Missing
	}}
	p50Figure = figure{title: "P50", isKnown: hasLatency, read: func(r Row) (string, int) {
		return percentile(r.Latency, r.Latency.P50)
	}}
	p99Figure = figure{title: "P99", isKnown: hasLatency, read: func(r Row) (string, int) {
		return percentile(r.Latency, r.Latency.P99)
	}}
	bytesFigure = figure{title: "BYTES", isKnown: isSized, read: func(r Row) (string, int) {
		return screen.Bytes(r.Bytes.Sum), r.Bytes.Missing
	}}
	timedFigure = figure{title: "COUNT", isKnown: hasLatency, read: func(r Row) (string, int) {
		return screen.Count(r.Latency.Count), r.Latency.Missing
	}}
	changeFigure = figure{title: "CHANGE", optional: true, isKnown: isCounted, of: bothSides}
)

var (
	plainFigures = []figure{requestsFigure, rateFigure, errorsFigure, ratioFigure, p50Figure, p99Figure, bytesFigure}

	comparedFigures = []figure{
		requestsFigure, requestsFigure.before(), changeFigure,
		errorsFigure.ifRoom(), errorsFigure.before().ifRoom(),
		ratioFigure, ratioFigure.before(),
		p99Figure, p99Figure.before(),
		p50Figure.ifRoom(), p50Figure.before().ifRoom(),
		bytesFigure.ifRoom(), bytesFigure.before().ifRoom(),
	}
)

func (f figure) before() figure {
	f.title = "BEFORE"
	f.of = beforeSide
	return f
}

func (f figure) ifRoom() figure {
	f.optional = true
	return f
}

func percentile(l *Latency, millis float64) (string, int) {
	if l.Count == 0 {
		return "-", 0
	}
	return screen.Millis(millis), l.Missing
}

// figuresOf returns the figures of traffic that some row has.
func (t *text) figuresOf(pairs []Pair) []figure {
	switch {
	case t.fleet.Before == nil:
		return knownIn(pairs, plainFigures)
	case t.fleet.isPartial || t.fleet.Before.isPartial:
		return knownIn(pairs, withRatesForChange(comparedFigures))
	}
	return knownIn(pairs, comparedFigures)
}

// withRatesForChange is for windows that were not counted equally long, so that their totals must differ.
func withRatesForChange(figures []figure) []figure {
	i := slices.IndexFunc(figures, func(f figure) bool { return f.title == changeFigure.title })
	return slices.Concat(figures[:i], []figure{rateFigure, rateFigure.before()}, figures[i+1:])
}

// withBefore follows each figure with its earlier self, if there is a comparison.
func (t *text) withBefore(figures ...figure) []figure {
	if t.fleet.Before == nil {
		return figures
	}
	var both []figure
	for _, f := range figures {
		both = append(both, f, f.before())
	}
	return both
}

func knownIn(pairs []Pair, figures []figure) []figure {
	return slices.DeleteFunc(slices.Clone(figures), func(f figure) bool {
		return !slices.ContainsFunc(pairs, func(p Pair) bool { return f.isKnown(p.Now) || f.isKnown(p.Before) })
	})
}

func columnsOf(figures []figure) []screen.Column {
	columns := make([]screen.Column, len(figures))
	for i, f := range figures {
		columns[i] = screen.Column{Title: f.title, Number: true, Optional: f.optional}
	}
	return columns
}

func (t *text) figureCells(figures []figure, pair Pair) []screen.Cell {
	cells := make([]screen.Cell, len(figures))
	for i, f := range figures {
		switch f.of {
		case nowSide:
			cells[i] = t.figureCell(f, pair.Now)
		case beforeSide:
			cells[i] = t.figureCell(f, pair.Before)
		case bothSides:
			cells[i] = t.changeCell(pair)
		}
	}
	return cells
}

func (t *text) figureCell(f figure, row Row) screen.Cell {
	if !f.isKnown(row) {
		return screen.Cell{Text: "-"}
	}
	cell := t.number(f.read(row))
	if f.aboutErrors && row.IsFailing() {
		cell.Style = screen.Bad
	}
	return cell
}

// changeCell has the change in the number of requests.
func (t *text) changeCell(pair Pair) screen.Cell {
	missing := known(pair.Now.Requests).Missing + known(pair.Before.Requests).Missing
	return t.number(Change(pair.Now.requests(), pair.Before.requests()), missing)
}

// Change returns how a count differs from the one before: +12%, -100%, or "new" if there was none.
func Change(now, before int64) string {
	switch {
	case now == before:
		return "0%"
	case before == 0:
		return "new"
	}
	return fmt.Sprintf("%+.0f%%", 100*(float64(now)/float64(before)-1))
}
