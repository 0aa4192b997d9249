package follow

import (
	"cmp"
	"errors"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/source/unpack"
)

const (
	// clockSlackSeconds allows for the coarse clock that stamps files.
	clockSlackSeconds = 2
	// neededLooks is two, since the second finds what was being renamed or packed during the first.
	neededLooks  = 2
	unknownFloor = -1
)

var errNeverOpened = errors.New("it was deleted before it could be opened, so its lines are not counted")

// searchState is how the last look of a search went.
type searchState int

const (
	// searchPostponed is for a search that has not had its turn, or not all of it.
	searchPostponed searchState = iota
	// searchBlocked is for a search that needs a file which could not be opened.
	searchBlocked
	searchLooked
)

func (s searchState) unfinished() bool { return s != searchLooked }

// search is a log beside which rotated files are to be looked for. It opens only those
// that were written to while we were not reading, or that may have content which has gone from its file.
type search struct {
	pattern    *pattern
	name, path string // of the log
	state      searchState
	// floor is when the file at the log's path was last seen fully read before the search began, or 0 if never.
	floor int64
	// start is the pattern's, as it was when the search began.
	start startMode
	// looks counts the whole looks, each in a second of its own, and lastLook is the second of the last.
	looks    int
	lastLook int64
	// examined has the files that need not be opened again.
	examined map[fileVersion]bool
	// refused has the files with unread lines that the last whole look could not open.
	refused []entry
}

// fileVersion is a file as long as nothing is written to it.
type fileVersion struct {
	id                 fileID
	size, modifiedNano int64
}

func versionOf(e entry) fileVersion {
	return fileVersion{id: e.id(), size: e.info.Size(), modifiedNano: e.info.ModTime().UnixNano()}
}

// lookBeside begins a search for a stream's log, or has one look afresh.
func (f *Follower) lookBeside(s *stream) {
	pending := f.searches[s.Path]
	if pending == nil {
		pending = &search{pattern: s.pattern, name: s.Name, path: s.Path, floor: unknownFloor}
		if s.pattern.start == startByReadingBack {
			pending.start = startByReadingBack
		}
		f.searches[s.Path] = pending
	}
	pending.state = searchPostponed
	pending.examined = map[fileVersion]bool{}
	pending.looks = 0
}

// searchAll lets the searches look, until the budget is spent.
func (f *Follower) searchAll() {
	var due []*search
	for _, s := range f.searches {
		s.floor = f.floor(s.path)
		if s.state.unfinished() || s.lastLook != f.poll.now {
			due = append(due, s)
		}
	}
	// Those that were postponed come first, so that others cannot keep them waiting.
	slices.SortFunc(due, func(a, b *search) int {
		return cmp.Or(cmp.Compare(a.state, b.state), cmp.Compare(a.path, b.path))
	})
	f.poll.unpacking = slices.ContainsFunc(f.streams, func(s *stream) bool { return s.file != nil && s.file.packed() })
	listed := folders{}
	deadline := time.Now().Add(searchBudget)
	for i, s := range due {
		if i > 0 && time.Now().After(deadline) {
			break
		}
		s.state = f.look(s, listed.of(s.path), deadline)
		if s.state == searchLooked {
			s.looks++
			s.lastLook = f.poll.now
		}
	}
	if slices.ContainsFunc(due, func(s *search) bool { return s.state == searchPostponed }) {
		f.poll.status.More = true
	}
}

// endSearches drops the searches that have looked twice. While the system refuses us anything,
// content that is still sought may be in what it refuses.
func (f *Follower) endSearches() {
	maps.DeleteFunc(f.searches, func(path string, s *search) bool {
		mayYetTurnUp := f.poll.refused && len(f.sought(path)) > 0
		return s.looks >= neededLooks && !s.state.unfinished() && !mayYetTurnUp
	})
}

// sought returns a log's streams whose content has gone from its file, and has not been found.
func (f *Follower) sought(path string) []*stream {
	var sought []*stream
	for _, s := range f.catalog().byPath[path] {
		if s.sought() && s.identified() {
			sought = append(sought, s)
		}
	}
	return sought
}

// look examines the files beside a log that are needed.
func (f *Follower) look(s *search, beside *folder, deadline time.Time) searchState {
	if !f.claims.take(fileClaim(s.path)) {
		return searchLooked
	}
	// In a folder that we may not list, whatever is sought counts as lost.
	if beside.err != nil && !errors.Is(beside.err, fs.ErrPermission) {
		f.cannotRead(beside.dir, beside.err)
		return searchBlocked
	}
	state := searchLooked
	var refused []entry
	for candidate := range f.candidates(s, beside) {
		if s.examined[versionOf(candidate)] || f.poll.open[candidate.id()] != nil {
			continue
		}
		if unpack.HasSuffix(candidate.path) && f.poll.unpacking {
			return searchPostponed
		}
		err := f.examine(s, candidate, deadline)
		switch {
		case err == nil:
		case errors.Is(err, fs.ErrNotExist):
			return searchPostponed // rotation is going on
		case errors.Is(err, fs.ErrPermission) && !f.wasWrittenUnseen(s, candidate):
		default:
			f.cannotRead(candidate.path, err)
			state = searchBlocked
			if f.wasWrittenUnseen(s, candidate) {
				refused = append(refused, candidate)
			}
		}
	}
	f.loseVanished(s, beside)
	s.refused = refused
	return state
}

