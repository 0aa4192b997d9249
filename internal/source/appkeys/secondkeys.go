package appkeys

import (
	"maps"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/store/keyledger"
)

const (
	// uptimeSlack is how many seconds a server's uptime may be off by.
	uptimeSlack = 2
	// spareValues is how many values may outlast the longest window before they are all dropped at once.
	spareValues = 360
)

// secondKeys is what is known of one [PerSecond] counter's keys on one server.
type secondKeys struct {
	// read is the seconds that have been read at least once.
	read window.Range
	// currentIn is the last round in which that reached the present.
	currentIn int64
	// sweptTo is the second down to which the past has been read again.
	sweptTo int64
	// values has each second's last value, unless that has always been 0.
	values map[int64]secondValue
	gaps   keyledger.Gaps
	// uncheckedRepeats are the seconds that the clock will show again, and whose keys have not been looked at.
	uncheckedRepeats window.Range

	// nonceChanged is set when the server's nonce has, until the loss has been noted.
	nonceChanged bool
	// started is when the server did, if it tells. backdated is set if it has a key from before that.
	started   int64
	backdated bool
}

// secondValue is the last value of one second's key.
type secondValue struct {
	value uint64
	// vanished is set if the key has been absent since.
	vanished bool
}

// newSecondKeys takes when the server started, and when it was last found emptied,
// either of which may be 0, and the seconds that the clock shows for the second time.
func newSecondKeys(started, emptiedAt int64, repeated window.Range) *secondKeys {
	s := &secondKeys{values: map[int64]secondValue{}, started: started, uncheckedRepeats: repeated}
	if emptiedAt > 0 {
		s.gaps.AddLost(0, emptiedAt+1)
	}
	return s
}

// evidence returns what is known at the end of a round. It is nil if nothing is.
func (s *secondKeys) evidence(round int64) *coverage.PerSecondServer {
	if s == nil {
		return nil
	}
	return &coverage.PerSecondServer{
		Current:   s.currentIn == round,
		ReadFrom:  s.read.From,
		Lost:      s.gaps.Lost,
		Started:   s.started,
		Backdated: s.backdated,
	}
}

// underNewNonce returns a copy for a server whose nonce has changed.
func (s *secondKeys) underNewNonce(string) *secondKeys {
	next := *s
	next.values = maps.Clone(s.values)
	next.nonceChanged = true
	return &next
}

// noteNewNonce notes that what had not been read is lost, if the server was emptied.
func (s *secondKeys) noteNewNonce(needed window.Range, now int64) {
	if !s.nonceChanged {
		return
	}
	s.nonceChanged = false
	s.gaps.AddLost(s.read.To, now+1)
	if s.read.From > needed.From {
		s.gaps.AddLost(needed.From, s.read.From)
	}
}

// forget drops what has left the longest window.
func (s *secondKeys) forget(needed window.Range) {
	s.gaps.Forget(needed.From)
	if int64(len(s.values)) > needed.To-needed.From+spareValues {
		maps.DeleteFunc(s.values, func(second int64, _ secondValue) bool { return second < needed.From-lateSeconds })
	}
}

// nextSweep returns the next stretch to read again. They go back through the
// longest window, and then begin again at its end.
func (s *secondKeys) nextSweep(needed window.Range) window.Range {
	to := s.sweptTo
	if to <= needed.From {
		to = needed.To - lateSeconds
	}
	s.sweptTo = max(needed.From, to-sweepSeconds)
	return window.Range{From: s.sweptTo, To: to}
}

// take takes in the value of a second's key, and returns what the key has gained.
func (s *secondKeys) take(second int64, value uint64) (gain uint64) {
	last := s.values[second]
	if value == 0 {
		if last.value > 0 {
			s.values[second] = secondValue{value: last.value, vanished: true}
		}
		return 0
	}
	s.values[second] = secondValue{value: value}
	if second < s.started-uptimeSlack {
		s.backdated = true
	}

	fell := value < last.value
	grewAfterVanishing := last.vanished && value > last.value // it may have come back, or begun again
	if fell || grewAfterVanishing {
		s.gaps.AddLost(second, second)
	}
	switch {
	case !fell:
		return value - last.value
	case last.vanished || value <= last.value/2: // it began again from nothing
		return value
	default: // it was decremented
		return 0
	}
}
