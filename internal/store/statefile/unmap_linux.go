package statefile

import (
	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// shed gives up the memory in which bbolt has mapped a file. What was read from it
// has been copied, so in a large file it would be every page a second time.
func shed(db *bolt.DB) {
	_ = db.View(func(tx *bolt.Tx) error { // which holds the mapping in its place
		// It is only advice, so a failure does not matter.
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, db.Info().Data, uintptr(tx.Size()), unix.MADV_DONTNEED)
		return nil
	})
}
