//go:build unix

package follow

import (
	"io/fs"
	"syscall"
)

func idOf(_ string, info fs.FileInfo) fileID {
	stat := info.Sys().(*syscall.Stat_t)
	return fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on macOS
}

func (c *content) deleted() bool { return c.info.Sys().(*syscall.Stat_t).Nlink == 0 }
