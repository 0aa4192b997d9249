package show

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/output/screen"
)

// wideEnough is the width from which top items are also listed by bytes.
const wideEnough = 100

var stateStyles = map[State]screen.Style{Failing: screen.Bad, Missing: screen.Bad, Slow: screen.Warning, Errors: screen.Warning, Stopped: screen.Dim, Retired: screen.Dim}

// text gathers a fleet's sections.
type text struct {
	*Fleet
	parts  []section
	marked bool
}

func (f *Fleet) sections() []section {
	t := &text{Fleet: f}
	t.heading()
	t.absences()
	for _, note := range f.Notes {
		t.parts = append(t.parts, paragraph(screen.Warning, note))
	}
	legendAt := len(t.parts)
	for i := range f.Traffic {
		t.hosts(&f.Traffic[i])
		t.rows(&f.Traffic[i])
		t.tops(f.Traffic[i].Tops)
	}
	t.counters()
	t.timers()
	t.keys()
	t.otherAgents()
	if t.marked {
		return slices.Insert(t.parts, legendAt, paragraph(screen.Warning, "* may be wrong: a host is missing from it, or series were folded into \"other\"."))
	}
	return t.parts
}

func (t *text) heading() {
	line := fmt.Sprintf("%s: the last %s, as of %s", t.Prefix, t.Window, t.Time.Format(time.DateTime+" MST"))
	var reporters []string
	for _, w := range t.Writers {
		if w.Reporter {
			reporters = append(reporters, w.Host)
		}
	}
	if reporters = slices.Compact(reporters); len(reporters) > 3 {
		line += fmt.Sprintf(" (%d reporters)", len(reporters))
	} else if len(reporters) > 0 {
		line += " (reporter: " + strings.Join(reporters, ", ") + ")"
	}
	heading := paragraph(screen.Bold, line)
	heading.joined = false
	if t.parts = append(t.parts, heading); len(t.Counters)+len(t.Keys)+len(t.Writers) == 0 {
		t.parts = append(t.parts, paragraph(screen.Warning, "Nothing is counted under this prefix. Is it the one that the agents have, in the same letter case?"))
	}
}

// absences has a list for each reason, those of the window that is shown first.
func (t *text) absences() {
	names := map[string][]string{}
	for _, a := range t.Missing {
		lead, name := "Missing", a.Host
		if !slices.Contains(a.Windows, t.Window) {
			lead += " from " + strings.Join(a.Windows, " and ")
		}
		if a.Origin == record.App.String() {
			name += " (Go service)"
		}
		if slices.Contains([]sums.Reason{sums.Silent, sums.Stopped, sums.Behind}, sums.Reason(a.Reason)) {
			name += " (" + screen.Seconds(a.LagSeconds) + ")"
		}
		lead += ", " + a.Reason + ": "
		names[lead] = append(names[lead], name)
	}
	var others []section
	for _, lead := range slices.Sorted(maps.Keys(names)) {
		if strings.HasPrefix(lead, "Missing from") {
			others = append(others, list(screen.Warning, lead, names[lead]))
		} else {
			t.parts = append(t.parts, list(screen.Bad, lead, names[lead]))
		}
	}
	t.parts = append(t.parts, others...)
}

var rowColumns = []screen.Column{
	{Title: "REQUESTS", Number: true}, {Title: "REQ/S", Number: true, Optional: true}, {Title: "5XX", Number: true}, {Title: "5XX%", Number: true},
	{Title: "P50", Number: true}, {Title: "P99", Number: true}, {Title: "BYTES", Number: true},
}

func (t *text) hosts(traffic *Traffic) {
	title, versions, bad := "HOST", map[string]bool{}, 0
	if traffic.Origin == record.App.String() {
		title = "GO SERVICE"
	}
	for _, h := range traffic.Hosts {
		if versions[h.Version] = true; len(h.Reasons) > 0 {
			bad++
		}
	}
	delete(versions, "")
	hosts := screen.Table{Columns: slices.Concat([]screen.Column{{Title: title}, {Title: "STATE"}}, rowColumns,
		[]screen.Column{{Title: "MOST 5XX", Optional: true}, {Title: "VERSION", Optional: true}})}
	state := screen.Cell{}
	if bad > 0 {
		state = screen.Cell{Text: fmt.Sprintf("%d missing", bad), Style: screen.Bad}
	}
	hosts.Rows = append(hosts.Rows, append([]screen.Cell{{Text: "fleet", Style: screen.Bold}, state}, t.cells(traffic.Total, traffic.Total)...))
	for _, h := range traffic.Hosts {
		state = screen.Cell{Text: string(h.State), Style: stateStyles[h.State]}
		if h.State == Missing {
			state.Text += ": " + strings.Join(h.Reasons, ", ")
		} else if len(h.Reasons) > 0 {
			state.Text += ", " + strings.Join(h.Reasons, ", ")
		}
		row := slices.Concat([]screen.Cell{{Text: h.Name}, state}, t.cells(h.Row, traffic.Total), []screen.Cell{{Text: h.MostErrors}})
		if len(versions) > 1 {
			row = append(row, screen.Cell{Text: h.Version})
		}
		hosts.Rows = append(hosts.Rows, row)
	}
	if traffic.Total == (Row{}) && bad == 0 { // as for services that only have counters of their own
		hosts.Rows = hosts.Rows[1:]
	}
	if len(traffic.Hosts) > 0 {
		t.parts = append(t.parts, table(hosts, len(hosts.Rows)-len(traffic.Hosts)))
	}
}

