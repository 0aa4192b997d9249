package feed

import (
	"maps"
	"math"
	"time"

	"github.com/trailcount/trailcount/internal/source/appcount"
)

const (
	// maxSamples limits the series, over all rules, whose last value is remembered.
	maxSamples = 250_000
	// forgetAfter is how long a series that has vanished is remembered.
	forgetAfter = time.Hour
)

// value is a field that is a number and not negative. Its whole part is exact,
// since a float would lose a large counter's last digits.
type value struct {
	whole    uint64
	fraction float64
}

// valueOf reports false for a field that is no such number.
func valueOf(field any) (value, bool) {
	switch n := field.(type) {
	case int64:
		return value{whole: uint64(n)}, n >= 0
	case uint64:
		return value{whole: n}, true
	case float64:
		amount, ok := appcount.AmountOf(n)
		return value{whole: uint64(amount.Whole), fraction: amount.Fraction}, ok
	}
	return value{}, false
}

func (v value) float() float64 { return float64(v.whole) + v.fraction }

func (v value) amount() appcount.Amount {
	return appcount.Amount{Whole: int64(min(v.whole, math.MaxInt64)), Fraction: v.fraction}
}

func (v value) isBelow(other value) bool {
	if v.whole != other.whole {
		return v.whole < other.whole
	}
	return v.fraction < other.fraction
}

// minus is for a value that is not below the other.
func (v value) minus(other value) value {
	difference := value{whole: v.whole - other.whole, fraction: v.fraction - other.fraction}
	if difference.fraction < 0 {
		difference.whole--
		difference.fraction++
	}
	return difference
}

// change is how a series' value relates to its last.
type change uint8

const (
	// grown is also for a value that is the same.
	grown change = iota
	// baseline is a series' first value.
	baseline
	// restarted is a fall. The series is taken to have begun again from 0.
	restarted
	// outOfOrder is a fall to a value that was measured before the last, as when a batch is sent again.
	outOfOrder
	// untracked is a value of a new series for which there is no room.
	untracked
)

// seriesID tells apart series that differ in any tag, kept or not.
type seriesID struct {
	rule *rule
	tags uint64
}

type sample struct {
	value value
	// measured is the metric's time in nanoseconds, and seen the second in which it came.
	measured, seen int64
}

// samples has the last value of each series whose growth is counted.
type samples map[seriesID]sample

// growth takes a series' next sample, and returns what is to be counted for it.
func (s samples) growth(id seriesID, next sample) (value, change) {
	last, known := s[id]
	if !known && len(s) >= maxSamples {
		return value{}, untracked
	}
	fell := known && next.value.isBelow(last.value)
	if fell && next.measured < last.measured {
		return value{}, outOfOrder
	}
	s[id] = next
	switch {
	case !known:
		return value{}, baseline
	case fell:
		return next.value, restarted
	}
	return next.value.minus(last.value), grown
}

func (s samples) forgetVanished(now time.Time) {
	since := now.Add(-forgetAfter).Unix()
	maps.DeleteFunc(s, func(_ seriesID, last sample) bool { return last.seen < since })
}
