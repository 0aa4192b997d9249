// Package logfile reads old logs from start to end for replay and report, in blocks
// of whole lines, and shows on a terminal how far it has come.
package logfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/trailcount/trailcount/internal/source/logformat"
)

// Stdin is the name of standard input.
const Stdin = "-"

// File is a log that has yet to be read.
type File struct {
	Name string
	Info fs.FileInfo
}

// List finds the files, so that a wrong name is refused before any is read.
func List(names []string) ([]File, error) {
	var files []File
	for _, name := range names {
		info, err := stat(name)
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			return nil, fmt.Errorf("%s is a folder: name the logs in it", name)
		}
		files = append(files, File{Name: name, Info: info})
	}
	return files, nil
}

func stat(name string) (fs.FileInfo, error) {
	if name == Stdin {
		return os.Stdin.Stat()
	}
	return os.Stat(name)
}

// totalSize returns how many bytes there are to read, or 0 if a pipe is among the files.
func totalSize(files []File) int64 {
	var size int64
	for _, file := range files {
		if !file.Info.Mode().IsRegular() {
			return 0
		}
		size += file.Info.Size()
	}
	return size
}

// Unread returns an error unless some line was accepted. It takes what the parsers found in the lines.
func Unread(accepted, rejected int64, found logformat.Findings) error {
	switch {
	case accepted > 0:
		return nil
	case rejected == 0 && found.WhyNoRequests() != "":
		return errors.New("the input has no requests: " + found.WhyNoRequests())
	case rejected == 0:
		return errors.New("no line could be read: the input has none")
	}
	return fmt.Errorf("no line could be read (%d rejected): does --log-format fit the log?", rejected)
}
