package summary

import (
	"bytes"
	"hash/maphash"
)

// minSlots is the size of the smallest hash table. Sizes are powers of two.
const minSlots = 16

// itemSet has the items of a [Top], in the order in which they came. It is a hash
// table of its own because a map would allocate for each new name, and most
// names are soon dropped again. With a map, an agent that ranks pairs takes 9 % more.
type itemSet struct {
	list []item
	// text has the items' names, one after another.
	text []byte
	// slots has indexes into list, from 1. An item is in the first slot from its hash on that was free.
	slots []uint16
}

type item struct {
	hash uint64
	// The name is text[start:end].
	start, end uint32
	weights    Weights
}

// seed is random, so that nobody can choose names that collide. No result depends on it.
var seed = maphash.MakeSeed()

func hashName(name []byte) uint64 { return maphash.Bytes(seed, name) }

// all yields each item's name and weights.
func (s *itemSet) all(yield func(name []byte, weights Weights) bool) {
	for i := range s.list {
		it := &s.list[i]
		if !yield(s.text[it.start:it.end], it.weights) {
			return
		}
	}
}

// find returns an item, or nil.
func (s *itemSet) find(name []byte, hash uint64) *item {
	if len(s.slots) == 0 {
		return nil
	}
	mask := uint64(len(s.slots) - 1)
	for slot := hash & mask; s.slots[slot] != 0; slot = (slot + 1) & mask {
		it := &s.list[s.slots[slot]-1]
		if it.hash == hash && bytes.Equal(s.text[it.start:it.end], name) {
			return it
		}
	}
	return nil
}

// insert adds an item that the set does not have.
func (s *itemSet) insert(name []byte, hash uint64, weights Weights) {
	if 2*len(s.list) >= len(s.slots) {
		s.rehash(max(minSlots, 4*len(s.slots)))
	}
	start := len(s.text)
	s.text = append(s.text, name...)
	s.list = append(s.list, item{hash: hash, start: uint32(start), end: uint32(len(s.text)), weights: weights})
	s.giveSlot(len(s.list) - 1)
}

func (s *itemSet) giveSlot(index int) {
	mask := uint64(len(s.slots) - 1)
	slot := s.list[index].hash & mask
	for s.slots[slot] != 0 {
		slot = (slot + 1) & mask
	}
	s.slots[slot] = uint16(index + 1)
}

func (s *itemSet) rehash(slots int) {
	s.slots = append(s.slots[:0], make([]uint16, slots)...)
	for i := range s.list {
		s.giveSlot(i)
	}
}

// subtract takes an amount from every item, and drops those that have nothing left.
func (s *itemSet) subtract(taken Weights) {
	list := s.list[:0]
	text := s.text[:0]
	for i := range s.list {
		it := &s.list[i]
		var left int64
		for c := range taken {
			it.weights[c] = max(0, it.weights[c]-taken[c])
			left |= it.weights[c]
		}
		if left == 0 {
			continue
		}
		start := len(text)
		text = append(text, s.text[it.start:it.end]...)
		list = append(list, item{hash: it.hash, start: uint32(start), end: uint32(len(text)), weights: it.weights})
	}
	s.list = list
	s.text = text
	s.rehash(len(s.slots))
}

func (s *itemSet) reset() {
	s.list = s.list[:0]
	s.text = s.text[:0]
	s.slots = s.slots[:0]
}
