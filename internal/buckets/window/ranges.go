package window

import (
	"cmp"
	"slices"
)

// Ranges is a list of stretches of time, such as those in which counts were lost.
// Its methods return a new list and leave the old one as it is, so a list can be shared.
type Ranges []Range

// With returns the list with one more range, in order. Ranges that overlap or touch become one.
func (rs Ranges) With(r Range) Ranges { return rs.with(r, 0) }

// WithApart is like With, but keeps ranges apart that only touch, for [Ranges.Splits].
func (rs Ranges) WithApart(r Range) Ranges { return rs.with(r, -1) }

// with joins neighbours that have at most maxGap seconds between them.
func (rs Ranges) with(r Range, maxGap int64) Ranges {
	if r.From >= r.To {
		return rs
	}
	sorted := append(slices.Clone(rs), r)
	slices.SortFunc(sorted, func(a, b Range) int { return cmp.Compare(a.From, b.From) })
	joined := sorted[:1]
	for _, next := range sorted[1:] {
		last := &joined[len(joined)-1]
		if next.From-last.To <= maxGap {
			last.To = max(last.To, next.To)
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}

// Limit joins the closest neighbours until at most n ranges are left. No second leaves the list.
func (rs Ranges) Limit(n int) Ranges {
	if len(rs) <= n {
		return rs
	}
	rs = slices.Clone(rs)
	gapBefore := func(i int) int64 { return rs[i].From - rs[i-1].To }
	for len(rs) > max(n, 1) {
		closest := 1
		for i := 2; i < len(rs); i++ {
			if gapBefore(i) < gapBefore(closest) {
				closest = i
			}
		}
		rs[closest-1].To = max(rs[closest-1].To, rs[closest].To)
		rs = slices.Delete(rs, closest, closest+1)
	}
	return rs
}

// Since returns the ranges that reach into a second or past it.
func (rs Ranges) Since(second int64) Ranges {
	var kept Ranges
	for _, r := range rs {
		if r.To > second {
			kept = append(kept, r)
		}
	}
	return kept
}

// End returns the second at which the last range ends, or 0 if there is none.
func (rs Ranges) End() int64 {
	var end int64
	for _, r := range rs {
		end = max(end, r.To)
	}
	return end
}

// Overlaps reports whether any range shares a second with a span.
func (rs Ranges) Overlaps(span Range) bool { return slices.ContainsFunc(rs, span.Overlaps) }

// Splits reports whether a span begins or ends in the middle of any range.
func (rs Ranges) Splits(span Range) bool {
	return slices.ContainsFunc(rs, func(r Range) bool { return r.surrounds(span.From) || r.surrounds(span.To) })
}

func (r Range) surrounds(edge int64) bool { return r.From < edge && edge < r.To }
