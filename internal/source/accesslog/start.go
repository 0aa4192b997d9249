package accesslog

import (
	"fmt"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Recognises says whether another writer's notes may be about any of our logs, and
// whether something that it was reading is here.
func (s *Source) Recognises(parts [][]byte) (sameInput, present bool) {
	n, err := decodeNotes(parts)
	if err != nil {
		return true, false
	}
	for _, in := range s.inputs {
		same, here := in.recognises(&n)
		sameInput = sameInput || same
		present = present || here
	}
	return sameInput, present
}

// Resume goes on from a snapshot and its notes, as the same writer. Without notes
// it goes on from the logs' ends. Only a snapshot from the state file has the pages of periods.
func (s *Source) Resume(snapshot *history.Snapshot, parts [][]byte, fromStateFile bool, now time.Time) {
	s.history.Resume(snapshot)
	next := snapshot.Head.Beat() + 1
	n, err := decodeNotes(parts)
	if err != nil {
		next = now.Unix() + 1
	}
	if err != nil && len(parts) > 0 {
		s.log.Warn("notes", fmt.Errorf("the saved positions cannot be used, so reading from the logs' ends: %w", err))
	}
	if err != nil || n.Misread {
		s.gapFrom = now.Unix()
	}

	s.lag.set(n.Lag, now.Unix())
	s.startInputs(startingPoint{notes: n, earlierThrough: max(1, snapshot.Head.Through)}, now)
	s.Periods.resume(n.Periods, restart{next: next, hasPages: fromStateFile, wasRetired: snapshot.Head.Retired})
}

// ReadBack begins a new writer with the lines from a second on, as far as any
// window or period needs them. Another writer may have counted some before it.
func (s *Source) ReadBack(since int64, now time.Time) {
	wanted := s.oldest(now)
	s.history.BeginAt(now.Unix())
	s.history.Rewind(wanted - 1)
	// A period is begun whole, so that it cannot replace a whole one of an earlier writer's.
	if s.cfg.Period > 0 {
		wanted = window.Floor(wanted, int64(s.cfg.Period))
	}
	if since > wanted {
		// Nothing says that the logs which are here go back to where the other writer left off.
		s.history.ReachBack(since)
		s.gapFrom = min(since-1, now.Unix())
	}
	s.startInputs(startingPoint{readBack: true, since: since, earlierThrough: since}, now)
	s.Periods.begin(max(since, wanted), since < wanted)
}

// SkipToEnds begins a new writer with the lines that are written from now on.
func (s *Source) SkipToEnds(now time.Time) {
	s.history.BeginAt(now.Unix())
	s.history.Rewind(now.Unix())
	s.history.Advance(now.Unix())
	s.startInputs(startingPoint{}, now)
	s.Periods.begin(now.Unix()+1, false)
}

func (s *Source) startInputs(from startingPoint, now time.Time) {
	for _, l := range s.cfg.Logs {
		if err := l.Kind.Format.TimeError(); err != nil {
			s.log.Warn("time "+l.Patterns[0], fmt.Errorf(
				"%s: %w; its lines count when they are read, and a backlog is marked as lost", l.Patterns[0], err))
		}
	}
	for _, in := range s.inputs {
		in.start(from, now)
	}
}
