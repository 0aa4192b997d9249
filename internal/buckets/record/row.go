package record

import (
	"encoding/binary"
	"math"
)

// Row is a bucket's counts, column by column. Each is a varint, but a zero is
// followed by the number of further zeros, and zeros at the end are left out.
type Row []byte

// AddTo adds the row to sums, which has a place for each column. A sum saturates.
func (r Row) AddTo(sums []int64) {
	at := 0
	for column := 0; at < len(r) && column < len(sums); column++ {
		var n uint64
		n, at = r.varintAt(at)
		if n == 0 {
			n, at = r.varintAt(at)
			column += int(min(n, maxColumns))
			continue
		}
		sum := uint64(sums[column]) + (n & math.MaxInt64)
		sums[column] = int64(min(sum, math.MaxInt64))
	}
}

// varintAt is [binary.Uvarint] without its checks, which a page's checksum makes needless. Adding
// rows is most of a reporter's work, and by BenchmarkRowAddTo the checks make it a third slower.
func (r Row) varintAt(at int) (n uint64, next int) {
	for shift := uint(0); at < len(r); shift += 7 {
		b := r[at]
		at++
		n |= uint64(b&0x7f) << (shift % 64)
		if b < 0x80 {
			break
		}
	}
	return n, at
}

func appendRow(r Row, counts []int64) Row {
	zeros := uint64(0)
	for _, n := range counts {
		if n == 0 {
			zeros++
			continue
		}
		if zeros > 0 {
			r = append(r, 0)
			r = binary.AppendUvarint(r, zeros-1)
			zeros = 0
		}
		r = binary.AppendUvarint(r, uint64(n))
	}
	return r
}
