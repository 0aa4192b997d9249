package follow

import (
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// folderLocks are locks on one byte each of the folders that logs are in. Unlike a
// socket's name, they are seen from every container that has the folder, and they
// need only the right to read it.
type folderLocks map[string]*lockedFolder

type lockedFolder struct {
	*os.File
	locks int
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

// take returns nil if the lock cannot be had, and then says whether someone else has it.
func (l folderLocks) take(owner, path string) (lock io.Closer, taken bool) {
	dir, name := filepath.Split(path)
	if l[dir] == nil {
		file, err := os.Open(dir)
		if err != nil {
			return nil, false
		}
		l[dir] = &lockedFolder{File: file}
	}
	folder, hash := l[dir], fnv.New64a()
	fmt.Fprint(hash, owner, "\x00", name)
	control := func(command int, kind int16) int16 {
		arg := unix.Flock_t{Type: kind, Start: int64(hash.Sum64() >> 2), Len: 1}
		if unix.FcntlFlock(folder.Fd(), command, &arg) != nil {
			return unix.F_UNLCK // where locking itself fails, counting matters more
		}
		return arg.Type
	}
	release := closerFunc(func() error {
		control(unix.F_OFD_SETLK, unix.F_UNLCK)
		if folder.locks--; folder.locks > 0 {
			return nil
		}
		delete(l, dir)
		return folder.Close()
	})
	// Only a shared lock can be had on a folder, so we take one and ask if it is the only one.
	folder.locks++
	if control(unix.F_OFD_SETLK, unix.F_RDLCK); control(unix.F_OFD_GETLK, unix.F_WRLCK) != unix.F_UNLCK {
		_ = release() // nothing was written
		return nil, true
	}
	return release, false
}
