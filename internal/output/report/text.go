package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/output/points"
	"github.com/trailcount/trailcount/internal/output/screen"
)

const (
	labelWidth  = 10
	minuteStamp = "2006-01-02 15:04"
)

// section is some lines of the screen. An empty line stands between each two.
type section []string

// WriteText writes the report for a person: the totals, and then the table or the
// chart. Top items are ranked by one of summary.TopCounters.
func (r *Report) WriteText(out io.Writer, s screen.Screen, counter int) error {
	var sections []section
	if r.Before == nil {
		sections = r.sections(s, counter)
	} else {
		sections = r.comparedSections(s, counter)
	}
	sections = append(sections, r.warningSection(s), r.requireSection(s))

	var texts []string
	for _, lines := range sections {
		if len(lines) > 0 {
			texts = append(texts, strings.Join(lines, "\n")+"\n")
		}
	}
	_, err := io.WriteString(out, strings.Join(texts, "\n"))
	return err
}

func (r *Report) sections(s screen.Screen, counter int) []section {
	sections := []section{r.summarySection(s)}
	if len(r.Rows) > 0 {
		sections = append(sections, s.Table(r.rowTable()))
	} else if len(r.Chart.Steps) > 1 {
		sections = append(sections, r.Chart.draw(s))
	}
	return append(sections, r.rankingSections(s, counter)...)
}

// AllWarnings returns the report's own, and then those about the earlier span.
func (r *Report) AllWarnings() []string {
	warnings := slices.Clone(r.Warnings)
	if r.Before != nil {
		for _, warning := range r.Before.Warnings {
			warnings = append(warnings, "In the earlier span: "+warning)
		}
	}
	return warnings
}

func (r *Report) warningSection(s screen.Screen) section {
	var lines section
	for _, warning := range r.AllWarnings() {
		lines = append(lines, s.Paragraph(screen.Warning, warning)...)
	}
	return lines
}

func (r *Report) requireSection(s screen.Screen) section {
	var lines section
	for _, result := range r.Require {
		style := screen.Bad
		if result.Outcome == question.Holds {
			style = screen.Plain
		}
		lines = append(lines, s.Paragraph(style, result.String())...)
	}
	return lines
}

// labelled returns some parts of a sentence beside a label, which may be empty. With no parts there is no line.
func labelled(s screen.Screen, label string, parts ...string) section {
	if len(parts) == 0 {
		return nil
	}
	beside := s
	if s.Width > 2*labelWidth {
		beside.Width -= labelWidth
	}
	var lines section
	for _, line := range beside.Paragraph(screen.Plain, strings.Join(parts, ", ")) {
		lines = append(lines, s.Line(screen.Bold, fmt.Sprintf("%-*s", labelWidth, label))+line)
		label = ""
	}
	return lines
}

func (r *Report) summarySection(s screen.Screen) section {
	if r.Requests == 0 {
		return slices.Concat(r.whereLines(s), labelled(s, "lines", r.Lines.parts()...))
	}
	return slices.Concat(
		r.whereLines(s),
		labelled(s, "span", r.spanText(r.First, r.Last, r.Last.Unix()-r.First.Unix()+1)),
		labelled(s, "requests", screen.Count(r.Requests)),
		labelled(s, "bytes", r.bytesText()),
		labelled(s, "status", r.classParts()...),
		r.latencyLines(s),
		labelled(s, "clients", r.Distinct.parts()...),
		labelled(s, "busiest", "minute "+r.BusiestMinute.text()),
		labelled(s, "", "hour from "+r.BusiestHour.text()),
		labelled(s, "lines", r.Lines.parts()...),
	)
}

func (r *Report) whereLines(s screen.Screen) section {
	if len(r.Question.Where) == 0 {
		return nil
	}
	return labelled(s, "where", r.Question.Where.Sentence())
}

func (r *Report) spanText(from, to time.Time, seconds int64) string {
	return fmt.Sprintf("%s to %s %s (%s)",
		from.Format(time.DateTime), to.Format(time.DateTime), r.Timezone, screen.Seconds(seconds))
}

func (t *Totals) bytesText() string {
	if t.Bytes == nil {
		return "not in the log's format"
	}
	return fmt.Sprintf("%s (%s)", screen.Count(*t.Bytes), screen.Bytes(*t.Bytes))
}

