package follow

import (
	"path/filepath"
	"slices"
)

// catalog finds the streams that a file may have the content of, without going through all of them.
type catalog struct {
	byPath  map[string][]*stream
	byInode map[uint64][]*stream
	// byBaseName finds the original of a copy that is in another folder.
	byBaseName map[headAndName][]*stream
}

type headAndName struct {
	head uint64
	name string
}

// catalog returns the catalog of this Poll. Most need none.
func (f *Follower) catalog() *catalog {
	if f.poll.catalog == nil {
		f.poll.catalog = &catalog{
			byPath:     make(map[string][]*stream, len(f.streams)),
			byInode:    make(map[uint64][]*stream, len(f.streams)),
			byBaseName: make(map[headAndName][]*stream, len(f.streams)),
		}
		for _, s := range f.streams {
			f.poll.catalog.add(s)
		}
	}
	return f.poll.catalog
}

// add lists a stream. It is called again once the stream has been identified.
func (c *catalog) add(s *stream) {
	if !slices.Contains(c.byPath[s.Path], s) {
		c.byPath[s.Path] = append(c.byPath[s.Path], s)
	}
	if s.identified() {
		key := headAndName{head: s.Head, name: filepath.Base(s.Path)}
		c.byBaseName[key] = append(c.byBaseName[key], s)
		c.byInode[s.Inode] = append(c.byInode[s.Inode], s)
	}
}

// relatives returns the streams with a first line's hash that a new one is tied to by its inode or its name.
func (c *catalog) relatives(s *stream, head uint64) []*stream {
	found := slices.Concat(c.byInode[s.Inode], c.byPath[s.file.name])
	for _, original := range possibleOriginals(s.file.name) {
		found = append(found, c.byPath[original]...)
		if !s.rotated() { // it has no log in its own folder
			found = append(found, c.byBaseName[headAndName{head: head, name: filepath.Base(original)}]...)
		}
	}
	var relatives []*stream
	for _, other := range found {
		if other.Head == head && !slices.Contains(relatives, other) {
			relatives = append(relatives, other)
		}
	}
	return relatives
}

// floor returns when the file at a log's path was last seen fully read, or 0 if it never was.
// During a search it stays what it was at the start.
func (f *Follower) floor(path string) int64 {
	if pending := f.searches[path]; pending != nil && pending.floor != unknownFloor {
		return pending.floor
	}
	var floor int64
	for _, s := range f.catalog().byPath[path] {
		floor = max(floor, s.Current)
	}
	return floor
}

// unreadSince returns the second from which a log with some floor may have lines that we want and have not read.
func (f *Follower) unreadSince(p *pattern, floor int64) int64 {
	if floor > 0 {
		return floor
	}
	return max(f.poll.oldest, p.since)
}
