package summary

import (
	"encoding/binary"
	"time"
)

// An encoded histogram is the two parts of its total, its thresholds with their
// counts, and a step for each bin that is not empty. A step is the bin's distance from
// the last, doubled. It is odd if the bin's count follows, which is otherwise 1.
const countFollows = 1

// maxThresholdMicros keeps the threshold of a damaged histogram from overflowing.
const maxThresholdMicros = 1 << 50

// AppendTo makes a histogram a [Summary].
func (h *Histogram) AppendTo(to []byte) []byte {
	to = appendNumbers(to, h.Micros, h.Nanos, int64(len(h.Within)))
	for _, w := range h.Within {
		to = appendNumbers(to, w.Threshold.Microseconds(), w.N)
	}
	last := 0
	for bin, n := range h.filled {
		step := 2 * uint64(bin-last)
		if n == 1 {
			to = binary.AppendUvarint(to, step)
		} else {
			to = binary.AppendUvarint(to, step+countFollows)
			to = binary.AppendUvarint(to, uint64(n))
		}
		last = bin
	}
	return to
}

// Merge makes a histogram a [Summary].
func (h *Histogram) Merge(encoded []byte) {
	bins := ReadHistogram(encoded, h.AddTotal, h.AddWithin)
	for bins.More() {
		h.AddBin(bins.Next())
	}
}

// EncodedBins is the bins of an encoded histogram that are still to be read.
type EncodedBins struct {
	rest decoder
	last int64
}

// ReadHistogram passes on the total and the thresholds of an encoded histogram, and returns its bins.
func ReadHistogram(encoded []byte, total func(micros, nanos int64), within func(Within)) EncodedBins {
	d := decoder(encoded)
	micros := d.number()
	nanos := d.number()
	total(micros, nanos)
	for left := d.number(); left > 0 && len(d) > 0; left-- {
		threshold := time.Duration(min(d.number(), maxThresholdMicros)) * time.Microsecond
		within(Within{Threshold: threshold, N: d.number()})
	}
	return EncodedBins{rest: d}
}

// More reports whether there is a next bin.
func (b *EncodedBins) More() bool { return len(b.rest) > 0 }

// Next returns a bin and its count.
func (b *EncodedBins) Next() (bin int, n int64) {
	step := b.rest.number()
	n = 1
	if step%2 == countFollows {
		n = b.rest.number()
	}
	b.last = min(b.last+step/2, Bins-1)
	return int(b.last), n
}
