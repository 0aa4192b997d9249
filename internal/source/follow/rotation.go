package follow

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	// clockSlackSeconds allows for the coarse clock that stamps files.
	clockSlackSeconds = 2
	compression       = `\.(?:gz|bz2|xz|zst|lz4|zip|Z)`
)

var (
	compressedName = regexp.MustCompile(compression + `$`)
	// rotatedNames are access.log.1, access.log-20250310, access.1.log and
	// access-2025-03-10T12-00-00.000.log, but not access-8080.log.
	rotatedNames = []*regexp.Regexp{
		regexp.MustCompile(`^(.*?[^\d./\\_-])(?:\.\d{1,3}|[._-]\d{4}-?\d\d-?\d\d[\dT._-]*)()$`),
		regexp.MustCompile(`^(.*?)(?:\.\d{1,2}|[._-]\d{4}-?\d\d-?\d\d[\dT._-]*(?:size|time)?)(\.[a-z]+)$`),
	}
)

// Compressed goes by a file's name.
func Compressed(name string) bool { return compressedName.MatchString(name) }

// unrotated returns the path that a file had before it was rotated, going by its name.
func unrotated(path string) string {
	dir, name := filepath.Split(path)
	for _, rotated := range rotatedNames {
		if m := rotated.FindStringSubmatch(compressedName.ReplaceAllString(name, "")); m != nil {
			return dir + m[1] + m[2]
		}
	}
	return path
}

// derived reports whether a file's name could be that of a copy of a log.
func derived(file, log string) bool {
	rest, ok := strings.CutPrefix(file, log)
	return file != log && (ok && strings.ContainsAny(rest[:1], "._-") || unrotated(file) == log)
}

// rotatedFrom is stricter than derived, and knows a log whose name ends in a digit.
func rotatedFrom(file, log string) bool {
	suffix, ok := strings.CutPrefix(file, log)
	return unrotated(file) == log || ok && unrotated("log"+suffix) == "log"
}

// search is a log whose folder is to be looked through.
type search struct {
	like *stream
	// floor is when the file at the log's path was last seen fully read.
	floor int64
	// A second look finds what was being renamed or compressed during the first.
	until int64
}

func (f *Follower) lookBeside(s *stream) {
	if f.searches[s.Path] == nil {
		f.searches[s.Path] = &search{like: s, floor: -1}
	}
	f.searches[s.Path].until = 0
}

// search opens the files beside some logs that may be their rotated content.
func (f *Follower) search() {
	if len(f.searches) == 0 {
		return
	}
	floors, dirs, sought := f.floors(), map[string]bool{}, map[uint64]*search{}
	for path, s := range f.searches {
		if dirs[filepath.Dir(path)] = true; s.floor < 0 {
			s.floor = floors[path]
		}
		s.until = cmp.Or(s.until, f.now+1)
	}
	for _, s := range f.streams {
		if s.content == nil && !s.Done && s.Head != 0 {
			sought[s.Inode] = f.searches[s.Path]
		}
	}
	open := f.openFiles()
	for dir := range dirs {
		entries, _ := os.ReadDir(dir) // if it cannot be listed, what was sought counts as lost
		for _, entry := range entries {
			name := filepath.Join(dir, entry.Name())
			info, err := entry.Info()
			if err != nil || !info.Mode().IsRegular() || open[idOf(name, info)] != nil {
				continue
			}
			owner := cmp.Or(sought[idOf(name, info).inode], f.owner(name))
			if owner == nil || Compressed(name) && !strings.HasSuffix(name, ".gz") {
				continue
			}
			like := owner.like
			if !f.claims.take(claimName(like.Path)) {
				continue
			}
			s, err := openStream(name, Position{Pattern: like.Pattern, Name: like.Name, Path: like.Path}, like.pattern, f.now)
			switch {
			case err == nil && open[s.id] == nil:
				open[s.id], f.streams = s, append(f.streams, s)
			case err == nil:
				s.close()
			case !errors.Is(err, fs.ErrNotExist) && owner.floor > 0 && info.ModTime().Unix() > owner.floor:
				f.trouble(name, err)
			}
		}
	}
}

// owner returns the search for the log that a file's name derives from.
func (f *Follower) owner(name string) *search {
	if s := f.searches[unrotated(name)]; s != nil && unrotated(name) != name {
		return s
	}
	for end := len(name) - 1; end > len(filepath.Dir(name)); end-- {
		if s := f.searches[name[:end]]; s != nil && derived(name, name[:end]) {
			return s
		}
	}
	return nil
}

