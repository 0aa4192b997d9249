package keyledger

import "github.com/trailcount/trailcount/internal/buckets/window"

// maxRanges limits each list of gaps. Past it, the closest two become one.
const maxRanges = 16

// Gaps are the seconds whose counts may be wrong. A copy is independent of the original.
type Gaps struct {
	// Lost may have had increments that were not counted, or were counted wrongly.
	Lost window.Ranges `json:"lost,omitempty"`
	// Spread have the right sum, but it is not known in which of their seconds it came.
	Spread window.Ranges `json:"blurred,omitempty"`
}

// AddLost notes a loss between two seconds, which may be the same.
func (g *Gaps) AddLost(from, to int64) {
	g.Lost = g.Lost.With(window.Range{From: from, To: max(to, from+1)}).Limit(maxRanges)
}

// AddSpread notes that an increase was spread over the seconds between two.
func (g *Gaps) AddSpread(from, to int64) {
	if to > from+1 {
		g.Spread = g.Spread.WithApart(window.Range{From: from, To: to}).Limit(maxRanges)
	}
}

// Forget drops the gaps that do not reach a second.
func (g *Gaps) Forget(before int64) {
	g.Lost = g.Lost.Since(before)
	g.Spread = g.Spread.Since(before)
}
