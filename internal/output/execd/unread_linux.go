package execd

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// unread reports whether a file is a pipe that holds bytes which may yet be read.
func unread(file *os.File) (waiting bool) {
	if info, err := file.Stat(); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return false // a terminal would answer with what has been typed
	}
	conn, err := file.SyscallConn()
	if err != nil {
		return false
	}
	err = conn.Control(func(fd uintptr) {
		held, err := unix.IoctlGetUint32(int(fd), unix.TIOCINQ) // which is FIONREAD
		// Asked for no event, poll reports only that the reader has gone.
		gone, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd)}}, 0)
		waiting = err == nil && held > 0 && gone <= 0
	})
	return waiting && err == nil
}
