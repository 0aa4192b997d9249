package accesslog

import (
	"time"

	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/follow"
	"github.com/trailcount/trailcount/internal/source/logcount"
)

// files is the input of the logs that are files.
type files struct {
	follower *follow.Follower
}

// newFiles takes a counter for each of the config's Logs.
func newFiles(cfg Config, counters []*logcount.Counter, log *warn.Log) *files {
	var sets []follow.FileSet
	for i, l := range cfg.Logs {
		sets = append(sets, follow.FileSet{
			Patterns: l.Patterns,
			Optional: l.Optional,
			Kind:     l.Kind,
			Counter:  counters[i],
		})
	}
	return &files{follower: follow.New(string(cfg.Prefix), sets, log)}
}

func (f *files) waiting() bool { return f.follower.Waiting() }

func (f *files) recognises(n *notes) (sameInput, present bool) {
	return f.follower.Shares(n.Saved), n.Present()
}

func (f *files) start(from startingPoint, now time.Time) {
	saved := from.notes.Saved
	saved.Since = from.since
	f.follower.Resume(saved, from.readBack, now)
}

func (f *files) poll(now time.Time, oldest int64) reading {
	status := f.follower.Poll(now, oldest)
	read := reading{
		through:    status.Through,
		misplaced:  status.Misplaced,
		unreadable: status.Unreadable > 0,
		moved:      status.Moved,
		more:       status.More,
		health:     Health{FilesOpen: status.Open, FilesUnreadable: status.Unreadable, UnreadBytes: status.UnreadBytes},
	}
	read.lose(window.Range{To: status.LostBefore})
	return read
}

func (f *files) save(n *notes) { n.Saved = f.follower.Save() }

func (f *files) close() { f.follower.Close() }
