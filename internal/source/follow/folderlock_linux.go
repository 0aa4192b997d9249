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
	file  *os.File
	locks int
}

// byteLock is the lock that stands for one log.
type byteLock struct {
	folders folderLocks
	dir     string
	offset  int64
}

// take returns nil if the lock cannot be had, and then says whether someone else has it.
func (l folderLocks) take(owner, path string) (_ io.Closer, taken bool) {
	dir, name := filepath.Split(path)
	if l[dir] == nil {
		file, err := os.Open(dir)
		if err != nil {
			return nil, false
		}
		l[dir] = &lockedFolder{file: file}
	}
	l[dir].locks++

	hash := fnv.New64a()
	fmt.Fprint(hash, owner, "\x00", name)
	lock := &byteLock{folders: l, dir: dir, offset: int64(hash.Sum64() >> 2)}

	// Only a shared lock can be had on a folder, so we take one and ask if it is the only one.
	lock.control(unix.F_OFD_SETLK, unix.F_RDLCK)
	othersLock := lock.control(unix.F_OFD_GETLK, unix.F_WRLCK)
	if othersLock != unix.F_UNLCK {
		_ = lock.Close() // nothing was written
		return nil, true
	}
	return lock, false
}

// control returns the kind of lock that fcntl answers with, and F_UNLCK where locking itself fails.
func (b *byteLock) control(command int, kind int16) int16 {
	arg := unix.Flock_t{Type: kind, Start: b.offset, Len: 1}
	if err := unix.FcntlFlock(b.folders[b.dir].file.Fd(), command, &arg); err != nil {
		return unix.F_UNLCK
	}
	return arg.Type
}

// Close gives up the lock, and closes the folder after its last.
func (b *byteLock) Close() error {
	b.control(unix.F_OFD_SETLK, unix.F_UNLCK)
	folder := b.folders[b.dir]
	folder.locks--
	if folder.locks > 0 {
		return nil
	}
	delete(b.folders, b.dir)
	return folder.file.Close()
}
