// Package counter totals what happened in a trailing window of time, in fixed
// memory.
//
// It has three layers, and each knows only the one below. A [MinuteHour] is
// two [Trailing] counters behind a lock. A Trailing turns the passing of time
// into shifts of a [Queue]. A Queue is a conveyor of counts that keeps their
// total in a [Sum]. A [Sliding] is the same idea for many columns at once, over
// counts that the caller keeps.
//
// Adding and reading take amortised constant time and allocate nothing. A
// negative count subtracts. Nothing wraps around: a bucket or a total that
// passes the range of int64 stays at its limit.
package counter
