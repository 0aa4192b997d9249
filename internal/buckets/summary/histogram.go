package summary

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/trailcount/trailcount/counter"
)

const (
	// Octave is the number of bins from a duration to its double. The middle of
	// a bin is then within 0.8 % of all that is in it.
	Octave = 1 << octaveBits
	// Bins reach 2^42 µs, which is 50 days. Longer durations are in the last.
	Bins = Octave * (42 - octaveBits + 1)
	// MaxThresholds limits those of a writer, and four times as many those of a fleet.
	MaxThresholds = 16

	octaveBits = 6
)

// DefaultThresholds is the default of the option thresholds.
var DefaultThresholds = []time.Duration{100 * time.Millisecond, 300 * time.Millisecond, time.Second}

// CheckThresholds checks the option thresholds, and returns them in order. Nil means the default.
func CheckThresholds(thresholds []time.Duration) ([]time.Duration, error) {
	if thresholds == nil {
		return DefaultThresholds, nil
	}
	thresholds = slices.Compact(slices.Sorted(slices.Values(thresholds)))
	if len(thresholds) > MaxThresholds {
		return nil, fmt.Errorf("thresholds: %d given, the limit is %d", len(thresholds), MaxThresholds)
	}
	for _, t := range thresholds {
		if t < time.Microsecond || t > 24*time.Hour || t%time.Microsecond != 0 {
			return nil, fmt.Errorf("thresholds: %v is not a whole number of microseconds between 1us and 24h", t)
		}
	}
	return thresholds, nil
}

// Within is how many durations were no longer than a threshold.
type Within struct {
	Threshold time.Duration
	N         int64
}

// Histogram counts durations. The zero value is empty, and has no thresholds. It
// is not safe for concurrent use.
type Histogram struct {
	// Micros and Nanos add up to the total. Nanoseconds alone would overflow in a large fleet's day.
	Micros, Nanos int64
	Within        []Within

	octaves [Bins / Octave]*octave
}

type octave struct {
	// filled has a bit for each bin that is not empty, which spares a look at the others.
	filled uint64
	bins   [Octave]int64
}

// NewHistogram returns an empty histogram with thresholds.
func NewHistogram(thresholds []time.Duration) *Histogram {
	h := &Histogram{Within: make([]Within, len(thresholds))}
	for i, t := range thresholds {
		h.Within[i].Threshold = t
	}
	return h
}

// Reserve makes room for every bin, after which Add never allocates.
func (h *Histogram) Reserve() {
	for i := range h.octaves {
		h.octaves[i] = cmp.Or(h.octaves[i], new(octave))
	}
}

// Add counts a duration that is not negative.
func (h *Histogram) Add(d time.Duration) {
	micros := uint64(d) / 1000
	h.Micros, h.Nanos = counter.Plus(h.Micros, int64(micros)), h.Nanos+int64(uint64(d)%1000)
	for i := range h.Within {
		h.Within[i].N += int64(uint64(d-h.Within[i].Threshold-1) >> 63) // no branch to mispredict
	}
	shift := max(bits.Len64(micros)-octaveBits-1, 0)
	*h.bin(min(shift*Octave+int(micros>>shift), Bins-1))++
}

// AddBin adds to one of the [Bins].
func (h *Histogram) AddBin(bin int, n int64) {
	if n > 0 {
		count := h.bin(bin)
		*count = counter.Plus(*count, n)
	}
}

// bin returns the count of a bin that is about to be added to.
func (h *Histogram) bin(bin int) *int64 {
	o := &h.octaves[uint(bin)/Octave]
	if *o == nil {
		*o = new(octave)
	}
	(*o).filled |= 1 << (uint(bin) % Octave)
	return &(*o).bins[uint(bin)%Octave]
}

// filled yields each bin that is not empty, in order, with its count.
func (h *Histogram) filled(yield func(bin int, n int64) bool) {
	for number, o := range &h.octaves {
		if o == nil {
			continue
		}
		for rest := o.filled; rest != 0; rest &= rest - 1 {
			if i := bits.TrailingZeros64(rest) % Octave; !yield(number*Octave+i, o.bins[i]) {
				return
			}
		}
	}
}

