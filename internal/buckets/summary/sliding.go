package summary

import (
	"math"
	"slices"
)

// maxSlidingWeight lets a million summaries be added up without overflow.
const maxSlidingWeight = math.MaxInt64 >> 20

// SlidingTop is the sum of some encoded [Top] summaries, any of which can be taken out
// again. For that it drops no item, so its memory is not fixed: it is that of the summaries.
//
// The zero value is empty. It is not safe for concurrent use.
type SlidingTop struct {
	slack Weights
	items []slidingItem
	// index has each item's place in items.
	index map[string]int
	// hugeWeights counts those above maxSlidingWeight. While there are any, sums may have wrapped around.
	hugeWeights int64
}

type slidingItem struct {
	name    string
	weights Weights
}

// Add adds an encoded summary that [Top.AppendTo] has made.
func (s *SlidingTop) Add(encoded []byte) { s.change(encoded, 1) }

// Remove takes out one that was added.
func (s *SlidingTop) Remove(encoded []byte) { s.change(encoded, -1) }

func (s *SlidingTop) change(encoded []byte, sign int64) {
	d := decoder(encoded)
	s.addSigned(&s.slack, d.weights(), sign)
	for name, weights := range d.items {
		i := s.place(name)
		s.addSigned(&s.items[i].weights, weights, sign)
		if s.items[i].weights == (Weights{}) {
			s.drop(i)
		}
	}
}

func (s *SlidingTop) addSigned(sums *Weights, weights Weights, sign int64) {
	for c, weight := range weights {
		sums[c] += sign * weight
		if weight > maxSlidingWeight {
			s.hugeWeights += sign
		}
	}
}

// place returns an item's index. It adds the item if that is new.
func (s *SlidingTop) place(name []byte) int {
	if i, found := s.index[string(name)]; found {
		return i
	}
	if s.index == nil {
		s.index = map[string]int{}
	}
	added := slidingItem{name: string(name)}
	s.index[added.name] = len(s.items)
	s.items = append(s.items, added)
	return len(s.items) - 1
}

// drop moves the last item into the place of another.
func (s *SlidingTop) drop(i int) {
	last := len(s.items) - 1
	s.index[s.items[last].name] = i
	delete(s.index, s.items[i].name)
	s.items[i] = s.items[last]
	s.items = s.items[:last]
}

// Leaders returns a summary that has the n heaviest items of each counter, and is good
// only for [Top.Heaviest] up to n. It returns nil if the weights are too large to add up.
func (s *SlidingTop) Leaders(n int) *Top {
	if s.hugeWeights > 0 {
		return nil
	}
	leaders := &Top{slack: s.slack}
	for c := range TopCounters {
		for _, it := range s.heaviest(c, n) {
			var weights Weights
			weights[c] = it.weights[c]
			leaders.Add([]byte(it.name), weights)
		}
	}
	return leaders
}

// heaviest returns up to n items in the order of [Top.Heaviest].
func (s *SlidingTop) heaviest(c, n int) []*slidingItem {
	var best []*slidingItem
	for i := range s.items {
		it := &s.items[i]
		rank := len(best)
		for rank > 0 && it.outweighs(best[rank-1], c) {
			rank--
		}
		if rank < n && it.weights[c] > 0 {
			best = slices.Insert(best[:min(len(best), n-1)], rank, it)
		}
	}
	return best
}

func (it *slidingItem) outweighs(other *slidingItem, c int) bool {
	if it.weights[c] != other.weights[c] {
		return it.weights[c] > other.weights[c]
	}
	return it.name < other.name
}
