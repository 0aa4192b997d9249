package page

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/output/page/document"
	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/output/show"
)

const (
	// firstRows is how many rows a table has until it is expanded, and maxRows how many it has then.
	firstRows = 10
	maxRows   = 10_000
)

var stateTones = map[show.State]document.Tone{
	show.Failing: document.Bad,
	show.Missing: document.Bad,
	show.Slow:    document.Warning,
	show.Errors:  document.Warning,
	show.OK:      document.Good,
}

// tableID joins words, and keeps only what needs no escaping in a URL.
func tableID(words ...string) string {
	var id strings.Builder
	for _, b := range []byte(strings.Join(words, "-")) {
		isPlain := strings.IndexByte("abcdefghijklmnopqrstuvwxyz0123456789-", b) >= 0
		if isPlain {
			id.WriteByte(b)
		} else {
			fmt.Fprintf(&id, "_%02x", b)
		}
	}
	return id.String()
}

func (p *fleetPart) newTable(title string, idWords ...string) document.Table {
	return document.Table{ID: p.idPrefix + tableID(idWords...), Title: title, Empty: "Nothing in this window."}
}

// limit returns how many of some rows a table shows, and gives it the link to the rest.
func (p *fleetPart) limit(table *document.Table, rows int) int {
	return p.limitTo(firstRows, table, rows)
}

func (p *fleetPart) limitTo(first int, table *document.Table, rows int) int {
	if rows <= first {
		return rows
	}
	other := p.view
	if p.view.Expanded != table.ID {
		other.Expanded = table.ID
		table.More = document.Link{Text: "Show all " + screen.Count(int64(rows)), URL: other.URL() + "#" + table.ID}
		return first
	}
	other.Expanded = ""
	table.More = document.Link{Text: "Show fewer", URL: other.URL() + "#" + table.ID}
	if rows > maxRows {
		table.Detail = fmt.Sprintf("the first %s of %s", screen.Count(maxRows), screen.Count(int64(rows)))
	}
	return min(rows, maxRows)
}

// sortingColumn leads to its order or, if the rows are in that, back to the worst first.
func (p *fleetPart) sortingColumn(tableID, title string, order show.Order) document.Column {
	if order == "" {
		return document.Column{Link: document.Link{Text: title}}
	}
	sorted := p.view
	link := document.Link{Text: title, Hint: "Sort by " + string(order), IsCurrent: order == p.view.Order}
	sorted.Order = order
	if link.IsCurrent {
		sorted.Order = show.Worst
		link.Hint = "Put the worst first"
	}
	link.URL = sorted.URL() + "#" + tableID
	return document.Column{Link: link}
}

func (p *fleetPart) addMeasureColumns(table *document.Table, measures []measure) {
	for _, m := range measures {
		column := p.sortingColumn(table.ID, m.title, m.order)
		column.IsNumber = true
		column.IsMinor = m.isMinor
		table.Columns = append(table.Columns, column)
	}
}

func (p *fleetPart) measureCells(measures []measure, pair show.Pair) []document.Cell {
	cells := make([]document.Cell, len(measures))
	for i, m := range measures {
		cells[i] = p.cell(m, pair)
	}
	return cells
}

// pairs keeps the order that the rows have, unless they are sorted by their changes.
func (p *fleetPart) pairs(now, before []show.Row) []show.Pair {
	if p.fleet.Before == nil {
		return show.Pairs(now, nil, show.ByName)
	}
	return show.Pairs(now, before, p.view.Order)
}

func (p *fleetPart) orderDetail() string {
	switch {
	case p.view.Order != "" && p.view.Order != show.Worst:
		return "by " + string(p.view.Order)
	case p.fleet.Before != nil:
		return "largest change first"
	}
	return "worst first"
}

// valueCell leads to the same question about one value.
func (p *fleetPart) valueCell(name, value string) document.Cell {
	return document.Cell{Text: value, URL: p.view.narrowed([]string{name}, []string{value}).URL()}
}

