package record

import (
	"encoding/binary"
	"hash/crc32"
	"unique"

	"github.com/trailcount/trailcount/internal/buckets/series"
)

// Draft is the next version of a page. It is not safe for concurrent use.
type Draft struct {
	page    *Page
	table   encoder
	columns int
	first   map[series.Key]int // each series' first column, from 1
	rows    [Rows]Row          // those that have changed
	changed bool
}

// NewDraft starts an empty page.
func NewDraft(writer WriterID, id PageID) *Draft {
	return &Draft{page: &Page{Writer: writer, ID: id, table: unique.Make(""), rowBounds: []uint32{0}}, first: map[series.Key]int{}}
}

// Edit starts the next version of a page, given its columns.
func (p *Page) Edit(columns []Column) *Draft {
	d := &Draft{page: p, first: map[series.Key]int{}}
	for _, c := range columns {
		d.AddColumn(c)
	}
	return d
}

// HasRoom reports whether the page would fit in memcached with one more column,
// whatever its counts come to.
func (d *Draft) HasRoom(c Column) bool {
	return len(d.table)+len(c.Series)+(d.columns+1)*maxColumnBytes <= MaxBytes
}

// AddColumn appends a column and returns its index.
func (d *Draft) AddColumn(c Column) int {
	d.columns++
	d.table.count(int(c.Class))
	d.table.count(d.first[c.Series])
	if d.first[c.Series] == 0 {
		d.first[c.Series] = d.columns
		d.table.text(string(c.Series))
	}
	return d.columns - 1
}

// Add adds to a row, given an amount for each column. It overwrites the amounts.
func (d *Draft) Add(row int, amounts []int64) {
	if d.rows[row] == nil {
		d.rows[row] = d.page.Row(row)
	}
	d.rows[row].AddTo(amounts)
	d.rows[row], d.changed = appendRow(make(Row, 0, len(d.rows[row])+len(amounts)), amounts), true
}

// Width returns the number of columns.
func (d *Draft) Width() int { return d.columns }

// Seal returns the page with all that was added, at the given version if that
// changed it. The draft can be added to again.
func (d *Draft) Seal(version int64) *Page {
	if !d.changed {
		return d.page
	}
	rows := d.rows[:d.page.ID.Kind.rows()]
	for i := range rows {
		if rows[i] == nil {
			rows[i] = d.page.Row(i)
		}
	}
	d.page, d.changed = d.encode(version, rows), false
	clear(rows)
	return d.page
}

func (d *Draft) encode(version int64, rows []Row) *Page {
	id := d.page.ID
	front := newEncoder(countsLetter, format, 48)
	if id.Kind != Counts {
		front[letterAt] = otherPageLetter
		front.count(int(id.Kind))
	}
	front.id(d.page.Writer)
	for _, n := range [...]int64{id.Width, id.Start, int64(id.Part), version} {
		front.int(n)
	}
	front.count(d.columns)
	front.count(len(d.table))

	size, lengths := crc32.Size, make([]int, 0, Rows)
	for _, row := range rows {
		size, lengths = size+len(row)+binary.MaxVarintLen16, append(lengths, len(row))
	}
	back := make(encoder, 0, size)
	for _, length := range lengths {
		back.count(length)
	}
	for _, row := range rows {
		back = append(back, row...)
	}
	sum := uint32(0)
	for _, piece := range [...]encoder{front, d.table, back} {
		sum = crc32.Update(sum, castagnoli, piece)
	}
	p := &Page{
		Writer: d.page.Writer, ID: id, Version: version, columns: d.columns,
		front: front, table: unique.Make(string(d.table)), back: binary.BigEndian.AppendUint32(back, sum),
	}
	p.locate(lengths)
	return p
}