// loseVanished reports the files that could not be opened, and have since been deleted. One may have been
// renamed or packed, so it is taken to be here if one as old is, since rotation deletes the oldest first.
func (f *Follower) loseVanished(s *search, beside *folder) {
	if len(s.refused) == 0 {
		return
	}
	present := beside.namedAfter(s.path)
	for _, needed := range s.refused {
		isAsOld := func(e entry) bool { return e.modified() <= needed.modified() }
		if !slices.ContainsFunc(present, isAsOld) {
			f.lose(needed.path, f.poll.now, errNeverOpened)
		}
	}
}

// candidates yields the files that may have new lines, and then others for as long as some content is sought.
func (f *Follower) candidates(s *search, beside *folder) iter.Seq[entry] {
	recent, others := f.sortByNeed(s, withoutPackedTwins(beside.namedAfter(s.path)))
	return func(yield func(entry) bool) {
		for _, e := range recent {
			if !yield(e) {
				return
			}
		}
		for _, e := range others {
			if len(f.sought(s.path)) == 0 || !yield(e) {
				return
			}
		}
		for _, gone := range f.sought(s.path) {
			renamed, found := beside.withInode(gone.Inode)
			if found && !yield(renamed) {
				return
			}
		}
	}
}

// sortByNeed returns the files that may have new lines, with originals before their copies,
// and the others with the latest first.
func (f *Follower) sortByNeed(s *search, entries []entry) (recent, others []entry) {
	slices.SortStableFunc(entries, func(a, b entry) int { return b.info.ModTime().Compare(a.info.ModTime()) })
	since := f.unreadSince(s.pattern, s.floor)
	for i, e := range entries {
		writtenUnseen := e.modified() >= since-clockSlackSeconds
		mayYetBeWritten := i == 0 && e.info.Size() == 0 // the server may not have been told of the last rotation
		if (writtenUnseen || mayYetBeWritten) && rotatedFrom(e.path, s.path) {
			recent = append(recent, e)
		} else {
			others = append(others, e)
		}
	}
	slices.SortStableFunc(recent, func(a, b entry) int { return compareOriginality(a.path, b.path) })
	return recent, others
}

// withoutPackedTwins leaves out the packed files that are being made, or were made, of a rotation that is still there.
func withoutPackedTwins(entries []entry) []entry {
	modified := make(map[string]int64, len(entries))
	for _, e := range entries {
		modified[e.path] = e.modified()
	}
	return slices.DeleteFunc(entries, func(e entry) bool {
		if !unpack.HasSuffix(e.path) {
			return false
		}
		plainModified, hasTwin := modified[unpack.TrimSuffix(e.path)]
		return hasTwin && plainModified <= e.modified()
	})
}

// examine opens a file, and keeps it if it has lines for us.
func (f *Follower) examine(s *search, candidate entry, deadline time.Time) error {
	opened, err := openFile(candidate.path)
	if err != nil {
		return err
	}
	if f.poll.open[opened.id] != nil { // it was renamed just now
		opened.close()
		return nil
	}
	s.examined[versionOf(entry{path: opened.name, info: opened.info})] = true
	found := newStream(s.pattern, s.name, s.path, opened, f.poll.now)
	f.identify(found)

	mayYetBeWritten := opened.size() == 0 && !opened.packed()
	switch {
	case found.identified() || mayYetBeWritten:
		f.add(found)
		if opened.packed() {
			f.readPacked(found, deadline)
		}
	case opened.damage() != nil && f.wasWrittenUnseen(s, candidate) && !f.hasDeletedFile(s.path):
		f.loseDamaged(opened)
		opened.close()
	default:
		opened.close()
	}
	return nil
}

// wasWrittenUnseen reports whether a rotated file's own time says that it has lines which we have not read.
func (f *Follower) wasWrittenUnseen(s *search, e entry) bool {
	if e.info.Size() == 0 || !rotatedFrom(e.path, s.path) {
		return false
	}
	if s.floor > 0 {
		return e.modified() > s.floor
	}
	return e.modified() >= f.unreadSince(s.pattern, 0)
}

// hasDeletedFile reports whether we have a file of a log open that has lost its name, as one does that is packed.
func (f *Follower) hasDeletedFile(path string) bool {
	return slices.ContainsFunc(f.catalog().byPath[path], func(s *stream) bool {
		return s.file != nil && s.file.deleted()
	})
}

// readPacked reads a packed file at once, so that it is closed before the next is opened.
func (f *Follower) readPacked(s *stream, deadline time.Time) {
	if s.Done {
		f.finish(s)
		return
	}
	for f.readChunk(s) {
		if time.Now().After(deadline) {
			f.poll.unpacking = true
			return
		}
	}
}
