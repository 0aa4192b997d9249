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

// claim names something that only one follower on a machine may have. All releases must spell it alike.
type claim string

const fileClaimPrefix = "file "

func patternClaim(p *pattern) claim { return claim("pattern " + p.text) }

// fileClaim covers a log with its rotated files.
func fileClaim(path string) claim { return claim(fileClaimPrefix + unrotated(path)) }

// claims are locks across the machine. They end with the process.
// Where locking itself fails, a claim is granted with no lock, since counting matters more.
type claims struct {
	owner   string
	held    map[claim][]io.Closer
	folders folderLocks
}

func newClaims(owner string) *claims {
	return &claims{owner: owner, held: map[claim][]io.Closer{}, folders: folderLocks{}}
}

// take reports false if someone else has the claim.
func (c *claims) take(name claim) bool {
	if _, ours := c.held[name]; ours {
		return true
	}
	nameLock, taken := c.lockName(name)
	if taken {
		return false
	}
	c.held[name] = []io.Closer{nameLock}

	path, isFile := strings.CutPrefix(string(name), fileClaimPrefix)
	if !isFile {
		return true
	}
	folderLock, taken := c.folders.take(c.owner, path)
	if taken {
		c.release(name)
		return false
	}
	c.held[name] = append(c.held[name], folderLock)
	return true
}

// lockName returns nil if the lock cannot be had, and then says whether someone else has it.
func (c *claims) lockName(name claim) (_ io.Closer, taken bool) {
	id := fmt.Sprintf("trailcount-%.16x", sha256.Sum256([]byte(c.owner+"\x00"+string(name))))
	if runtime.GOOS == "linux" {
		// An abstract socket needs no folder that all users and services can write to.
		socket, err := net.ListenPacket("unixgram", "@"+id)
		return socket, errors.Is(err, syscall.EADDRINUSE)
	}
	lock := flock.New(filepath.Join(os.TempDir(), id), flock.SetPermissions(0o644))
	locked, err := lock.TryLock()
	if !locked {
		return nil, err == nil
	}
	return lock, false
}

func (c *claims) release(name claim) {
	for _, lock := range c.held[name] {
		if lock != nil {
			_ = lock.Close() // nothing was written
		}
	}
	delete(c.held, name)
}

func (c *claims) keepOnly(names map[claim]bool) {
	for name := range c.held {
		if !names[name] {
			c.release(name)
		}
	}
}
