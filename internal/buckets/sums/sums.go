// Package sums adds up the pages of any number of writers, and hands the evidence on
// each figure to package coverage.
//
// A [Tally] answers one [Query]: any end, window, filter, grouping and steps. It sees
// each page once, and keeps none.
//
// A [Table] answers the one query that is asked again at each gather, for the points:
// every series in every window, up to now. Its pages stay encoded, as the blocks of a
// [counter.Sliding] for each window, so the work is in proportion to what changed and
// no count is held twice. Only summaries that cannot be taken out again, such as top
// items, are merged afresh.
//
// Both name, order and fold their results with the same code, and get the same verdicts.
package sums

import (
	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

// ByClass is a count for each class of status.
type ByClass [series.Classes]int64

// errorClass is that of the statuses 5xx.
const errorClass = 5

// Sum returns the total of all classes.
func (c ByClass) Sum() int64 {
	var sum int64
	for _, n := range c {
		sum = counter.Plus(sum, n)
	}
	return sum
}

// Errors returns the count of the class 5xx.
func (c ByClass) Errors() int64 { return c[errorClass] }

// ErrorRatio returns the share of the class 5xx, which is 0 if nothing was counted.
func (c ByClass) ErrorRatio() float64 { return float64(c.Errors()) / float64(max(c.Sum(), 1)) }

func (c *ByClass) add(other ByClass) {
	for class, n := range other {
		c[class] = counter.Plus(c[class], n)
	}
}
