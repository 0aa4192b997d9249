package summary

import (
	"math"
	"math/bits"
	"time"

	"github.com/trailcount/trailcount/counter"
)

// A histogram's bins are 1 µs wide up to 128 µs. From there on, each doubling of
// the duration has the same number of bins.
const (
	// Octave is the number of bins from a duration to its double. The middle of
	// a bin is then within 0.8 % of all that is in it.
	Octave = 1 << octaveBits
	// Bins reach 2^42 µs, which is 50 days. Longer durations are in the last.
	Bins = Octave * (42 - octaveBits + 1)

	octaveBits = 6
)

// binOf returns the bin of a duration.
func binOf(micros int64) int {
	widthBits := max(bits.Len64(uint64(micros))-octaveBits-1, 0)
	return min(widthBits*Octave+int(micros>>widthBits), Bins-1)
}

// middleMicros returns the duration in the middle of a bin.
func middleMicros(bin int) int64 {
	widthBits := max(bin/Octave-1, 0)
	start := int64(bin-widthBits*Octave) << widthBits
	width := int64(1) << widthBits
	return start + width/2
}

// Histogram counts durations. The zero value is empty, and has no thresholds. It
// is not safe for concurrent use.
type Histogram struct {
	// Micros and Nanos add up to the total. Nanoseconds alone would overflow in a large fleet's day.
	Micros, Nanos int64
	Within        []Within

	// octaves are made when they are first used.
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
		if h.octaves[i] == nil {
			h.octaves[i] = new(octave)
		}
	}
}

// Add counts a duration that is not negative.
func (h *Histogram) Add(d time.Duration) {
	micros := d.Microseconds()
	h.Micros = counter.Plus(h.Micros, micros)
	h.Nanos += int64(d % time.Microsecond)
	for i := range h.Within {
		if d <= h.Within[i].Threshold {
			h.Within[i].N++
		}
	}
	*h.fill(binOf(micros))++
}

// AddMany counts a duration n times. Counts and the total saturate.
func (h *Histogram) AddMany(d time.Duration, n int64) {
	if n <= 0 {
		return
	}
	micros := d.Microseconds()
	h.AddTotal(times(micros, n), times(int64(d%time.Microsecond), n))
	for i := range h.Within {
		if d <= h.Within[i].Threshold {
			h.Within[i].N = counter.Plus(h.Within[i].N, n)
		}
	}
	h.AddBin(binOf(micros), n)
}

// times multiplies by a positive number, and saturates.
func times(amount, n int64) int64 {
	if amount > math.MaxInt64/n {
		return math.MaxInt64
	}
	return amount * n
}

// AddBin adds to one of the [Bins].
func (h *Histogram) AddBin(bin int, n int64) {
	if n > 0 {
		count := h.fill(bin)
		*count = counter.Plus(*count, n)
	}
}

// fill returns the count of a bin that is about to be added to.
func (h *Histogram) fill(bin int) *int64 {
	number := uint(bin) / Octave
	place := uint(bin) % Octave
	if h.octaves[number] == nil {
		h.octaves[number] = new(octave)
	}
	o := h.octaves[number]
	o.filled |= 1 << place
	return &o.bins[place]
}

// filled yields each bin that is not empty, in order, with its count.
func (h *Histogram) filled(yield func(bin int, n int64) bool) {
	for number, o := range &h.octaves {
		if o == nil {
			continue
		}
		for left := o.filled; left != 0; {
			place := bits.TrailingZeros64(left)
			left &^= 1 << place
			if !yield(number*Octave+place, o.bins[place]) {
				return
			}
		}
	}
}

// AddWithin adds to the count of a threshold.
func (h *Histogram) AddWithin(w Within) {
	for i := range h.Within {
		if h.Within[i].Threshold == w.Threshold {
			h.Within[i].N = counter.Plus(h.Within[i].N, w.N)
			return
		}
	}
	if len(h.Within) < maxMergedThresholds {
		h.Within = append(h.Within, w)
	}
}

// AddTotal adds to the total.
func (h *Histogram) AddTotal(micros, nanos int64) {
	h.Micros = counter.Plus(h.Micros, micros)
	h.Nanos = counter.Plus(h.Nanos, nanos)
}

// Reset empties the histogram, and keeps its thresholds.
func (h *Histogram) Reset() {
	h.Micros = 0
	h.Nanos = 0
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
func (h *Histogram) Count() int64 {
	var count int64
	for _, n := range h.filled {
		count = counter.Plus(count, n)
	}
	return count
}

// MeanMillis returns the mean of a histogram that is not empty.
func (h *Histogram) MeanMillis() float64 {
	totalMicros := float64(h.Micros) + float64(h.Nanos)/1e3
	return totalMicros / float64(h.Count()) / 1e3
}

// PercentileMillis returns the duration at the nearest rank, such as 990 for the
// 99th percentile, within 1 % or 1 µs.
func (h *Histogram) PercentileMillis(permille int64) float64 {
	// This is count × permille / 1000, rounded up, in two parts that cannot overflow.
	count := h.Count()
	rank := count/1000*permille + (count%1000*permille+999)/1000
	for bin, n := range h.filled {
		rank -= n
		if rank <= 0 {
			return float64(middleMicros(bin)) / 1e3
		}
	}
	return 0
}
