// Package follow reads growing log files so that every line is counted once,
// through rotation, truncation, deletion and restarts.
//
// It knows a log by its content: a hash of the first line, and one of the bytes
// just before the place it has read to. Whatever file has that content, under any
// name and packed or not, goes on from that place. Each Poll takes these steps:
//
//   - scan expands the patterns, and opens the files that are new;
//   - verify checks that every open file still has its content;
//   - identify decides whether a new file has known content, is a copy, or is new;
//   - search looks beside the logs that changed for rotated files;
//   - read counts the new lines;
//   - tidy closes the files that have nothing more to give.
//
// Tailing libraries (nxadm/tail, and Telegraf's fork of it) follow a name and
// deliver lines on a channel. They leave a renamed file while the server still
// writes to it, see a truncation only if the file gets shorter, and have no
// position that can be committed together with the counts.
package follow

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

// One Poll searches and reads for about this long, so that a backlog is committed in steps.
const (
	searchBudget = 200 * time.Millisecond
	readBudget   = 400 * time.Millisecond
)

var errMisplaced = errors.New("some lines that were written while it was not being read are late or have no time, " +
	"so they count in other seconds than they would have, and the windows that cover them are marked")

// FileSet is some files of one kind.
type FileSet struct {
	Patterns []string
	// Optional says that a pattern which matches no file is no fault: nothing is served here.
	Optional bool
	Kind     *logcount.Kind
	Counter  *logcount.Counter
}

// Status is the outcome of a Poll.
type Status struct {
	// Through is the second before which every line has been counted, or 0 if that is not known.
	Through int64
	// LostBefore is set if lines from before that second may never be counted.
	LostBefore int64
	// Misplaced are seconds whose lines have been counted, but maybe in others of those seconds.
	Misplaced window.Ranges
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
	// lostBefore is for the next Status.
	lostBefore int64
	// sawAll is the second of the last Poll that was refused nothing.
	sawAll int64

	poll poll
}

// poll is what holds for one Poll.
type poll struct {
	// time is the caller's clock at the start, and began is the real one.
	time, began time.Time
	// now is the second of time. Lines from before the second oldest are of no use.
	now, oldest int64
	status      Status
	// open has the streams that have a file.
	open map[fileID]*stream
	// catalog is nil until something needs it.
	catalog *catalog
	// unpacking is set if a packed file is open. Searches then open no other, since each holds a large decoder.
	unpacking bool
	// refused is set if the system denied us something, and outOfFiles if that was for lack of descriptors.
	refused, outOfFiles bool
}

// second returns the caller's clock as it is by now.
func (p *poll) second() int64 {
	return p.time.Add(time.Since(p.began)).Unix()
}

// New returns a follower that has opened nothing. Of the followers on a machine
// that have the same owner, one at a time reads each log.
func New(owner string, sets []FileSet, log *warn.Log) *Follower {
	f := &Follower{
		claims:   newClaims(owner),
		log:      log,
		buffer:   make([]byte, tailBytes+logformat.MaxLineBytes+len("\r\n")),
		searches: map[string]*search{},
	}
	for i := range sets {
		for _, text := range sets[i].Patterns {
			f.patterns = append(f.patterns, newPattern(text, &sets[i]))
		}
	}
	return f
}

// Poll counts the new lines. Lines from before the second oldest are of no use.
func (f *Follower) Poll(now time.Time, oldest int64) Status {
	f.poll = poll{time: now, began: time.Now(), now: now.Unix(), oldest: oldest, open: f.openStreams()}
	f.scan()
	f.verify()
	f.identifyMatched()
	f.searchAll()
	f.readAll()
	f.tidy()
	for _, p := range f.patterns {
		p.start = startAsKnown
		p.set.Counter.Flush()
	}
	return f.conclude()
}

// Close closes the files and lets another follower have them.
func (f *Follower) Close() {
	for _, s := range f.streams {
		s.close()
	}
	f.claims.keepOnly(nil)
}

func (f *Follower) openStreams() map[fileID]*stream {
	open := make(map[fileID]*stream, len(f.streams))
	for _, s := range f.streams {
		if s.file != nil {
			open[s.file.id] = s
		}
	}
	return open
}

// add takes on a stream that has a file.
func (f *Follower) add(s *stream) {
	f.streams = append(f.streams, s)
	f.poll.open[s.file.id] = s
}

