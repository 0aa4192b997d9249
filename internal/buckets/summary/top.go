package summary

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

const (
	// kept items of each counter leave an error below 1/201 of its total.
	kept = 200
	// maxItems is how many a Top holds before it drops the lightest.
	maxItems     = 2048
	maxItemBytes = 300
)

// TopCounters are the counters that items are ranked by.
var TopCounters = [...]string{"requests", "bytes", "errors"}

// Weights has an amount for each of [TopCounters].
type Weights [len(TopCounters)]int64

// Top is a Misra-Gries summary for each of [TopCounters], in one table of items.
// When the table is full, the same amount is taken from every item, and those with
// nothing left are dropped. The zero value is empty. It is not safe for concurrent use.
type Top struct {
	slack Weights // the most that has been taken from any item
	items []item
	text  []byte
	// slots is an open hash table of indexes into items, from 1. With a map, each
	// new item would be an allocation, and most are dropped again.
	slots   []uint16
	scratch []int64
}

type item struct {
	hash       uint64
	start, end uint32
	weights    Weights
}

var seed = maphash.MakeSeed()

// Add counts for an item, which may be any text.
func (t *Top) Add(name []byte, w Weights) {
	name = name[:min(len(name), maxItemBytes)]
	hash := maphash.Bytes(seed, name)
	it := t.find(name, hash)
	if it == nil {
		if !series.IsClean(name) {
			t.Add([]byte(series.Clean(string(name))), w)
			return
		}
		it = t.insert(name, hash)
	}
	for c, n := range w {
		it.weights[c] = counter.Plus(it.weights[c], n)
	}
}

func (t *Top) find(name []byte, hash uint64) *item {
	mask := uint64(len(t.slots) - 1)
	for i := hash; len(t.slots) > 0 && t.slots[i&mask] != 0; i++ {
		if it := &t.items[t.slots[i&mask]-1]; it.hash == hash && bytes.Equal(t.text[it.start:it.end], name) {
			return it
		}
	}
	return nil
}

func (t *Top) insert(name []byte, hash uint64) *item {
	if len(t.items) == maxItems {
		t.prune()
	}
	if 2*len(t.items) >= len(t.slots) {
		t.index(max(16, 4*len(t.slots)))
	}
	t.items = append(t.items, item{hash: hash, start: uint32(len(t.text)), end: uint32(len(t.text) + len(name))})
	t.text = append(t.text, name...)
	t.link(len(t.items) - 1)
	return &t.items[len(t.items)-1]
}

func (t *Top) index(slots int) {
	t.slots = append(t.slots[:0], make([]uint16, slots)...)
	for i := range t.items {
		t.link(i)
	}
}

func (t *Top) link(index int) {
	mask, i := uint64(len(t.slots)-1), t.items[index].hash
	for t.slots[i&mask] != 0 {
		i++
	}
	t.slots[i&mask] = uint16(index + 1)
}

// prune leaves at most kept items with any weight, for each counter.
func (t *Top) prune() {
	var cut Weights
	for c := range cut {
		cut[c] = t.cut(c, kept)
		t.slack[c] = counter.Plus(t.slack[c], cut[c])
	}
	items, text := t.items[:0], t.text[:0]
	for _, it := range t.items {
		for c := range cut {
			it.weights[c] = max(0, it.weights[c]-cut[c])
		}
		if it.weights != (Weights{}) {
			start := len(text)
			text = append(text, t.text[it.start:it.end]...)
			items = append(items, item{it.hash, uint32(start), uint32(len(text)), it.weights})
		}
	}
	t.items, t.text = items, text
	t.index(len(t.slots))
}

// cut returns a counter's weight of the heaviest item but n, or 0.
func (t *Top) cut(c, n int) int64 {
	t.scratch = t.scratch[:0]
	for i := range t.items {
		if weight := t.items[i].weights[c]; weight > 0 {
			t.scratch = append(t.scratch, weight)
		}
	}
	if len(t.scratch) <= n {
		return 0
	}
	return nth(t.scratch, len(t.scratch)-n-1)
}

// nth returns what sorting would put at an index. Sorting itself would be most
// of the cost of a flood of items.
func nth(values []int64, index int) int64 {
	low, high := 0, len(values)-1
	for rounds := 0; low < high; rounds++ {
		if rounds == 32 { // the pivots are unlucky, or were chosen to be
			slices.Sort(values[low : high+1])
			break
		}
		pivot, i, j := values[index], low, high
		for ; i <= j; i, j = i+1, j-1 {
			for values[i] < pivot {
				i++
			}
			for values[j] > pivot {
				j--
			}
			if i > j {
				break
			}
			values[i], values[j] = values[j], values[i]
		}
		if j < index {
			low = i
		}
		if index < i {
			high = j
		}
	}
	return values[index]
}

// Empty reports whether nothing has been added.
func (t *Top) Empty() bool { return len(t.items) == 0 && t.slack == Weights{} }

// Reset empties the summary.
func (t *Top) Reset() {
	t.slack, t.items, t.text, t.slots = Weights{}, t.items[:0], t.text[:0], t.slots[:0]
}

// AppendTo drops the lightest items, and appends the slack and each item's
// length, text and weights.
func (t *Top) AppendTo(to []byte) []byte {
	if len(t.items) > kept {
		t.prune()
	}
	to = appendNumbers(to, t.slack[:]...)
	for _, it := range t.items {
		to = append(appendNumbers(to, int64(it.end-it.start)), t.text[it.start:it.end]...)
		to = appendNumbers(to, it.weights[:]...)
	}
	return to
}

// Merge makes a Top a [Summary].
func (t *Top) Merge(encoded []byte) {
	r := reader(encoded)
	for c := range t.slack {
		t.slack[c] = counter.Plus(t.slack[c], r.next())
	}
	for len(r) > 0 {
		length := r.next()
		if length > int64(len(r)) {
			return
		}
		name := r[:length]
		r = r[length:]
		t.Add(name, Weights{r.next(), r.next(), r.next()})
	}
}

// Absorb adds another summary. Unlike a merge by way of [Top.AppendTo], it drops
// nothing while there is room.
func (t *Top) Absorb(o *Top) {
	for c := range t.slack {
		t.slack[c] = counter.Plus(t.slack[c], o.slack[c])
	}
	for _, it := range o.items {
		t.Add(o.text[it.start:it.end], it.weights)
	}
}

// Ranked is an item whose true total lies between Sum and SumMax.
type Ranked struct {
	Item        string
	Sum, SumMax int64
}

// Heaviest returns up to n items by falling sum, for an index into [TopCounters].
func (t *Top) Heaviest(c, n int) (ranked []Ranked) {
	least := max(1, t.cut(c, n))
	for _, it := range t.items {
		if sum := it.weights[c]; sum >= least {
			ranked = append(ranked, Ranked{string(t.text[it.start:it.end]), sum, counter.Plus(sum, t.slack[c])})
		}
	}
	slices.SortFunc(ranked, func(a, b Ranked) int { return cmp.Or(cmp.Compare(b.Sum, a.Sum), cmp.Compare(a.Item, b.Item)) })
	return ranked[:min(n, len(ranked))]
}