func (t *Totals) classParts() []string {
	var parts []string
	for class, n := range t.Status.List() {
		if n > 0 {
			share := screen.Percent(n, t.Requests)
			parts = append(parts, fmt.Sprintf("%s %s (%s)", ClassNames[class], screen.Count(n), share))
		}
	}
	return parts
}

func (r *Report) latencyLines(s screen.Screen) section {
	l := r.Latency
	if l == nil {
		return nil
	}
	var percentiles, shares []string
	for i, ms := range l.Millis() {
		percentiles = append(percentiles, durationName(i)+" "+screen.Millis(ms))
	}
	for _, w := range l.Within {
		shares = append(shares, screen.Percent(w.Count, l.Count)+" within "+w.Threshold)
	}
	if untimed := r.Requests - r.LatencyExcluded - l.Count; untimed > 0 {
		shares = append(shares, plural(untimed, "request")+" had no duration")
	}
	if r.LatencyExcluded > 0 {
		shares = append(shares, plural(r.LatencyExcluded, "long-lived request")+" left out")
	}
	return slices.Concat(labelled(s, "latency", percentiles...), labelled(s, "", shares...))
}

// durationName returns a person's name for one of [points.DurationFields].
func durationName(i int) string { return strings.TrimSuffix(points.DurationFields[i], "_ms") }

// exactDistinct is the largest number of different values that is no estimate.
const exactDistinct = 256

// ClientText returns the number of clients, which says if it is an estimate, or "" if there is none.
func (d Distinct) ClientText() string {
	switch {
	case d.Client == nil:
		return ""
	case *d.Client > exactDistinct:
		return "about " + screen.Count(*d.Client)
	}
	return screen.Count(*d.Client)
}

func (d Distinct) parts() []string {
	if d.Client == nil {
		return nil
	}
	return []string{d.ClientText() + " distinct"}
}

func (s Step) text() string {
	return s.Start.Format(minuteStamp+" MST") + " with " + plural(s.Requests, "request")
}

func (l *Lines) parts() []string {
	parts := []string{screen.Count(l.Read) + " read", screen.Count(l.Rejected) + " rejected"}
	if l.Excluded > 0 {
		parts = append(parts, screen.Count(l.Excluded)+" excluded")
	}
	if l.Filtered > 0 {
		parts = append(parts, screen.Count(l.Filtered)+" left out by --where")
	}
	if l.Outside > 0 {
		parts = append(parts, screen.Count(l.Outside)+" outside --since and --until")
	}
	return parts
}

// nameColumns are the table's first: the period, if it has one, and the tags.
func (r *Report) nameColumns() []screen.Column {
	var columns []screen.Column
	for _, name := range append(r.ifPeriods(string(r.Per)), r.Question.By...) {
		columns = append(columns, screen.Column{Title: strings.ToUpper(name)})
	}
	return columns
}

func (r *Report) names(row *Row) []string {
	cells := r.ifPeriods(row.Period)
	for _, name := range r.Question.By {
		cells = append(cells, row.Tags[name])
	}
	return cells
}

func (r *Report) rowTable() screen.Table {
	t := screen.Table{Columns: append(r.nameColumns(),
		screen.Column{Title: "REQUESTS", Number: true},
		screen.Column{Title: "BYTES", Number: true},
		screen.Column{Title: "4XX", Number: true, Optional: true},
		screen.Column{Title: "5XX", Number: true, Optional: true},
		screen.Column{Title: "P50", Number: true, Optional: true},
		screen.Column{Title: "P99", Number: true, Optional: true},
	)}
	for _, row := range r.Rows {
		bytes := ""
		if row.Bytes != nil {
			bytes = screen.Count(*row.Bytes)
		}
		cells := append(r.names(&row), row.requestsText(), bytes)
		cells = append(cells, screen.Count(row.Status.ClientErrors), screen.Count(row.Status.ServerErrors))
		if row.Latency != nil {
			cells = append(cells, screen.Millis(row.Latency.P50), screen.Millis(row.Latency.P99))
		}
		t.Add(cells...)
	}
	return t
}

func (r *Row) requestsText() string {
	if r.PartlyFolded {
		return "≥" + screen.Count(r.Requests)
	}
	return screen.Count(r.Requests)
}