// verify splits each file whose content has changed into the position in its
// old content, which may turn up elsewhere, and a file not yet known.
func (f *Follower) verify() {
	for _, s := range f.streams {
		if s.file == nil || s.file.packed() {
			continue
		}
		changed, err := s.file.refresh()
		if err != nil {
			f.cannotRead(s.file.name, err)
			continue
		}
		if !s.identified() {
			if changed {
				f.lookBeside(s) // it may have been filled, copied and emptied since
			}
			continue
		}
		// A file's time is coarse, so it shows every change only once it lies well before our last read.
		atRest := !changed && s.file.modified() < s.Drained-clockSlackSeconds
		if atRest || s.file.has(&s.Position, f.buffer) {
			continue
		}
		f.lookBeside(s)
		f.add(s.handOverFile())
		f.poll.status.Moved = true
	}
}

// readAll gives each file a turn, until all are read or the budget is spent.
func (f *Follower) readAll() {
	var busy []*stream
	for _, s := range f.streams {
		if s.file != nil && (s.identified() || s.match == atPath) {
			busy = append(busy, s)
		}
	}
	deadline := time.Now().Add(readBudget)
	for len(busy) > 0 {
		busy = slices.DeleteFunc(busy, func(s *stream) bool { return !f.readChunk(s) })
		if time.Now().After(deadline) {
			break
		}
	}
	if len(busy) > 0 {
		f.poll.status.More = true
	}
}

// readChunk counts a stream's next lines, and reports whether it has more.
func (f *Follower) readChunk(s *stream) (more bool) {
	if s.hasNothingNew() {
		f.reachEnd(s)
		return false
	}
	offset := s.Offset
	intact, err := s.read(f.buffer, f.poll.second())
	if s.Offset != offset {
		s.active = f.poll.now
		f.poll.status.Moved = true
	}
	switch {
	case err != nil:
		f.cannotRead(s.file.name, err)
	case intact && s.behind:
		if s.lines != nil && s.lines.Misplaced() {
			f.misplace(s)
		}
		return true
	case intact:
		f.reachEnd(s)
	}
	if s.file.packed() {
		f.finishPacked(s)
	}
	return false
}

// reachEnd is for a stream all of whose lines from before this Poll have been counted.
func (f *Follower) reachEnd(s *stream) {
	if s.lines != nil && s.lines.EndBacklog(f.poll.now) {
		f.misplace(s)
	}
	s.noteDrained(f.poll.now)
}

// misplace reports a backlog whose lines do not say when they were written.
func (f *Follower) misplace(s *stream) {
	// A line that was stamped just before the last read has counted in that second.
	from := max(0, s.Drained-s.pattern.set.Counter.Grace)
	unwatched := window.Range{From: from, To: f.poll.second() + 1}
	f.poll.status.Misplaced = f.poll.status.Misplaced.With(unwatched)
	f.log.Warn(s.Name, fmt.Errorf("%s: %w", s.Name, errMisplaced))
}

func (f *Follower) conclude() Status {
	status := f.poll.status
	status.Through = f.poll.now
	for _, s := range f.streams {
		if s.file != nil {
			status.Open++
		}
		if s.identified() && !s.Done {
			status.Through = min(status.Through, s.Drained)
			status.UnreadBytes += s.unreadBytes()
		}
	}
	for _, search := range f.searches {
		if search.state.unfinished() {
			status.Through = min(status.Through, search.floor)
		}
	}
	if status.Unreadable > 0 {
		status.Through = 0
	}
	if !f.poll.refused {
		f.sawAll = f.poll.now
	}
	status.LostBefore = f.lostBefore
	f.lostBefore = 0
	f.poll = poll{}
	return status
}

// cannotRead reports a file or pattern that is tried again in the next Poll.
func (f *Follower) cannotRead(name string, err error) {
	f.poll.status.Unreadable++
	if !errors.Is(err, ErrNoMatch) {
		f.poll.refused = true
	}
	if errors.Is(err, syscall.EMFILE) {
		f.poll.outOfFiles = true
	}
	f.log.Warn(name, Explain(name, err))
}

// lose reports lines from before a second that will never be counted.
func (f *Follower) lose(name string, before int64, cause error) {
	f.lostBefore = max(f.lostBefore, before)
	f.log.Warn(name, fmt.Errorf("%s: %w", name, cause))
}
