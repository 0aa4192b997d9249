package page

import (
	"fmt"
	"strings"

	"github.com/trailcount/trailcount/internal/output/page/chart"
	"github.com/trailcount/trailcount/internal/output/points"
	"github.com/trailcount/trailcount/internal/output/screen"
)

// The charts that a fleet and a report both have. Each function for a step fills in its values.

func statusChart(steps []chart.Step) chart.Chart {
	return chart.Chart{Title: "Requests", Kind: chart.Bars, Unit: chart.PerSecond, Steps: steps, Series: []chart.Series{
		{Name: "5xx", Style: "alarming"},
		{Name: "4xx", Style: "striped"},
		{Name: "2xx", Style: "calm"},
		{Name: "3xx", Style: "neutral"},
		{Name: "other", Style: "neutral pale"},
	}}
}

// statuses is a step's requests by class of status.
type statuses struct{ all, sum2xx, sum3xx, sum4xx, sum5xx int64 }

func statusStep(step chart.Step, s statuses, seconds int64) chart.Step {
	other := s.all - s.sum2xx - s.sum3xx - s.sum4xx - s.sum5xx
	for _, n := range []int64{s.sum5xx, s.sum4xx, s.sum2xx, s.sum3xx, other} {
		step.Values = append(step.Values, perSecond(n, seconds))
	}
	words := []string{fmt.Sprintf("%s (%s/s)", counted(s.all, "request"), screen.Rate(perSecond(s.all, seconds)))}
	for i, n := range []int64{s.sum2xx, s.sum3xx, s.sum4xx, s.sum5xx} {
		if n > 0 {
			words = append(words, fmt.Sprintf("%dxx %s", i+2, screen.Count(n)))
		}
	}
	step.Reading = strings.Join(words, ", ")
	return orNothingKnown(step, s.all)
}

func perSecond(n, seconds int64) float64 { return float64(n) / float64(max(seconds, 1)) }

// orNothingKnown keeps an incomplete step in which nothing was counted from reading as 0.
func orNothingKnown(step chart.Step, n int64) chart.Step {
	if step.State == chart.Incomplete && n == 0 {
		step.Values = nil
		step.Reading = "not known"
	}
	return step
}

func ratioChart(steps []chart.Step) chart.Chart {
	series := []chart.Series{{Name: "5xx", Style: "line alarming"}}
	return chart.Chart{Title: "Error ratio", Kind: chart.Lines, Unit: chart.Percent, Steps: steps, Series: series}
}

func ratioStep(step chart.Step, s statuses) chart.Step {
	step.Reading = "no requests"
	if s.all > 0 {
		step.Values = []float64{100 * float64(s.sum5xx) / float64(s.all)}
		step.Reading = fmt.Sprintf("%s, %s of %s",
			screen.Percent(s.sum5xx, s.all), screen.Count(s.sum5xx), counted(s.all, "request"))
	}
	return orNothingKnown(step, s.all)
}

func latencyChart(title string, steps []chart.Step) chart.Chart {
	return chart.Chart{Title: title, Kind: chart.Lines, Unit: chart.Milliseconds, Steps: steps, Series: []chart.Series{
		{Name: "p50", Style: "line dotted"},
		{Name: "p90", Style: "line thin"},
		{Name: "p99", Style: "line"},
	}}
}

func latencyStep(step chart.Step, d points.Durations) chart.Step {
	step.Reading = "nothing was timed"
	if d.Count > 0 {
		step.Values = []float64{d.P50, d.P90, d.P99}
		step.Reading = fmt.Sprintf("p50 %s, p90 %s, p99 %s, of %s",
			screen.Millis(d.P50), screen.Millis(d.P90), screen.Millis(d.P99), screen.Count(d.Count))
	}
	return orNothingKnown(step, d.Count)
}

// durationAdvice is for logs that have no latency.
const durationAdvice = "Latency needs each request's duration in the logs, " +
	"such as nginx's $request_time or Apache's %D."
