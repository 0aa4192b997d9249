//go:build unix

package statefile

import (
	"os"
	"path/filepath"
	"syscall"
)

// giveToFolderOwner keeps a trial run by root from leaving a file in Telegraf's
// folder that the service cannot open.
func giveToFolderOwner(path string) {
	if os.Geteuid() != 0 || filepath.Dir(path) != telegrafFolder {
		return
	}
	info, err := os.Stat(telegrafFolder)
	if err != nil {
		return
	}
	owner := info.Sys().(*syscall.Stat_t)
	_ = os.Lchown(path, int(owner.Uid), int(owner.Gid)) // the service warns if it matters
}
