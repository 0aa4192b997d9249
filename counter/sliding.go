package counter

import "iter"

// Block is a stretch of counts that its owner keeps, in any form. Times are in
// any one unit, and a stretch runs from from up to, but not including, to.
type Block interface {
	// Counts passes on those of the block's counts that lie in a stretch. A
	// column may come more than once.
	Counts(from, to int64, add func(column int, n int64))
}

// Sliding keeps a total for each of many columns over a window that moves. Where
// a [Trailing] holds its own buckets, a Sliding holds only the totals: it adds
// what enters the window from the caller's blocks, and takes out what leaves.
//
// The zero value has an empty window. It is not safe for concurrent use.
type Sliding struct {
	from, to int64
	totals   []Sum
}

// Add counts a block that is new to the caller.
func (s *Sliding) Add(b Block) { b.Counts(s.from, s.to, s.add) }

// Remove undoes Add.
func (s *Sliding) Remove(b Block) { b.Counts(s.from, s.to, s.sub) }

// Move puts the window on another stretch. It asks blocks for those of the added
// blocks that overlap each part that enters or leaves, so the work is in
// proportion to the distance moved.
func (s *Sliding) Move(from, to int64, blocks func(from, to int64) iter.Seq[Block]) {
	apply := func(from, to int64, op func(int, int64)) {
		if from < to {
			for b := range blocks(from, to) {
				b.Counts(from, to, op)
			}
		}
	}
	apply(s.from, min(s.to, from), s.sub) // leaves at the start
	apply(max(s.from, to), s.to, s.sub)   // leaves at the end, if the window moves back
	apply(from, min(to, s.from), s.add)   // enters at the start, if the window moves back
	apply(max(from, s.to), to, s.add)     // enters at the end
	s.from = from
	s.to = to
}

// Total returns a column's total in the window.
func (s *Sliding) Total(column int) int64 {
	if column >= len(s.totals) {
		return 0
	}
	return s.totals[column].Int64()
}

func (s *Sliding) add(column int, n int64) {
	for column >= len(s.totals) {
		s.totals = append(s.totals, Sum{})
	}
	s.totals[column].Add(n)
}

func (s *Sliding) sub(column int, n int64) { s.totals[column].Sub(n) }
