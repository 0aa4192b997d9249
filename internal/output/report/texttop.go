package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/source/route"
)

const rangeNote = "Where there are too many items to count each exactly, the true total lies in the range shown."

// Whole returns the total of one of [summary.TopCounters], which items are a share of.
func (t *Totals) Whole(counter int) int64 {
	switch {
	case counter == byRequests:
		return t.Requests
	case counter == byErrors:
		return t.Status.ServerErrors
	case t.Bytes != nil:
		return *t.Bytes
	}
	return 0
}

// amountText returns an amount of one of [summary.TopCounters].
func amountText(counter int, n int64) string {
	if counter == byBytes {
		return screen.Bytes(n)
	}
	return screen.Count(n)
}

// SumText returns an item's total of one of [summary.TopCounters]. It is a range if the bounds read differently.
func (it Item) SumText(counter int) (text string, isRange bool) {
	least := amountText(counter, it.Sum)
	most := amountText(counter, it.SumMax)
	if least == most {
		return least, false
	}
	return least + " to " + most, true
}

// IsPlaceholder reports whether the item stands for the lines that have no value.
func (it Item) IsPlaceholder() bool { return it.Item == series.Unknown || it.Item == route.Unmatched }

func (r *Report) rankingSections(s screen.Screen, counter int) []section {
	whole := r.Whole(counter)
	if whole == 0 {
		return nil
	}
	var sections []section
	anyRange := false
	for _, ranking := range slices.Backward(r.Top) { // routes, paths, clients
		items := slices.DeleteFunc(slices.Clone(ranking.Of(counter)), func(it Item) bool { return !it.StandsOut() })
		logsLackIt := len(items) == 1 && items[0].Sum == whole && items[0].IsPlaceholder()
		switch {
		case logsLackIt:
		case len(items) == 0:
			note := fmt.Sprintf("No %s stands out: there are too many, and all are light.", ranking.By)
			sections = append(sections, s.Paragraph(screen.Dim, note))
		default:
			table, hasRange := itemTable(ranking.By, items, counter, whole)
			sections = append(sections, s.Table(table))
			anyRange = anyRange || hasRange
		}
	}
	if anyRange {
		sections = append(sections, s.Paragraph(screen.Dim, rangeNote))
	}
	return sections
}

func itemTable(by string, items []Item, counter int, whole int64) (table screen.Table, hasRange bool) {
	table.Columns = []screen.Column{
		{Title: strings.ToUpper(summary.TopCounters[counter]), Number: true},
		{Title: "SHARE", Number: true},
		{Title: "TOP " + strings.ToUpper(by)},
	}
	for _, it := range items {
		sum, isRange := it.SumText(counter)
		hasRange = hasRange || isRange
		table.Add(sum, screen.Percent(it.Sum, whole), it.Item)
	}
	return table, hasRange
}
