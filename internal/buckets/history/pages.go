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

// keptPage is one page of a history, with all of its parts.
type keptPage struct {
	id    record.PageID
	parts []*record.Page
	// adding is nil unless the page has been added to lately.
	adding *openPage
}

// openPage takes additions to a page. Its columns are numbered as they come, across all parts.
type openPage struct {
	id      record.PageID
	seconds window.Range // empty once it is closed
	columns []record.Column
	index   map[record.Column]int32
	changed bool

	// For counts: what has been added to each row, the next version of each part, and where
	// each column is among those.
	rows      [][]int64
	builders  []*record.PageBuilder
	positions []position
	// For summaries: each column's.
	summaries []columnSummary
}

type position struct{ part, column int32 }

// columnSummary is all that a column has been given. Most get only one summary, which stays encoded.
type columnSummary struct {
	only   []byte
	merged summary.Summary
}

func (c *columnSummary) merge(kind record.Kind, encoded []byte) {
	switch {
	case c.merged != nil:
		c.merged.Merge(encoded)
	case c.only == nil:
		c.only = slices.Clone(encoded)
	default:
		c.merged = summary.New(kind)
		c.merged.Merge(c.only)
		c.merged.Merge(encoded)
	}
}

func (c *columnSummary) appendTo(to []byte) []byte {
	if c.merged == nil {
		return append(to, c.only...)
	}
	return c.merged.AppendTo(to)
}

// open makes the page ready for additions, if it is not, with room for about so many columns.
func (p *keptPage) open(expectedColumns int) *openPage {
	if p.adding != nil {
		return p.adding
	}
	o := &openPage{
		id:      p.id,
		seconds: p.id.Range(),
		index:   make(map[record.Column]int32, expectedColumns),
		columns: make([]record.Column, 0, expectedColumns),
	}
	if p.id.Kind.Summarized() {
		o.loadSummaries(p.parts)
	} else {
		o.loadCounts(p.parts)
	}
	p.adding = o
	return o
}

func (o *openPage) loadSummaries(parts []*record.Page) {
	for _, part := range parts {
		columns, _ := part.Columns() // we wrote them
		for i, encoded := range part.Summaries() {
			o.merge(o.column(columns[i]), encoded)
		}
	}
	o.changed = false
}

func (o *openPage) loadCounts(parts []*record.Page) {
	o.rows = make([][]int64, (o.seconds.To-o.seconds.From)/o.id.Width)
	for number, part := range parts {
		columns, _ := part.Columns() // we wrote them
		o.builders = append(o.builders, part.Edit(columns))
		for i, c := range columns {
			o.index[c] = int32(len(o.columns))
			o.columns = append(o.columns, c)
			o.positions = append(o.positions, position{part: int32(number), column: int32(i)})
		}
	}
}

// close frees what adding needs, and drops what has not been encoded.
func (p *keptPage) close() {
	if p.adding != nil {
		*p.adding = openPage{} // so that each cursor that points at it seeks again
		p.adding = nil
	}
}

// encode brings the parts up to date with what was added. A page that has had nothing
// added since last time is closed, unless it has the present second.
func (p *keptPage) encode(writer record.WriterID, version, now int64) {
	o := p.adding
	if o == nil {
		return
	}
	if !o.changed {
		if !o.seconds.Contains(now) {
			p.close()
		}
		return
	}
	if p.id.Kind.Summarized() {
		p.parts = o.encodeSummaries(writer, version)
	} else {
		p.parts = o.encodeCounts(writer, version)
	}
	o.changed = false
}

// column returns the number of a column, which it adds if it is new.
func (o *openPage) column(c record.Column) int32 {
	number, known := o.index[c]
	if !known {
		number = int32(len(o.columns))
		o.index[c] = number
		o.columns = append(o.columns, c)
	}
	return number
}

// has reports whether a series has a column in any class.
func (o *openPage) has(key series.Key) bool {
	for class := range series.Class(series.Classes) {
		if _, ok := o.index[record.Column{Series: key, Class: class}]; ok {
			return true
		}
	}
	return false
}

