package history

import (
	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
)

// alike is the sum of some pages that have the same columns. They are added up before
// their columns are looked at, which is then done once for them all.
type alike struct {
	// columns are the numbers that theirs have in the merged page.
	columns []int32
	rows    [][]int64
}

// Merge adds up pages of one kind, width and start, from any writers. It returns
// the parts of one page, and the pages that it could not use.
func Merge(pages []*record.Page) (parts, unusable []*record.Page) {
	merged := &keptPage{id: pages[0].ID.First()}
	into := merged.open(0)
	byColumns := map[record.ColumnList]*alike{}
	for _, page := range pages {
		if byColumns[page.ColumnList()] == nil {
			columns, err := page.Columns()
			if err != nil {
				unusable = append(unusable, page)
				continue
			}
			byColumns[page.ColumnList()] = newAlike(columns, into)
		}
		byColumns[page.ColumnList()].add(page, into)
	}
	for row := range into.rows {
		sums := make([]int64, len(into.columns))
		for _, a := range byColumns {
			a.addRowTo(sums, row)
		}
		second := into.id.Start + int64(row)*into.id.Width
		for column, n := range sums {
			into.add(int32(column), second, n)
		}
	}
	merged.encode(0, 0, 0)
	return merged.parts, unusable
}

func newAlike(columns []record.Column, into *openPage) *alike {
	a := &alike{rows: make([][]int64, len(into.rows))}
	for _, c := range columns {
		a.columns = append(a.columns, into.column(c))
	}
	for row := range a.rows {
		a.rows[row] = make([]int64, len(columns))
	}
	return a
}

// add takes in a page's counts. Summaries go straight into the merged page.
func (a *alike) add(page *record.Page, into *openPage) {
	if page.ID.Kind.Summarized() {
		for i, encoded := range page.Summaries() {
			into.merge(a.columns[i], encoded)
		}
		return
	}
	for row, sums := range a.rows {
		page.Row(row).AddTo(sums)
	}
}

func (a *alike) addRowTo(sums []int64, row int) {
	for i, n := range a.rows[row] {
		sums[a.columns[i]] = counter.Plus(sums[a.columns[i]], n)
	}
}
