package statefile

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
)

const telegrafFolder = "/var/lib/telegraf"

// DefaultPath returns the file of a name, in Telegraf's folder if that is
// writable, or else in the user's state folder.
func DefaultPath(name string) string {
	name = "trailcount-" + url.QueryEscape(name) + ".db"
	if folderWritable(telegrafFolder) == nil {
		return filepath.Join(telegrafFolder, name)
	}
	if state := os.Getenv("XDG_STATE_HOME"); state != "" {
		return filepath.Join(state, "trailcount", name)
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return filepath.Join(telegrafFolder, name)
	}
	return filepath.Join(home, ".local", "state", "trailcount", name)
}

// Writable says why a file could not be written or created, and does neither.
func Writable(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err == nil {
		return file.Close()
	}
	for errors.Is(err, fs.ErrNotExist) && path != filepath.Dir(path) {
		path = filepath.Dir(path)
		err = folderWritable(path)
	}
	return err
}

func folderWritable(path string) error {
	probe, err := os.CreateTemp(path, ".trailcount")
	if err != nil {
		return &fs.PathError{Op: "write in", Path: path, Err: errors.Unwrap(err)}
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}
