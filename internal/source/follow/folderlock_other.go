//go:build !linux

package follow

import "io"

// folderLocks are for Linux's containers.
type folderLocks map[string]struct{}

func (folderLocks) take(string, string) (io.Closer, bool) { return nil, false }
