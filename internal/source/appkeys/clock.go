package appkeys

import (
	"context"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/clock"
	"github.com/trailcount/trailcount/internal/store/keyledger"
)

// Once the clock has been set, in either direction, what was counted before is in
// other seconds than the clock would now give it. So both readers of keys have every
// window that reaches back to that moment marked. This file has what else they must do.

// watchClock notices that the clock has been set. The time may be a little old.
func (s *Sampler) watchClock(now time.Time) {
	step := s.clock.Step(now)
	if step > 0 {
		s.ledger.SkipAhead(int64(step / time.Second))
	}
	if step != 0 {
		s.clockWasSet(now)
	}
}

// clockWasSet takes back all that the sampler has noted of what is now the future,
// and gives up the sample and the search that are under way.
func (s *Sampler) clockWasSet(now time.Time) {
	s.history.Trim(now)
	// After a short step back the history keeps its last seconds, which will now be counted in again.
	s.history.LoseBefore(max(now.Unix(), s.history.Through()) + 1)
	s.ledger.Rewind(now.Unix())
	s.pending = nil
	s.clockSteps++
	s.generation++
	if s.latest != nil {
		s.seal(now)
	}
}

// trusts reports whether another history has never been seen with a clock that is ahead
// of ours. One that was must not be taken later, when our clock has caught up with it.
func (s *Sampler) trusts(other keyledger.History, now time.Time) bool {
	if other.AheadOf(now, s.cfg.Windows) {
		s.distrusted[other.Head.Writer] = true
	}
	return !s.distrusted[other.Head.Writer]
}

// watchClock starts the reader afresh if the clock has been set. The keys have their
// seconds in their names, so all can be read again.
func (r *SecondReader) watchClock(now time.Time) {
	step := r.clock.Step(now)
	lastRead := r.lastRead
	r.lastRead = now.Unix()
	if step == 0 && !clock.SetBack(lastRead, now) {
		return
	}
	r.forgetAll(now)
	r.clockSetBefore = now.Unix() + 1
	byOldClock := max(lastRead, now.Add(-step).Unix())
	r.repeated = window.Range{From: r.clockSetBefore, To: max(r.repeated.To, byOldClock+1)}
}

// checkRepeated looks at a key's seconds that the clock will show for the second time,
// before they come. If the application's clock was set back too, their keys still
// hold the counts of the first time, and will get those of the second on top.
func (r *SecondReader) checkRepeated(ctx context.Context, read serverRead, k Key) error {
	known := read.known[k.id()]
	unchecked := &known.uncheckedRepeats
	if tooLate := min(read.now+1, unchecked.To); unchecked.From < tooLate {
		known.gaps.AddLost(unchecked.From, tooLate)
		unchecked.From = tooLate
	}
	ahead := window.Range{From: unchecked.From, To: min(unchecked.To, read.now+batchSeconds)}
	if ahead.From >= ahead.To {
		return nil
	}
	stored, items, err := r.fetch(ctx, read.answer, k, ahead)
	if err != nil {
		return err
	}
	for i, name := range stored {
		if _, used := items[name]; used {
			second := ahead.From + int64(i)
			known.gaps.AddLost(second, second)
		}
	}
	unchecked.From = ahead.To
	return nil
}
