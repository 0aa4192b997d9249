package record

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Rows is the number of buckets in a page.
const Rows = 60

const (
	// maxPageBytes leaves room under memcached's item limit of 1 MiB.
	maxPageBytes = 900_000
	// maxColumnBytes is the most that a column takes, apart from its key.
	maxColumnBytes = Rows*9 + 8
	maxColumns     = maxPageBytes / maxColumnBytes
	maxParts       = 1 << 16
)

// PageID places a page in time. Series that do not fit in one page go on in
// further parts.
type PageID struct{ Width, Start, Part int64 }

// FirstPage returns the first part of the page of a width that holds a second.
func FirstPage(width, second int64) PageID {
	return PageID{Width: width, Start: window.Floor(second, Rows*width)}
}

// Range returns the seconds that the page covers.
func (id PageID) Range() window.Range {
	return window.Range{From: id.Start, To: id.Start + Rows*id.Width}
}

// Compare orders pages by width, then time, then part.
func (id PageID) Compare(o PageID) int {
	switch {
	case id.Width != o.Width:
		return cmp.Compare(id.Width, o.Width)
	case id.Start != o.Start:
		return cmp.Compare(id.Start, o.Start)
	default:
		return cmp.Compare(id.Part, o.Part)
	}
}

func (id PageID) valid() bool {
	aligned := id.Width == window.Fine && id.Start%(Rows*window.Fine) == 0 ||
		id.Width == window.Coarse && id.Start%(Rows*window.Coarse) == 0
	return aligned && id.Start > -Never && id.Start < Never && id.Part >= 0 && id.Part < maxParts
}

// Column is one series' counts in one status class.
type Column struct {
	Series series.Key
	Class  series.Class
}

// Cell is a positive count to add to a page.
type Cell struct {
	Row, Column int
	N           int64
}

// Page is a table of counts, with a row for each bucket. It stays encoded, which
// takes a third of the memory of plain numbers, and never changes.
type Page struct {
	Writer  WriterID
	ID      PageID
	Version int64
	// Bytes is the record.
	Bytes []byte

	columns int
	table   []byte
	rows    []byte
	rowEnds [Rows]uint32
}

// DecodePage checks a record and returns its page, which keeps raw.
func DecodePage(raw []byte) (*Page, error) {
	d := newDecoder(raw, kindPage)
	p := &Page{Bytes: raw, Writer: d.id(), ID: PageID{d.int(), d.int(), d.int()}, Version: d.int(), columns: d.count(2)}
	d.require(p.ID.valid() && p.columns <= maxColumns && len(raw) <= 1<<20)
	p.table = d.bytes(d.count(1))
	end := 0
	for i := range p.rowEnds {
		end += d.count(1)
		p.rowEnds[i] = uint32(end)
	}
	p.rows = d.bytes(end)
	if err := d.finish(); err != nil {
		return nil, err
	}
	return p, nil
}

// Width returns the number of columns.
func (p *Page) Width() int { return p.columns }

// Columns decodes the names of the columns.
func (p *Page) Columns() ([]Column, error) {
	d := decoder{rest: p.table}
	columns := make([]Column, p.columns)
	for i := range columns {
		class, earlier := d.uint(), d.uint()
		d.require(class < series.Classes && earlier <= uint64(i))
		if d.err != nil {
			break
		}
		columns[i].Class = series.Class(class)
		if earlier > 0 {
			columns[i].Series = columns[earlier-1].Series
		} else {
			columns[i].Series = series.Key(d.text())
			d.require(columns[i].Series.Valid())
		}
	}
	return columns, d.finish()
}

// Table returns the encoded names of the columns. Equal bytes mean equal columns.
func (p *Page) Table() []byte { return p.table }

// Row returns the encoded counts of a bucket. Equal bytes mean equal counts.
func (p *Page) Row(i int) Row {
	if i == 0 {
		return p.rows[:p.rowEnds[0]]
	}
	return p.rows[p.rowEnds[i-1]:p.rowEnds[i]]
}

// Row is a bucket's counts, column by column. Each is a varint, but a zero is
// followed by the number of further zeros, and zeros at the end are left out.
type Row []byte

// AddTo adds the row to sums, which has a place for each column.
func (r Row) AddTo(sums []int64) {
	for column, i := 0, 0; i < len(r) && column < len(sums); column++ {
		// binary.Uvarint by hand: a reporter spends most of its time here.
		n := uint64(r[i])
		if i++; n >= 0x80 {
			n &= 0x7f
			for shift := uint(7); i < len(r); shift += 7 {
				b := r[i]
				n |= uint64(b&0x7f) << (shift & 63)
				if i++; b < 0x80 {
					break
				}
			}
		}
		if n == 0 {
			zeros, size := binary.Uvarint(r[i:])
			column, i = column+int(min(zeros, maxColumns)), i+max(size, 1)
			continue
		}
		sums[column] = int64(min(uint64(sums[column])+n&math.MaxInt64, math.MaxInt64))
	}
}

func appendRow(r []byte, counts []int64) []byte {
	zeros := uint64(0)
	for _, n := range counts {
		if n == 0 {
			zeros++
			continue
		}
		if zeros > 0 {
			r, zeros = binary.AppendUvarint(append(r, 0), zeros-1), 0
		}
		r = binary.AppendUvarint(r, uint64(n))
	}
	return r
}

// Draft is the next version of a page. It is not safe for concurrent use.
type Draft struct {
	page    *Page
	table   encoder
	columns int
	first   map[series.Key]int // each series' first column, from 1
	added   [Rows][]Cell
	changed bool
}

// NewDraft starts an empty page.
func NewDraft(writer WriterID, id PageID) *Draft {
	return &Draft{page: &Page{Writer: writer, ID: id}, first: map[series.Key]int{}}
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
	return len(d.table)+len(c.Series)+(d.columns+1)*maxColumnBytes <= maxPageBytes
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

// Add adds to a cell.
func (d *Draft) Add(c Cell) { d.added[c.Row], d.changed = append(d.added[c.Row], c), true }

// Seal returns the page with all that was added, at the given version if that
// changed it. The draft can be added to again.
func (d *Draft) Seal(version int64) *Page {
	if !d.changed {
		return d.page
	}
	var rows [Rows]Row
	size, counts := len(d.table), make([]int64, d.columns)
	for i := range rows {
		rows[i] = d.page.Row(i)
		if len(d.added[i]) > 0 {
			clear(counts)
			rows[i].AddTo(counts)
			for _, c := range d.added[i] {
				counts[c.Column] = counter.Plus(counts[c.Column], c.N)
			}
			rows[i], d.added[i] = appendRow(make(Row, 0, len(rows[i])+4*len(d.added[i])), counts), nil
		}
		size += len(rows[i]) + 2
	}

	e, id := newEncoder(kindPage, format, size+48), d.page.ID
	e.id(d.page.Writer)
	for _, n := range [...]int64{id.Width, id.Start, id.Part, version} {
		e.int(n)
	}
	e.count(d.columns)
	e.count(len(d.table))
	e = append(e, d.table...)
	for _, row := range rows {
		e.count(len(row))
	}
	for _, row := range rows {
		e = append(e, row...)
	}
	page, err := DecodePage(e.finish())
	if err != nil {
		panic("record: cannot read back a page: " + err.Error())
	}
	d.page, d.changed = page, false
	return page
}
