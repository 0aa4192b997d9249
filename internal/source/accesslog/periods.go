package accesslog

import (
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
)

// longestPeriod is the most seconds that a sequence waits for the one before it.
const longestPeriod = 3600

// Periods is a host's totals over stretches of time that do not overlap.
// Only Take may be called while its source counts.
type Periods struct {
	cfg       Config
	sequences []sequence
	// firstLine is the earliest second of any line.
	firstLine int64
	outbox    outbox
}

func newPeriods(cfg Config) *Periods {
	return &Periods{
		cfg:       cfg,
		firstLine: record.Never,
		outbox:    outbox{prefix: string(cfg.Prefix), next: map[int64]int64{}},
	}
}

// Take returns the totals of periods that are over and have not been taken, oldest
// first, until there are limit of them. A host that has retired has a last, partial period.
func (p *Periods) Take(limit int, now time.Time) sums.Bill { return p.outbox.take(limit, now) }

// release hands the outbox what has been committed.
func (p *Periods) release(committed *history.Snapshot) { p.outbox.fill(p.sequences, committed) }

// begin starts a sequence with the present options, if they have periods.
func (p *Periods) begin(second int64, seeking bool) {
	if p.cfg.Period == 0 {
		return
	}
	s := sequence{Length: int64(p.cfg.Period), MaxSeries: p.cfg.MaxSeries, Began: second, Seeking: seeking}
	s.Open = s.startOf(second)
	s.Kept = s.Open
	p.sequences = append(p.sequences, s)
}

// resume goes on with the sequences of an earlier process. If the options have changed, a new one follows them.
func (p *Periods) resume(saved []sequence, r restart) {
	goesOn := false
	free := r.next // the first second that is no sequence's
	for _, s := range saved {
		if s.Length <= 0 || s.MaxSeries <= 0 {
			continue
		}
		s.resume(r)
		p.endIfChanged(&s, r.next)
		goesOn = goesOn || s.Ended == 0
		free = max(free, s.Ended)

		neverBegan := s.Ended != 0 && s.Ended <= s.Began
		if !neverBegan {
			p.sequences = append(p.sequences, s)
		}
	}
	if !goesOn {
		p.begin(free, false)
	}
}

func (p *Periods) endIfChanged(s *sequence, next int64) {
	unchanged := s.Length == int64(p.cfg.Period) && s.MaxSeries == p.cfg.MaxSeries
	switch {
	case s.Ended != 0 || unchanged:
	case p.cfg.Period == 0:
		s.Ended = next
	default:
		// It finishes its period before another sequence takes over, or a change back would split that.
		s.Ended = s.roundUp(next)
	}
}

// firstOpen returns the first second that may yet be counted in.
func (p *Periods) firstOpen() int64 {
	first := record.Never
	for i := range p.sequences {
		s := &p.sequences[i]
		if s.Open < s.counted().To {
			first = min(first, s.Open)
		}
	}
	return first
}

// count puts what is too late for its own period in the next, so that a bill loses nothing.
func (p *Periods) count(h *history.History, key *history.Series, class series.Class, second, n int64) {
	p.firstLine = min(p.firstLine, second)
	for i := range p.sequences {
		s := &p.sequences[i]
		if second < s.Began {
			return
		}
		at := max(second, s.Open)
		if at < s.counted().To {
			h.CountPeriod(s.Length, key, class, at, n)
			return
		}
		second = max(second, s.Ended)
	}
}

// advance ends the periods before the second through, forgets those that have been delivered,
// and reports whether any has ended.
func (p *Periods) advance(h *history.History, read *reading, through int64, now time.Time) (ended bool) {
	keepFrom := record.Never
	for i := range p.sequences {
		s := &p.sequences[i]
		isRunning := s.Ended == 0 && !p.awaitsItsTurn(i, now.Unix())
		if isRunning {
			clockWasSetBack := s.rewind(now.Unix())
			if clockWasSetBack {
				p.outbox.empty()
			}
		}
		hasReadBack := through > s.Open || h.Retired()
		if s.Seeking && hasReadBack {
			s.beginAt(min(p.firstLine, h.Began()))
		}
		s.noteLosses(read)
		if s.endBefore(through) {
			ended = true
		}
		s.Kept = max(s.Kept, p.outbox.deliveredBefore(s))
		keepFrom = min(keepFrom, s.Kept, now.Unix())
	}
	h.PeriodsFrom = keepFrom
	p.sequences = slices.DeleteFunc(p.sequences, func(s sequence) bool { return s.isDelivered(now.Unix()) })
	return ended
}

// awaitsItsTurn reports whether a sequence lies in the future only because the one before it has a period to finish.
func (p *Periods) awaitsItsTurn(i int, now int64) bool {
	s := &p.sequences[i]
	return i > 0 && s.Open <= s.Began && s.Began <= now+longestPeriod
}
