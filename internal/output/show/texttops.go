package show

import (
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/output/screen"
)

// wideEnough is the width from which top items are also listed by bytes.
const wideEnough = 100

// errorsCounter ranks items by their 5xx.
const errorsCounter = "errors"

// addTops adds a table for each kind of item, with its lists side by side.
func (t *text) addTops(tops, before []Top) {
	var kinds []string
	for _, top := range tops {
		if !slices.Contains(kinds, top.By) {
			kinds = append(kinds, top.By)
		}
	}
	for _, by := range kinds {
		narrow := t.topTable(by, tops, before, errorsCounter, requestsCounter)
		wide := t.topTable(by, tops, before, errorsCounter, requestsCounter, bytesCounter)
		t.add(section{lines: func(s screen.Screen, rows int) []string {
			shown := wide
			if s.Width > 0 && s.Width < wideEnough {
				shown = narrow
			}
			shown.Rows = shown.Rows[:min(len(shown.Rows), rows)]
			return s.Table(shown)
		}})
	}
}

func findTop(tops []Top, by, counter string) (Top, bool) {
	i := slices.IndexFunc(tops, func(top Top) bool { return top.By == by && top.Counter == counter })
	if i < 0 {
		return Top{}, false
	}
	return tops[i], true
}

func (t *text) topTable(by string, tops, before []Top, counters ...string) screen.Table {
	var lists screen.Table
	for _, counter := range counters {
		top, found := findTop(tops, by, counter)
		if !found {
			continue
		}
		was, _ := findTop(before, by, counter)
		list := t.topList(top, was)
		if len(lists.Columns) == 0 {
			list.Columns[0].Title += " to " + top.Time.Format(time.TimeOnly)
		}
		lists = sideBySide(lists, list)
	}
	return lists
}

func (t *text) topList(top, before Top) screen.Table {
	amountTitle := strings.ToUpper(top.Counter)
	if top.Counter == errorsCounter {
		amountTitle = "5XX"
	}
	list := screen.Table{Columns: []screen.Column{
		{Title: "TOP " + strings.ToUpper(top.By)},
		{Title: amountTitle, Number: true},
		{Title: "BEFORE", Number: true},
	}}
	for _, item := range top.Items {
		cells := []screen.Cell{{Text: item.Item}, t.itemCell(top, item.Item)}
		if t.fleet.Before != nil {
			cells = append(cells, t.itemCell(before, item.Item))
		}
		list.Rows = append(list.Rows, cells)
	}
	return list
}

// itemCell has an item's amount, or a dash if it is not in the list.
func (t *text) itemCell(top Top, name string) screen.Cell {
	i := slices.IndexFunc(top.Items, func(item Item) bool { return item.Item == name })
	if i < 0 {
		return screen.Cell{Text: "-"}
	}
	item := top.Items[i]
	amount := formatterOf(top.Counter)(item.Sum)
	if item.SumMax > item.Sum {
		amount += atLeast
		t.legend.add(atLeast)
	}
	cell := t.number(amount, top.Missing)
	if top.Counter == errorsCounter {
		cell.Style = screen.Bad
	}
	return cell
}

func sideBySide(left, right screen.Table) screen.Table {
	both := screen.Table{Columns: slices.Concat(left.Columns, right.Columns)}
	for i := range max(len(left.Rows), len(right.Rows)) {
		cells := make([]screen.Cell, len(both.Columns))
		if i < len(left.Rows) {
			copy(cells, left.Rows[i])
		}
		if i < len(right.Rows) {
			copy(cells[len(left.Columns):], right.Rows[i])
		}
		both.Rows = append(both.Rows, cells)
	}
	return both
}
