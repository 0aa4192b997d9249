// Package writer is a source's part in the fleet. Each step a [Writer] has its source
// count, commits the counts together with how far they go, and publishes them.
//
// A [Runner] is a writer's whole life: it finds where the last process left off, in
// the state file or in memcached, steps each second, and then stops or retires.
package writer

import (
	"bytes"
	"fmt"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/process/clock"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/statefile"
)

const (
	// idleCommitSeconds is how often a commit says that nothing happened.
	idleCommitSeconds = 10
	// A writer with large pages commits less often, to spare the disk. After a crash
	// it counts again from the last commit, as the same writer, which doubles nothing.
	commitBytesPerSecond = 100_000
	maxCommitSeconds     = 60
)

// Writer is not safe for concurrent use.
type Writer struct {
	History   *history.History
	Publisher *fleetcache.Publisher
	// Source may be nil, for an agent that only reports.
	Source Source
	// Save keeps a snapshot and a [Keeper]'s notes through a restart. It may be nil.
	Save func(statefile.Part)
	// Clock notices that the machine's clock has been set.
	Clock clock.Watch

	notes     [][]byte
	notePages []*record.Page // nil if the notes cannot be published
	commits   commits
}

// commits decides when the next commit is due.
type commits struct {
	// pending is set if anything has moved since the last one.
	pending bool
	// last and earliest are the second of the last one, and the first in which the next is allowed.
	last, earliest int64
	version        int64 // of the last one's head
}

// Step reports whether there is more to count at once.
func (w *Writer) Step(now time.Time) (more bool) {
	progress := w.count(now)
	w.History.Advance(progress.Through)
	w.History.LoseBefore(progress.LostBefore)
	w.History.SetUnreadable(progress.Unreadable)
	snapshot := w.History.Seal(now)

	due := w.commits.due(progress, now.Unix())
	if progress.Moved || due {
		w.takeNotes(&snapshot.Head)
	}
	if due {
		w.commit(snapshot, now.Unix())
	}
	w.Publisher.Offer(snapshot.Only(record.Kind.Published).With(w.notePages...))
	return progress.More
}

// count has the source count, and adds to its progress what the writer itself knows.
func (w *Writer) count(now time.Time) Progress {
	second := now.Unix()
	w.History.Trim(now)
	progress := Progress{Through: second}
	if w.Source != nil {
		progress = w.Source.Count(w.History, now)
	}
	if w.Clock.Step(now) != 0 { // all that was counted until now is in other seconds than the clock would give it
		progress.LostBefore = max(progress.LostBefore, second+1, w.History.Through()+1)
	}

	known := w.History.LostBefore()
	firstLossInAWhile := progress.LostBefore > known && known < second-idleCommitSeconds
	idleCommitIsDue := second/idleCommitSeconds != w.commits.last/idleCommitSeconds
	progress.Urgent = progress.Urgent || firstLossInAWhile || w.History.Stopped()
	progress.Moved = progress.Moved || progress.Urgent || idleCommitIsDue
	return progress
}

func (c *commits) due(p Progress, now int64) bool {
	c.pending = c.pending || p.Moved
	clockWasSetBack := now < c.last
	// A backlog that is committed in one piece would double in memory.
	allowed := now >= c.earliest || clockWasSetBack || p.More
	return p.Urgent || (c.pending && allowed)
}

// takeNotes makes a new page of each part of a keeper's notes that has changed.
func (w *Writer) takeNotes(head *record.Head) {
	keeper, ok := w.Source.(Keeper)
	if !ok {
		return
	}
	previous := w.notePages
	w.notes = keeper.Notes()
	w.notePages = make([]*record.Page, len(w.notes))
	for i, text := range w.notes {
		switch {
		case i < len(previous) && bytes.Equal(previous[i].Row(0), text):
			w.notePages[i] = previous[i]
		case len(text) <= record.MaxNotesBytes:
			w.notePages[i] = record.TextPage(head.Writer, record.Notes, i, head.Version, text)
		default:
			w.notePages = nil
			w.Publisher.Warn("notes", fmt.Errorf("the positions of host %q take %d bytes, too many for memcached, "+
				"so a restart depends on the state file", head.Host, len(text)))
			return
		}
	}
}

func (w *Writer) commit(s *history.Snapshot, now int64) {
	if w.Save != nil {
		w.Save(statefile.Part{Snapshot: s, Notes: w.notes})
	}
	if keeper, ok := w.Source.(Keeper); ok {
		keeper.Committed(s)
	}
	written := w.commits.changedBytes(s.Pages) + w.commits.changedBytes(w.notePages)
	pause := min(written/commitBytesPerSecond, maxCommitSeconds)
	w.commits = commits{last: now, earliest: now + int64(pause), version: s.Head.Version}
}

// changedBytes returns the size of the pages that are newer than the last commit. The
// first commit of a process is taken to be small, since its pages came from the file.
func (c *commits) changedBytes(pages []*record.Page) int {
	size := 0
	for _, page := range pages {
		if c.version > 0 && page.Version > c.version {
			size += page.Size()
		}
	}
	return size
}
