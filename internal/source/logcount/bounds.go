package logcount

import (
	"time"

	"github.com/trailcount/trailcount/internal/source/logformat"
)

// Bounds say when lines count. All are Unix seconds.
type Bounds struct {
	// A line stamped before Since does not count at all, nor one at or after Until, unless that is 0.
	Since, Until int64
	// Any other counts at its stamp, but no later than Latest. One that is stamped
	// more than the counter's Grace before Earliest is late, and counts at Earliest.
	Earliest, Latest int64
	// Unstamped is when a line with no stamp counts. If it is 0, the line is rejected.
	Unstamped int64
	// Backlog is set if the lines were written while nobody watched the file. See [File.Misplaced].
	Backlog bool
}

// includes reports whether a line with a stamp counts at all.
func (b *Bounds) includes(stamp int64) bool {
	ended := b.Until != 0 && stamp >= b.Until
	return stamp >= b.Since && !ended
}

// stamp gives a time to a line that has none.
func (b *Bounds) stamp(e *logformat.Entry) error {
	if b.Unstamped == 0 {
		return ErrNoTime
	}
	e.Second = b.Unstamped
	return nil
}

// Lateness describes some late lines.
type Lateness struct {
	Lines int64
	// Seconds is the most by which one of them was stamped before its file was last seen fully read.
	Seconds int64
}

// placeOverdue returns the second in which the last line counts, given that it
// is stamped before its file was last seen fully read.
func (f *File) placeOverdue(stamp int64, b *Bounds) int64 {
	c := f.counter
	lag := b.Earliest - stamp
	c.Lag = max(c.Lag, lag)
	if lag <= c.Grace {
		return stamp
	}
	c.Late++
	if !f.wasOvertaken(stamp) && !f.RanLong(lag-c.Grace) {
		c.Buffered.Lines++
		c.Buffered.Seconds = max(c.Buffered.Seconds, lag)
	}
	return f.placeLate(b)
}

// wasOvertaken reports whether a late line comes right after a newer one that was on time. That is how a slow
// request shows in a log with no durations. A buffer's late lines come in a row, or with none between them on time.
func (f *File) wasOvertaken(stamp int64) bool {
	return f.LateInARow == 0 && f.rejects.good.lastSecond > stamp
}

// RanLong reports whether the last line's request may have been running for so
// many seconds. If its server stamps the start, that alone makes the line late.
func (l *Line) RanLong(seconds int64) bool {
	if l.kind.LeavesOutOfLatency(&l.entry) {
		return true
	}
	duration := time.Duration(l.entry.Nanos)
	return duration >= time.Second && int64(duration/time.Second)+1 >= seconds
}
