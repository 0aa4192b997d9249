package page

import (
	"fmt"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/output/page/document"
	"github.com/trailcount/trailcount/internal/output/show"
)

const (
	atLeast = "+"
	// firstItems is how many a list has until it is expanded.
	firstItems = 5
)

// ranking is what items can be ranked by.
type ranking struct{ counter, words string }

// rankings are in the order in which they are shown.
var rankings = []ranking{
	{counter: "errors", words: "5xx"},
	{counter: "requests", words: "requests"},
	{counter: "bytes", words: "bytes"},
}

func (r ranking) title(by string) string { return "Top " + by + " by " + r.words }

func (r ranking) columns(by string) []document.Column {
	return []document.Column{textColumn(capitalized(by)), numberColumn(capitalized(r.words))}
}

// topTables returns three for each kind of item, or one that says how to get them.
func (p *fleetPart) topTables(t, before *show.Traffic) []document.Table {
	if len(t.Tops) == 0 {
		return p.noTops(t)
	}
	var kinds []string
	for _, top := range t.Tops {
		if !slices.Contains(kinds, top.By) {
			kinds = append(kinds, top.By)
		}
	}
	var tables []document.Table
	for _, by := range kinds {
		for _, r := range rankings {
			top := findTop(t.Tops, by, r.counter)
			tables = append(tables, p.topTable(t.Origin, r, top, findTop(before.Tops, by, r.counter)))
		}
	}
	return tables
}

func (p *fleetPart) noTops(t *show.Traffic) []document.Table {
	if t.Origin != record.Log.String() || p.view.Where.Has(question.Counter) {
		return nil
	}
	table := p.newTable("Top items", t.Origin, "top")
	table.Empty = "There are none for this question in this window."
	if len(t.Ranked) == 0 {
		table.Empty = "To see who sends the requests, " +
			"give the agents --top client,path or a pair, as in --top route+client."
	}
	return []document.Table{table}
}

// findTop returns a list with no items and no time if there is none.
func findTop(tops []show.Top, by, counter string) show.Top {
	i := slices.IndexFunc(tops, func(top show.Top) bool { return top.By == by && top.Counter == counter })
	if i < 0 {
		return show.Top{By: by, Counter: counter}
	}
	return tops[i]
}

func (p *fleetPart) topTable(origin string, r ranking, top, before show.Top) document.Table {
	table := p.newTable(r.title(top.By), origin, "top", top.By, top.Counter)
	table.Empty = "None is listed for this question."
	if !top.Time.IsZero() {
		table.Detail = upTo(top.Time)
	}
	table.Columns = r.columns(top.By)
	for _, item := range top.Items[:p.limitTo(firstItems, &table, len(top.Items))] {
		name := p.itemCell(top.By, item.Item)
		name.Share = share(item.Sum, top.Items[0].Sum)
		sum := p.compared(p.sumCell(top, item.Item), p.sumCell(before, item.Item))
		if sum.Before == was(noNumber) {
			sum.Before = was("not listed")
		}
		table.Rows = append(table.Rows, document.Row{Key: item.Item, Cells: []document.Cell{name, sum}})
	}
	return table
}

// share returns the length of an item's bar, beside that of the heaviest.
func share(n, heaviest int64) string {
	return fmt.Sprintf("%.0f%%", 100*min(float64(n)/float64(max(heaviest, 1)), 1))
}

func (p *fleetPart) itemCell(by, item string) document.Cell {
	firstName, secondName, isPair := summary.PairNames(by)
	if !isPair {
		return p.valueCell(by, item)
	}
	first, second := summary.SplitPair(item)
	narrowed := p.view.narrowed([]string{firstName, secondName}, []string{first, second})
	return document.Cell{Text: item, URL: narrowed.URL()}
}

// sumCell has an item's amount, or a dash if it is not in the list.
func (p *fleetPart) sumCell(top show.Top, name string) document.Cell {
	i := slices.IndexFunc(top.Items, func(item show.Item) bool { return item.Item == name })
	if i < 0 {
		return p.number("", 0)
	}
	item := top.Items[i]
	sum := amount(top.Counter, item.Sum)
	if item.SumMax > item.Sum {
		sum += atLeast
		p.legend[atLeast] = true
	}
	return p.number(sum, top.Missing)
}
