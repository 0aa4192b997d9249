// Package clock notices that the machine's clock has been set. What was counted
// before that is in other seconds than the clock would now give it.
package clock

import "time"

// Tolerance is how far a clock may be set in the ordinary way, with no harm to any count.
const Tolerance = 2 * time.Second

// Watch compares the clock with one that is never set. The zero value is ready to
// use. It is not safe for concurrent use.
type Watch struct {
	// Steady, in a simulation, gives a time by the clock that is never set. Real times carry their own.
	Steady func(time.Time) time.Time

	wall, steady time.Time // at the last Step
}

// Step returns how far the clock has been set since the last call: ahead if that is
// positive, back if it is negative, and 0 if it is within the tolerance.
func (w *Watch) Step(now time.Time) time.Duration {
	wall := now.Round(0) // which drops the monotonic reading
	steady := now
	if w.Steady != nil {
		steady = w.Steady(now)
	}
	first := w.wall.IsZero()
	step := wall.Sub(w.wall) - steady.Sub(w.steady)
	w.wall = wall
	w.steady = steady
	if first || step.Abs() <= Tolerance {
		return 0
	}
	return step
}

// SetBack reports whether a second that the clock once showed is now in the future.
// Unlike a [Watch], that can be told across a restart.
func SetBack(shown int64, now time.Time) bool {
	return shown > now.Add(Tolerance).Unix()
}
