package accesslog

import (
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

// sink is a [logcount.Sink] that counts into both windows and periods.
type sink struct {
	history *history.History
	periods *Periods
	// oldest is the first second that windows take. Periods may take older ones.
	oldest int64
	// earliest is the first second that anything has been counted in, during this poll.
	earliest int64
}

func (s *sink) Count(key *history.Series, class series.Class, second, n, events int64) {
	s.earliest = min(s.earliest, second)
	s.periods.count(s.history, key, class, second, n)
	if second >= s.oldest {
		s.history.Count(key, class, second, n, events)
	}
}

func (s *sink) Summarize(kind record.Kind, key *history.Series, second, events int64, encoded []byte) {
	if second >= s.oldest {
		s.history.Summarize(kind, key, second, events, encoded)
	}
}
