package page

import (
	"fmt"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/output/page/document"
	"github.com/trailcount/trailcount/internal/output/report"
	"github.com/trailcount/trailcount/internal/output/screen"
)

// maxReportRows keeps the file small enough to attach.
const maxReportRows = 2000

var reportMeasures = []reportMeasure{reportRequests, reportErrors, reportRatio, reportP50, reportP99, reportBytes}

func reportShelves(r *report.Report) []document.Shelf {
	var shelves []document.Shelf
	if r.HasTable() {
		shelves = append(shelves, document.Shelf{Tables: []document.Table{reportTable(r)}})
	}
	for _, top := range slices.Backward(r.Top) { // routes, paths, clients
		logsLackIt := len(top.Requests) == 1 && top.Requests[0].IsPlaceholder()
		if logsLackIt {
			continue
		}
		shelf := document.Shelf{IsNarrow: true}
		for _, by := range rankings {
			shelf.Tables = append(shelf.Tables, reportTop(r, &top, by))
		}
		shelves = append(shelves, shelf)
	}
	if r.Changes != nil {
		shelves = append(shelves, changeShelves(r.Changes)...)
	}
	return shelves
}

func reportTable(r *report.Report) document.Table {
	var names []string
	if r.Per != "" {
		names = append(names, string(r.Per))
	}
	names = append(names, r.Question.By...)
	title := "By " + question.List(names, "and")
	table := document.Table{ID: "rows", Title: title, Empty: "No rows.", SortsItself: true}
	for _, name := range names {
		table.Columns = append(table.Columns, textColumn(capitalized(name)))
	}
	for _, m := range reportMeasures {
		table.Columns = append(table.Columns, numberColumn(m.title))
	}

	rows := len(r.Rows)
	if r.Changes == nil {
		for _, row := range r.Rows[:min(rows, maxReportRows)] {
			table.Rows = append(table.Rows, reportRow(r, report.RowChange{Now: row}))
		}
	} else {
		rows = len(r.Changes.Rows)
		for _, change := range r.Changes.Rows[:min(rows, maxReportRows)] {
			table.Rows = append(table.Rows, reportRow(r, change))
		}
	}
	if rows > maxReportRows {
		table.More.Text = fmt.Sprintf("These are the first %s of %s rows. --csv gives them all.",
			screen.Count(maxReportRows), screen.Count(int64(rows)))
	}
	return table
}

func reportRow(r *report.Report, row report.RowChange) document.Row {
	var cells []document.Cell
	if r.Per != "" {
		cells = append(cells, document.Cell{Text: row.Now.Period})
	}
	for _, name := range r.Question.By {
		cells = append(cells, document.Cell{Text: row.Now.Tags[name]})
	}
	for _, m := range reportMeasures {
		cell := foldedCell(m, &row.Now)
		if r.Changes != nil {
			cell.Before = was(foldedCell(m, &row.Before).Text)
		}
		cells = append(cells, cell)
	}
	return document.Row{Cells: cells}
}

// foldedCell has a star if some of the row's requests may be in "other". The report's warnings say so.
func foldedCell(m reportMeasure, row *report.Row) document.Cell {
	cell := m.read(&row.Totals)
	if row.PartlyFolded && cell.Text != noNumber {
		cell.Text += mayBeWrong
		cell.Tone = document.Warning
	}
	return cell
}

// index returns the ranking's place in [summary.TopCounters].
func (r ranking) index() int { return slices.Index(summary.TopCounters[:], r.counter) }

func reportTop(r *report.Report, top *report.Ranking, by ranking) document.Table {
	whole := r.Whole(by.index())
	table := document.Table{
		ID:      tableID("top", top.By, by.counter),
		Title:   by.title(top.By),
		Columns: append(by.columns(top.By), numberColumn("Share")),
		Empty:   "None stands out: there are too many, and all are light.",
	}
	if whole == 0 {
		table.Empty = "There are none."
	}
	items := top.Of(by.index())
	for _, item := range items {
		if !item.StandsOut() {
			continue
		}
		sum, _ := item.SumText(by.index())
		table.Rows = append(table.Rows, document.Row{Cells: []document.Cell{
			{Text: item.Item, Share: share(item.Sum, items[0].Sum)},
			{Text: sum},
			{Text: screen.Percent(item.Sum, whole)},
		}})
	}
	return table
}

func changeShelves(changes *report.Changes) []document.Shelf {
	var shelves []document.Shelf
	for _, top := range slices.Backward(changes.Top) {
		logsLackIt := len(top.Requests) == 1 && top.Requests[0].Now.IsPlaceholder()
		if logsLackIt {
			continue
		}
		shelf := document.Shelf{IsNarrow: true}
		for _, by := range rankings {
			shelf.Tables = append(shelf.Tables, changeTable(&top, by))
		}
		shelves = append(shelves, shelf)
	}
	return shelves
}

func changeTable(top *report.RankingChange, by ranking) document.Table {
	table := document.Table{
		ID:      tableID("change", top.By, by.counter),
		Title:   "Largest changes in " + by.words + ", by " + top.By,
		Columns: append(by.columns(top.By), numberColumn("Before")),
		Empty:   "None is certain.",
	}
	for _, change := range top.Of(by.index()) {
		now, _ := change.Now.SumText(by.index())
		before, _ := change.Before.SumText(by.index())
		cells := []document.Cell{{Text: change.Now.Item}, {Text: now}, {Text: before}}
		table.Rows = append(table.Rows, document.Row{Cells: cells})
	}
	return table
}
