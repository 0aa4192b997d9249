package record

import (
	"bytes"
	"hash/crc32"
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

	// The record is these three. Pages with the same columns share their list.
	front []byte
	list  ColumnList
	back  []byte

	columns int
	// rowBounds are where the rows start in back, and where the last ends.
	rowBounds []uint32
}

// ColumnList stands for the encoded names of a page's columns. Equal lists mean equal columns.
type ColumnList = unique.Handle[string]

// DecodePage checks a record and returns its page, which keeps raw.
func DecodePage(raw []byte) (*Page, error) {
	d, kind := newPageDecoder(raw)
	if !kind.Known() {
		return nil, ErrNewer
	}
	p := &Page{ID: PageID{Kind: kind}}
	p.Writer = d.id()
	p.ID.Width = d.int()
	p.ID.Start = d.int()
	p.ID.Part = d.part()
	p.Version = d.int()
	p.columns = d.count(2)
	d.require(p.ID.valid() && p.columns <= maxColumns)
	list := d.bytes(d.count(1))
	backAt := len(raw) - crc32.Size - len(d.rest)

	lengths := make([]int, kind.rows(), Rows)
	rowBytes := 0
	for i := range lengths {
		lengths[i] = d.count(1)
		rowBytes += lengths[i]
	}
	d.bytes(rowBytes)
	if err := d.finish(); err != nil {
		return nil, err
	}
	p.front = raw[:backAt-len(list)]
	p.list = unique.Make(string(list))
	p.back = raw[backAt:]
	p.locateRows(lengths)
	return p, nil
}

// newPageDecoder reads as far as the kind, which a page of counts does not spell out.
func newPageDecoder(raw []byte) (decoder, Kind) {
	if len(raw) <= letterAt || raw[letterAt] != otherPageLetter {
		return newDecoder(raw, countsLetter), Counts
	}
	d := newDecoder(raw, otherPageLetter)
	kind := d.kind()
	return d, kind
}

// locateRows finds the rows, which end at the checksum.
func (p *Page) locateRows(lengths []int) {
	p.rowBounds = make([]uint32, len(lengths)+1)
	p.rowBounds[len(lengths)] = uint32(len(p.back) - crc32.Size)
	for i, length := range slices.Backward(lengths) {
		p.rowBounds[i] = p.rowBounds[i+1] - uint32(length)
	}
}

// Detach makes a page that is not yet in use let go of the record that it was decoded from.
func (p *Page) Detach() {
	p.front = bytes.Clone(p.front)
	p.back = bytes.Clone(p.back)
}

// Encode returns the record.
func (p *Page) Encode() []byte {
	raw := make([]byte, 0, p.Size())
	raw = append(raw, p.front...)
	raw = append(raw, p.list.Value()...)
	return append(raw, p.back...)
}

// Size returns the length of the record.
func (p *Page) Size() int { return len(p.front) + len(p.list.Value()) + len(p.back) }

// Height returns the number of rows.
func (p *Page) Height() int { return len(p.rowBounds) - 1 }

// Width returns the number of columns.
func (p *Page) Width() int { return p.columns }

// Columns decodes the names of the columns.
func (p *Page) Columns() ([]Column, error) {
	d := decoder{rest: []byte(p.list.Value())}
	columns := make([]Column, p.columns)
	for i := range columns {
		class := d.uint()
		earlier := d.uint() // the number, from 1, of a column of the same series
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

// ColumnList returns the encoded names of the columns.
func (p *Page) ColumnList() ColumnList { return p.list }

// Row returns the encoded counts of a bucket. Equal bytes mean equal counts.
func (p *Page) Row(i int) Row {
	if i >= p.Height() {
		return nil
	}
	return p.back[p.rowBounds[i]:p.rowBounds[i+1]]
}