// floors returns when the file at each log's path was last seen fully read.
func (f *Follower) floors() map[string]int64 {
	floors := map[string]int64{}
	for _, s := range f.streams {
		floors[s.Path] = max(floors[s.Path], s.Current)
	}
	for path, s := range f.searches {
		if s.floor >= 0 {
			floors[path] = s.floor
		}
	}
	return floors
}

// identify decides, for each file that has its first line now, whether it is
// known content that has moved, a copy, or new.
func (f *Follower) identify() {
	var fresh []*stream
	for _, s := range f.streams {
		if s.content != nil && s.Head == 0 {
			fresh = append(fresh, s)
		}
	}
	if len(fresh) == 0 {
		return
	}
	// Originals come before what may be their copies.
	slices.SortStableFunc(fresh, func(a, b *stream) int { return cmp.Compare(a.remoteness(), b.remoteness()) })
	floors, byHead, byPath := f.floors(), map[uint64][]*stream{}, map[string][]*stream{}
	for _, s := range f.streams {
		byHead[s.Head], byPath[s.Path] = append(byHead[s.Head], s), append(byPath[s.Path], s)
	}
	for _, s := range fresh {
		if s.Current = floors[s.Path]; !s.current {
			s.Current = 0
		}
		head := s.readHead(f.buffer)
		if head == 0 || f.recognise(s, byHead[head]) {
			continue
		}
		if !f.recogniseEdited(s, head, byPath[s.Path]) {
			f.begin(s, head, floors[s.Path])
		}
		byHead[head], f.status.Moved = append(byHead[head], s), true
	}
}

// recognise reports whether a file has the content of one of some others.
func (f *Follower) recognise(s *stream, others []*stream) (known bool) {
	for _, o := range others {
		copied, moved := derived(filepath.Base(s.name), filepath.Base(o.Path)), s.Inode == o.Inode || s.name == o.Path
		if o.Head == 0 || !copied && (!moved || o.content != nil && !o.deleted()) {
			continue
		}
		free := (o.content == nil || o.deleted()) && (!o.Done || s.matched)
		if s.compressed && !free {
			known = true // without the cost of unpacking it
			continue
		}
		switch verdict := s.compare(&o.Position, f.buffer); {
		case verdict == same && free:
			s.succeed(o)
			f.status.Moved = true
			return true
		case verdict != different && copied:
			known, o.active = true, max(o.active, f.now-deletedLingerSeconds)
		}
	}
	return known
}

// recogniseEdited reports whether a file is a log that has had earlier lines cut
// out, as by sed -i or tail: it begins long ago, and has the last lines read.
func (f *Follower) recogniseEdited(s *stream, head uint64, others []*stream) bool {
	for _, o := range others {
		if !s.current || o.Head == 0 || o.Done || o.content != nil && !o.deleted() {
			continue
		}
		if first := s.stamp(0, f.buffer); first == 0 || first >= o.Drained-disorderSeconds {
			continue
		}
		if offset := s.locate(&o.Position, f.buffer); offset > 0 {
			s.succeed(o)
			s.Head, s.Offset = head, offset
			return true
		}
	}
	return false
}

// begin decides where new content is read from.
func (f *Follower) begin(s *stream, head uint64, floor int64) {
	since := cmp.Or(floor, max(f.oldest, s.pattern.since))
	if s.name != s.Path { // rotated, so it is new only if it was written while we were not looking
		if !s.matched && !rotatedFrom(s.name, s.Path) {
			return
		}
		stale := s.info.ModTime().Unix() < since-clockSlackSeconds
		if first := s.stamp(0, f.buffer); stale || floor > 0 && first > 0 && first < floor-renamedLingerSeconds {
			if s.matched {
				s.Head, s.Drained = head, f.now
				s.seek(s.info.Size(), f.buffer)
			}
			return
		}
	}
	s.Head, s.Drained = head, floor
	switch {
	case floor > 0:
	case s.pattern.atEnd && s.compressed:
		s.Done = true
		s.close()
	case s.pattern.atEnd:
		s.Drained = f.now
		s.seek(s.info.Size(), f.buffer)
	default:
		s.Since, s.past = s.pattern.since, s.pattern.readBack
		s.seek(s.bisect(since, f.buffer), f.buffer)
	}
}
