package counter

import (
	"sync"
	"time"
)

// MinuteHour totals the counts of the last minute and of the last hour. It
// treats time as [Trailing] does, and is safe for concurrent use.
type MinuteHour struct {
	mu     sync.Mutex
	minute *Trailing
	hour   *Trailing
}

// NewMinuteHour returns an empty counter.
func NewMinuteHour() *MinuteHour {
	return &MinuteHour{minute: NewTrailing(60, time.Second), hour: NewTrailing(60, time.Minute)}
}

// Add counts n at the time now.
func (c *MinuteHour) Add(now time.Time, n int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.minute.Add(now, n)
	c.hour.Add(now, n)
}

// MinuteCount returns the total of the current second and the 59 whole seconds
// before it: at 12:00:30.4, everything from 11:59:31.0 on.
func (c *MinuteHour) MinuteCount(now time.Time) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.minute.Count(now)
}

// HourCount returns the total of the current minute and the 59 whole minutes
// before it: at 12:00:30, everything from 11:01:00 on.
func (c *MinuteHour) HourCount(now time.Time) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hour.Count(now)
}
