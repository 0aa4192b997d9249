package appcount

import (
	"cmp"
	"math"
	"slices"
)

// roundingSlack lets ten tenths make one, though in binary they fall just short.
const roundingSlack = 1e-9

// Amount is a number that is not negative. Its whole part is exact, however large.
type Amount struct {
	Whole    int64
	Fraction float64
}

// AmountOf reports false for a value that is negative, infinite or not a number.
// One past the largest total counts as that.
func AmountOf(value float64) (Amount, bool) {
	if value < 0 || math.IsInf(value, 0) || math.IsNaN(value) {
		return Amount{}, false
	}
	if value >= math.MaxInt64 {
		return Amount{Whole: math.MaxInt64}, true
	}
	whole, fraction := math.Modf(value)
	return Amount{Whole: int64(whole), Fraction: fraction}, true
}

// takeWhole removes the whole units from a sum of fractions, and returns them.
func takeWhole(fractions *float64) int64 {
	whole := math.Floor(*fractions + roundingSlack)
	*fractions -= whole
	return int64(whole)
}

// carry holds the fractions of one counter, since stored counts are whole.
//
// If each series carried its own, a thousand series of 0.9 would total 0. So the
// fractions are added up for the counter, which keeps its total within 1, and each
// unit that they make goes to the series that is owed the most.
type carry struct {
	total float64
	// creditors are the series that are owed something.
	creditors []*cell
}

func (c *carry) add(to *cell, fraction float64) {
	c.total += fraction
	wasOwed := to.owed > 0
	to.owed += fraction
	if !wasOwed && to.owed > 0 {
		c.creditors = append(c.creditors, to)
	}
}

// pay hands out the whole units that the fractions have made. All that is owed in
// whole units is paid before any series is rounded up.
func (c *carry) pay(give func(to *cell, units int64)) {
	units := takeWhole(&c.total)
	units = c.payEach(units, math.Floor, give)
	units = c.payEach(units, math.Ceil, give)
	c.total += float64(units) // some are left only if series that were owed have been forgotten
}

// payEach gives the creditors what they are owed, rounded, the largest debt first.
// It returns the units that are left.
func (c *carry) payEach(units int64, round func(float64) float64, give func(to *cell, units int64)) int64 {
	if units <= 0 {
		return units
	}
	slices.SortStableFunc(c.creditors, func(a, b *cell) int { return cmp.Compare(b.owed, a.owed) })
	for _, creditor := range c.creditors {
		share := min(units, int64(round(creditor.owed+roundingSlack)))
		if share > 0 {
			creditor.owed -= float64(share)
			units -= share
			give(creditor, share)
		}
	}
	c.creditors = slices.DeleteFunc(c.creditors, func(paid *cell) bool { return paid.owed <= 0 })
	return units
}
