package summary

import (
	"encoding/binary"
	"math"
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
		bin, n := bins.Next()
		if n > 0 {
			count := h.fill(bin)
			*count = int64(min(uint64(*count)+uint64(n), math.MaxInt64)) // AddBin, without a call for each bin
		}
	}
}

// EncodedBins is the bins of an encoded histogram that are still to be read.
type EncodedBins struct {
	encoded []byte
	at      int
	last    int64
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
	return EncodedBins{encoded: d}
}

// More reports whether there is a next bin.
func (b *EncodedBins) More() bool { return b.at < len(b.encoded) }

// Next returns a bin and its count.
//
// Nearly always a step and its count are a byte each. Whether a count follows is then as good as
// random, so that case has no branch on it. By BenchmarkHistogramMerge that takes a third off
// merging, which is half of show's work.
func (b *EncodedBins) Next() (bin int, n int64) {
	var step int64
	rest := b.encoded[b.at:]
	if len(rest) >= 2 && rest[0]|rest[1] < 0x80 {
		step = int64(rest[0])
		follows := step & countFollows
		n = 1 + follows*(int64(rest[1])-1)
		b.at += 1 + int(follows)
	} else {
		step, n = b.nextOfAnySize()
	}
	b.last = min(b.last+step>>1, Bins-1)
	return int(b.last), n
}

func (b *EncodedBins) nextOfAnySize() (step, n int64) {
	rest := decoder(b.encoded[b.at:])
	step = rest.number()
	n = 1
	if step%2 == countFollows {
		n = rest.number()
	}
	b.at = len(b.encoded) - len(rest)
	return step, n
}
