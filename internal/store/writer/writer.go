// Package writer is a process's part in the fleet. Each step it has its sources
// count, commits the counts together with how far they go, and publishes them.
package writer

import (
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

const (
	// idleCommitSeconds is how often a commit says that nothing happened.
	idleCommitSeconds = 10
	// A writer with large pages commits less often, to spare the disk. After a crash
	// it counts again from the last commit, as the same writer, which doubles nothing.
	commitBytesPerSecond, maxCommitSeconds = 100_000, 60
	// maxClockJump is more than a clock is set by in the ordinary way.
	maxClockJump = 2 * time.Second
)

// Source is where counts come from.
type Source interface {
	// Count adds what is new to the history.
	Count(h *history.History, now time.Time) Progress
}

// Keeper is a source that can go on after a restart.
type Keeper interface {
	Source
	// Notes says how far all that has been counted goes.
	Notes() []byte
	// Committed is given each snapshot that the last notes went with.
	Committed(*history.Snapshot)
}

// Progress is how far a source has come.
type Progress struct {
	// Through is the second before which everything has been counted.
	Through int64
	// LostBefore is set if something before it could not be counted, and never will be.
	LostBefore int64
	// Unreadable is set while some of the input cannot be read.
	Unreadable bool
	// Moved is set if there is something new to commit, and Urgent if that cannot wait.
	Moved, Urgent bool
	// More is set if there is more to count at once.
	More bool
}

// Writer is not safe for concurrent use.
type Writer struct {
	History   *history.History
	Publisher *fleetcache.Publisher
	// Source may be nil, for an agent that only reports. If it is a [Keeper], its
	// notes are published too, so that a host that loses its disk can go on from them.
	Source Source
	// Commit keeps a snapshot and a Keeper's notes through a restart. It may be nil.
	Commit func(s *history.Snapshot, notes []byte)
	// Steady, in a simulation, gives a step's time by a clock that is never set. Real times carry their own.
	Steady func(time.Time) time.Time

	wall, steady       time.Time // of the last step
	notes              *record.Page
	moved              bool  // since the last commit
	committed, allowed int64 // seconds
	version            int64 // of the last commit
}

// Step reports whether there is more to count at once.
func (w *Writer) Step(now time.Time) (more bool) {
	head, second, p := &w.History.Head, now.Unix(), Progress{Through: now.Unix()}
	if w.History.Trim(now); w.Source != nil {
		p = w.Source.Count(w.History, now)
	}
	if w.jumped(now) { // all that was counted until now is in other seconds than the clock would give it
		p.LostBefore = max(p.LostBefore, second+1)
	}
	p.Urgent = p.Urgent || head.Stopped || p.LostBefore > head.LostBefore && head.LostBefore < second-idleCommitSeconds
	p.Moved = p.Moved || p.Urgent || second/idleCommitSeconds != w.committed/idleCommitSeconds
	head.Through, head.LostBefore, head.Unreadable = max(head.Through, p.Through), max(head.LostBefore, p.LostBefore), p.Unreadable
	s := w.History.Seal(now)
	if keeper, ok := w.Source.(Keeper); ok {
		w.keep(keeper, s, p, second)
		s = s.Only(record.Kind.Published)
		if w.notes != nil {
			s = s.With(w.notes)
		}
	}
	w.Publisher.Offer(s)
	return p.More
}

// jumped reports whether the clock has been set ahead since the last step. The history sees for itself that it was set back.
func (w *Writer) jumped(now time.Time) bool {
	wall, steady := now.Round(0), now
	if w.Steady != nil {
		steady = w.Steady(now)
	}
	jumped := !w.wall.IsZero() && wall.Sub(w.wall)-steady.Sub(w.steady) > maxClockJump
	w.wall, w.steady = wall, steady
	return jumped
}

func (w *Writer) keep(keeper Keeper, s *history.Snapshot, p Progress, now int64) {
	w.moved = w.moved || p.Moved
	due := p.Urgent || w.moved && (now >= w.allowed || now < w.committed || p.More) // a backlog in one piece would double in memory
	if !p.Moved && !due {
		return
	}
	notes := keeper.Notes()
	if w.notes = record.NotesPage(s.Head.Writer, s.Head.Version, notes); !due {
		return
	}
	changed := len(notes)
	for _, page := range s.Pages {
		if page.Version > w.version && w.version > 0 {
			changed += page.Size()
		}
	}
	if w.Commit != nil {
		w.Commit(s, notes)
	}
	keeper.Committed(s)
	w.moved, w.committed, w.version = false, now, s.Head.Version
	w.allowed = now + int64(min(changed/commitBytesPerSecond, maxCommitSeconds))
}
