package record

import (
	"encoding/binary"
	"math"

	"github.com/trailcount/trailcount/internal/buckets/series"
)

const (
	// maxPageBytes leaves room under memcached's item limit of 1 MiB.
	maxPageBytes = 900_000
	// maxColumnBytes is the most that a column takes, apart from its key.
	maxColumnBytes = Rows*9 + 8
	maxColumns     = maxPageBytes / maxColumnBytes
)

// Column is one series' counts in one status class.
type Column struct {
	Series series.Key
	Class  series.Class
}

// Page is a table with a column for each series and a row for each bucket. It
// stays encoded, which takes a third of the memory of plain numbers, and never changes.
type Page struct {
	Writer  WriterID
	ID      PageID
	Version int64
	// Bytes is the record.
	Bytes []byte

	columns int
	table   []byte
	rows    []byte
	rowEnds []uint32
}

// DecodePage checks a record and returns its page, which keeps raw.
func DecodePage(raw []byte) (*Page, error) {
	d, kind := newDecoder(raw, kindPage), Counts
	if len(raw) > 2 && raw[2] == kindOtherPage {
		d = newDecoder(raw, kindOtherPage)
		kind = d.kind()
	}
	p := &Page{Bytes: raw, Writer: d.id(), ID: PageID{d.int(), d.int(), d.part(), kind}, Version: d.int(), columns: d.count(2)}
	d.require(p.ID.valid() && p.columns <= maxColumns)
	p.table, p.rowEnds = d.bytes(d.count(1)), make([]uint32, kind.rows())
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

func (d *decoder) part() int32 {
	n := d.int()
	d.require(n >= 0 && n < maxParts)
	return int32(n)
}

// Height returns the number of rows.
func (p *Page) Height() int { return len(p.rowEnds) }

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
	if i >= len(p.rowEnds) {
		return nil
	}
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
