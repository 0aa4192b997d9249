package report

import (
	"cmp"
	"fmt"

	"github.com/trailcount/trailcount/internal/buckets/question"
)

// measure returns a figure of the span, and any reason not to trust it.
func (t *tally) measure(figure question.Figure, found *findings) question.Measured {
	var m question.Measured
	switch figure {
	case question.Requests:
		m.Value = new(float64(t.total.requests()))
	case question.Rate:
		m = t.rate()
	case question.ErrorRatio:
		m = t.errorRatio()
	case question.Bytes:
		m = t.bytes()
	default:
		m = t.percentile(figure.Permille())
	}
	m.Doubt = cmp.Or(m.Doubt, found.doubt(t.plan))
	return m
}

// doubt says why no figure at all can be trusted, or is empty.
func (f *findings) doubt(p *plan) string {
	if len(p.Unread) > 0 {
		return "there is no file to read for " + p.Unread[0]
	}
	if f.lost > 0 {
		return plural(f.lost, "request") + " could not be read"
	}
	if f.hasSuspectRun {
		return plural(f.rejected, "line") + " were rejected, many of them in a row"
	}
	if unseen := f.unseen(p); len(unseen) > 0 {
		return fmt.Sprintf("no line has a value for %s", unseen[0].Name.Name)
	}
	return ""
}

// rate is over the span that was asked for. Where that has no limit, the first or the last request sets one.
func (t *tally) rate() question.Measured {
	requests := t.total.requests()
	if requests == 0 {
		return question.Measured{Value: new(0.0)}
	}
	afterLast := t.last + 1
	afterNow := max(t.plan.Now.Unix(), afterLast)
	until := afterLast
	if t.span.EndsNow {
		until = afterNow
	} else if t.span.Until != 0 {
		until = min(t.span.Until, afterNow)
	}
	since := cmp.Or(t.span.Since, t.first)
	return question.Measured{Value: new(float64(requests) / float64(until-since))}
}

func (t *tally) errorRatio() question.Measured {
	totals := t.total.totals(false)
	switch totals.Requests {
	case 0:
		return question.Measured{Doubt: "there are no requests"}
	case totals.Status.Other:
		return question.Measured{Doubt: "no request has a status"}
	}
	return question.Measured{Value: new(float64(totals.Status.ServerErrors) / float64(totals.Requests))}
}

func (t *tally) bytes() question.Measured {
	if !t.hasSizes() {
		return question.Measured{Doubt: "the logs have no sizes"}
	}
	m := question.Measured{Value: new(float64(t.total.bytes))}
	if t.notes.sizeless > 0 {
		m.Doubt = "some lines are in a format with no size"
	}
	return m
}

func (t *tally) percentile(permille int64) question.Measured {
	if t.total.latency == nil {
		return question.Measured{Doubt: "no request has a duration"}
	}
	m := question.Measured{Value: new(t.total.latency.PercentileMillis(permille))}
	if t.notes.longestUntimedRun > maxUntimed {
		m.Doubt = "some lines are in a format with no duration"
	}
	return m
}
