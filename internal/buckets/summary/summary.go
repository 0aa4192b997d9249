// Package summary has the things that are counted beside plain numbers: a
// [Histogram] of durations, a [Top] of the heaviest items and a [Distinct] count
// of values. Each has a fixed limit on its size, and merges with others of its
// kind, across hosts and time, with its accuracy intact.
package summary

import (
	"encoding/binary"
	"math"

	"github.com/trailcount/trailcount/internal/buckets/record"
)

// Summary is a [Histogram], a [Top] or a [Distinct].
type Summary interface {
	// AppendTo appends the encoded summary.
	AppendTo(encoded []byte) []byte
	// Merge adds an encoded summary. It stops at anything that makes no sense.
	Merge(encoded []byte)
}

// New returns an empty summary for the pages of a kind.
func New(kind record.Kind) Summary {
	switch kind {
	case record.Top, record.Pairs:
		return new(Top)
	case record.Distinct:
		return new(Distinct)
	default:
		return new(Histogram)
	}
}

// decoder is the rest of an encoded summary. Past its end, every number is 0.
type decoder []byte

func (d *decoder) number() int64 {
	n, size := binary.Uvarint(*d)
	if size <= 0 {
		*d = nil
		return 0
	}
	*d = (*d)[size:]
	return int64(n & math.MaxInt64)
}

func appendNumbers(to []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		to = binary.AppendUvarint(to, uint64(n))
	}
	return to
}
