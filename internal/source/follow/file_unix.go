//go:build unix

package follow

import (
	"io/fs"
	"syscall"
)

func idOf(_ string, info fs.FileInfo) fileID {
	stat := info.Sys().(*syscall.Stat_t)
	return fileID{device: uint64(stat.Dev), inode: stat.Ino} //nolint:unconvert // Dev is narrower on macOS
}

func (f *file) deleted() bool { return f.info.Sys().(*syscall.Stat_t).Nlink == 0 }
