package history

import (
	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
)

// Merge adds up pages of one kind, width and start, from any writers. It returns
// the parts of one page, and the pages that it could not use.
func Merge(pages []*record.Page) (parts, unusable []*record.Page) {
	sp := &span{id: pages[0].ID.First()}
	sh := sp.open(0)
	// Pages with the same columns are added up before their columns are looked at.
	type layout struct {
		columns []int32
		rows    [][]int64
	}
	layouts := map[record.Table]*layout{}
	for _, page := range pages {
		l := layouts[page.Table()]
		if l == nil {
			columns, err := page.Columns()
			if err != nil {
				unusable = append(unusable, page)
				continue
			}
			l = &layout{rows: make([][]int64, len(sh.rows))}
			for _, c := range columns {
				l.columns = append(l.columns, sh.column(c))
			}
			for row := range l.rows {
				l.rows[row] = make([]int64, len(columns))
			}
			layouts[page.Table()] = l
		}
		for row, sums := range l.rows {
			page.Row(row).AddTo(sums)
		}
		if sp.id.Kind.Summarized() {
			for i, encoded := range page.Summaries() {
				sh.merge(l.columns[i], encoded)
			}
		}
	}
	for row := range sh.rows {
		sums := make([]int64, len(sh.columns))
		for _, l := range layouts {
			for i, n := range l.rows[row] {
				sums[l.columns[i]] = counter.Plus(sums[l.columns[i]], n)
			}
		}
		for column, n := range sums {
			sh.add(int32(column), sp.id.Start+int64(row)*sp.id.Width, n)
		}
	}
	sp.seal(0, 0, 0)
	return sp.parts, unusable
}
