package follow

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/trailcount/trailcount/internal/source/unpack"
)

// relation is what a new file is to a stream with the same first line.
type relation int

const (
	unrelated relation = iota
	// duplicate is a file whose lines are read elsewhere, or have been.
	duplicate
	// continuation is the file in which the stream's content goes on.
	continuation
)

// identifyMatched identifies the open files that were empty or new until now.
func (f *Follower) identifyMatched() {
	var unknown []*stream
	for _, s := range f.streams {
		if s.file != nil && !s.identified() && s.file.size() > 0 {
			unknown = append(unknown, s)
		}
	}
	slices.SortStableFunc(unknown, func(a, b *stream) int { return compareOriginality(a.file.name, b.file.name) })
	for _, s := range unknown {
		f.identify(s)
	}
}

// compareOriginality orders files so that an original comes before what may be its copy.
func compareOriginality(a, b string) int {
	aPacked := unpack.HasSuffix(a)
	bPacked := unpack.HasSuffix(b)
	switch {
	case aPacked && !bPacked:
		return 1
	case bPacked && !aPacked:
		return -1
	}
	return cmp.Compare(len(a), len(b))
}

// identify decides whether a file has known content that has moved, is a copy, or is new.
// It stays unidentified if it has no whole line yet, or is not ours to read.
func (f *Follower) identify(s *stream) {
	floor := f.floor(s.Path)
	s.Current = 0
	if s.match == atPath {
		s.Current = floor
	}
	head := s.file.firstLineHash(f.buffer)
	if head == 0 {
		return
	}
	known := f.recognise(s, head) || f.recogniseEdited(s, head)
	if !known {
		f.begin(s, head, floor)
	}
	if !s.identified() {
		return
	}
	justRestarted := f.sawAll == 0
	if justRestarted && s.Drained > 0 && f.poll.now-s.Drained > 1 {
		s.age = writtenUnwatched
	}
	f.catalog().add(s)
	f.poll.status.Moved = true
}

// recognise reports whether a file's content is known. If it goes on in this file, the stream takes it over.
func (f *Follower) recognise(s *stream, head uint64) (known bool) {
	for _, other := range f.catalog().relatives(s, head) {
		switch f.relate(s, other) {
		case continuation:
			f.takeOver(s, other)
			return true
		case duplicate:
			known = true
			// The original is remembered for as long as its copy keeps turning up.
			other.active = max(other.active, f.poll.now-deletedLingerSeconds)
		case unrelated:
		}
	}
	return known
}

// relate says what a new file is to a stream that has the same first line.
func (f *Follower) relate(s, other *stream) relation {
	namedAsCopy := namedAfter(filepath.Base(s.file.name), filepath.Base(other.Path))
	inItsPlace := other.hasNoFile() && (s.Inode == other.Inode || s.file.name == other.Path)
	if !namedAsCopy && !inItsPlace {
		return unrelated
	}
	canGoOn := other.hasNoFile() && (!other.Done || s.match != unmatched)
	if s.file.packed() && other.file != nil {
		canGoOn = false // the deleted original is cheaper to read, and may still grow
	}
	if !canGoOn {
		if namedAsCopy && f.isCopy(s, other) {
			return duplicate
		}
		return unrelated
	}
	switch s.file.compareTail(&other.Position, f.buffer) {
	case tailSame:
		return continuation
	case tailBeyondEnd:
		if namedAsCopy {
			return duplicate // it was made before we had read so far
		}
	case tailDiffers:
	}
	return unrelated
}

// isCopy reports whether a file has nothing but another stream's content.
func (f *Follower) isCopy(s, other *stream) bool {
	// A first line with a time in it is as good as proof. A header is the same in every file.
	if s.beginsWithStamp(f.buffer) {
		return s.file.packed() || s.file.compareTail(&other.Position, f.buffer) != tailDiffers
	}
	if other.file != nil && !s.file.beginsLike(other.file, f.buffer) && other.file.has(&other.Position, f.buffer) {
		return false
	}
	return s.file.compareTail(&other.Position, f.buffer) != tailDiffers
}

// recogniseEdited reports whether a file is a log that has had earlier lines cut
// out, as by sed -i or tail: it begins long ago, and has the last lines read.
func (f *Follower) recogniseEdited(s *stream, head uint64) bool {
	if s.match != atPath {
		return false
	}
	for _, other := range f.catalog().byPath[s.Path] {
		if !other.identified() || other.Done || !other.hasNoFile() {
			continue
		}
		first := s.typicalStamp(0, f.buffer)
		beginsLongAgo := first > 0 && first < other.Drained-disorderSeconds
		if !beginsLongAgo {
			continue
		}
		if offset := s.file.findTail(&other.Position, f.buffer); offset > 0 {
			f.takeOver(s, other)
			s.Head = head
			s.Offset = offset
			return true
		}
	}
	return false
}

func (f *Follower) takeOver(s, other *stream) {
	if other.file != nil {
		delete(f.poll.open, other.file.id)
	}
	s.takeOver(other)
}

// begin decides where content that we have not seen before is read from.
func (f *Follower) begin(s *stream, head uint64, floor int64) {
	since := f.unreadSince(s.pattern, floor)
	if s.rotated() && !f.isUnreadRotation(s, since, floor) {
		if s.match != unmatched { // so what may be added to it counts
			s.beginAtEnd(head, f.poll.now, f.buffer)
		}
		return
	}
	switch {
	case floor > 0: // all of it was written since we last read the log
		s.Head = head
		s.Drained = max(floor, s.Drained) // we may have seen it empty since
		s.Late = f.lateInARow(s.Path)
	case s.pattern.start == startAtEnds:
		s.beginAtEnd(head, f.poll.now, f.buffer)
	default:
		s.Head = head
		s.Drained = 0
		s.Since = s.pattern.since
		s.age = f.ageOf(s)
		s.seek(s.readBackOffset(since, f.poll.now, f.buffer), f.buffer)
	}
}

// isUnreadRotation reports whether a file that is not at its log's path was written while we were not looking.
func (f *Follower) isUnreadRotation(s *stream, since, floor int64) bool {
	if s.match == unmatched && !rotatedFrom(s.file.name, s.Path) {
		return false
	}
	if s.file.modified() < since-clockSlackSeconds {
		return false
	}
	// Packing or copying may have given an old file a new time.
	first := s.typicalStamp(0, f.buffer)
	beginsLongBefore := floor > 0 && first > 0 && first < floor-renamedLingerSeconds
	return !beginsLongBefore
}

// ageOf says when the lines were written that a file of a new log has.
func (f *Follower) ageOf(s *stream) linesAge {
	start := s.pattern.start
	if pending := f.searches[s.Path]; pending != nil && s.rotated() {
		start = pending.start
	}
	switch {
	case start == startByReadingBack:
		return writtenBeforeFirstStart
	case f.poll.now-f.sawAll > watchedSeconds:
		return writtenUnwatched
	}
	return justWritten
}

// lateInARow returns the most late lines that any file of a log has ended in.
func (f *Follower) lateInARow(path string) int {
	most := 0
	for _, s := range f.catalog().byPath[path] {
		if !s.Done {
			most = max(most, s.Late)
		}
	}
	return most
}
