package follow

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/gofrs/flock"
)

// claims are locks on names, across the machine. They end with the process.
type claims struct {
	owner   string
	held    map[string][]io.Closer
	folders folderLocks
}

func newClaims(owner string) *claims { return &claims{owner, map[string][]io.Closer{}, folderLocks{}} }

// take reports false if someone else has the name.
func (c *claims) take(name string) bool {
	if c.held[name] != nil {
		return true
	}
	lock, taken := c.lockName(name)
	locks := []io.Closer{lock}
	if path, isFile := strings.CutPrefix(name, fileClaim); isFile && !taken {
		lock, taken = c.folders.take(c.owner, path)
		locks = append(locks, lock)
	}
	if c.held[name] = locks; taken {
		c.release(name)
	}
	return !taken
}

// lockName may return no lock though nobody has one: where locking itself fails,
// counting matters more.
func (c *claims) lockName(name string) (_ io.Closer, taken bool) {
	id := fmt.Sprintf("trailcount-%.16x", sha256.Sum256([]byte(c.owner+"\x00"+name)))
	if runtime.GOOS == "linux" {
		// An abstract socket needs no folder that all users and services can write to.
		socket, err := net.ListenPacket("unixgram", "@"+id)
		return socket, errors.Is(err, syscall.EADDRINUSE)
	}
	lock := flock.New(filepath.Join(os.TempDir(), id), flock.SetPermissions(0o644))
	locked, err := lock.TryLock()
	return lock, !locked && err == nil
}

func (c *claims) release(name string) {
	for _, lock := range c.held[name] {
		if lock != nil {
			_ = lock.Close() // nothing was written
		}
	}
	delete(c.held, name)
}

func (c *claims) keepOnly(names map[string]bool) {
	for name := range c.held {
		if !names[name] {
			c.release(name)
		}
	}
}
