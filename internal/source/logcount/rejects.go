package logcount

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

// A stray line or a stack trace among good lines is no loss. These rejected lines are:
const (
	// so many in a row that look like requests;
	lostRequests = 3
	// so many in a row of any sort, if they are a file's first or come in so many seconds;
	lostLines   = 20
	lostSeconds = 3
	// so many in a row, whenever they come;
	lostAtOnce = 100
	// and so many requests in a minute, if they are over a tenth of the good ones.
	lostScattered = 10
)

const (
	// waitSeconds is how long a file is given to show a good line, if all it has had is a rejected request or two.
	waitSeconds = 10
	// unreadableSeconds is how long a file that has lost its last lines counts as unreadable.
	unreadableSeconds = 3600
	// maxLost limits the ranges in [Counter.Lost]. The last one grows instead.
	maxLost     = 10_000
	sampleBytes = 120
)

// unreadMessages is how many lines that come by syslog can be other messages, before a first request is overdue.
const unreadMessages = 1000

// rejects is what a file keeps to decide whether its rejected lines are a loss.
type rejects struct {
	good      goodLines
	streak    streak
	scattered scattered
	// messages are the rejected lines of a file that is AmongMessages, which do not look like requests.
	messages int64
	// listed is set while the file is in [Counter.rejecting].
	listed bool
}

// goodLines are the lines of a file that were accepted.
type goodLines struct {
	count      int64
	lastSecond int64
}

// streak is the lines that were rejected since the last good one.
type streak struct {
	// requests are those of the lines that look like requests.
	lines, requests int64
	// seconds is in how many seconds they came.
	seconds, lastSecond int64
	// grew is set if some of them came since the last review.
	grew bool
	// lost is set once a review has found them to be a loss.
	lost bool
}

// scattered is the requests that were rejected within a minute, in a row or not.
type scattered struct {
	requests    int64
	firstSecond int64
	// goodBefore are the good lines before the first of them.
	goodBefore goodLines
}

// Reject counts and reports a line that cannot be used.
func (f *File) Reject(line []byte, reason error) {
	if errors.Is(reason, logformat.ErrNoRequest) {
		return
	}
	c := f.counter
	c.Rejected++
	c.log.Warn(string(f.name), &rejection{file: f.name, line: line, reason: reason})

	r := &f.rejects
	isRequest := logformat.LooksLikeRequest(line)
	if f.AmongMessages && !isRequest {
		r.messages++
		if r.good.count > 0 || r.messages < unreadMessages {
			return
		}
	}
	if !r.listed {
		r.listed = true
		c.rejecting = append(c.rejecting, f)
	}
	r.streak.lines++
	r.streak.grew = true
	if !isRequest {
		return
	}
	if r.scattered.requests == 0 {
		r.scattered.goodBefore = r.good
	}
	r.streak.requests++
	r.scattered.requests++
}

// accept notes a good line.
func (f *File) accept(second int64) {
	if f.rejects.streak.lines > 0 {
		f.endStreak(second)
	}
	f.counter.Accepted++
	f.rejects.good.count++
	f.rejects.good.lastSecond = second
}

// endStreak takes the second of the next good line, which bounds the loss.
func (f *File) endStreak(second int64) {
	r := &f.rejects
	if r.streak.grew && r.streakIsLoss() {
		f.counter.lose(min(r.good.lastSecond, second), max(r.good.lastSecond, second)+1)
		r.scattered.requests = max(0, r.scattered.requests-r.streak.requests)
	}
	r.streak = streak{}
}

func (r *rejects) streakIsLoss() bool {
	s := &r.streak
	if s.lost || s.requests >= lostRequests || s.lines >= lostAtOnce {
		return true
	}
	persistent := r.good.count == 0 || s.seconds >= lostSeconds
	return s.lines >= lostLines && persistent
}

// undecided reports whether the file has had no good line, and too few rejected requests to tell yet.
func (r *rejects) undecided() bool {
	return r.good.count == 0 && r.streak.requests > 0 && !r.streakIsLoss()
}

// lose adds the seconds from one up to another to Lost.
func (c *Counter) lose(from, to int64) {
	if len(c.Lost) > 0 {
		last := &c.Lost[len(c.Lost)-1]
		touches := from <= last.To && to >= last.From
		if touches || len(c.Lost) > maxLost {
			last.From = min(last.From, from)
			last.To = max(last.To, to)
			return
		}
	}
	c.Lost = append(c.Lost, window.Range{From: from, To: to})
}

// Review adds to Lost what the rejected lines so far amount to. Call it each second.
// It reports whether some file's last lines were lost, and whether that is not yet known.
func (c *Counter) Review(now int64) (unreadable, undecided bool) {
	for _, f := range c.rejecting {
		f.reviewStreak(now)
		f.reviewScattered(now)

		r := &f.rejects
		unreadable = unreadable || r.streak.lost
		undecided = undecided || r.undecided()
		recentStreak := r.streak.lines > 0 && now-r.streak.lastSecond < unreadableSeconds
		r.listed = recentStreak || r.scattered.requests > 0
	}
	c.rejecting = slices.DeleteFunc(c.rejecting, func(f *File) bool { return !f.rejects.listed })
	return unreadable, undecided
}

func (f *File) reviewStreak(now int64) {
	r := &f.rejects
	s := &r.streak
	if s.grew && s.lastSecond != now {
		s.seconds++
		s.lastSecond = now
	}
	grewIntoLoss := s.grew && r.streakIsLoss()
	waitedInVain := r.undecided() && now-s.lastSecond >= waitSeconds
	if grewIntoLoss || waitedInVain {
		f.counter.lose(r.good.lastSecond, s.lastSecond+1)
		s.lost = true
		r.scattered.requests = 0
	}
	s.grew = false
}

func (f *File) reviewScattered(now int64) {
	good := f.rejects.good
	s := &f.rejects.scattered
	goodSince := good.count - s.goodBefore.count
	if s.requests >= lostScattered && 10*s.requests > goodSince {
		f.counter.lose(s.goodBefore.lastSecond, good.lastSecond+1)
		s.requests = 0
	}
	if s.firstSecond == 0 {
		s.firstSecond = now
	}
	if s.requests == 0 || now-s.firstSecond >= 60 {
		*s = scattered{}
	}
}

// Conclude is Review for logs that have ended, at the second of their last line.
func (c *Counter) Conclude(last int64) {
	c.Review(last)
	c.Review(last + waitSeconds)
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
	start := line[:min(len(line), sampleBytes)]
	start, _, _ = bytes.Cut(start, []byte("?"))
	if len(start) < len(line) {
		return string(start) + "…"
	}
	return string(start)
}
