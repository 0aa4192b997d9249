package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/output/points"
	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/source/route"
)

const (
	chartRows   = 4
	minuteStamp = "2006-01-02 15:04"
)

// WriteText writes the report for a person: the totals, and then the table or the
// chart. Top items are ranked by one of [summary.TopCounters].
func (r *Report) WriteText(out io.Writer, s screen.Screen, counter int) error {
	sections := [][]string{r.summary(s)}
	if len(r.Rows) > 0 {
		sections = append(sections, s.Table(r.table()))
	} else if len(r.Chart.Steps) > 1 {
		sections = append(sections, r.Chart.draw(s))
	}
	sections = append(sections, r.rankings(s, counter)...)
	var warnings []string
	for _, warning := range r.Warnings {
		warnings = append(warnings, s.Paragraph(screen.Warning, warning)...)
	}
	var text []string
	for _, lines := range append(sections, warnings) {
		if len(lines) > 0 {
			text = append(text, strings.Join(lines, "\n")+"\n")
		}
	}
	_, err := io.WriteString(out, strings.Join(text, "\n"))
	return err
}

func (r *Report) summary(s screen.Screen) (lines []string) {
	const labelWidth = 10
	rest := s
	if s.Width > 2*labelWidth {
		rest.Width -= labelWidth
	}
	add := func(label string, parts ...string) {
		for _, line := range rest.Paragraph(screen.Plain, strings.Join(parts, ", ")) {
			lines, label = append(lines, s.Line(screen.Bold, fmt.Sprintf("%-*s", labelWidth, label))+line), ""
		}
	}
	if r.Requests > 0 {
		add("span", fmt.Sprintf("%s to %s %s (%s)", r.First.Format(time.DateTime), r.Last.Format(time.DateTime), r.Timezone, screen.Seconds(r.Last.Unix()-r.First.Unix()+1)))
		add("requests", screen.Count(r.Requests))
		if r.Bytes == nil {
			add("bytes", "not in the log's format")
		} else {
			add("bytes", fmt.Sprintf("%s (%s)", screen.Count(*r.Bytes), screen.Bytes(*r.Bytes)))
		}
		add("status", r.classes()...)
		if l := r.Latency; l != nil {
			add("latency", l.percentiles()...)
			if shares := l.shares(r.Requests); len(shares) > 0 {
				add("", shares...)
			}
		}
		add("busiest", fmt.Sprintf("minute %s with %s", r.BusiestMinute.Start.Format(minuteStamp+" MST"), plural(r.BusiestMinute.Requests, "request")))
		add("", fmt.Sprintf("hour from %s with %s", r.BusiestHour.Start.Format(minuteStamp+" MST"), plural(r.BusiestHour.Requests, "request")))
	}
	parts := []string{screen.Count(r.Lines.Read) + " read", screen.Count(r.Lines.Rejected) + " rejected"}
	if r.Lines.Excluded > 0 {
		parts = append(parts, screen.Count(r.Lines.Excluded)+" excluded")
	}
	if r.Lines.Outside > 0 {
		parts = append(parts, screen.Count(r.Lines.Outside)+" outside --since and --until")
	}
	add("lines", parts...)
	return lines
}

func (r *Report) classes() (parts []string) {
	for class, n := range r.Status.list() {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%s %s (%s)", classNames[class], screen.Count(n), screen.Percent(n, r.Requests)))
		}
	}
	return parts
}

func (l *Latency) percentiles() (parts []string) {
	for i, ms := range l.Millis() {
		parts = append(parts, strings.TrimSuffix(points.DurationFields[i], "_ms")+" "+screen.Millis(ms))
	}
	return parts
}

func (l *Latency) shares(requests int64) (parts []string) {
	for _, w := range l.Within {
		parts = append(parts, screen.Percent(w.Count, l.Count)+" within "+w.Threshold)
	}
	if l.Count < requests {
		parts = append(parts, plural(requests-l.Count, "request")+" had no duration")
	}
	return parts
}

