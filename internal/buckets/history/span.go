package history

import (
	"cmp"
	"slices"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// span is the parts of one page. Only a span in use has a sheet.
type span struct {
	id    record.PageID
	parts []*record.Page
	sheet *sheet
}

// sheet is a page that is open for additions. Its columns are numbered as they come.
type sheet struct {
	id      record.PageID
	seconds window.Range // empty once the sheet is closed
	columns []record.Column
	index   map[record.Column]int32
	changed bool

	// For counts: what has been added to each row, and where the columns are.
	rows   [][]int64
	drafts []*record.Draft
	spots  []spot
	// For summaries: each column's.
	summaries []pile
}

// pile is the summaries that a column has been given. Most get only one, which stays encoded.
type pile struct {
	only   []byte
	merged summary.Summary
}

func (p *pile) appendTo(to []byte) []byte {
	if p.merged == nil {
		return append(to, p.only...)
	}
	return p.merged.AppendTo(to)
}

type spot struct{ part, column int32 }

// open expects about so many columns.
func (sp *span) open(columns int) *sheet {
	if sp.sheet != nil {
		return sp.sheet
	}
	sh := &sheet{id: sp.id, seconds: sp.id.Range(), index: make(map[record.Column]int32, columns), columns: make([]record.Column, 0, columns)}
	if !sp.id.Kind.Summarized() {
		sh.rows = make([][]int64, (sh.seconds.To-sh.seconds.From)/sp.id.Width)
	}
	for part, page := range sp.parts {
		columns, _ := page.Columns() // we wrote them
		if sp.id.Kind.Summarized() {
			for i, encoded := range page.Summaries() {
				sh.merge(sh.column(columns[i]), encoded)
			}
			continue
		}
		sh.drafts = append(sh.drafts, page.Edit(columns))
		for i, c := range columns {
			sh.columns, sh.spots = append(sh.columns, c), append(sh.spots, spot{int32(part), int32(i)})
			sh.index[c] = int32(len(sh.columns) - 1)
		}
	}
	sp.sheet, sh.changed = sh, false
	return sh
}

// close frees what adding needs, and drops what has not been sealed.
func (sp *span) close() {
	if sp.sheet != nil {
		*sp.sheet, sp.sheet = sheet{}, nil
	}
}

func (sh *sheet) column(c record.Column) int32 {
	i, ok := sh.index[c]
	if !ok {
		i = int32(len(sh.columns))
		sh.index[c], sh.columns = i, append(sh.columns, c)
	}
	return i
}

func (sh *sheet) has(key series.Key) bool {
	for class := range series.Class(series.Classes) {
		if _, ok := sh.index[record.Column{Series: key, Class: class}]; ok {
			return true
		}
	}
	return false
}

// add returns how many more amounts the sheet now holds.
func (sh *sheet) add(column int32, second, n int64) (grown int) {
	row := &sh.rows[uint32(second-sh.seconds.From)/uint32(sh.id.Width)]
	if int(column) >= len(*row) {
		grown = len(sh.columns) - len(*row)
		*row = append(*row, make([]int64, grown)...)
	}
	(*row)[column], sh.changed = counter.Plus((*row)[column], n), true
	return grown
}

func (sh *sheet) merge(column int32, encoded []byte) {
	for int(column) >= len(sh.summaries) {
		sh.summaries = append(sh.summaries, pile{})
	}
	switch p := &sh.summaries[column]; {
	case p.merged != nil:
		p.merged.Merge(encoded)
	case p.only == nil:
		p.only = slices.Clone(encoded)
	default:
		p.merged = summary.New(sh.id.Kind)
		p.merged.Merge(p.only)
		p.merged.Merge(encoded)
	}
	sh.changed = true
}

// seal encodes what was added. A sheet is closed if it has had nothing added since
// last time, unless it has the present second.
func (sp *span) seal(writer record.WriterID, version, now int64) {
	switch sh := sp.sheet; {
	case sh == nil:
	case !sh.changed:
		if now < sh.seconds.From || now >= sh.seconds.To {
			sp.close()
		}
	case sp.id.Kind.Summarized():
		sp.parts, sh.changed = sh.sealSummaries(writer, version), false
	default:
		sp.parts, sh.changed = sh.sealCounts(writer, version), false
	}
}

// ordered returns the columns from one on in a fixed order, so that pages mostly
// have the same ones, which saves a reader work.
func (sh *sheet) ordered(from int) []int32 {
	order := make([]int32, 0, len(sh.columns)-from)
	for i := from; i < len(sh.columns); i++ {
		order = append(order, int32(i))
	}
	slices.SortFunc(order, func(a, b int32) int {
		return cmp.Or(cmp.Compare(sh.columns[a].Series, sh.columns[b].Series), cmp.Compare(sh.columns[a].Class, sh.columns[b].Class))
	})
	return order
}

func (sh *sheet) partID(part int) record.PageID {
	id := sh.id
	id.Part = int32(part)
	return id
}

// sealCounts never moves a column to another part, so that a reader can mix
// versions of the parts.
func (sh *sheet) sealCounts(writer record.WriterID, version int64) (parts []*record.Page) {
	added := sh.ordered(len(sh.spots))
	sh.spots = append(sh.spots, make([]spot, len(added))...)
	for _, i := range added {
		if n := len(sh.drafts); n == 0 || !sh.drafts[n-1].HasRoom(sh.columns[i]) {
			sh.drafts = append(sh.drafts, record.NewDraft(writer, sh.partID(n)))
		}
		last := len(sh.drafts) - 1
		sh.spots[i] = spot{int32(last), int32(sh.drafts[last].AddColumn(sh.columns[i]))}
	}
	amounts, touched := make([][]int64, len(sh.drafts)), make([]bool, len(sh.drafts))
	for part, draft := range sh.drafts {
		amounts[part] = make([]int64, draft.Width())
	}
	for row, added := range sh.rows {
		for column, n := range added {
			if at := sh.spots[column]; n != 0 {
				amounts[at.part][at.column], touched[at.part] = n, true
			}
		}
		for part := 0; part < len(touched) && len(added) > 0; part++ {
			if touched[part] {
				sh.drafts[part].Add(row, amounts[part])
				clear(amounts[part])
			}
		}
		clear(touched)
		sh.rows[row] = nil
	}
	for _, draft := range sh.drafts {
		parts = append(parts, draft.Seal(version))
	}
	return parts
}

// sealSummaries never moves a column to another part either.
func (sh *sheet) sealSummaries(writer record.WriterID, version int64) (parts []*record.Page) {
	order, size := sh.ordered(0), sh.id.Kind.SummariesPerPart()
	slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(int(a)/size, int(b)/size) })
	for chunk := range slices.Chunk(order, size) {
		columns := make([]record.Column, len(chunk))
		for i, column := range chunk {
			columns[i] = sh.columns[column]
		}
		parts = append(parts, record.SummaryPage(writer, sh.partID(len(parts)), version, columns, func(to []byte, i int) []byte {
			return sh.summaries[chunk[i]].appendTo(to)
		}))
	}
	return parts
}
