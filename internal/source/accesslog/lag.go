package accesslog

import (
	"fmt"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/source/logcount"
)

const (
	// lagMemorySeconds is how long a log that has been written late is expected to be so again.
	lagMemorySeconds = 600
	// watchSeconds is how long a new writer needs to see whether its logs are buffered.
	watchSeconds = 30
	// longestDelay is the most that the option delay accepts.
	longestDelay = time.Hour
)

// lag is how long a server holds lines back. A log that has been read to its end is only complete up to that long ago.
type lag struct {
	delay time.Duration
	// seconds is by how much lines have lately been written after their stamps, as learnt in the second learnt.
	seconds, learnt int64
}

// grace returns by how many seconds a line may be written after its stamp, and still count in its own second.
func (l *lag) grace() int64 { return max(0, int64(l.delay/time.Second)-1) }

func (l *lag) set(seconds, now int64) {
	l.seconds = min(seconds, l.grace())
	l.learnt = now
}

// learn takes from some counters how late their new lines were, and returns those that a buffer may explain.
func (l *lag) learn(counters []*logcount.Counter, now int64) (buffered logcount.Lateness) {
	var longest int64
	for _, c := range counters {
		longest = max(longest, c.Lag)
		buffered.Lines += c.Buffered.Lines
		buffered.Seconds = max(buffered.Seconds, c.Buffered.Seconds)
		c.Lag = 0
		c.Buffered = logcount.Lateness{}
	}
	confirmed := min(longest, l.grace()) >= l.seconds
	if confirmed || now-l.learnt > lagMemorySeconds {
		l.set(longest, now)
	}
	return buffered
}

// heldBack returns for how many seconds the server may be keeping lines to itself. One
// that buffers, or has not been watched, may do so for all that delay has above its default.
func (l *lag) heldBack(watchedSeconds int64) int64 {
	mayBuffer := l.seconds > 1 || watchedSeconds < watchSeconds
	if !mayBuffer {
		return l.seconds
	}
	return max(l.seconds, int64((l.delay-window.DefaultDelay)/time.Second))
}

// adviseOnDelay returns a warning if many of some new lines look buffered, and otherwise nil.
// A few are long downloads, which some servers stamp with their start.
func adviseOnDelay(buffered logcount.Lateness, lines int64) error {
	if buffered.Lines == 0 || 5*buffered.Lines < lines {
		return nil
	}
	const late = "lines are written up to %d s after their times, and count when they are written: "
	lateSeconds := buffered.Seconds + 1
	delay := time.Duration(lateSeconds)*time.Second + window.DefaultDelay
	if delay > longestDelay {
		return fmt.Errorf(late+"that is more than any buffer explains, so check the server's clock and time zone, "+
			"or log each request's duration", lateSeconds)
	}
	return fmt.Errorf(late+`if the server buffers its log, set delay = "%ds" on every host`,
		lateSeconds, delay/time.Second)
}
