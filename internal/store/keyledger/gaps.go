package keyledger

import (
	"cmp"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/window"
)

// maxRanges limits each list of gaps. Past it, the closest two become one.
const maxRanges = 16

// Gaps are the seconds whose counts may be wrong.
type Gaps struct {
	// Lost may have had increments that were not counted, or were counted wrongly.
	Lost []window.Range `json:"lost,omitempty"`
	// Spread have the right sum, but it is not known in which of their seconds it came.
	Spread []window.Range `json:"blurred,omitempty"`
}

// AddLost notes a loss between two seconds, which may be the same.
func (g *Gaps) AddLost(from, to int64) {
	g.Lost = include(g.Lost, window.Range{From: from, To: max(to, from+1)})
}

// AddSpread notes that an increase was spread over the seconds between two.
func (g *Gaps) AddSpread(from, to int64) {
	if to > from+1 {
		g.Spread = include(g.Spread, window.Range{From: from, To: to})
	}
}

// Affect reports whether the sum over a span may be wrong.
func (g *Gaps) Affect(span window.Range) bool {
	cut := func(r window.Range) bool {
		beginsInside := r.From < span.From && span.From < r.To
		endsInside := r.From < span.To && span.To < r.To
		return beginsInside || endsInside
	}
	return slices.ContainsFunc(g.Lost, span.Overlaps) || slices.ContainsFunc(g.Spread, cut)
}

// Forget drops the gaps that ended before a second.
func (g *Gaps) Forget(before int64) {
	over := func(r window.Range) bool { return r.To < before }
	g.Lost = slices.DeleteFunc(g.Lost, over)
	g.Spread = slices.DeleteFunc(g.Spread, over)
}

// Clone returns a copy that shares nothing.
func (g *Gaps) Clone() Gaps {
	return Gaps{Lost: slices.Clone(g.Lost), Spread: slices.Clone(g.Spread)}
}

// include returns ranges that are in order, do not overlap, and hold one more.
func include(ranges []window.Range, r window.Range) []window.Range {
	ranges = append(ranges, r)
	slices.SortFunc(ranges, func(a, b window.Range) int { return cmp.Compare(a.From, b.From) })
	apart := func(i int) int64 { return ranges[i].From - ranges[i-1].To }
	for len(ranges) > 1 {
		closest := 1
		for i := 2; i < len(ranges); i++ {
			if apart(i) < apart(closest) {
				closest = i
			}
		}
		if apart(closest) >= 0 && len(ranges) <= maxRanges {
			break
		}
		ranges[closest-1].To = max(ranges[closest-1].To, ranges[closest].To)
		ranges = slices.Delete(ranges, closest, closest+1)
	}
	return ranges
}
