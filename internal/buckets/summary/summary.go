// Package summary has the two things that are counted beside plain numbers: a
// [Histogram] of durations and a [Top] of the heaviest items. Each has a fixed
// limit on its size, and merges with others of its kind, across hosts and time,
// with its accuracy intact.
package summary

import (
	"encoding/binary"
	"math"

	"github.com/trailcount/trailcount/internal/buckets/record"
)

// Summary is a [Histogram] or a [Top].
type Summary interface {
	// AppendTo appends the encoded summary.
	AppendTo(encoded []byte) []byte
	// Merge adds an encoded summary. It stops at anything that makes no sense.
	Merge(encoded []byte)
}

// New returns an empty summary for the pages of a kind.
func New(kind record.Kind) Summary {
	if kind == record.Top {
		return new(Top)
	}
	return new(Histogram)
}

// reader is the rest of an encoded summary. Past its end, every number is 0.
type reader []byte

func (r *reader) next() int64 {
	if b := *r; len(b) > 0 && b[0] < 0x80 {
		*r = b[1:]
		return int64(b[0])
	}
	n, size := binary.Uvarint(*r)
	if size <= 0 {
		*r = nil
		return 0
	}
	*r = (*r)[size:]
	return int64(n & math.MaxInt64)
}

func appendNumbers(to []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		to = binary.AppendUvarint(to, uint64(n))
	}
	return to
}
