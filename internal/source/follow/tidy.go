package follow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

const (
	// A file that no pattern matches any more is read until it has been idle for
	// this long. A deleted one keeps its disk space meanwhile.
	renamedLingerSeconds = 3600
	deletedLingerSeconds = 30
	// maxFinished limits the finished files of one log that are remembered.
	maxFinished = 16
)

var (
	errGone      = errors.New("the file that was being read is gone, and any lines added to it are not counted")
	errTruncated = errors.New("truncated with no readable copy in its folder, " +
		"so any lines of the second before are not counted: rotate by renaming")
)

// tidy ends searches, closes the files that have nothing more to give, and forgets old ones.
func (f *Follower) tidy() {
	f.endSearches()
	for _, s := range f.streams {
		switch {
		case s.sought() && f.searches[s.Path] == nil:
			f.giveUp(s)
		case s.file != nil && s.match == unmatched && f.isSpent(s):
			f.finish(s)
		}
	}
	f.forgetFinished()
}

// giveUp is for content that has gone from its file, and that no search has found.
func (f *Follower) giveUp(s *stream) {
	s.Done = true
	if !s.identified() {
		return
	}
	wasAtPathWhenSaved := s.resumed && s.Current == s.Drained
	switch {
	case wasAtPathWhenSaved || s.behind:
		f.lose(s.Name, f.poll.now, errGone)
	case !s.resumed:
		f.lose(s.Name, f.poll.now, errTruncated)
	}
}

// isSpent reports whether a file that no pattern matches can be closed.
func (f *Follower) isSpent(s *stream) bool {
	idleSeconds := f.poll.now - s.active
	switch {
	case !s.identified() && s.rotated() && s.file.size() > 0:
		return true // it is not ours to read
	case s.identified() && s.Drained != f.poll.now:
		return false
	case s.file.deleted():
		return idleSeconds > deletedLingerSeconds
	case f.poll.outOfFiles && f.serverHasLeft(s):
		return true // other files wait for its descriptor
	}
	return idleSeconds > renamedLingerSeconds
}

// serverHasLeft reports whether the file at a log's path has been written to since a rotated one was.
func (f *Follower) serverHasLeft(rotated *stream) bool {
	return slices.ContainsFunc(f.catalog().byPath[rotated.Path], func(s *stream) bool {
		return s.match == atPath && s.file != nil && s.identified() && s.file.modified() >= rotated.file.modified()
	})
}

// finish counts a last line that will never get its line break, and closes the file.
func (f *Follower) finish(s *stream) {
	if s.identified() && s.file.damage() == nil {
		s.readUnendedLine(f.buffer, f.poll.now)
	}
	delete(f.poll.open, s.file.id)
	s.close()
	s.Done = true
	s.active = f.poll.now
	f.poll.status.Moved = true
}

// finishPacked is for a packed file that has been read as far as it can be. Nothing is ever added to one.
func (f *Follower) finishPacked(s *stream) {
	if s.file.damage() != nil {
		f.loseDamaged(s.file)
	}
	f.finish(s)
}

// loseDamaged reports a packed file that is needed and cannot be unpacked.
func (f *Follower) loseDamaged(packed *file) {
	afterLastLine := min(packed.modified()+1+clockSlackSeconds, f.poll.now)
	f.lose(packed.name, afterLastLine, fmt.Errorf("some of its lines are not counted: %w", packed.damage()))
}

// forgetFinished keeps of each log's finished streams only the latest, by which their copies are known.
func (f *Follower) forgetFinished() {
	if !slices.ContainsFunc(f.streams, func(s *stream) bool { return s.Done }) {
		return
	}
	slices.SortStableFunc(f.streams, func(a, b *stream) int { return cmp.Compare(b.active, a.active) })
	finished := map[string]int{}
	f.streams = slices.DeleteFunc(f.streams, func(s *stream) bool {
		if !s.Done {
			return false
		}
		if !s.identified() {
			return true
		}
		if f.searches[s.Path] != nil {
			return false // the search would take its file for new
		}
		finished[s.Path]++
		longAgo := max(s.active, s.Drained) < f.poll.oldest-2*renamedLingerSeconds
		return longAgo || finished[s.Path] > maxFinished
	})
}
