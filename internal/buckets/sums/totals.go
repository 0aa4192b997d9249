package sums

import (
	"cmp"
	"maps"
	"slices"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Total is what one point says: a series' sum over one window.
type Total struct {
	// Series has no tags on a counter's grand total.
	Series  series.Key
	Web     bool
	Window  window.Length
	ByClass [series.Classes]int64
	Coverage

	// The table leaves these to its owner.
	Prefix string
	Origin record.Origin
}

// Coverage says how far a total can be relied on.
type Coverage struct {
	// End is the Unix second at which the window ends.
	End int64
	// Seconds is how much of the window lies after counting began.
	Seconds        int64
	Hosts, Missing int
}

// Add takes in one more party to a total, which has counted since a second.
func (c *Coverage) Add(span window.Range, began int64, covers bool) {
	if c.Seconds = max(c.Seconds, span.After(began)); !covers {
		c.Missing++
	}
}

// Sum returns the total of all classes.
func (t *Total) Sum() (sum int64) {
	for _, n := range t.ByClass {
		sum = counter.Plus(sum, n)
	}
	return sum
}

// row is one series' totals, by window and class.
type row struct {
	key     series.Key
	windows [][series.Classes]int64
	weight  int64
}

func (r *row) add(o row) {
	for w := range r.windows {
		for class, n := range o.windows[w] {
			r.windows[w][class] = counter.Plus(r.windows[w][class], n)
		}
	}
}

// Totals returns, for each counter in turn, its grand totals and then those of
// its tagged series that have any count. Past max_series, the smallest series
// are folded. A counter has a total for each window, shortest first, and only
// End is set in its Coverage.
func (t *Table) Totals(counters []record.Counter) []Total {
	rows := map[string][]row{}
	for key, s := range t.counts.series.Values {
		r := t.newRow(key)
		for w := range r.windows {
			for class := range series.Classes {
				r.windows[w][class] = t.counts.windows[w].Total(s.column + class)
				r.weight = counter.Plus(r.weight, r.windows[w][class])
			}
		}
		if r.weight > 0 {
			rows[key.Counter()] = append(rows[key.Counter()], r)
		}
	}
	var totals []Total
	for _, c := range counters {
		for _, r := range t.arrange(c.Name, rows[c.Name]) {
			for w, length := range t.lengths {
				totals = append(totals, Total{
					Series: r.key, Web: c.Web, Window: length, ByClass: r.windows[w], Coverage: Coverage{End: length.Ending(t.end).To},
				})
			}
		}
	}
	return totals
}

// arrange returns a counter's grand total and its series, in order of key.
func (t *Table) arrange(name string, rows []row) []row {
	if len(rows) > t.maxSeries {
		slices.SortFunc(rows, func(a, b row) int { return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.key, b.key)) })
	}
	grand := t.newRow(series.Key(name))
	arranged, folded := []row{grand}, map[series.Key]row{}
	for _, r := range rows {
		grand.add(r)
		switch {
		case !r.key.Tagged():
		case len(arranged) <= t.maxSeries && !r.key.IsFolded():
			arranged = append(arranged, r)
		default:
			other, ok := folded[r.key.Folded()]
			if !ok {
				other = t.newRow(r.key.Folded())
				folded[other.key] = other
			}
			other.add(r)
		}
	}
	arranged = slices.AppendSeq(arranged, maps.Values(folded))
	slices.SortFunc(arranged, func(a, b row) int { return cmp.Compare(a.key, b.key) })
	return arranged
}

func (t *Table) newRow(key series.Key) row {
	return row{key: key, windows: make([][series.Classes]int64, len(t.lengths))}
}

// Steps returns each counter's totals over so many equal parts of a span.
func (t *Table) Steps(span window.Range, n int64) map[string][]int64 {
	steps := map[string][]int64{}
	var step counter.Sliding
	for i := range n {
		step.Move(span.From+i*(span.To-span.From)/n, span.From+(i+1)*(span.To-span.From)/n, t.counts.overlapping(t.lengths[0].Width()))
		for key, s := range t.counts.series.Values {
			if steps[key.Counter()] == nil {
				steps[key.Counter()] = make([]int64, n)
			}
			for class := range series.Classes {
				steps[key.Counter()][i] = counter.Plus(steps[key.Counter()][i], step.Total(s.column+class))
			}
		}
	}
	return steps
}
