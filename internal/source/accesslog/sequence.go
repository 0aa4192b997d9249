package accesslog

import (
	"cmp"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// sequence is the periods of one length and one max_series, which a repeat must keep: its
// series could not replace others. There are two only just after an option has changed.
//
//	Kept             Open
//	 | over, may be   | being counted
//	 | emitted again  |
type sequence struct {
	Length    int64 `json:"length"`
	MaxSeries int   `json:"max_series"`
	// Lines count from Began and, if it is set, before Ended.
	Began int64 `json:"began"`
	Ended int64 `json:"ended,omitempty"`
	// Seeking is set while a first start reads back, and Began is only a bound for the first line.
	Seeking bool `json:"seeking,omitempty"`
	// Open starts the first period that is not over, and Kept the first that may not have been delivered.
	Open int64         `json:"open"`
	Kept int64         `json:"kept"`
	Lost window.Ranges `json:"lost,omitempty"`
	// Reopened start the periods of which a part was emitted, as the host retired.
	Reopened []int64 `json:"reopened,omitempty"`
}

// startOf returns the start of the period that holds a second.
func (s *sequence) startOf(second int64) int64 { return window.Floor(second, s.Length) }

// roundUp returns the first boundary between periods at a second or after it.
func (s *sequence) roundUp(second int64) int64 { return s.startOf(second-1) + s.Length }

// counted returns the seconds whose lines belong to the sequence.
func (s *sequence) counted() window.Range {
	return window.Range{From: s.Began, To: cmp.Or(s.Ended, record.Never)}
}

// restart is what a sequence must know of the process before.
type restart struct {
	// next is the first second that what is read from now on can be of.
	next int64
	// hasPages is false if the counts of the periods are gone.
	hasPages   bool
	wasRetired bool
}

func (s *sequence) resume(r restart) {
	if !r.hasPages {
		s.Kept = s.Open // those that were over must not be emitted again as empty
		s.Lost = s.Lost.With(window.Range{From: s.Open, To: r.next})
	}
	s.Reopened = slices.DeleteFunc(s.Reopened, func(start int64) bool { return start < s.Kept })
	last := s.startOf(r.next - 1)
	if r.wasRetired && !slices.Contains(s.Reopened, last) {
		s.Reopened = append(s.Reopened, last)
	}
}

// beginAt ends the seeking, now that the first line is known.
func (s *sequence) beginAt(firstLine int64) {
	s.Began = max(s.Began, firstLine)
	s.Seeking = false
	s.Open = s.startOf(s.Began)
	s.Kept = s.Open
}

// rewind reports whether the clock has been set back by more than a period. The sequence
// then goes on with the next one, rather than wait for the clock to catch up.
func (s *sequence) rewind(now int64) bool {
	next := s.startOf(now) + s.Length
	if s.Open <= next {
		return false
	}
	// The next period gets the rest of this one, and the last two have lines from before the step.
	s.Lost = s.Lost.With(window.Range{From: next, To: next + s.Length})
	s.Lost = s.Lost.With(window.Range{From: s.Open - s.Length, To: s.Open + s.Length})
	s.Began = min(s.Began, now)
	s.Open = next
	s.Kept = min(s.Kept, next)
	return true
}

// noteLosses marks the periods that are not yet over, and that a reading has lost or misplaced lines in.
func (s *sequence) noteLosses(read *reading) {
	s.Lost = s.Lost.Since(s.Kept)
	for _, seconds := range read.lost {
		s.lose(seconds)
	}
	for _, seconds := range read.misplaced {
		withinOnePeriod := s.startOf(seconds.From) == s.startOf(seconds.To-1)
		if !withinOnePeriod {
			s.lose(seconds)
		}
	}
}

func (s *sequence) lose(seconds window.Range) {
	s.Lost = s.Lost.With(window.Range{From: max(s.startOf(seconds.From), s.Open), To: s.roundUp(seconds.To)})
}

// endBefore ends the periods that lie before a second, and reports whether there were any.
func (s *sequence) endBefore(through int64) bool {
	open := s.startOf(through)
	if s.Ended != 0 && through >= s.Ended {
		open = s.roundUp(s.Ended)
	}
	if open <= s.Open {
		return false
	}
	s.Open = open
	return true
}

// isDelivered reports whether nothing is left of a sequence that has ended. Its
// last period stays to its end, since a later sequence of that length emits it again.
func (s *sequence) isDelivered(now int64) bool {
	return s.Ended != 0 && s.Kept >= s.Ended && s.Kept <= now
}
