package logcount

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

// A stray line or a stack trace among good lines is no loss. These are:
const (
	// so many lines in a row that look like requests;
	lostRequests = 3
	// so many of any sort, if they are a file's first or come in several seconds;
	lostLines, lostSeconds = 20, 3
	// so many in a row, whenever they come;
	lostAtOnce = 100
	// and so many requests in a minute, if they are over a tenth of the good ones.
	lostScattered = 10
)

const (
	// doubtSeconds is how long a file that has had only a request or two, and could not read them, is waited for.
	doubtSeconds = 10
	// unreadableSeconds is how long a file that has lost its last lines counts as unreadable.
	unreadableSeconds = 3600
	maxLost           = 10_000
	sampleBytes       = 120
)

// rejects is what a file keeps to judge its rejected lines by.
type rejects struct {
	accepted int64
	lastGood int64 // second
	suspect  bool
	// run is the lines rejected since one was accepted. fresh is set if some are new since the last Review.
	run struct {
		lines, requests, seconds, last int64
		fresh, lost                    bool
	}
	// minute has the rejected requests since a second, and what accepted and lastGood were then.
	minute struct{ began, requests, accepted, lastGood int64 }
}

// Reject counts and reports a line that cannot be used.
func (f *File) Reject(line []byte, reason error) {
	if errors.Is(reason, logformat.ErrNoRequest) {
		return
	}
	c := f.counter
	c.Rejected++
	c.log.Warn(string(f.name), &rejection{f.name, line, reason})
	if !f.suspect {
		f.suspect, c.suspects = true, append(c.suspects, f)
	}
	if f.run.lines, f.run.fresh = f.run.lines+1, true; logformat.LooksLikeRequest(line) {
		if f.minute.requests == 0 {
			f.minute.accepted, f.minute.lastGood = f.accepted, f.lastGood
		}
		f.run.requests++
		f.minute.requests++
	}
}

func (f *File) runIsLost() bool {
	r := &f.run
	return r.lost || r.requests >= lostRequests || r.lines >= lostAtOnce || r.lines >= lostLines && (f.accepted == 0 || r.seconds >= lostSeconds)
}

// endRun is for the next good line, whose second bounds the loss.
func (f *File) endRun(second int64) {
	if f.run.fresh && f.runIsLost() {
		f.counter.lose(min(f.lastGood, second), max(f.lastGood, second)+1)
		f.minute.requests = max(0, f.minute.requests-f.run.requests)
	}
	f.run = rejects{}.run
}

func (c *Counter) lose(from, to int64) {
	if n := len(c.Lost) - 1; n >= 0 && (n >= maxLost || from <= c.Lost[n].To && to >= c.Lost[n].From) {
		c.Lost[n] = window.Range{From: min(c.Lost[n].From, from), To: max(c.Lost[n].To, to)}
	} else {
		c.Lost = append(c.Lost, window.Range{From: from, To: to})
	}
}

// Review adds to Lost what the rejected lines so far amount to. Call it each second.
// It reports whether some file's last lines were lost, and whether that is not yet known.
func (c *Counter) Review(now int64) (unreadable, doubtful bool) {
	c.suspects = slices.DeleteFunc(c.suspects, func(f *File) bool {
		r, m := &f.run, &f.minute
		if r.fresh && r.last != now {
			r.seconds, r.last = r.seconds+1, now
		}
		unproven := f.accepted == 0 && r.requests > 0 && !f.runIsLost()
		if r.fresh && f.runIsLost() || unproven && now-r.last >= doubtSeconds {
			c.lose(f.lastGood, r.last+1)
			r.lost, m.requests = true, 0
		}
		if m.requests >= lostScattered && 10*m.requests > f.accepted-m.accepted {
			c.lose(m.lastGood, f.lastGood+1)
			m.requests = 0
		}
		if m.began = cmp.Or(m.began, now); now-m.began >= 60 || m.requests == 0 {
			m.began, m.requests = 0, 0
		}
		r.fresh, unreadable, doubtful = false, unreadable || r.lost, doubtful || unproven && !r.lost
		f.suspect = m.requests > 0 || r.lines > 0 && now-r.last < unreadableSeconds
		return !f.suspect
	})
	return unreadable, doubtful
}

// Conclude is Review for logs that have ended, at the second of their last line.
func (c *Counter) Conclude(last int64) {
	c.Review(last)
	c.Review(last + doubtSeconds)
}

// rejection is formatted only if it is shown.
type rejection struct {
	file, line []byte
	reason     error
}

func (r *rejection) Error() string {
	return fmt.Sprintf("%s: rejected a line because %v: %s", r.file, r.reason, Sample(r.line))
}

// Sample returns the start of a line, up to any query string, which may hold a secret.
func Sample(line []byte) string {
	short, _, _ := bytes.Cut(line[:min(len(line), sampleBytes)], []byte("?"))
	if len(short) < len(line) {
		return string(short) + "…"
	}
	return string(short)
}
