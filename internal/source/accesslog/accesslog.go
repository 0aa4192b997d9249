// Package accesslog is a host's access logs as a writer's source: it has follow
// read the files and logcount count their lines.
package accesslog

import (
	"encoding/json"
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

// Log is some access logs of one kind.
type Log struct {
	Patterns []string
	Kind     logcount.Kind
}

// notes is what the state file keeps of the logs, beside their pages.
type notes struct {
	follow.Saved
	// Misread is set if the positions are past lines that the format did not fit.
	Misread bool `json:"misread,omitempty"`
}

// Health is the state of the logs after the last read.
type Health struct {
	FilesOpen, FilesUnreadable, Series                  int
	LinesRead, LinesRejected, UnreadBytes, SeriesFolded int64
}

// Source is not safe for concurrent use, but for Health.
type Source struct {
	*follow.Follower
	Health atomic.Pointer[Health]

	windows          window.Set
	counters         []*logcount.Counter
	oldest, earliest int64 // second that a window covers, and that anything was counted in
	polled, misread  bool
}

// New returns a source that has opened nothing.
func New(prefix record.Prefix, logs []Log, h *history.History, windows window.Set, log *warn.Log) *Source {
	s := &Source{windows: windows, earliest: record.Never}
	s.Health.Store(new(Health))
	var sources []follow.Source
	for _, l := range logs {
		h.Head.Counters = logcount.Counters
		counter := l.Kind.NewCounter(func(key series.Key, class series.Class, second, n int64) {
			if s.earliest = min(s.earliest, second); second >= s.oldest {
				h.Add(key, class, second, n)
			}
		}, log)
		s.counters, sources = append(s.counters, counter), append(sources, follow.Source{Patterns: l.Patterns, Kind: l.Kind, Counter: counter})
	}
	s.Follower = follow.New(string(prefix), sources, log)
	return s
}

// Restore goes on from some notes, and reports whether no line before them was lost.
func (s *Source) Restore(text []byte, now time.Time) (whole bool) {
	var saved notes
	err := json.Unmarshal(text, &saved)
	s.Resume(saved.Saved, false, now)
	return err == nil && !saved.Misread
}

// Notes returns the positions that go with all that has been counted.
func (s *Source) Notes() []byte {
	text, _ := json.Marshal(notes{s.Save(), s.misread}) // plain values cannot fail
	return text
}

// Count makes the logs a [writer.Source].
func (s *Source) Count(h *history.History, now time.Time) writer.Progress {
	s.oldest, s.misread = s.windows.Start(now), false
	status := s.Poll(now, s.oldest)
	health := Health{FilesOpen: status.Open, FilesUnreadable: status.Unreadable, UnreadBytes: status.UnreadBytes, Series: h.Series(), SeriesFolded: h.Folded}
	for _, c := range s.counters {
		health.LinesRead, health.LinesRejected = health.LinesRead+c.Accepted+c.Rejected, health.LinesRejected+c.Rejected
		if c.Misreads(now.Unix()) {
			status.Through, s.misread = 0, true
		}
	}
	s.Health.Store(&health)
	// A writer that has read nothing yet must not seem to cover the moments before it began.
	if !s.polled && status.Through == 0 && h.Head.Through >= now.Unix()-1 {
		h.Head.Through = s.oldest - 1
	}
	h.Head.Began, s.earliest, s.polled = min(h.Head.Began, max(s.earliest, s.oldest)), record.Never, true
	return writer.Progress{Through: status.Through, Lost: status.Lost, Moved: status.Moved, More: status.More}
}
