// Package accesslog is a host's access logs as a writer's source. It has follow
// read the files and logcount count their lines, into windows and into periods.
package accesslog

import (
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/follow"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/store/writer"
)

const (
	// lagSeconds is how long a log that has been written late is expected to be so again.
	lagSeconds = 600
	// watchSeconds is how long a new writer needs to see whether its logs are buffered.
	watchSeconds = 30
)

// Log is some access logs of one kind.
type Log struct {
	Patterns []string
	Kind     *logcount.Kind
}

// Config is what counting logs needs.
type Config struct {
	Prefix    record.Prefix
	Logs      []Log
	Windows   window.Set
	MaxSeries int
	// Period is 0 if there are none.
	Period window.Length
}

// Health is the state of the logs after the last read.
type Health struct {
	FilesOpen, FilesUnreadable, Series                 int
	LinesRead, LinesRejected, LinesExcluded, LinesLate int64
	UnreadBytes, SeriesFolded                          int64
}

// Source is not safe for concurrent use, but for Health and Periods.
type Source struct {
	Health  atomic.Pointer[Health]
	Periods *Periods

	cfg      Config
	log      *warn.Log
	history  *history.History
	follower *follow.Follower
	counters []*logcount.Counter

	oldest, earliest int64 // second that may be counted in, and that anything was counted in
	grace            int64
	// lag is by how many seconds lines have lately been written after their stamps, as of lagAt.
	lag, lagAt int64
	polled     bool
	// gapFrom is set if lines may be lost from that second until the first Count.
	gapFrom int64
}

// New returns a source that has opened nothing, and says in the history's head what it counts.
func New(cfg Config, h *history.History, log *warn.Log) *Source {
	s := &Source{cfg: cfg, log: log, history: h, earliest: record.Never, grace: max(0, int64(cfg.Windows.Delay/time.Second)-1), Periods: newPeriods(cfg)}
	s.Health.Store(new(Health))
	var kinds []*logcount.Kind
	for _, l := range cfg.Logs {
		kinds = append(kinds, l.Kind)
	}
	if len(kinds) > 0 {
		logcount.Announce(&h.Head, kinds)
	}
	var sources []follow.Source
	for _, l := range cfg.Logs {
		c := l.Kind.NewCounter((*sink)(s), log)
		c.Grace, c.MaxSeries = s.grace, cfg.MaxSeries
		s.counters, sources = append(s.counters, c), append(sources, follow.Source{Patterns: l.Patterns, Kind: l.Kind, Counter: c})
	}
	s.follower = follow.New(string(cfg.Prefix), sources, log)
	return s
}

// Waiting reports whether other agents on this machine have all of the logs.
func (s *Source) Waiting() bool { return s.follower.Waiting() }

// Close closes the files, and lets another agent have them.
func (s *Source) Close() { s.follower.Close() }

// Notes makes the logs a [writer.Keeper].
func (s *Source) Notes() []byte {
	text, _ := json.Marshal(notes{Format: notesFormat, Saved: s.follower.Save(), Periods: s.Periods.runs, Lag: s.lag}) // plain values cannot fail
	return text
}

// Committed lets the periods that are over be emitted, now that a crash cannot change them.
func (s *Source) Committed(snapshot *history.Snapshot) { s.Periods.release(snapshot) }

