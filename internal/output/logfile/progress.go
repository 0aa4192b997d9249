package logfile

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/trailcount/trailcount/internal/output/screen"
)

const workSteps = 1000

// Progress is a bar on a terminal. It is safe for concurrent use, and nil shows nothing.
type Progress struct {
	bar *progressbar.ProgressBar
}

// ReadingProgress returns the bar for the bytes of some files, or nil if status is no terminal.
func ReadingProgress(status *os.File, files []File) *Progress {
	return newProgress(status, totalSize(files), progressbar.OptionShowBytes(true), progressbar.OptionShowCount())
}

// WorkProgress returns the bar for work of which [Progress.Set] tells, or nil if status is no terminal.
func WorkProgress(status *os.File, work string) *Progress {
	return newProgress(status, workSteps, progressbar.OptionSetDescription(work))
}

func newProgress(status *os.File, total int64, options ...progressbar.Option) *Progress {
	if !screen.IsTerminal(status) {
		return nil
	}
	const unknownTotal = -1
	if total == 0 {
		total = unknownTotal
	}
	options = append(options,
		progressbar.OptionSetWriter(status),
		progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionClearOnFinish(),
		progressbar.OptionUseANSICodes(true),
	)
	return &Progress{bar: progressbar.NewOptions64(total, options...)}
}

// Write counts the bytes as read. It never fails.
func (p *Progress) Write(read []byte) (int, error) {
	if p != nil {
		_ = p.bar.Add(len(read)) // a log may have grown past the total
	}
	return len(read), nil
}

// Set says how much of some work is done.
func (p *Progress) Set(done, total int64) {
	if p != nil && total > 0 {
		_ = p.bar.Set64(workSteps * done / total) // as in Erase
	}
}

// Erase frees the terminal's line, until more is done.
func (p *Progress) Erase() {
	if p != nil {
		_ = p.bar.Clear() // there is nowhere else to say that the terminal is gone
	}
}