// AddWithin adds to the count of a threshold.
func (h *Histogram) AddWithin(w Within) {
	if i := slices.IndexFunc(h.Within, func(o Within) bool { return o.Threshold == w.Threshold }); i >= 0 {
		h.Within[i].N = counter.Plus(h.Within[i].N, w.N)
	} else if len(h.Within) < 4*MaxThresholds {
		h.Within = append(h.Within, w)
	}
}

// AddTotal adds to the total.
func (h *Histogram) AddTotal(micros, nanos int64) {
	h.Micros, h.Nanos = counter.Plus(h.Micros, micros), counter.Plus(h.Nanos, nanos)
}

// Reset empties the histogram, and keeps its thresholds.
func (h *Histogram) Reset() {
	h.Micros, h.Nanos = 0, 0
	for _, o := range &h.octaves {
		if o != nil && o.filled != 0 {
			*o = octave{}
		}
	}
	for i := range h.Within {
		h.Within[i].N = 0
	}
}

// Count returns the number of durations.
func (h *Histogram) Count() (count int64) {
	for _, n := range h.filled {
		count = counter.Plus(count, n)
	}
	return count
}

// MeanMillis returns the mean of a histogram that is not empty.
func (h *Histogram) MeanMillis() float64 {
	return (float64(h.Micros) + float64(h.Nanos)/1e3) / float64(h.Count()) / 1e3
}

// PercentileMillis returns the duration at the nearest rank, such as 990 for the
// 99th percentile, within 1 % or 1 µs.
func (h *Histogram) PercentileMillis(permille int64) float64 {
	count := h.Count()
	rank := count/1000*permille + (count%1000*permille+999)/1000
	for bin, n := range h.filled {
		if rank -= n; rank <= 0 {
			shift := max(bin/Octave-1, 0)
			return float64(int64(bin-shift*Octave)<<shift+1<<shift/2) / 1e3
		}
	}
	return 0
}

// AppendTo appends the total, the thresholds with their counts, and for each bin
// that is not empty its distance from the last, doubled, and odd if a count above
// 1 follows.
func (h *Histogram) AppendTo(to []byte) []byte {
	to = appendNumbers(to, h.Micros, h.Nanos, int64(len(h.Within)))
	for _, w := range h.Within {
		to = appendNumbers(to, int64(w.Threshold/time.Microsecond), w.N)
	}
	last := 0
	for bin, n := range h.filled {
		if step := uint64(bin-last) << 1; n == 1 {
			to = binary.AppendUvarint(to, step)
		} else {
			to = binary.AppendUvarint(binary.AppendUvarint(to, step|1), uint64(n))
		}
		last = bin
	}
	return to
}

// Merge makes a histogram a [Summary].
func (h *Histogram) Merge(encoded []byte) {
	for bins := ReadHistogram(encoded, h.AddTotal, h.AddWithin); bins.More(); {
		h.AddBin(bins.Next())
	}
}

// EncodedBins is the bins of an encoded histogram that are still to be read.
type EncodedBins struct {
	rest reader
	at   int64
}

// ReadHistogram passes on the first parts of an encoded histogram, and returns its bins.
func ReadHistogram(encoded []byte, total func(micros, nanos int64), within func(Within)) EncodedBins {
	r := reader(encoded)
	total(r.next(), r.next())
	for left := r.next(); left > 0 && len(r) > 0; left-- {
		within(Within{time.Duration(min(r.next(), 1<<50)) * time.Microsecond, r.next()})
	}
	return EncodedBins{rest: r}
}

// More reports whether there is a next bin.
func (b *EncodedBins) More() bool { return len(b.rest) > 0 }

// Next returns a bin and its count.
func (b *EncodedBins) Next() (bin int, n int64) {
	var step int64
	if r := b.rest; len(r) > 1 && (r[0]|r[1]) < 0x80 { // nearly always, and with no branch on whether a count follows
		counted := int64(r[0] & 1)
		step, n, b.rest = int64(r[0]), 1+counted*(int64(r[1])-1), r[1+counted:]
	} else if step, n = b.rest.next(), 1; step&1 != 0 {
		n = b.rest.next()
	}
	b.at = min(b.at+step>>1, Bins-1)
	return int(b.at), n
}
