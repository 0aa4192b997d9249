package record

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"unique"

	"github.com/trailcount/trailcount/internal/buckets/series"
)

const (
	// maxColumnBytes is the most that a column takes, apart from its key.
	maxColumnBytes = Rows*9 + 8
	maxColumns     = MaxBytes / maxColumnBytes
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

	// The record is these three. Pages with the same columns share their table.
	front []byte
	table Table
	back  []byte

	columns int
	// rowBounds are where the rows start in back, and where the last ends.
	rowBounds []uint32
}

// Table stands for the names of a page's columns. Equal tables mean equal columns.
type Table = unique.Handle[string]

// DecodePage checks a record and returns its page, which keeps raw.
func DecodePage(raw []byte) (*Page, error) {
	d, kind := newDecoder(raw, countsLetter), Counts
	if len(raw) > 2 && raw[2] == otherPageLetter {
		d = newDecoder(raw, otherPageLetter)
		kind = d.kind()
	}
	if !kind.Known() {
		return nil, ErrNewer
	}
	p := &Page{Writer: d.id(), ID: PageID{d.int(), d.int(), d.part(), kind}, Version: d.int(), columns: d.count(2)}
	d.require(p.ID.valid() && p.columns <= maxColumns)
	table := d.bytes(d.count(1))
	backBytes, lengths := len(d.rest)+crc32.Size, make([]int, 0, Rows)
	size := 0
	for range kind.rows() {
		lengths = append(lengths, d.count(1))
		size += lengths[len(lengths)-1]
	}
	d.bytes(size)
	if err := d.finish(); err != nil {
		return nil, err
	}
	p.front, p.table, p.back = raw[:len(raw)-backBytes-len(table)], unique.Make(string(table)), raw[len(raw)-backBytes:]
	p.locate(lengths)
	return p, nil
}

// locate finds the rows, which end at the checksum.
func (p *Page) locate(lengths []int) {
	p.rowBounds = make([]uint32, len(lengths)+1)
	p.rowBounds[len(lengths)] = uint32(len(p.back) - crc32.Size)
	for i, length := range slices.Backward(lengths) {
		p.rowBounds[i] = p.rowBounds[i+1] - uint32(length)
	}
}

// Detach makes a page that is not yet in use let go of the record that it was decoded from.
func (p *Page) Detach() { p.front, p.back = bytes.Clone(p.front), bytes.Clone(p.back) }

// Encode returns the record.
func (p *Page) Encode() []byte {
	return append(append(append(make([]byte, 0, p.Size()), p.front...), p.table.Value()...), p.back...)
}

// Size returns the length of the record.
func (p *Page) Size() int { return len(p.front) + len(p.table.Value()) + len(p.back) }

// Height returns the number of rows.
func (p *Page) Height() int { return len(p.rowBounds) - 1 }

// Width returns the number of columns.
func (p *Page) Width() int { return p.columns }

// Columns decodes the names of the columns.
func (p *Page) Columns() ([]Column, error) {
	d := decoder{rest: []byte(p.table.Value())}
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

// Table returns the encoded names of the columns.
func (p *Page) Table() Table { return p.table }

// Row returns the encoded counts of a bucket. Equal bytes mean equal counts.
func (p *Page) Row(i int) Row {
	if i >= p.Height() {
		return nil
	}
	return p.back[p.rowBounds[i]:p.rowBounds[i+1]]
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
