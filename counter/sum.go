package counter

import (
	"math"
	"math/bits"
)

// Sum is a running total that stays exact beyond the range of int64, so that
// taking a count out again always undoes adding it. The zero value is 0. It is
// not safe for concurrent use.
type Sum struct {
	high int64
	low  uint64
}

// Add adds n to the total.
func (s *Sum) Add(n int64) {
	low, carry := bits.Add64(s.low, uint64(n), 0)
	s.low = low
	s.high += highHalf(n) + int64(carry)
}

// Sub takes n from the total.
func (s *Sum) Sub(n int64) {
	low, borrow := bits.Sub64(s.low, uint64(n), 0)
	s.low = low
	s.high -= highHalf(n) + int64(borrow)
}

// Int64 returns the total, or the int64 nearest to it.
func (s *Sum) Int64() int64 {
	n := int64(s.low)
	switch {
	case s.high == highHalf(n):
		return n
	case s.high < 0:
		return math.MinInt64
	default:
		return math.MaxInt64
	}
}

// highHalf returns the upper 64 bits of n as a number of 128: -1 if it is negative, and otherwise 0.
func highHalf(n int64) int64 { return n >> 63 }

// Plus returns a + b, or the int64 nearest to it.
func Plus(a, b int64) int64 {
	sum := a + b
	movedTheRightWay := (sum > a) == (b > 0)
	if movedTheRightWay {
		return sum
	}
	if b > 0 {
		return math.MaxInt64
	}
	return math.MinInt64
}
