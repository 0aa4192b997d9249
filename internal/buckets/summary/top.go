package summary

import (
	"cmp"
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

func (w *Weights) add(o Weights) {
	for c := range w {
		w[c] = counter.Plus(w[c], o[c])
	}
}

// Top is a Misra-Gries summary for each of [TopCounters], in one set of items.
// When the set is full, the same amount is taken from every item, and those with
// nothing left are dropped. The same additions in the same order give the same summary.
//
// The zero value is empty. It is not safe for concurrent use.
type Top struct {
	// slack is the most that has been taken from any item.
	slack Weights
	items itemSet
	// scratch is room for one counter's weights.
	scratch []int64
}

// Add counts for an item, which may be any text.
func (t *Top) Add(name []byte, w Weights) {
	name = name[:min(len(name), maxItemBytes)]
	if !t.AddIfClean(name, w) {
		t.AddIfClean([]byte(series.Clean(string(name))), w)
	}
}

// AddIfClean counts for an item unless [series.Clean] would change it, and reports whether it did.
func (t *Top) AddIfClean(name []byte, w Weights) bool {
	hash := hashName(name)
	if known := t.items.find(name, hash); known != nil {
		known.weights.add(w)
		return true
	}
	if !series.IsClean(name) {
		return false
	}
	if len(t.items.list) == maxItems {
		t.prune()
	}
	t.items.insert(name, hash, w)
	return true
}

// prune leaves at most kept items with any weight, for each counter.
func (t *Top) prune() {
	var taken Weights
	for c := range taken {
		taken[c] = t.weightAfter(c, kept)
	}
	t.slack.add(taken)
	t.items.subtract(taken)
}

// weightAfter returns a counter's weight of the item that comes after the n heaviest, or 0.
func (t *Top) weightAfter(c, n int) int64 {
	weights := t.scratch[:0]
	for i := range t.items.list {
		weight := t.items.list[i].weights[c]
		if weight > 0 {
			weights = append(weights, weight)
		}
	}
	t.scratch = weights
	if len(weights) <= n {
		return 0
	}
	return nth(weights, len(weights)-n-1)
}

// Empty reports whether nothing has been added.
func (t *Top) Empty() bool { return len(t.items.list) == 0 && t.slack == Weights{} }

// Reset empties the summary.
func (t *Top) Reset() {
	t.slack = Weights{}
	t.items.reset()
}

// AppendTo drops the lightest items, and appends the slack and each item's
// length, text and weights.
func (t *Top) AppendTo(to []byte) []byte {
	if len(t.items.list) > kept {
		t.prune()
	}
	to = appendNumbers(to, t.slack[:]...)
	for name, weights := range t.items.all {
		to = appendNumbers(to, int64(len(name)))
		to = append(to, name...)
		to = appendNumbers(to, weights[:]...)
	}
	return to
}

// Merge makes a Top a [Summary].
func (t *Top) Merge(encoded []byte) {
	d := decoder(encoded)
	t.slack.add(d.weights())
	for name, weights := range d.items {
		t.Add(name, weights)
	}
}

// items yields those of an encoded [Top], which follow its slack.
func (d *decoder) items(yield func(name []byte, weights Weights) bool) {
	for len(*d) > 0 {
		length := d.number()
		if length > int64(len(*d)) {
			return
		}
		name := (*d)[:length]
		*d = (*d)[length:]
		if !yield(name, d.weights()) {
			return
		}
	}
}

func (d *decoder) weights() Weights {
	var w Weights
	for c := range w {
		w[c] = d.number()
	}
	return w
}

// Absorb adds another summary. Unlike a merge by way of [Top.AppendTo], it drops
// nothing while there is room.
func (t *Top) Absorb(o *Top) {
	t.slack.add(o.slack)
	for name, weights := range o.items.all {
		t.Add(name, weights)
	}
}

// Select returns a summary of the items that choose keeps, under the names that it gives them.
// The bounds hold only if no two items that it would keep can get the same name.
func (t *Top) Select(choose func(item string) (renamed string, keep bool)) *Top {
	selected := &Top{slack: t.slack}
	for name, weights := range t.items.all {
		renamed, keep := choose(string(name))
		if keep {
			selected.Add([]byte(renamed), weights)
		}
	}
	return selected
}

// Ranked is an item whose true total lies between Sum and SumMax.
type Ranked struct {
	Item        string
	Sum, SumMax int64
}

// Find returns the bounds of any item, be it one that was dropped or never added, for an index into [TopCounters].
func (t *Top) Find(c int, name string) Ranked {
	var sum int64
	if known := t.items.find([]byte(name), hashName([]byte(name))); known != nil {
		sum = known.weights[c]
	}
	return Ranked{Item: name, Sum: sum, SumMax: counter.Plus(sum, t.slack[c])}
}

// Heaviest returns up to n items by falling sum, for an index into [TopCounters].
func (t *Top) Heaviest(c, n int) []Ranked {
	least := max(1, t.weightAfter(c, n))
	var ranked []Ranked
	for name, weights := range t.items.all {
		sum := weights[c]
		if sum >= least {
			ranked = append(ranked, Ranked{Item: string(name), Sum: sum, SumMax: counter.Plus(sum, t.slack[c])})
		}
	}
	slices.SortFunc(ranked, func(a, b Ranked) int {
		return cmp.Or(cmp.Compare(b.Sum, a.Sum), cmp.Compare(a.Item, b.Item))
	})
	return ranked[:min(n, len(ranked))]
}