func (t *text) rows(traffic *Traffic) {
	rows := screen.Table{Columns: append([]screen.Column{{Title: strings.ToUpper(traffic.By)}}, rowColumns...)}
	var some Row
	for _, r := range traffic.Rows {
		some = Row{"", cmp.Or(some.Requests, r.Requests), cmp.Or(some.Bytes, r.Bytes), cmp.Or(some.Latency, r.Latency)}
	}
	for _, r := range traffic.Rows {
		rows.Rows = append(rows.Rows, append([]screen.Cell{{Text: r.Name}}, t.cells(r, some)...))
	}
	if len(rows.Rows) > 0 {
		t.parts = append(t.parts, table(rows, 0))
	}
}

// cells returns those of rowColumns. A part that the row lacks is a dash if others have it, and otherwise empty.
func (t *text) cells(r, others Row) []screen.Cell {
	cells := make([]screen.Cell, len(rowColumns))
	counted, timed := others.Requests != nil, others.Latency != nil
	for i, had := range []bool{counted, counted, counted, counted, timed, timed, others.Bytes != nil} {
		if had {
			cells[i].Text = "-"
		}
	}
	if q := r.Requests; q != nil {
		cells[0], cells[1] = t.mark(screen.Count(q.Sum), q.Missing), t.mark(rate(q.Rate), q.Missing)
		cells[2], cells[3] = t.mark(screen.Count(q.Sum5xx), q.Missing), t.mark(screen.Percent(q.Sum5xx, q.Sum), q.Missing)
		if r.failing() {
			cells[2].Style, cells[3].Style = screen.Bad, screen.Bad
		}
	}
	if b := r.Bytes; b != nil {
		cells[6] = t.mark(screen.Bytes(b.Sum), b.Missing)
	}
	if l := r.Latency; l != nil && l.Count > 0 {
		cells[4], cells[5] = t.mark(screen.Millis(l.P50), l.Missing), t.mark(screen.Millis(l.P99), l.Missing)
	}
	return cells
}

func rate(perSecond float64) string {
	if perSecond < 9.95 {
		return fmt.Sprintf("%.1f", perSecond)
	}
	return screen.Count(int64(perSecond + 0.5))
}

func (t *text) mark(number string, missing int) screen.Cell {
	if missing == 0 {
		return screen.Cell{Text: number}
	}
	t.marked = true
	return screen.Cell{Text: number + "*", Style: screen.Warning}
}

// tops has a table for each kind of item, with its lists side by side.
func (t *text) tops(tops []Top) {
	for len(tops) > 0 {
		n := 1
		for n < len(tops) && tops[n].By == tops[0].By {
			n++
		}
		wide, narrow := t.topTable(tops[:n], "errors", requestsCounter, bytesCounter), t.topTable(tops[:n], "errors", requestsCounter)
		t.parts = append(t.parts, section{lines: func(s screen.Screen, rows int) []string {
			shown := wide
			if s.Width > 0 && s.Width < wideEnough {
				shown = narrow
			}
			shown.Rows = shown.Rows[:min(len(shown.Rows), rows)]
			return s.Table(shown)
		}})
		tops = tops[n:]
	}
}

func (t *text) topTable(tops []Top, counters ...string) (lists screen.Table) {
	for _, name := range counters {
		i := slices.IndexFunc(tops, func(top Top) bool { return top.Counter == name })
		if i < 0 {
			continue
		}
		title, format, style := "TOP "+strings.ToUpper(tops[i].By), screen.Count, screen.Plain
		if len(lists.Columns) == 0 {
			title += " to " + tops[i].Time.Format(time.TimeOnly)
		}
		switch name {
		case bytesCounter:
			format = screen.Bytes
		case "errors":
			name, style = "5xx", screen.Bad
		}
		at := len(lists.Columns)
		lists.Columns = append(lists.Columns, screen.Column{Title: title}, screen.Column{Title: strings.ToUpper(name), Number: true})
		for rank, item := range tops[i].Items {
			if rank == len(lists.Rows) {
				lists.Rows = append(lists.Rows, nil)
			}
			amount := format(item.Sum)
			if item.SumMax > item.Sum {
				amount += "+"
			}
			number := t.mark(amount, tops[i].Missing)
			number.Style = cmp.Or(style, number.Style)
			lists.Rows[rank] = slices.Concat(lists.Rows[rank], make([]screen.Cell, at-len(lists.Rows[rank])), []screen.Cell{{Text: item.Item}, number})
		}
	}
	return lists
}