// Count makes the logs a [writer.Source].
func (s *Source) Count(h *history.History, now time.Time) writer.Progress {
	head, second := &h.Head, now.Unix()
	// A reader may have longer windows than ours, and goes by what the head says is kept.
	oldest, kept := s.Oldest(now), min(head.KeptFrom[0], head.KeptFrom[1], head.SummariesFrom[0], head.SummariesFrom[1])
	s.oldest = min(oldest, max(head.Began, kept))
	status := s.follower.Poll(now, min(oldest, s.Periods.open()))
	p := writer.Progress{Through: status.Through, Unreadable: status.Unreadable > 0, Moved: status.Moved, More: status.More}
	var lost []window.Range
	if s.gapFrom != 0 && !s.polled {
		lost = append(lost, window.Range{From: s.gapFrom, To: second + 1})
	}
	if status.LostBefore > 0 {
		lost = append(lost, window.Range{To: status.LostBefore})
	}
	health := Health{FilesOpen: status.Open, FilesUnreadable: status.Unreadable, UnreadBytes: status.UnreadBytes, Series: h.Series(), SeriesFolded: h.Folded}
	lag := int64(0)
	for _, c := range s.counters {
		c.Witness(head)
		unreadable, doubtful := c.Review(second)
		if p.Unreadable = p.Unreadable || unreadable || doubtful; doubtful {
			p.Through = 0
		}
		lost, lag, c.Lost, c.Lag = append(lost, c.Lost...), max(lag, c.Lag), nil, 0
		health.LinesRead, health.LinesRejected = health.LinesRead+c.Accepted+c.Rejected, health.LinesRejected+c.Rejected
		health.LinesExcluded, health.LinesLate = health.LinesExcluded+c.Excluded, health.LinesLate+c.Late
	}
	s.noteLag(lag, second, s.Health.Swap(&health), &health)

	// A writer that has read nothing yet must not seem to cover the moments before it began.
	if !s.polled && p.Through == 0 && head.Through >= second-1 {
		head.Through = oldest - 1
	}
	head.Began, s.earliest, s.polled = min(head.Began, max(s.earliest, s.oldest)), record.Never, true
	if head.Retired && p.Through < second { // what is unread now stays so
		lost = append(lost, window.Range{From: p.Through, To: second + 1})
	}
	for _, r := range lost {
		p.LostBefore = max(p.LostBefore, r.To)
	}
	p.Urgent = s.Periods.advance(h, p.Through-s.grace, lost, now)
	if !head.Retired {
		p.Through -= s.heldBack(second - head.Joined)
	}
	return p
}

// heldBack returns for how many seconds the server may be keeping lines to itself. One
// that buffers, or has not been watched, may do so for all that delay has above its default.
func (s *Source) heldBack(watchedSeconds int64) int64 {
	if s.lag > 1 || watchedSeconds < watchSeconds {
		return max(s.lag, int64((s.cfg.Windows.Delay-window.DefaultDelay)/time.Second))
	}
	return s.lag
}

// Oldest returns the first second that any window of any kind covers.
func (s *Source) Oldest(now time.Time) int64 {
	return window.Floor(s.cfg.Windows.Start(now), window.Coarse)
}

// noteLag learns how long a server holds lines back, since a log that has been
// read to its end is only complete up to that long ago.
func (s *Source) noteLag(lag, now int64, before, after *Health) {
	if min(lag, s.grace) >= s.lag || now-s.lagAt > lagSeconds {
		s.lag, s.lagAt = min(lag, s.grace), now
	}
	// A few are long downloads, which some servers stamp with their start.
	if late := after.LinesLate - before.LinesLate; late > 0 && 5*late >= after.LinesRead-before.LinesRead {
		s.log.Warn("late", fmt.Errorf("lines are written up to %d s after their times, and count when they are written: "+
			"if the server buffers its log, set delay = \"%ds\" on every host", lag+1, lag+3))
	}
}

// sink is a source as a [logcount.Sink].
type sink Source

func (s *sink) Count(key *history.Series, class series.Class, second, n, events int64) {
	s.Periods.count(s.history, key, class, second, n)
	if s.earliest = min(s.earliest, second); second >= s.oldest {
		s.history.Count(key, class, second, n, events)
	}
}

func (s *sink) Summarize(kind record.Kind, key *history.Series, second, events int64, encoded []byte) {
	if second >= s.oldest {
		s.history.Summarize(kind, key, second, events, encoded)
	}
}
