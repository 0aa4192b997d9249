// Package follow reads growing log files so that every line is counted once,
// through rotation, truncation, deletion and restarts.
//
// It knows a log by its content: a hash of the first line, and one of the bytes
// just before the place it has read to. Whatever file has that content, under any
// name and compressed or not, goes on from that place. Each second it expands
// the patterns, checks that every open file still has its content, looks beside
// those that changed for rotated files, and reads on.
//
// Tailing libraries (nxadm/tail, and Telegraf's fork of it) follow a name and
// deliver lines on a channel. They leave a renamed file while the server still
// writes to it, see a truncation only if the file gets shorter, and have no
// position that can be committed together with the counts.
package follow

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

const (
	// budget is how long one Poll reads, so that a backlog is committed in steps.
	budget = 400 * time.Millisecond
	// A file that no pattern matches any more is read until it has been idle for
	// this long. A deleted one keeps its disk space meanwhile.
	renamedLingerSeconds, deletedLingerSeconds = 3600, 30
	// maxFinished limits the finished files of one log that are remembered.
	maxFinished = 16
)

var (
	errGone      = errors.New("the file that was being read is gone, and any lines added to it are not counted")
	errTruncated = errors.New("truncated with no plain or gzipped copy in its folder, so any lines of the second before are not counted: rotate by renaming")
)

// Source is some files of one kind.
type Source struct {
	Patterns []string
	Kind     *logcount.Kind
	Counter  *logcount.Counter
}

// ValidatePattern checks one of the option files.
func ValidatePattern(pattern string) error {
	if pattern == "" || !doublestar.ValidatePathPattern(pattern) {
		return fmt.Errorf("files: %q is not a path or a valid pattern", pattern)
	}
	return nil
}

// Status is the outcome of a Poll.
type Status struct {
	// Through is the second before which every line has been counted.
	Through int64
	// Lost is set if a file went away that may have had unread lines.
	Lost bool
	// Moved is set if Save has something new, and More if there is more to read.
	Moved, More bool

	Open, Unreadable int
	UnreadBytes      int64
}

// Follower is not safe for concurrent use.
type Follower struct {
	patterns []*pattern
	claims   *claims
	log      *warn.Log
	buffer   []byte

	streams  []*stream
	searches map[string]*search // by the log's path
	lost     bool               // since the last Poll

	// Of the current Poll.
	now, oldest int64
	status      Status
	refused     bool // whether the system denied us something
}

// New returns a follower that has opened nothing. Of the followers on a machine
// that have the same owner, one at a time reads each log.
func New(owner string, sources []Source, log *warn.Log) *Follower {
	f := &Follower{claims: newClaims(owner), log: log, searches: map[string]*search{}, buffer: make([]byte, tailBytes+logformat.MaxLineBytes+2)}
	for i := range sources {
		for _, text := range sources[i].Patterns {
			f.patterns = append(f.patterns, newPattern(text, &sources[i]))
		}
	}
	return f
}

// Poll counts the new lines. Lines from before the second oldest are of no use.
func (f *Follower) Poll(now time.Time, oldest int64) Status {
	f.now, f.oldest, f.status, f.refused = now.Unix(), oldest, Status{Through: now.Unix()}, false
	f.scan()
	f.verify()
	f.search()
	f.identify()
	f.read(now)
	f.retire()
	for _, p := range f.patterns {
		p.atEnd, p.readBack = false, false
		p.source.Counter.Flush()
	}
	for _, s := range f.streams {
		if s.content != nil {
			f.status.Open++
		}
		if s.Head != 0 && !s.Done {
			f.status.Through = min(f.status.Through, s.Drained)
			f.status.UnreadBytes += s.unread()
		}
	}
	if f.status.Unreadable > 0 {
		f.status.Through = 0
	}
	f.status.Lost, f.lost = f.lost, false
	return f.status
}

// verify splits each file whose content has changed into the position in its
// old content, which may turn up elsewhere, and a file not yet known.
func (f *Follower) verify() {
	for _, s := range f.streams {
		if s.content == nil {
			continue
		}
		modified := s.info.ModTime()
		if err := s.refresh(); err != nil {
			f.trouble(s.name, err)
			continue
		}
		switch {
		case s.Head == 0 && !s.info.ModTime().Equal(modified):
			f.lookBeside(s) // it may have been filled, copied and emptied since
		case s.Head != 0 && !s.compressed && (s.readHead(f.buffer) != s.Head || s.compare(&s.Position, f.buffer) != same):
			f.lookBeside(s)
			f.streams = append(f.streams, s.displace())
			f.status.Moved = true
		}
	}
}

// read gives each file a turn, until all are read or the budget is spent.
func (f *Follower) read(now time.Time) {
	started := time.Now()
	busy := slices.DeleteFunc(slices.Clone(f.streams), func(s *stream) bool { return s.content == nil || s.Head == 0 && !s.current })
	for len(busy) > 0 && time.Since(started) < budget {
		busy = slices.DeleteFunc(busy, func(s *stream) bool {
			offset := s.Offset
			more, err := s.read(f.buffer, f.now, now.Add(time.Since(started)).Unix())
			if s.Offset != offset {
				s.active, f.status.Moved = f.now, true
			}
			if err != nil {
				f.trouble(s.name, err)
			}
			return !more
		})
	}
	f.status.More = len(busy) > 0
}

// retire closes the files that have nothing more to give, and forgets old ones.
func (f *Follower) retire() {
	maps.DeleteFunc(f.searches, func(_ string, s *search) bool { return s.until <= f.now && !f.refused })
	for _, s := range f.streams {
		switch {
		case s.content == nil && !s.Done && f.searches[s.Path] == nil:
			f.giveUp(s)
		case s.content != nil && !s.matched && s.finished(f.now):
			s.finish(f.buffer, f.now)
			f.status.Moved = true
		}
	}
	if !slices.ContainsFunc(f.streams, func(s *stream) bool { return s.Done }) {
		return
	}
	slices.SortStableFunc(f.streams, func(a, b *stream) int { return cmp.Compare(b.active, a.active) })
	finished := map[string]int{}
	f.streams = slices.DeleteFunc(f.streams, func(s *stream) bool {
		if !s.Done {
			return false
		}
		finished[s.Path]++ // none is forgotten during a search, which would take its file for new
		return s.Head == 0 || finished[s.Path] > maxFinished && f.searches[s.Path] == nil || max(s.active, s.Drained) < f.oldest-2*renamedLingerSeconds
	})
}

// giveUp ends the search for content that has gone from its file.
func (f *Follower) giveUp(s *stream) {
	switch s.Done = true; {
	case s.Head == 0:
	case s.resumed && s.Current == s.Drained || s.behind:
		f.lose(s.Name, errGone)
	case !s.resumed:
		f.lose(s.Name, errTruncated)
	}
}

func (f *Follower) lose(name string, cause error) {
	f.lost = true
	f.log.Warn(name, fmt.Errorf("%s: %w", name, cause))
}

// Close closes the files and lets another follower have them.
func (f *Follower) Close() {
	for _, s := range f.streams {
		s.close()
	}
	f.claims.keepOnly(nil)
}
