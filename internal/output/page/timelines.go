package page

import (
	"time"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/output/page/chart"
	"github.com/trailcount/trailcount/internal/output/page/document"
	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/output/show"
)

func (p *fleetPart) trafficCharts(t *show.Traffic) []document.Chart {
	var requests, ratios []chart.Step
	for _, s := range t.Timeline {
		r := s.Requests
		step := p.step(s.Span, r.Missing)
		counts := statuses{all: r.Sum, sum2xx: r.Sum2xx, sum3xx: r.Sum3xx, sum4xx: r.Sum4xx, sum5xx: r.Sum5xx}
		requests = append(requests, statusStep(step, counts, s.Seconds))
		ratios = append(ratios, ratioStep(step, counts))
	}
	latency := p.timerChart("Latency", t.LatencyTimeline)
	switch {
	case latency.Absent == "":
	case len(p.view.Where) > 0:
		latency.Absent = "No latency is kept for this question."
	default:
		latency.Absent = durationAdvice
	}
	return []document.Chart{p.draw(statusChart(requests)), p.draw(ratioChart(ratios)), latency}
}

func (p *fleetPart) timerChart(title string, timeline []show.TimerStep) document.Chart {
	if len(timeline) == 0 {
		return absentChart(title, "No durations are kept for this chart.")
	}
	var steps []chart.Step
	for _, s := range timeline {
		steps = append(steps, latencyStep(p.step(s.Span, s.Missing), s.Durations))
	}
	return p.draw(latencyChart(title, steps))
}

func (p *fleetPart) counterChart(title string, c show.Counter) document.Chart {
	if len(c.Timeline) == 0 {
		return absentChart(title, "No history is kept for this chart.")
	}
	counter := chart.Chart{
		Title:  title,
		Kind:   chart.Bars,
		Unit:   chart.PerSecond,
		Series: []chart.Series{{Name: "from " + c.Origin, Style: "calm"}},
	}
	if isBytes(c.Name) {
		counter.Unit = chart.BytesPerSecond
	}
	for _, s := range c.Timeline {
		step := p.step(s.Span, s.Missing)
		rate := perSecond(s.Sum, s.Seconds)
		step.Values = []float64{rate}
		step.Reading = amount(c.Name, s.Sum) + " (" + screen.Rate(rate) + "/s)"
		counter.Steps = append(counter.Steps, orNothingKnown(step, s.Sum))
	}
	return p.draw(counter)
}

func absentChart(title, why string) document.Chart {
	return document.Chart{Drawing: chart.Drawing{Title: title}, Absent: why}
}

// draw points out the windows that the rest of the page is about.
func (p *fleetPart) draw(c chart.Chart) document.Chart {
	length := durationOf(p.site.windowOf(p.view))
	c.Asked = chart.Stretch{From: p.fleet.Time.Add(-length), To: p.fleet.Time}
	if before := p.fleet.Before; before != nil {
		c.Compared = chart.Stretch{From: before.Time.Add(-length), To: before.Time}
	}
	return document.Chart{Drawing: c.Draw()}
}

// step returns one that has no values yet.
func (p *fleetPart) step(span show.Span, missing int) chart.Step {
	step := chart.Step{Stretch: chart.Stretch{From: span.From, To: span.To}, Link: p.viewOf(span).URL()}
	switch {
	case missing > 0:
		step.State = chart.Incomplete
	case span.Seconds == 0:
		step.State = chart.Uncounted
	}
	return step
}

// viewOf returns the view whose window holds a step. It gives up what is not kept for that time.
func (p *fleetPart) viewOf(span show.Span) View {
	v := p.view.at(question.Instant(span.To))
	v.Expanded = ""
	length := span.To.Sub(span.From)
	isKept := !span.To.Before(p.fleet.Earliest)
	if !isKept || length > durationOf(p.site.windowOf(v)) {
		minutes := (length + time.Minute - 1) / time.Minute
		v.Window = window.Length(60 * minutes)
	}
	if span.To.Add(-v.Compare).Before(p.fleet.Earliest) {
		v.Compare = 0
	}
	return v
}
