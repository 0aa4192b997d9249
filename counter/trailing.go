package counter

import (
	"math"
	"time"
)

// Trailing totals the counts in the last few buckets of time. Buckets start at
// whole multiples of their width since the Unix epoch.
//
// Its clock is the latest now that any method was given, so a clock that steps
// back stands still until it has caught up: nothing is lost or counted again.
// It is not safe for concurrent use.
type Trailing struct {
	queue        *Queue
	widthSeconds int64
	newest       int64 // the current bucket, in widths since the epoch
}

// NewTrailing returns a counter of so many buckets of the given width;
// NewTrailing(1440, time.Minute) covers a day. It panics unless there is a
// bucket and the width is a positive number of whole seconds.
func NewTrailing(buckets int, width time.Duration) *Trailing {
	if width <= 0 || width%time.Second != 0 {
		panic("counter: a bucket's width must be a positive number of whole seconds")
	}
	const beforeAnyTime = math.MinInt64 / 2
	return &Trailing{queue: NewQueue(buckets), widthSeconds: int64(width / time.Second), newest: beforeAnyTime}
}

// Add adds n to the current bucket.
func (t *Trailing) Add(now time.Time, n int64) {
	t.advance(now)
	t.queue.Add(0, n)
}

// AddAt adds n to the bucket that holds the time at. It adds nothing, and
// returns false, if that bucket has left the window or has not yet begun.
func (t *Trailing) AddAt(now, at time.Time, n int64) bool {
	t.advance(now)
	return t.queue.Add(t.newest-t.bucket(at), n)
}

// Count returns the total of the current bucket, which is still filling, and
// of the whole buckets before it that make up the counter's number.
func (t *Trailing) Count(now time.Time) int64 {
	t.advance(now)
	return t.queue.Total()
}

func (t *Trailing) advance(now time.Time) {
	if bucket := t.bucket(now); bucket > t.newest {
		t.queue.Shift(bucket - t.newest)
		t.newest = bucket
	}
}

func (t *Trailing) bucket(at time.Time) int64 {
	seconds := at.Unix()
	if seconds < 0 {
		seconds -= t.widthSeconds - 1 // round down, not towards zero
	}
	return seconds / t.widthSeconds
}
