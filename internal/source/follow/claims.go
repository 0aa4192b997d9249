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
	"syscall"

	"github.com/gofrs/flock"
)

// claims are locks on names, across the machine. They end with the process.
type claims struct {
	owner string
	held  map[string]io.Closer
}

func newClaims(owner string) *claims { return &claims{owner, map[string]io.Closer{}} }

// take reports false if someone else has the name. Where locking itself fails,
// counting matters more.
func (c *claims) take(name string) bool {
	if c.held[name] != nil {
		return true
	}
	id := fmt.Sprintf("trailcount-%.16x", sha256.Sum256([]byte(c.owner+"\x00"+name)))
	if runtime.GOOS == "linux" {
		// An abstract socket needs no folder that all users and services can write to.
		socket, err := net.ListenPacket("unixgram", "@"+id)
		if err == nil {
			c.held[name] = socket
		}
		return !errors.Is(err, syscall.EADDRINUSE)
	}
	lock := flock.New(filepath.Join(os.TempDir(), id), flock.SetPermissions(0o644))
	locked, err := lock.TryLock()
	if locked {
		c.held[name] = lock
	}
	return locked || err != nil
}

func (c *claims) keepOnly(names map[string]bool) {
	for name, lock := range c.held {
		if !names[name] {
			_ = lock.Close() // nothing was written
			delete(c.held, name)
		}
	}
}
