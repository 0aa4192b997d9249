//go:build !linux

package execd

import "os"

// unread cannot tell here. The gathers stop later, when the pipe is full.
func unread(*os.File) bool { return false }
