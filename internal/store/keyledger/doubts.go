package keyledger

import (
	"cmp"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/window"
)

// maxRanges limits each list of doubts. Past it, the closest two become one.
const maxRanges = 16

// Doubts are the seconds whose counts may be wrong.
type Doubts struct {
	// Lost may have had increments that were not counted, or were counted wrongly.
	Lost []window.Range `json:"lost,omitempty"`
	// Blurred have the right sum, but it is not known in which of their seconds it came.
	Blurred []window.Range `json:"blurred,omitempty"`
}

// Lose notes a loss between two seconds, which may be the same.
func (d *Doubts) Lose(from, to int64) {
	d.Lost = include(d.Lost, window.Range{From: from, To: max(to, from+1)})
}

// Blur notes that an increase was spread over the seconds between two.
func (d *Doubts) Blur(from, to int64) {
	if to > from+1 {
		d.Blurred = include(d.Blurred, window.Range{From: from, To: to})
	}
}

// Spoil reports whether the sum over a span may be wrong.
func (d *Doubts) Spoil(span window.Range) bool {
	return slices.ContainsFunc(d.Lost, span.Overlaps) || slices.ContainsFunc(d.Blurred, func(r window.Range) bool {
		return r.From < span.From && span.From < r.To || r.From < span.To && span.To < r.To
	})
}

// Forget drops what ended before a second.
func (d *Doubts) Forget(before int64) {
	over := func(r window.Range) bool { return r.To < before }
	d.Lost, d.Blurred = slices.DeleteFunc(d.Lost, over), slices.DeleteFunc(d.Blurred, over)
}

// include returns ranges that are in order, do not overlap, and hold one more.
func include(ranges []window.Range, r window.Range) []window.Range {
	ranges = append(ranges, r)
	slices.SortFunc(ranges, func(a, b window.Range) int { return cmp.Compare(a.From, b.From) })
	for len(ranges) > 1 {
		at, apart := 1, func(i int) int64 { return ranges[i].From - ranges[i-1].To }
		for i := 2; i < len(ranges); i++ {
			if apart(i) < apart(at) {
				at = i
			}
		}
		if apart(at) >= 0 && len(ranges) <= maxRanges {
			break
		}
		ranges[at-1].To = max(ranges[at-1].To, ranges[at].To)
		ranges = slices.Delete(ranges, at, at+1)
	}
	return ranges
}
