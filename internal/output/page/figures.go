package page

import (
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/output/page/document"
	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/output/show"
)

const (
	// noNumber stands where there is none. It is never a 0.
	noNumber   = "–"
	mayBeWrong = "*"
	notKept    = "not kept for this question"
)

// measure is one kind of number that a row can have.
type measure struct {
	title   string
	order   show.Order
	isMinor bool
	// aboutErrors makes it stand out in a row that is failing.
	aboutErrors bool
	// read returns the number as text and how many are missing from it, or "" if the row does not have it.
	read func(show.Row) (number string, missing int)
}

func ofRequests(text func(*show.Requests) string) func(show.Row) (string, int) {
	return func(r show.Row) (string, int) {
		if r.Requests == nil {
			return "", 0
		}
		return text(r.Requests), r.Requests.Missing
	}
}

func ofLatency(text func(*show.Latency) string) func(show.Row) (string, int) {
	return func(r show.Row) (string, int) {
		if r.Latency == nil || r.Latency.Count == 0 {
			return "", 0
		}
		return text(r.Latency), r.Latency.Missing
	}
}

func errorRatio(r *show.Requests) string {
	if r.Sum == 0 {
		return ""
	}
	return screen.Percent(r.Sum5xx, r.Sum)
}

var (
	requestsMeasure = measure{
		title: "Requests", order: show.ByRequests,
		read: ofRequests(func(r *show.Requests) string { return screen.Count(r.Sum) }),
	}
	errorsMeasure = measure{
		title: "5xx", order: show.ByErrors, isMinor: true, aboutErrors: true,
		read: ofRequests(func(r *show.Requests) string { return screen.Count(r.Sum5xx) }),
	}
	ratioMeasure = measure{title: "5xx %", order: show.ByRatio, aboutErrors: true, read: ofRequests(errorRatio)}
	p50Measure   = measure{
		title: "p50", order: show.ByP50, isMinor: true,
		read: ofLatency(func(l *show.Latency) string { return screen.Millis(l.P50) }),
	}
	p99Measure = measure{
		title: "p99", order: show.ByP99,
		read: ofLatency(func(l *show.Latency) string { return screen.Millis(l.P99) }),
	}
	timedMeasure = measure{
		title: "Count",
		read:  ofLatency(func(l *show.Latency) string { return screen.Count(l.Count) }),
	}
	bytesMeasure = measure{title: "Bytes", order: show.ByBytes, isMinor: true, read: func(r show.Row) (string, int) {
		if r.Bytes == nil {
			return "", 0
		}
		return screen.Bytes(r.Bytes.Sum), r.Bytes.Missing
	}}

	trafficMeasures = []measure{requestsMeasure, errorsMeasure, ratioMeasure, p50Measure, p99Measure, bytesMeasure}
)

// totalMeasure is that of an application's counter, whose total is in a row's Requests.
func totalMeasure(counter string) measure {
	return measure{title: "Total", read: ofRequests(func(r *show.Requests) string { return amount(counter, r.Sum) })}
}

func isBytes(counter string) bool { return strings.Contains(counter, "bytes") }

func amount(counter string, n int64) string {
	if isBytes(counter) {
		return screen.Bytes(n)
	}
	return screen.Count(n)
}

// knownIn returns the measures that some row has.
func knownIn(pairs []show.Pair, measures ...measure) []measure {
	return slices.DeleteFunc(slices.Clone(measures), func(m measure) bool {
		return !slices.ContainsFunc(pairs, func(pair show.Pair) bool {
			now, _ := m.read(pair.Now)
			before, _ := m.read(pair.Before)
			return now != "" || before != ""
		})
	})
}

// number returns the cell for a number, which has a star if it may be wrong.
func (p *fleetPart) number(number string, missing int) document.Cell {
	switch {
	case number == "":
		return document.Cell{Text: noNumber}
	case missing == 0:
		return document.Cell{Text: number}
	}
	p.legend[mayBeWrong] = true
	return document.Cell{Text: number + mayBeWrong, Tone: document.Warning}
}

// compared returns a cell with another under it, if the question compares.
func (p *fleetPart) compared(now, before document.Cell) document.Cell {
	if p.fleet.Before != nil {
		now.Before = was(before.Text)
	}
	return now
}

func was(text string) string { return "was " + text }

func (p *fleetPart) cell(m measure, pair show.Pair) document.Cell {
	cell := p.compared(p.number(m.read(pair.Now)), p.number(m.read(pair.Before)))
	if m.aboutErrors && pair.Now.IsFailing() {
		cell.Tone = document.Bad
	}
	return cell
}

func (p *fleetPart) figures(t, before *show.Traffic) []document.Figure {
	total := show.Pair{Now: t.Total, Before: before.Total}
	requests := document.Figure{Name: "Requests", Cell: p.cell(requestsMeasure, total)}
	ratio := document.Figure{Name: "Error ratio", Cell: p.cell(ratioMeasure, total)}
	if counts := t.Total.Requests; counts != nil {
		requests.Detail = p.number(screen.Rate(counts.Rate), counts.Missing).Text + " a second"
		ratio.Detail = p.number(screen.Count(counts.Sum5xx), counts.Missing).Text + " with 5xx"
	}
	latency := p.latencyDetail(t)
	return []document.Figure{
		requests,
		ratio,
		{Name: "p50", Cell: p.cell(p50Measure, total), Detail: latency},
		{Name: "p99", Cell: p.cell(p99Measure, total), Detail: latency},
		{Name: "Bytes", Cell: p.cell(bytesMeasure, total), Detail: "in " + p.fleet.Window},
		p.distinctFigure(t.Distinct, before.Distinct),
	}
}

func (p *fleetPart) latencyDetail(t *show.Traffic) string {
	latency := t.Total.Latency
	switch {
	case latency == nil && len(t.LatencyTimeline) == 0 && len(p.view.Where) == 0:
		return "not in the logs"
	case latency == nil:
		return notKept
	case latency.Time.Before(p.fleet.Time):
		return upTo(latency.Time)
	}
	return "of " + screen.Count(latency.Count) + " timed"
}

func upTo(t time.Time) string { return "up to " + t.Format(time.TimeOnly) }

// distinctFigure is about clients or, if those are not counted, whatever is.
func (p *fleetPart) distinctFigure(now, before []show.Distinct) document.Figure {
	if len(now) == 0 {
		figure := document.Figure{Name: "Distinct clients", Cell: p.number("", 0), Detail: notKept}
		if len(p.view.Where) == 0 && p.view.At.IsNow() {
			figure.Detail = "needs --distinct client"
		}
		return figure
	}
	d := now[max(slices.IndexFunc(now, func(d show.Distinct) bool { return d.By == "client" }), 0)]
	earlier := p.number("", 0)
	if i := slices.IndexFunc(before, func(b show.Distinct) bool { return b.By == d.By }); i >= 0 {
		earlier = p.number(screen.Count(before[i].Count), before[i].Missing)
	}
	name := "Distinct values of " + d.By
	if d.By == "client" {
		name = "Distinct clients"
	}
	cell := p.compared(p.number(screen.Count(d.Count), d.Missing), earlier)
	return document.Figure{Name: name, Cell: cell, Detail: "estimate, " + upTo(d.Time)}
}
