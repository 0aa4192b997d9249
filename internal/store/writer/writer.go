// Package writer is a process's part in the fleet. Each step it has its sources
// count, commits the counts together with how far they go, and publishes them.
package writer

import (
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

// idleCommitSeconds is how often a commit says that nothing happened.
const idleCommitSeconds = 10

// Source is where counts come from.
type Source interface {
	// Count adds what is new to the history.
	Count(h *history.History, now time.Time) Progress
}

// Progress is how far a source has come.
type Progress struct {
	// Through is the second before which everything has been counted.
	Through int64
	// Lost is set if something could not be counted, and never will be.
	Lost bool
	// Moved is set if there is something new to commit, and More if there is more to count.
	Moved, More bool
}

// Writer is not safe for concurrent use.
type Writer struct {
	History   *history.History
	Publisher *fleetcache.Publisher
	Sources   []Source
	// Commit keeps a snapshot through a restart. It may be nil.
	Commit func(*history.Snapshot)

	committed int64 // second
}

// Step reports whether there is more to count at once.
func (w *Writer) Step(now time.Time) (more bool) {
	head := &w.History.Head
	through, due := now.Unix()+1, head.Stopped || now.Unix()/idleCommitSeconds != w.committed/idleCommitSeconds
	for _, source := range w.Sources {
		p := source.Count(w.History, now)
		if through, due, more = min(through, p.Through), due || p.Moved || p.Lost, more || p.More; p.Lost {
			head.LostBefore = now.Unix()
		}
	}
	head.Through = max(head.Through, through)
	snapshot := w.History.Seal(now)
	if due && w.Commit != nil {
		w.Commit(snapshot)
		w.committed = now.Unix()
	}
	w.Publisher.Offer(snapshot)
	return more
}
