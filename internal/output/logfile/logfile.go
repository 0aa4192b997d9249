// Package logfile reads old logs from start to end for replay and report, and
// shows on a terminal how far it has come.
package logfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/source/follow"
	"github.com/trailcount/trailcount/internal/source/logcount"
)

// Stdin is the name of standard input.
const Stdin = "-"

// File is a log that has yet to be read.
type File struct {
	Name string
	Info fs.FileInfo
}

// Span is the Unix seconds from Since up to, but not including, Until. Either is 0 for no limit.
type Span struct{ Since, Until int64 }

// Logs are some files, and one bar for all of them. They are safe for concurrent use.
type Logs struct {
	Files []File

	bar *progressbar.ProgressBar // nil if nobody is watching
}

// List finds the files, so that a wrong name is refused before any is read.
// Progress is shown if status is a terminal.
func List(names []string, status *os.File) (*Logs, error) {
	l, size, sized := new(Logs), int64(0), true
	for _, name := range names {
		if follow.Compressed(name) && !strings.HasSuffix(name, ".gz") {
			return nil, fmt.Errorf("%s: only gzip is unpacked: pipe the file through its own tool into -", name)
		}
		info, err := os.Stat(name)
		if name == Stdin {
			info, err = os.Stdin.Stat()
		}
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			return nil, fmt.Errorf("%s is a folder: name the logs in it", name)
		}
		l.Files, size, sized = append(l.Files, File{name, info}), size+info.Size(), sized && info.Mode().IsRegular()
	}
	if !sized || size == 0 {
		size = -1
	}
	if screen.IsTerminal(status) {
		l.bar = progressbar.NewOptions64(size, progressbar.OptionSetWriter(status), progressbar.OptionShowBytes(true), progressbar.OptionShowCount(),
			progressbar.OptionSetWidth(20), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0),
			progressbar.OptionClearOnFinish(), progressbar.OptionUseANSICodes(true))
	}
	return l, nil
}

// Count counts those of a file's lines that are in a span.
func (l *Logs) Count(f File, lines *logcount.File, span Span) (err error) {
	file := os.Stdin
	if f.Name != Stdin {
		if file, err = os.Open(f.Name); err != nil {
			return err
		}
		defer file.Close()
	}
	in := io.Reader(file)
	if l.bar != nil {
		in = new(progressbar.NewReader(file, l.bar))
	}
	if err := count(in, lines, span); err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	return nil
}

// EraseProgress frees the terminal's line, until more is read.
func (l *Logs) EraseProgress() {
	if l.bar != nil {
		_ = l.bar.Clear() // there is nowhere else to say that the terminal is gone
	}
}

// Unread returns an error unless some line was accepted.
func Unread(accepted, rejected int64) error {
	switch {
	case accepted > 0:
		return nil
	case rejected == 0:
		return errors.New("no line could be read: the input has none")
	}
	return fmt.Errorf("no line could be read (%d rejected): does --log-format fit the log?", rejected)
}
