package history

import (
	"cmp"
	"maps"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/record"
)

// span is the parts of one page. Only a span in use has more than its parts.
type span struct {
	id    record.PageID
	parts []*record.Page

	drafts []*record.Draft
	index  map[record.Column]place
	// unplaced has the counts of columns that no part has yet.
	unplaced map[record.Column][]record.Cell
}

type place struct{ part, column int }

func (sp *span) add(column record.Column, cell record.Cell) {
	if sp.index == nil {
		sp.wake()
	}
	if at, ok := sp.index[column]; ok {
		cell.Column = at.column
		sp.drafts[at.part].Add(cell)
	} else {
		sp.unplaced[column] = append(sp.unplaced[column], cell)
	}
}

func (sp *span) wake() {
	sp.index, sp.unplaced = map[record.Column]place{}, map[record.Column][]record.Cell{}
	for part, page := range sp.parts {
		columns, _ := page.Columns() // we wrote them
		sp.drafts = append(sp.drafts, page.Edit(columns))
		for i, column := range columns {
			sp.index[column] = place{part, i}
		}
	}
}

// rest frees what adding needs. Call it only after seal.
func (sp *span) rest() { sp.drafts, sp.index, sp.unplaced = nil, nil, nil }

// seal encodes what was added. New columns go in a fixed order, so that a
// writer's pages mostly have the same ones, which saves a reader work.
func (sp *span) seal(writer record.WriterID, version int64) {
	if sp.index == nil {
		return
	}
	for _, column := range slices.SortedFunc(maps.Keys(sp.unplaced), func(a, b record.Column) int {
		return cmp.Or(cmp.Compare(a.Series, b.Series), cmp.Compare(a.Class, b.Class))
	}) {
		if n := len(sp.drafts); n == 0 || !sp.drafts[n-1].HasRoom(column) {
			id := record.PageID{Width: sp.id.Width, Start: sp.id.Start, Part: int64(n)}
			sp.drafts, sp.parts = append(sp.drafts, record.NewDraft(writer, id)), append(sp.parts, nil)
		}
		last := len(sp.drafts) - 1
		sp.index[column] = place{last, sp.drafts[last].AddColumn(column)}
		for _, cell := range sp.unplaced[column] {
			sp.add(column, cell)
		}
	}
	clear(sp.unplaced)
	for i, draft := range sp.drafts {
		sp.parts[i] = draft.Seal(version)
	}
}
