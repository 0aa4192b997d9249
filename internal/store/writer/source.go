package writer

import (
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
)

// Source is where counts come from. One that is nothing more than this cannot be read
// again, so its [Runner] marks the time between two processes as lost.
type Source interface {
	// Count adds what is new to the history.
	Count(h *history.History, now time.Time) Progress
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

// Keeper is a source that keeps notes on how far it has counted. They are committed
// with the counts, and published too, so that a host that loses its disk can go on.
type Keeper interface {
	Source
	// Notes says how far all that has been counted goes, in parts of at most
	// [record.MaxNotesBytes]. Only the parts that differ from last time are stored and
	// sent. The source must not change a part that it has returned.
	Notes() [][]byte
	// Committed is given each snapshot that the last notes went with.
	Committed(*history.Snapshot)
}

// Resumer is a keeper whose input can be read again, so that a restart loses nothing.
// Before the first Count, its [Runner] calls one of Resume, ReadBack and SkipToEnds.
type Resumer interface {
	Keeper
	// Recognises says whether another writer's notes may be about the same input as
	// ours, and whether some of what that writer was reading is here.
	Recognises(notes [][]byte) (sameInput, present bool)
	// Resume goes on from a snapshot, as the same writer. Without notes it goes on from
	// the input's end. A snapshot from memcached has only the kinds that are published.
	Resume(s *history.Snapshot, notes [][]byte, fromStateFile bool, now time.Time)
	// ReadBack begins a new writer with the input from a second on, as far as any
	// window needs it. Another writer may have counted what came before.
	ReadBack(since int64, now time.Time)
	// SkipToEnds begins a new writer with what comes from now on.
	SkipToEnds(now time.Time)
}

// Exclusive is a source whose input only one process on a machine can have.
type Exclusive interface {
	// Waiting tries to take the input, and reports whether another process has it.
	// Until it returns false, nothing is counted or published.
	Waiting() bool
	// Close lets another process have the input.
	Close()
}
