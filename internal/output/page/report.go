package page

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/output/page/chart"
	"github.com/trailcount/trailcount/internal/output/page/document"
	"github.com/trailcount/trailcount/internal/output/points"
	"github.com/trailcount/trailcount/internal/output/report"
	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/output/show"
)

// OfReport returns the page of some old logs. The report must have a timeline. The arguments are those that made it.
func OfReport(r *report.Report, arguments []string) *document.Document {
	part := document.Part{Question: reportQuestion(r), Notes: r.AllWarnings(), Legend: reportLegend(r)}
	part.Tone, part.Verdict = reportVerdict(r)
	for _, result := range r.Require {
		part.Notes = append(part.Notes, result.String())
	}
	charts := reportCharts(r)
	var chartsBefore []chart.Chart
	if r.Before != nil {
		chartsBefore = reportCharts(r.Before)
	}
	if r.Requests > 0 || r.Before != nil {
		section := document.Section{Figures: reportFigures(r), Charts: drawAlike(charts, chartsBefore)}
		part.Sections = append(part.Sections, section)
	}
	if len(chartsBefore) > 0 {
		title := question.FormatDuration(r.Question.Compare) + " before"
		part.Sections = append(part.Sections, document.Section{Title: title, Charts: drawAlike(chartsBefore, charts)})
	}
	part.Sections = append(part.Sections, document.Section{Shelves: reportShelves(r)})

	d := &document.Document{
		Title:   "Report · trailcount",
		Subject: "report",
		Status:  "Times are in " + r.Timezone,
		Parts:   []document.Part{part},
		Command: question.CommandLine(slices.Concat([]string{"trailcount", "report"}, arguments)),
	}
	if r.Requests > 0 {
		d.Title = r.First.Format(time.DateOnly) + " · " + d.Title
	}
	return d
}

func reportVerdict(r *report.Report) (document.Tone, string) {
	if r.Requests == 0 {
		return document.Warning, "No request in these logs is one that was asked about."
	}
	tone := document.Plain
	if len(r.AllWarnings()) > 0 {
		tone = document.Warning
	}
	failed := "none"
	if n := r.Status.ServerErrors; n > 0 {
		failed = fmt.Sprintf("%s (%s)", screen.Count(n), screen.Percent(n, r.Requests))
	}
	return tone, fmt.Sprintf("%s, %s with 5xx. The busiest minute was %s, with %s.", counted(r.Requests, "request"),
		failed, r.BusiestMinute.Start.Format("2006-01-02 15:04"), screen.Count(r.BusiestMinute.Requests))
}

func reportQuestion(r *report.Report) string {
	var clauses []string
	if !r.Since.IsZero() {
		clauses = append(clauses, "since "+r.Since.Format(time.DateTime))
	}
	if !r.Until.IsZero() {
		clauses = append(clauses, "until "+r.Until.Format(time.DateTime))
	}
	if len(clauses) == 0 && r.Requests > 0 {
		clauses = append(clauses, "from "+r.First.Format(time.DateTime)+" to "+r.Last.Format(time.DateTime))
	}
	if rest := r.Question.Sentence(); rest != "" {
		clauses = append(clauses, rest)
	}
	return capitalized(strings.Join(clauses, ", "))
}

func reportLegend(r *report.Report) []string {
	lines := fmt.Sprintf("Lines: %s read, %s rejected, %s excluded, %s left out by --where, %s outside the span.",
		screen.Count(r.Lines.Read), screen.Count(r.Lines.Rejected), screen.Count(r.Lines.Excluded),
		screen.Count(r.Lines.Filtered), screen.Count(r.Lines.Outside))
	if r.LatencyExcluded == 0 {
		return []string{lines}
	}
	return []string{lines, "Latency leaves out " + counted(r.LatencyExcluded, "long-lived request") + "."}
}

// reportMeasure is one kind of number that a report's totals can have.
type reportMeasure struct {
	title string
	// read returns a cell with [noNumber] if the totals do not have it.
	read func(*report.Totals) document.Cell
}

func countCell(n int64) document.Cell { return document.Cell{Text: screen.Count(n), Rank: float64(n)} }

func percentileCell(t *report.Totals, of func(*report.Latency) float64) document.Cell {
	if t.Latency == nil {
		return document.Cell{Text: noNumber}
	}
	return document.Cell{Text: screen.Millis(of(t.Latency)), Rank: of(t.Latency)}
}

