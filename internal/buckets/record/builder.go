package record

import (
	"encoding/binary"
	"hash/crc32"
	"unique"

	"github.com/trailcount/trailcount/internal/buckets/series"
)

// PageBuilder makes the next version of a page. It is not safe for concurrent use.
type PageBuilder struct {
	page        *Page // the last version
	list        encoder
	columns     int
	firstColumn map[series.Key]int // of each series, from 1
	rows        [Rows]Row          // nil for those that are as in page
	changed     bool
}

// NewPageBuilder starts an empty page.
func NewPageBuilder(writer WriterID, id PageID) *PageBuilder {
	empty := &Page{Writer: writer, ID: id, list: unique.Make(""), rowBounds: []uint32{0}}
	return empty.Edit(nil)
}

// Edit starts the next version of a page, given its columns.
func (p *Page) Edit(columns []Column) *PageBuilder {
	b := &PageBuilder{page: p, firstColumn: map[series.Key]int{}}
	for _, c := range columns {
		b.AddColumn(c)
	}
	return b
}

// HasRoom reports whether the page would fit in memcached with one more column,
// whatever its counts come to.
func (b *PageBuilder) HasRoom(c Column) bool {
	return len(b.list)+len(c.Series)+(b.columns+1)*maxColumnBytes <= MaxBytes
}

// AddColumn appends a column and returns its index. A series is spelt out only in its first column.
func (b *PageBuilder) AddColumn(c Column) int {
	b.columns++
	earlier := b.firstColumn[c.Series]
	b.list.count(int(c.Class))
	b.list.count(earlier)
	if earlier == 0 {
		b.firstColumn[c.Series] = b.columns
		b.list.text(string(c.Series))
	}
	return b.columns - 1
}

// Add adds to a row, given an amount for each column. It overwrites the amounts.
func (b *PageBuilder) Add(row int, amounts []int64) {
	old := b.row(row)
	old.AddTo(amounts)
	b.rows[row] = appendRow(make(Row, 0, len(old)+len(amounts)), amounts)
	b.changed = true
}

func (b *PageBuilder) row(i int) Row {
	if b.rows[i] != nil {
		return b.rows[i]
	}
	return b.page.Row(i)
}

// Width returns the number of columns.
func (b *PageBuilder) Width() int { return b.columns }

// Build returns the page with all that was added, at the given version if that
// changed it. The builder can be added to again.
func (b *PageBuilder) Build(version int64) *Page {
	if !b.changed {
		return b.page
	}
	rows := b.rows[:b.page.ID.Kind.rows()]
	for i := range rows {
		rows[i] = b.row(i)
	}
	b.page = b.encode(version, rows)
	b.changed = false
	clear(rows)
	return b.page
}

func (b *PageBuilder) encode(version int64, rows []Row) *Page {
	front := b.encodeFront(version)
	back, lengths := encodeRows(rows)
	checksum := crc32.Checksum(front, castagnoli)
	checksum = crc32.Update(checksum, castagnoli, b.list)
	checksum = crc32.Update(checksum, castagnoli, back)
	p := &Page{
		Writer:  b.page.Writer,
		ID:      b.page.ID,
		Version: version,
		columns: b.columns,
		front:   front,
		list:    unique.Make(string(b.list)),
		back:    binary.BigEndian.AppendUint32(back, checksum),
	}
	p.locateRows(lengths)
	return p
}

// encodeFront returns all of the record that comes before the list of columns.
func (b *PageBuilder) encodeFront(version int64) encoder {
	id := b.page.ID
	front := newEncoder(countsLetter, format, 48)
	if id.Kind != Counts {
		front[letterAt] = otherPageLetter
		front.count(int(id.Kind))
	}
	front.id(b.page.Writer)
	front.int(id.Width)
	front.int(id.Start)
	front.int(int64(id.Part))
	front.int(version)
	front.count(b.columns)
	front.count(len(b.list))
	return front
}

// encodeRows returns the rows' lengths and then the rows, with room for the checksum.
func encodeRows(rows []Row) (encoded encoder, lengths []int) {
	size := crc32.Size
	lengths = make([]int, len(rows))
	for i, row := range rows {
		lengths[i] = len(row)
		size += binary.MaxVarintLen16 + len(row)
	}
	encoded = make(encoder, 0, size)
	for _, length := range lengths {
		encoded.count(length)
	}
	for _, row := range rows {
		encoded = append(encoded, row...)
	}
	return encoded, lengths
}
