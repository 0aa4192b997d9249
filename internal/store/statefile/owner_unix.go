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
	if info, err := os.Stat(telegrafFolder); err == nil && os.Geteuid() == 0 && filepath.Dir(path) == telegrafFolder {
		owner := info.Sys().(*syscall.Stat_t)
		_ = os.Lchown(path, int(owner.Uid), int(owner.Gid)) // the service warns if it matters
	}
}