func (p *fleetPart) hostTable(t, before *show.Traffic) document.Table {
	table := p.newTable("Hosts", t.Origin, "hosts")
	if t.Origin == record.App.String() {
		table.Title = "Hosts of " + p.fleet.ApplicationNoun() + "s"
	}
	table.Detail = p.orderDetail()
	pairs := p.pairs(t.HostRows(), before.HostRows())
	measures := knownIn(pairs, trafficMeasures...)
	table.Columns = []document.Column{p.sortingColumn(table.ID, "Host", show.ByName), textColumn("State")}
	for _, label := range t.Labels {
		column := textColumn(capitalized(label))
		column.IsMinor = true
		table.Columns = append(table.Columns, column)
	}
	p.addMeasureColumns(&table, measures)

	byName := map[string]show.Host{}
	for _, h := range before.Hosts {
		byName[h.Name] = show.Host{Row: h.Row, Labels: h.Labels, State: "gone"}
	}
	for _, h := range t.Hosts {
		byName[h.Name] = h
	}
	for _, pair := range pairs[:p.limit(&table, len(pairs))] {
		h := byName[pair.Now.Name]
		if isUnheard(h) {
			pair.Now = show.Row{}
		}
		cells := []document.Cell{p.valueCell(question.Host, h.Name), stateCell(h)}
		for _, label := range t.Labels {
			cells = append(cells, p.valueCell(label, h.Labels[label]))
		}
		cells = append(cells, p.measureCells(measures, pair)...)
		table.Rows = append(table.Rows, document.Row{Key: h.Name, Cells: cells})
	}
	return table
}

func textColumn(title string) document.Column {
	return document.Column{Link: document.Link{Text: title}}
}

func numberColumn(title string) document.Column {
	return document.Column{Link: document.Link{Text: title}, IsNumber: true}
}

func stateCell(h show.Host) document.Cell {
	cell := document.Cell{Text: string(h.State), Tone: stateTones[h.State], IsState: true}
	if len(h.Reasons) > 0 {
		cell.Text += ": " + strings.Join(h.Reasons, ", ")
	}
	return cell
}

// askedTables returns the one for the names in the question's by, unless the page has that anyway.
func (p *fleetPart) askedTables(t, before *show.Traffic) []document.Table {
	isShown := t.By == question.Host || slices.ContainsFunc(t.Tables, func(s show.Table) bool { return s.By == t.By })
	if t.By == "" || isShown || len(p.view.By) == 0 {
		return nil
	}
	names := strings.Split(t.By, ",")
	table := p.newTable("By "+question.List(names, "and"), t.Origin, "by", t.By)
	p.addRows(&table, names, p.pairs(t.Rows, before.Rows), trafficMeasures...)
	return []document.Table{table}
}

// nameTables returns one for each tag, and one for each label.
func (p *fleetPart) nameTables(t, before *show.Traffic) (ofTags, ofLabels []document.Table) {
	for _, split := range t.Tables {
		var earlier []show.Row
		if i := slices.IndexFunc(before.Tables, func(s show.Table) bool { return s.By == split.By }); i >= 0 {
			earlier = before.Tables[i].Rows
		}
		table := p.newTable("By "+split.By, t.Origin, "by", split.By)
		p.addRows(&table, []string{split.By}, p.pairs(split.Rows, earlier), trafficMeasures...)
		if split.IsLabel {
			ofLabels = append(ofLabels, table)
		} else {
			ofTags = append(ofTags, table)
		}
	}
	return ofTags, ofLabels
}

// addRows fills a table that is split by some names.
func (p *fleetPart) addRows(table *document.Table, names []string, pairs []show.Pair, measures ...measure) {
	table.Detail = p.orderDetail()
	for _, name := range names {
		table.Columns = append(table.Columns, p.sortingColumn(table.ID, capitalized(name), show.ByName))
	}
	measures = knownIn(pairs, measures...)
	p.addMeasureColumns(table, measures)
	for _, pair := range pairs[:p.limit(table, len(pairs))] {
		var cells []document.Cell
		for _, name := range names {
			value, has := pair.Now.Values[name]
			switch {
			case !has:
				cells = append(cells, document.Cell{Text: "(no " + name + ")"})
			case value == series.Other:
				cells = append(cells, document.Cell{Text: value})
			default:
				cells = append(cells, p.valueCell(name, value))
			}
		}
		cells = append(cells, p.measureCells(measures, pair)...)
		table.Rows = append(table.Rows, document.Row{Key: pair.Now.Name, Cells: cells})
	}
}

func tagsText(tags map[string]string) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		words = append(words, name+"="+tags[name])
	}
	return strings.Join(words, " ")
}
