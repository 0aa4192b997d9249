package accesslog

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/datagram"
	"github.com/trailcount/trailcount/internal/source/logcount"
)

const (
	// maxQueuedBytes limits the lines that wait for the next poll. It is a second of some 150,000 requests.
	maxQueuedBytes = 48 << 20
	// batchBytes is the size from which a batch takes no more lines.
	batchBytes = 256 << 10
)

// syslog is the input of a log that a server sends to a socket, a line in each datagram.
// The formats read past a syslog header, so the lines are counted as they come.
type syslog struct {
	address  datagram.Address
	listener *datagram.Listener
	queue    lineQueue
	counter  *logcount.Counter
	lines    *logcount.File
	log      *warn.Log

	// polled is the second of the last poll, or 0.
	polled int64
	// deafSince is set until the first poll if an earlier process was there: nothing listened from that second on.
	deafSince int64
}

func newSyslog(address datagram.Address, counter *logcount.Counter, log *warn.Log) *syslog {
	s := &syslog{address: address, counter: counter, lines: counter.File(address.String()), log: log}
	s.lines.AmongMessages = true
	s.listener = datagram.NewListener(address, s.queue.add, log)
	return s
}

func (s *syslog) waiting() bool { return errors.Is(s.listener.Listen(), datagram.ErrOtherAgent) }

func (s *syslog) recognises(n *notes) (sameInput, present bool) {
	listened := slices.Contains(n.Sockets, s.address.String())
	return listened, listened
}

func (s *syslog) start(from startingPoint, _ time.Time) { s.deafSince = from.earlierThrough }

func (s *syslog) poll(now time.Time, _ int64) reading {
	status := s.listener.Poll(now)
	batches, overflowed := s.queue.take()
	for _, b := range batches {
		// After the clock was set back, a line may seem to come from the future.
		arrived := min(b.second, now.Unix()+1)
		earliest := arrived
		if s.polled != 0 {
			earliest = min(s.polled, arrived)
		}
		s.lines.Count(b.lines, logcount.Bounds{Earliest: earliest, Latest: arrived, Unstamped: arrived})
	}
	s.counter.Flush()

	read := reading{through: now.Unix(), unreadable: status.Deaf, moved: len(batches) > 0}
	read.health.Sockets = s.listener.Health()
	if overflowed {
		s.log.Warn("overflow", fmt.Errorf("%s: lines were dropped, since over %d MB of them were waiting",
			s.address, maxQueuedBytes>>20))
	}
	if status.Lost || overflowed {
		read.lose(window.Range{From: s.firstAtRisk(now), To: now.Unix() + 1})
	}
	if s.deafSince != 0 {
		read.lose(window.Range{From: min(s.deafSince, now.Unix()) - s.counter.Grace, To: now.Unix() + 1})
		s.deafSince = 0
	}
	s.polled = now.Unix()
	return read
}

// firstAtRisk returns the first second in which a line that was sent since the last poll could have counted.
func (s *syslog) firstAtRisk(now time.Time) int64 {
	if s.polled == 0 {
		return now.Unix() - s.counter.Grace
	}
	return min(s.polled, now.Unix()) - s.counter.Grace
}

func (s *syslog) save(n *notes) { n.Sockets = append(n.Sockets, s.address.String()) }

func (s *syslog) close() { s.listener.Close() }

// lineQueue holds lines from their arrival until a poll counts them. It is safe for concurrent use.
type lineQueue struct {
	mu         sync.Mutex
	batches    []batch
	bytes      int
	overflowed bool
}

// batch is lines that arrived in one second.
type batch struct {
	second int64
	lines  []byte
}

// add is a [datagram.Handler].
func (q *lineQueue) add(line []byte, second int64) {
	line = bytes.TrimRight(line, "\r\n\x00")
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.bytes+len(line) > maxQueuedBytes {
		q.overflowed = true
		return
	}
	last := len(q.batches) - 1
	if last < 0 || q.batches[last].second != second || len(q.batches[last].lines) >= batchBytes {
		q.batches = append(q.batches, batch{second: second})
		last++
	}
	b := &q.batches[last]
	b.lines = append(b.lines, line...)
	b.lines = append(b.lines, '\n')
	q.bytes += len(line) + 1
}

// take empties the queue, and reports whether it has had to drop a line since the last time.
func (q *lineQueue) take() (batches []batch, overflowed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	batches = q.batches
	overflowed = q.overflowed
	q.batches = nil
	q.bytes = 0
	q.overflowed = false
	return batches, overflowed
}