var (
	reportRequests = reportMeasure{title: "Requests", read: func(t *report.Totals) document.Cell {
		return countCell(t.Requests)
	}}
	reportErrors = reportMeasure{title: "5xx", read: func(t *report.Totals) document.Cell {
		return countCell(t.Status.ServerErrors)
	}}
	reportRatio = reportMeasure{title: "5xx %", read: func(t *report.Totals) document.Cell {
		if t.Requests == 0 {
			return document.Cell{Text: noNumber}
		}
		failed := t.Status.ServerErrors
		cell := document.Cell{Text: screen.Percent(failed, t.Requests), Rank: float64(failed) / float64(t.Requests)}
		if cell.Rank >= show.FailingRatio {
			cell.Tone = document.Bad
		}
		return cell
	}}
	reportP50 = reportMeasure{title: "p50", read: func(t *report.Totals) document.Cell {
		return percentileCell(t, func(l *report.Latency) float64 { return l.P50 })
	}}
	reportP99 = reportMeasure{title: "p99", read: func(t *report.Totals) document.Cell {
		return percentileCell(t, func(l *report.Latency) float64 { return l.P99 })
	}}
	reportBytes = reportMeasure{title: "Bytes", read: func(t *report.Totals) document.Cell {
		if t.Bytes == nil {
			return document.Cell{Text: noNumber}
		}
		return document.Cell{Text: screen.Bytes(*t.Bytes), Rank: float64(*t.Bytes)}
	}}
)

func reportFigures(r *report.Report) []document.Figure {
	figure := func(name string, m reportMeasure, detail string) document.Figure {
		f := document.Figure{Name: name, Cell: m.read(&r.Totals), Detail: detail}
		if r.Before != nil {
			f.Before = was(m.read(&r.Before.Totals).Text)
		}
		return f
	}
	timed := "not in the logs"
	if r.Latency != nil {
		timed = "of " + screen.Count(r.Latency.Count) + " timed"
	}
	clients := document.Figure{Name: "Distinct clients", Cell: document.Cell{Text: clientsText(r)}}
	if r.Before != nil {
		clients.Before = was(clientsText(r.Before))
	}
	return []document.Figure{
		figure("Requests", reportRequests, screen.Count(r.Status.ClientErrors)+" with 4xx"),
		figure("Error ratio", reportRatio, screen.Count(r.Status.ServerErrors)+" with 5xx"),
		figure("p50", reportP50, timed),
		figure("p99", reportP99, timed),
		figure("Bytes", reportBytes, ""),
		clients,
	}
}

func clientsText(r *report.Report) string {
	if r.Distinct.Client == nil {
		return noNumber
	}
	return r.Distinct.ClientText()
}

// reportCharts returns three, or none if there is no request. That of latency may have no steps.
func reportCharts(r *report.Report) []chart.Chart {
	if len(r.Timeline.Steps) == 0 {
		return nil
	}
	var requests, ratios, latencies []chart.Step
	for _, s := range r.Timeline.Steps {
		// The logs cover only a part of the first step and of the last.
		from := latest(s.Start, r.First)
		to := earliest(s.Start.Add(time.Duration(r.Timeline.StepSeconds)*time.Second), r.Last.Add(time.Second))
		step := chart.Step{Stretch: chart.Stretch{From: from, To: to}}
		counts := statuses{
			all:    s.Requests,
			sum2xx: s.Status.Successful,
			sum3xx: s.Status.Redirected,
			sum4xx: s.Status.ClientErrors,
			sum5xx: s.Status.ServerErrors,
		}
		var durations points.Durations
		if s.Latency != nil {
			durations = s.Latency.Durations
		}
		requests = append(requests, statusStep(step, counts, to.Unix()-from.Unix()))
		ratios = append(ratios, ratioStep(step, counts))
		latencies = append(latencies, latencyStep(step, durations))
	}
	if r.Latency == nil {
		latencies = nil
	}
	return []chart.Chart{statusChart(requests), ratioChart(ratios), latencyChart("Latency", latencies)}
}

// drawAlike gives each chart the same axis as the one that it is compared with, if there is one.
func drawAlike(charts, others []chart.Chart) []document.Chart {
	var drawn []document.Chart
	for i, c := range charts {
		if len(others) > 0 {
			c.Reach = others[i].Highest()
		}
		if len(c.Steps) == 0 {
			drawn = append(drawn, absentChart(c.Title, durationAdvice))
		} else {
			drawn = append(drawn, document.Chart{Drawing: c.Draw()})
		}
	}
	return drawn
}

func latest(times ...time.Time) time.Time   { return slices.MaxFunc(times, time.Time.Compare) }
func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
