package follow

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// folders lists each folder once, however many logs it has.
type folders map[string]*folder

// folder is the names of the regular files in a folder, at one moment.
type folder struct {
	dir   string
	names []string // in order
	// err is why it could not be listed. A folder that is gone is simply empty.
	err error
	// byInode is nil until it is needed.
	byInode map[uint64]entry
}

// entry is a file that has not been opened.
type entry struct {
	path string
	info fs.FileInfo
}

func (e entry) id() fileID      { return idOf(e.path, e.info) }
func (e entry) modified() int64 { return e.info.ModTime().Unix() }

// of returns the folder that a log is in.
func (all folders) of(log string) *folder {
	dir := filepath.Dir(log)
	if all[dir] == nil {
		all[dir] = listFolder(dir)
	}
	return all[dir]
}

func listFolder(dir string) *folder {
	listed := &folder{dir: dir}
	entries, err := os.ReadDir(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		listed.err = err
	}
	for _, e := range entries {
		if e.Type().IsRegular() {
			listed.names = append(listed.names, e.Name())
		}
	}
	return listed
}

// namedAfter returns the files whose names could be those of copies of a log.
// It looks only at the names that begin like the log's, so its cost does not grow with the folder.
func (f *folder) namedAfter(log string) []entry {
	name := filepath.Base(log)
	stem := strings.TrimSuffix(name, filepath.Ext(name))
	var names []string
	for _, separator := range strings.Split(separators, "") {
		names = append(names, f.between(name+separator, name+separator+"\xff")...)
		// As in access.1.log, a digit follows the stem. The byte after '9' is ':'.
		for _, other := range f.between(stem+separator+"0", stem+separator+":") {
			if !strings.HasPrefix(other, name) && unrotated(other) == name {
				names = append(names, other)
			}
		}
	}
	return f.stat(names)
}

// between returns the names from one up to, but not including, another.
func (f *folder) between(from, to string) []string {
	first, _ := slices.BinarySearch(f.names, from)
	end, _ := slices.BinarySearch(f.names, to)
	return f.names[first:end]
}

// stat leaves out the files that have gone since the folder was listed.
func (f *folder) stat(names []string) []entry {
	entries := make([]entry, 0, len(names))
	for _, name := range names {
		path := filepath.Join(f.dir, name)
		if info, err := os.Lstat(path); err == nil {
			entries = append(entries, entry{path: path, info: info})
		}
	}
	return entries
}

// withInode finds a file under any name.
func (f *folder) withInode(inode uint64) (entry, bool) {
	if f.byInode == nil {
		f.byInode = make(map[uint64]entry, len(f.names))
		for _, e := range f.stat(f.names) {
			f.byInode[e.id().inode] = e
		}
	}
	found, ok := f.byInode[inode]
	return found, ok
}

// family yields the file at a log's path, and then those that are named after it.
func (all folders) family(log string) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		info, err := os.Lstat(log)
		if err == nil && info.Mode().IsRegular() && !yield(entry{path: log, info: info}) {
			return
		}
		for _, e := range all.of(log).namedAfter(log) {
			if !yield(e) {
				return
			}
		}
	}
}

// Rotations returns the files, packed or not, that rotation has made of some logs in their own folders.
// A log that is a link has them beside the file that it leads to.
func Rotations(logs ...string) ([]string, error) {
	listed := folders{}
	var rotations []string
	for _, name := range logs {
		log, err := filepath.EvalSymlinks(name)
		if err != nil {
			return nil, err
		}
		folder := listed.of(log)
		if folder.err != nil {
			return nil, folder.err
		}
		for _, e := range withoutPackedTwins(folder.namedAfter(log)) {
			if rotatedFrom(e.path, log) {
				rotations = append(rotations, e.path)
			}
		}
	}
	return rotations, nil
}
