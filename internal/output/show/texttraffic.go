package show

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/output/screen"
)

var stateStyles = map[State]screen.Style{
	Failing: screen.Bad,
	Missing: screen.Bad,
	Slow:    screen.Warning,
	Errors:  screen.Warning,
	Stopped: screen.Dim,
	Retired: screen.Dim,
}

func (t *text) addTraffic(traffic *Traffic) {
	before := t.fleet.TrafficBefore(traffic.Origin)
	t.addHosts(traffic, before)
	if traffic.By != question.Host {
		pairs := t.pairs(traffic.Rows, before.Rows)
		t.addRows(traffic.By, pairs, t.figuresOf(pairs))
	}
	t.addTops(traffic.Tops, before.Tops)
	t.addDistinct(traffic.Distinct, before.Distinct)
}

func (t *text) addHosts(traffic, before *Traffic) {
	if len(traffic.Hosts) == 0 {
		return
	}
	byName := map[string]Host{}
	versions := map[string]bool{}
	missing := 0
	for _, h := range traffic.Hosts {
		byName[h.Name] = h
		if h.Version != "" {
			versions[h.Version] = true
		}
		if len(h.Reasons) > 0 {
			missing++
		}
	}
	total := Pair{Now: traffic.Total, Before: before.Total}
	figures := t.figuresOf([]Pair{total})
	hosts := screen.Table{Columns: t.hostColumns(traffic, figures)}

	// Applications that only have counters of their own have no total.
	if !traffic.Total.isUnknown() || missing > 0 {
		cells := make([]screen.Cell, 2+len(traffic.Labels))
		cells[0] = screen.Cell{Text: "fleet", Style: screen.Bold}
		if missing > 0 {
			cells[1] = screen.Cell{Text: fmt.Sprintf("%d missing", missing), Style: screen.Bad}
		}
		hosts.Rows = append(hosts.Rows, append(cells, t.figureCells(figures, total)...))
	}
	fixedRows := len(hosts.Rows)

	for _, pair := range t.pairs(traffic.HostRows(), before.HostRows()) {
		h := byName[pair.Now.Name]
		cells := []screen.Cell{{Text: pair.Now.Name}, t.stateCell(h)}
		for _, label := range traffic.Labels {
			cells = append(cells, screen.Cell{Text: h.Labels[label]})
		}
		cells = append(cells, t.figureCells(figures, pair)...)
		cells = append(cells, screen.Cell{Text: h.MostErrors})
		if len(versions) > 1 {
			cells = append(cells, screen.Cell{Text: h.Version})
		}
		hosts.Rows = append(hosts.Rows, cells)
	}
	t.add(table(hosts, fixedRows))
}

func (t *text) hostColumns(traffic *Traffic, figures []figure) []screen.Column {
	title := "HOST"
	if traffic.Origin == record.App.String() {
		title = strings.ToUpper(t.fleet.ApplicationNoun())
	}
	columns := []screen.Column{{Title: title}, {Title: "STATE"}}
	for _, label := range traffic.Labels {
		columns = append(columns, screen.Column{Title: strings.ToUpper(label), Optional: true})
	}
	columns = append(columns, columnsOf(figures)...)
	return append(columns,
		screen.Column{Title: "MOST 5XX", Optional: true},
		screen.Column{Title: "VERSION", Optional: true},
	)
}

func (t *text) stateCell(h Host) screen.Cell {
	cell := screen.Cell{Text: string(h.State), Style: stateStyles[h.State]}
	if len(h.Reasons) == 0 {
		return cell
	}
	separator := ", "
	switch h.State {
	case Missing:
		separator = ": "
	case Retired:
		t.legend.add(retiredAndMissing)
	}
	cell.Text += separator + strings.Join(h.Reasons, ", ")
	return cell
}

// pairs keeps the order that the rows have, unless they are sorted by their changes.
func (t *text) pairs(now, before []Row) []Pair {
	if t.fleet.Before == nil {
		return Pairs(now, nil, ByName)
	}
	return Pairs(now, before, t.fleet.order)
}

// addRows adds a table with a column for each of the names in by.
func (t *text) addRows(by string, pairs []Pair, figures []figure) {
	names := strings.Split(by, ",")
	var rows screen.Table
	for _, name := range names {
		rows.Columns = append(rows.Columns, screen.Column{Title: strings.ToUpper(name)})
	}
	rows.Columns = append(rows.Columns, columnsOf(figures)...)
	for _, pair := range pairs {
		cells := []screen.Cell{{Text: pair.Now.Name}}
		if len(names) > 1 {
			cells = nil
			for _, name := range names {
				cells = append(cells, screen.Cell{Text: valueOrNone(pair.Now.Values, name)})
			}
		}
		rows.Rows = append(rows.Rows, append(cells, t.figureCells(figures, pair)...))
	}
	t.addTable(rows)
}

// valueOrNone returns a row's value for a name, or words that say that it has none.
func valueOrNone(values map[string]string, name string) string {
	if value, has := values[name]; has {
		return value
	}
	return "(no " + name + ")"
}

func (t *text) addDistinct(list, before []Distinct) {
	for i, d := range list {
		line := fmt.Sprintf("Distinct values of %s, to %s: about %s",
			d.By, d.Time.Format(time.TimeOnly), t.number(screen.Count(d.Count), d.Missing).Text)
		if was := slices.IndexFunc(before, func(b Distinct) bool { return b.By == d.By }); was >= 0 {
			line += ", and before about " + t.number(screen.Count(before[was].Count), before[was].Missing).Text
		}
		part := paragraph(screen.Plain, line)
		part.joined = i > 0
		t.add(part)
	}
}