// add returns how many more amounts the page now holds.
func (o *openPage) add(column int32, second, n int64) (grown int) {
	row := &o.rows[(second-o.seconds.From)/o.id.Width]
	if int(column) >= len(*row) {
		grown = len(o.columns) - len(*row)
		*row = append(*row, make([]int64, grown)...)
	}
	(*row)[column] = counter.Plus((*row)[column], n)
	o.changed = true
	return grown
}

func (o *openPage) merge(column int32, encoded []byte) {
	for int(column) >= len(o.summaries) {
		o.summaries = append(o.summaries, columnSummary{})
	}
	o.summaries[column].merge(o.id.Kind, encoded)
	o.changed = true
}

// byName returns the numbers of some columns in the order of their names. That way pages
// mostly have the same table of columns, which saves a reader work.
func (o *openPage) byName(first, end int) []int32 {
	numbers := make([]int32, 0, end-first)
	for number := first; number < end; number++ {
		numbers = append(numbers, int32(number))
	}
	slices.SortFunc(numbers, func(a, b int32) int {
		x := &o.columns[a]
		y := &o.columns[b]
		return cmp.Or(cmp.Compare(x.Series, y.Series), cmp.Compare(x.Class, y.Class))
	})
	return numbers
}

func (o *openPage) partID(part int) record.PageID {
	id := o.id
	id.Part = int32(part)
	return id
}

// encodeCounts never moves a column to another part, so that a reader can mix versions of the parts.
func (o *openPage) encodeCounts(writer record.WriterID, version int64) []*record.Page {
	o.positionNewColumns(writer)
	o.moveRowsToBuilders()
	parts := make([]*record.Page, len(o.builders))
	for i, builder := range o.builders {
		parts[i] = builder.Build(version)
	}
	return parts
}

// positionNewColumns adds each to the last part, or to a further one if that is full.
func (o *openPage) positionNewColumns(writer record.WriterID) {
	added := o.byName(len(o.positions), len(o.columns))
	o.positions = append(o.positions, make([]position, len(added))...)
	for _, number := range added {
		last := len(o.builders) - 1
		if last < 0 || !o.builders[last].HasRoom(o.columns[number]) {
			last++
			o.builders = append(o.builders, record.NewPageBuilder(writer, o.partID(last)))
		}
		column := o.builders[last].AddColumn(o.columns[number])
		o.positions[number] = position{part: int32(last), column: int32(column)}
	}
}

// moveRowsToBuilders leaves a part alone if nothing was added to it, so that it keeps its version.
func (o *openPage) moveRowsToBuilders() {
	amounts := make([][]int64, len(o.builders))
	for part, builder := range o.builders {
		amounts[part] = make([]int64, builder.Width())
	}
	touched := make([]bool, len(o.builders))
	for row, added := range o.rows {
		for column, n := range added {
			if n != 0 {
				at := o.positions[column]
				amounts[at.part][at.column] = n
				touched[at.part] = true
			}
		}
		for part, builder := range o.builders {
			if touched[part] {
				builder.Add(row, amounts[part])
				clear(amounts[part])
			}
		}
		clear(touched)
		o.rows[row] = nil
	}
}

// encodeSummaries never moves a column to another part either.
func (o *openPage) encodeSummaries(writer record.WriterID, version int64) []*record.Page {
	var parts []*record.Page
	perPart := o.id.Kind.SummariesPerPart()
	for first := 0; first < len(o.columns); first += perPart {
		numbers := o.byName(first, min(first+perPart, len(o.columns)))
		columns := make([]record.Column, len(numbers))
		for i, number := range numbers {
			columns[i] = o.columns[number]
		}
		appendSummary := func(to []byte, i int) []byte { return o.summaries[numbers[i]].appendTo(to) }
		parts = append(parts, record.SummaryPage(writer, o.partID(len(parts)), version, columns, appendSummary))
	}
	return parts
}
