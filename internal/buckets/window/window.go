// Package window says which seconds a trailing window covers, and how long
// counts must be kept to serve it. All times are Unix seconds.
package window

import (
	"fmt"
	"slices"
	"time"
)

// The widths of a bucket, in seconds. Windows past an hour use Coarse.
const (
	Fine   int64 = 1
	Coarse int64 = 60
)

// Widths lists the bucket widths, narrowest first.
var Widths = [...]int64{Fine, Coarse}

// Index returns the place of a width in Widths.
func Index(width int64) int { return int(width / Coarse) }

// DefaultDelay leaves a second for each host to publish and one for its clock.
const DefaultDelay = 2 * time.Second

const (
	hour Length = 3600
	// Short is the longest window whose summaries are kept in buckets shorter than a minute.
	Short Length = 300
	// Max is the longest window.
	Max = 24 * hour

	maxWindows   = 32
	maxDelay     = time.Hour
	slackSeconds = 300
)

// Length is the length of a window in seconds.
type Length int64

// Width returns the width of the buckets that make up the window.
func (l Length) Width() int64 {
	if l > hour {
		return Coarse
	}
	return Fine
}

// Duration returns the length as a duration.
func (l Length) Duration() time.Duration { return time.Duration(l) * time.Second }

// String returns the shortest spelling: 1m, 90s, 24h.
func (l Length) String() string {
	switch {
	case l%hour == 0:
		return fmt.Sprintf("%dh", l/hour)
	case l%60 == 0:
		return fmt.Sprintf("%dm", l/60)
	default:
		return fmt.Sprintf("%ds", int64(l))
	}
}

// Ending returns the latest whole window that ends no later than end.
func (l Length) Ending(end int64) Range {
	to := Floor(end, l.Width())
	return Range{From: to - int64(l), To: to}
}

// Range is the seconds from From up to, but not including, To.
type Range struct{ From, To int64 }

// Contains reports whether a second is in the range.
func (r Range) Contains(second int64) bool { return r.From <= second && second < r.To }

// Overlaps reports whether the ranges share a second.
func (r Range) Overlaps(o Range) bool { return max(r.From, o.From) < min(r.To, o.To) }

// After returns how many of the range's seconds are at or after began.
func (r Range) After(began int64) int64 { return r.To - min(max(r.From, began), r.To) }

// Floor rounds a second down to a multiple of step.
func Floor(second, step int64) int64 { return second - (second%step+step)%step }

// Set is the windows that are counted together.
type Set struct {
	Lengths []Length // shortest first
	Delay   time.Duration
}

// NewSet checks the options windows and delay. No windows means 1m and 1h.
func NewSet(windows []time.Duration, delay time.Duration) (Set, error) {
	if len(windows) == 0 {
		windows = []time.Duration{time.Minute, time.Hour}
	}
	if len(windows) > maxWindows {
		return Set{}, fmt.Errorf("windows: %d given, the limit is %d", len(windows), maxWindows)
	}
	if delay < 0 || delay > maxDelay {
		return Set{}, fmt.Errorf("delay: %v is not between 0s and 1h", delay)
	}
	s := Set{Delay: delay}
	for _, d := range windows {
		l := Length(d / time.Second)
		switch {
		case l < 1 || d > Max.Duration():
			return Set{}, fmt.Errorf("windows: %v is not between 1s and %v", d, Max)
		case d%time.Second != 0:
			return Set{}, fmt.Errorf("windows: %v is not a whole number of seconds", d)
		case int64(l)%l.Width() != 0:
			return Set{}, fmt.Errorf("windows: %v is longer than 1h, so it must be a whole number of minutes", d)
		case slices.Contains(s.Lengths, l):
			return Set{}, fmt.Errorf("windows: %v is listed twice", l)
		}
		s.Lengths = append(s.Lengths, l)
	}
	slices.Sort(s.Lengths)
	return s, nil
}

// End returns the second at which windows of fine buckets end at the time now.
func (s Set) End(now time.Time) int64 { return now.Add(-s.Delay).Unix() }

// Longest returns the longest window.
func (s Set) Longest() Length { return s.Lengths[len(s.Lengths)-1] }

// Start returns the earliest second that any window covers at the time now.
func (s Set) Start(now time.Time) int64 { return s.Longest().Ending(s.End(now)).From }

// Retention returns for how many seconds buckets of a width are kept, or 0 if
// no window needs them.
func (s Set) Retention(width int64) int64 {
	longest := s.Longest()
	if width == Fine {
		longest = min(longest, hour)
	} else if longest.Width() == Fine {
		return 0
	}
	return int64(longest) + int64(s.Delay/time.Second) + slackSeconds
}

// NewPeriod checks the option period, which is off if it is 0.
func NewPeriod(d time.Duration) (Length, error) {
	if d == 0 {
		return 0, nil
	}
	if d < 0 || d%time.Minute != 0 || time.Hour%d != 0 {
		return 0, fmt.Errorf("period: %v is not a whole number of minutes that divides an hour", d)
	}
	return Length(d / time.Second), nil
}