func (c Chart) draw(s screen.Screen) []string {
	var peak int64
	for _, step := range c.Steps {
		peak = max(peak, step.Requests)
	}
	levels, scale, wide := []rune(" ▁▂▃▄▅▆▇█"), screen.Count(peak), min(maxSteps/len(c.Steps), 8)
	lines := []string{s.Line(screen.Bold, "REQUESTS PER "+screen.Seconds(c.StepSeconds))}
	for row := range chartRows {
		line := fmt.Sprintf("%*s │", len(scale), "")
		if row == 0 {
			line = scale + " ┤"
		}
		for _, step := range c.Steps {
			eighths := int(math.Ceil(float64(step.Requests)/float64(peak)*8*chartRows)) - 8*(chartRows-1-row)
			line += strings.Repeat(string(levels[min(max(eighths, 0), 8)]), wide)
		}
		lines = append(lines, s.Line(screen.Plain, strings.TrimRight(line, " ")))
	}
	layout := minuteStamp
	if c.StepSeconds >= day {
		layout = time.DateOnly
	}
	first, last := c.Steps[0].Start.Format(layout), c.Steps[len(c.Steps)-1].Start.Format(layout)
	return append(lines, s.Line(screen.Dim, fmt.Sprintf("%*s  %s %*s", len(scale), "", first, max(0, wide*len(c.Steps)-len(first)-1), last)))
}

func (r *Report) rankings(s screen.Screen, counter int) (sections [][]string) {
	whole, amount := r.Requests, screen.Count
	switch name := summary.TopCounters[counter]; {
	case name == "errors":
		whole = r.Status.ServerErrors
	case name == "bytes" && r.Bytes == nil:
		return nil
	case name == "bytes":
		whole, amount = *r.Bytes, screen.Bytes
	}
	bounds := false
	for _, ranking := range slices.Backward(r.Top) { // routes, paths, clients
		// An item that is no heavier than its own doubt may be lighter than one that was dropped.
		items := slices.DeleteFunc(slices.Clone(*ranking.of(counter)), func(it Item) bool { return it.Sum <= it.SumMax-it.Sum })
		lacking := len(items) == 1 && items[0].Sum == whole && (items[0].Item == series.Unknown || items[0].Item == route.Unmatched)
		if lacking || len(items) == 0 && whole == 0 {
			continue
		}
		title := strings.ToUpper(ranking.By)
		if len(items) == 0 {
			sections = append(sections, s.Paragraph(screen.Dim, fmt.Sprintf("No %s stands out: there are too many, and all are light.", ranking.By)))
			continue
		}
		t := screen.Table{Columns: []screen.Column{{Title: strings.ToUpper(summary.TopCounters[counter]), Number: true}, {Title: "SHARE", Number: true}, {Title: "TOP " + title}}}
		for _, it := range items {
			sum := amount(it.Sum)
			if most := amount(it.SumMax); most != sum {
				sum, bounds = sum+" to "+most, true
			}
			t.Add(sum, screen.Percent(it.Sum, whole), it.Item)
		}
		sections = append(sections, s.Table(t))
	}
	if bounds {
		sections = append(sections, s.Paragraph(screen.Dim, "Where there are too many items to count each exactly, the true total lies in the range shown."))
	}
	return sections
}

func (r *Report) table() (t screen.Table) {
	if r.per != "" {
		t.Columns = append(t.Columns, screen.Column{Title: strings.ToUpper(string(r.per))})
	}
	for _, tag := range r.tags {
		t.Columns = append(t.Columns, screen.Column{Title: strings.ToUpper(tag)})
	}
	for _, title := range []string{"REQUESTS", "BYTES", "4XX", "5XX", "P50", "P99"} {
		t.Columns = append(t.Columns, screen.Column{Title: title, Number: true, Optional: len(title) == 3})
	}
	for _, row := range r.Rows {
		requests, bytes := screen.Count(row.Requests), ""
		if row.PartlyFolded {
			requests = "≥" + requests
		}
		if row.Bytes != nil {
			bytes = screen.Count(*row.Bytes)
		}
		cells := append(r.names(&row, strings.Clone), requests, bytes, screen.Count(row.Status.ClientErrors), screen.Count(row.Status.ServerErrors))
		if row.Latency != nil {
			cells = append(cells, screen.Millis(row.Latency.P50), screen.Millis(row.Latency.P99))
		}
		t.Add(cells...)
	}
	return t
}
