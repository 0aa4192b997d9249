package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/output/points"
	"github.com/trailcount/trailcount/internal/output/screen"
)

// comparedSections are the screen of a report that compares.
func (r *Report) comparedSections(s screen.Screen, counter int) []section {
	earlier := question.FormatDuration(r.Question.Compare) + " earlier"
	heading := slices.Concat(
		r.whereLines(s),
		labelled(s, "span", r.limitsText()),
		labelled(s, "before", r.Before.limitsText(), earlier),
		labelled(s, "lines", r.Lines.parts()...),
	)
	sections := []section{heading, s.Table(r.comparedTotals())}
	if len(r.Changes.Rows) > 0 {
		sections = append(sections, s.Table(r.comparedRows()))
	}

	anyRange := false
	for _, ranking := range slices.Backward(r.Changes.Top) { // routes, paths, clients
		items := ranking.Of(counter)
		logsLackIt := len(items) == 1 && items[0].Now.IsPlaceholder() && items[0].Now.Sum == r.Whole(counter)
		if len(items) == 0 || logsLackIt {
			continue
		}
		table, hasRange := comparedItems(ranking.By, items, counter)
		sections = append(sections, s.Table(table))
		anyRange = anyRange || hasRange
	}
	if anyRange {
		sections = append(sections, s.Paragraph(screen.Dim, rangeNote+" The change is then the least that is certain."))
	}
	return sections
}

// limitsText returns the span that was asked for, which has a beginning.
func (r *Report) limitsText() string {
	if r.Until.IsZero() {
		return fmt.Sprintf("from %s %s on", r.Since.Format(time.DateTime), r.Timezone)
	}
	return r.spanText(r.Since, r.Until, r.Until.Unix()-r.Since.Unix())
}

func (r *Report) comparedTotals() screen.Table {
	now := &r.Totals
	before := &r.Before.Totals
	t := screen.Table{Columns: []screen.Column{
		{Title: "TOTAL"},
		{Title: "SPAN", Number: true},
		{Title: "BEFORE", Number: true},
		{Title: "CHANGE", Number: true},
	}}
	addAmounts := func(name string, text func(int64) string, now, before int64) {
		t.Add(name, text(now), text(before), relativeChange(float64(now), float64(before)))
	}

	addAmounts("requests", screen.Count, now.Requests, before.Requests)
	if now.Bytes != nil && before.Bytes != nil {
		addAmounts("bytes", screen.Bytes, *now.Bytes, *before.Bytes)
	}
	for class, n := range now.Status.List() {
		earlier := before.Status.List()[class]
		if n > 0 || earlier > 0 {
			addAmounts(ClassNames[class], screen.Count, n, earlier)
		}
	}
	t.Add("error ratio", now.errorRatioText(), before.errorRatioText())
	addLatencies(&t, now.Latency, before.Latency)
	if r.Distinct.Client != nil && r.Before.Distinct.Client != nil {
		change := relativeChange(float64(*r.Distinct.Client), float64(*r.Before.Distinct.Client))
		t.Add("clients", r.Distinct.ClientText(), r.Before.Distinct.ClientText(), change)
	}
	return t
}

func addLatencies(t *screen.Table, now, before *Latency) {
	if now == nil && before == nil {
		return
	}
	text := func(l *Latency, i int) string {
		if l == nil {
			return "-"
		}
		return screen.Millis(l.Millis()[i])
	}
	for i := range points.DurationFields {
		change := ""
		if now != nil && before != nil {
			change = relativeChange(now.Millis()[i], before.Millis()[i])
		}
		t.Add(durationName(i), text(now, i), text(before, i), change)
	}
}

func (t *Totals) errorRatioText() string { return screen.Percent(t.Status.ServerErrors, t.Requests) }

func (t *Totals) p99Text() string {
	if t.Latency == nil {
		return ""
	}
	return screen.Millis(t.Latency.P99)
}

// relativeChange returns one such as +12.5% or -100.0%, and "new" for a rise from nothing.
func relativeChange(now, before float64) string {
	switch {
	case now == before:
		return "0%"
	case before == 0:
		return "new"
	}
	return fmt.Sprintf("%+.1f%%", 100*(now-before)/before)
}

// signedAmount returns a change in one of [summary.TopCounters].
func signedAmount(counter int, change int64) string {
	switch {
	case change > 0:
		return "+" + amountText(counter, change)
	case change < 0:
		return "-" + amountText(counter, -change)
	}
	return "0"
}

func (r *Report) comparedRows() screen.Table {
	t := screen.Table{Columns: append(r.nameColumns(),
		screen.Column{Title: "REQUESTS", Number: true},
		screen.Column{Title: "BEFORE", Number: true},
		screen.Column{Title: "CHANGE", Number: true},
		screen.Column{Title: "5XX", Number: true, Optional: true},
		screen.Column{Title: "5XX BEFORE", Number: true, Optional: true},
		screen.Column{Title: "P99", Number: true, Optional: true},
		screen.Column{Title: "P99 BEFORE", Number: true, Optional: true},
		screen.Column{Title: strings.ToUpper(string(r.Per)) + " BEFORE", Optional: true},
	)}
	for _, c := range r.Changes.Rows {
		change := signedAmount(byRequests, c.Now.Requests-c.Before.Requests)
		if c.Now.PartlyFolded || c.Before.PartlyFolded {
			change = "?"
		}
		cells := append(r.names(&c.Now), c.Now.requestsText(), c.Before.requestsText(), change)
		cells = append(cells, screen.Count(c.Now.Status.ServerErrors), screen.Count(c.Before.Status.ServerErrors))
		t.Add(append(cells, c.Now.p99Text(), c.Before.p99Text(), c.Before.Period)...)
	}
	return t
}

func comparedItems(by string, items []ItemChange, counter int) (table screen.Table, hasRange bool) {
	table.Columns = []screen.Column{
		{Title: strings.ToUpper(summary.TopCounters[counter]), Number: true},
		{Title: "BEFORE", Number: true},
		{Title: "CHANGE", Number: true},
		{Title: strings.ToUpper(by)},
	}
	for _, c := range items {
		now, nowIsRange := c.Now.SumText(counter)
		before, beforeIsRange := c.Before.SumText(counter)
		hasRange = hasRange || nowIsRange || beforeIsRange
		table.Add(now, before, signedAmount(counter, c.Least()), c.Now.Item)
	}
	return table, hasRange
}
