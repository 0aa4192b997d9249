package accesslog

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/source/follow"
)

// notesFormat rises if a field changes its meaning, and not for one that may be ignored.
const notesFormat = 1

// notes is what is kept of the logs, beside their pages.
type notes struct {
	// Format is absent from those of the first release.
	Format int `json:"format"`
	follow.Saved
	Periods []run `json:"periods,omitempty"`
	Lag     int64 `json:"lag,omitempty"`
	// Misread was set by the first release if the positions are past lines that the format did not fit.
	Misread bool `json:"misread,omitempty"`
}

func decodeNotes(text []byte) (n notes, err error) {
	if err = json.Unmarshal(text, &n); n.Format > notesFormat {
		err = record.ErrNewer
	}
	return n, err
}

// Recognises says whether another writer's notes may have any of our patterns, and
// whether a file that they have a position in is here.
func (s *Source) Recognises(text []byte) (patterns, files bool) {
	n, err := decodeNotes(text)
	if err != nil {
		return true, false
	}
	return s.follower.Shares(n.Saved), n.Present()
}

// Resume goes on from a snapshot and its notes, as the same writer. Without notes
// it goes on from the logs' ends. A snapshot from memcached has no periods.
func (s *Source) Resume(snapshot *history.Snapshot, text []byte, hasPeriods bool, now time.Time) {
	n, err := decodeNotes(text)
	if err != nil && text != nil {
		s.log.Warn("notes", fmt.Errorf("the saved positions cannot be used, so reading from the logs' ends: %w", err))
	}
	next := snapshot.Head.BeatMilli/1000 + 1
	if s.history.Resume(snapshot); err != nil {
		n, next = notes{Misread: true}, now.Unix()+1
	}
	if n.Misread {
		s.gapFrom = now.Unix()
	}
	s.lag, s.lagAt = min(n.Lag, s.grace), now.Unix()
	s.follower.Resume(n.Saved, false, now)
	s.Periods.resume(n.Periods, hasPeriods, snapshot.Head.Retired, next)
}

// ReadBack begins a new writer with the lines from a second on, as far as any
// window or period needs them. Another writer may have counted some before it.
func (s *Source) ReadBack(since int64, now time.Time) {
	head, from := &s.history.Head, s.Oldest(now)
	head.Began, head.Through = now.Unix(), from-1
	// A period is begun whole, so that it cannot replace a whole one of an earlier writer's.
	if s.cfg.Period > 0 {
		from = window.Floor(from, int64(s.cfg.Period))
	}
	if since > from {
		// Nothing says that the logs which are here go back to where it left off.
		from, head.Began, s.gapFrom = since, min(since, now.Unix()), min(since-1, now.Unix())
	}
	s.follower.Resume(follow.Saved{Since: since}, true, now)
	s.Periods.begin(from, since < from)
}

// SkipToEnds begins a new writer with the lines that are written from now on.
func (s *Source) SkipToEnds(now time.Time) {
	s.history.Head.Began, s.history.Head.Through = now.Unix(), now.Unix()
	s.follower.Resume(follow.Saved{}, false, now)
	s.Periods.begin(now.Unix()+1, false)
}
