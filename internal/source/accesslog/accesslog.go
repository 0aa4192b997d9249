// Package accesslog is a host's access logs as a writer's source. Its inputs, the files that follow
// reads and the sockets that syslog is sent to, give lines to logcount.
// It passes the sums on into windows and into billing periods,
// and tells the writer how far they go and what was lost.
package accesslog

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/datagram"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/store/writer"
)

// Log is some access logs of one kind.
type Log struct {
	Patterns []string
	// Sockets are where a server sends such lines by syslog.
	Sockets []datagram.Address
	// Optional says that a pattern which matches no file is no fault: nothing is served here.
	Optional bool
	Kind     *logcount.Kind
}

// Config is what counting logs needs.
type Config struct {
	Prefix    record.Prefix
	Logs      []Log
	Windows   window.Set
	MaxSeries int
	// Period is 0 if there are none.
	Period window.Length
}

// Source is a [writer.Resumer]. It is not safe for concurrent use, but for Health and Periods.
type Source struct {
	Health  atomic.Pointer[Health]
	Periods *Periods

	cfg     Config
	log     *warn.Log
	history *history.History
	inputs  []input
	// counters has one for each of the config's Logs.
	counters []*logcount.Counter
	sink     *sink
	lag      lag

	// polled is set after the first Count.
	polled bool
	// gapFrom is set if lines may be lost from that second until the first Count.
	gapFrom int64
}

// New returns a source that has opened nothing, and tells the history what it counts.
func New(cfg Config, h *history.History, log *warn.Log) *Source {
	periods := newPeriods(cfg)
	s := &Source{
		Periods: periods,
		cfg:     cfg,
		log:     log,
		history: h,
		sink:    &sink{history: h, periods: periods, earliest: record.Never},
		lag:     lag{delay: cfg.Windows.Delay},
	}
	s.Health.Store(new(Health))

	var kinds []*logcount.Kind
	for _, l := range cfg.Logs {
		kinds = append(kinds, l.Kind)
	}
	logcount.Declare(h, kinds)
	for _, kind := range kinds {
		counter := kind.NewCounter(s.sink, log)
		counter.Grace = s.lag.grace()
		counter.MaxSeries = cfg.MaxSeries
		s.counters = append(s.counters, counter)
	}
	s.inputs = newInputs(cfg, s.counters, log)
	return s
}

// Waiting reports whether other agents on this machine have all of the logs.
func (s *Source) Waiting() bool {
	waiting := true
	for _, in := range s.inputs {
		if !in.waiting() {
			waiting = false
		}
	}
	if waiting {
		s.log.Warn("waiting", fmt.Errorf(
			"another agent on this machine follows the same logs under prefix %q: waiting for it to end", s.cfg.Prefix))
	}
	return waiting
}

// Close closes the inputs, and lets another agent have them.
func (s *Source) Close() {
	for _, in := range s.inputs {
		in.close()
	}
}

// Committed lets the periods that are over be emitted, now that a crash cannot change them.
func (s *Source) Committed(snapshot *history.Snapshot) { s.Periods.release(snapshot) }

// Count counts the new lines.
func (s *Source) Count(h *history.History, now time.Time) writer.Progress {
	read := s.poll(h, now)
	s.reviewLines(h, &read, now.Unix())
	s.noteBeginning(h, &read, now)
	s.updateHealth(h, &read, now.Unix())
	if h.Retired() && read.through < now.Unix() { // what is unread now stays so
		read.lose(window.Range{From: read.through, To: now.Unix() + 1})
	}

	periodEnded := s.Periods.advance(h, &read, read.through-s.lag.grace(), now)
	progress := writer.Progress{
		Through:    read.through,
		LostBefore: max(read.lost.End(), read.misplaced.End()),
		Unreadable: read.unreadable,
		Moved:      read.moved,
		Urgent:     periodEnded,
		More:       read.more,
	}
	if !h.Retired() {
		progress.Through -= s.lag.heldBack(now.Unix() - h.Joined())
	}
	return progress
}

// oldest returns the first second that any window of any kind covers.
func (s *Source) oldest(now time.Time) int64 {
	return window.Floor(s.cfg.Windows.Start(now), window.Coarse)
}

// poll has every input give its new lines to the counters.
func (s *Source) poll(h *history.History, now time.Time) reading {
	// A reader may have longer windows than ours, and goes by what the history says is kept.
	s.sink.oldest = min(s.oldest(now), max(h.Began(), h.KeptFrom()))
	s.sink.earliest = record.Never
	wanted := min(s.oldest(now), s.Periods.firstOpen())
	shortBucketsFrom := now.Unix() - record.Latency.Retention(s.cfg.Windows, window.Fine)
	for _, c := range s.counters {
		c.WholeMinutesBefore = shortBucketsFrom
	}

	all := reading{through: now.Unix()}
	for _, in := range s.inputs {
		all.add(in.poll(now, wanted))
	}
	return all
}

// reviewLines tells the history what the lines have had, and adds to a reading what the rejected ones amount to.
func (s *Source) reviewLines(h *history.History, read *reading, now int64) {
	for _, c := range s.counters {
		c.Describe(h)
		unreadable, undecided := c.Review(now)
		if unreadable || undecided {
			read.unreadable = true
		}
		if undecided {
			read.through = 0
		}
		read.lost = slices.Concat(read.lost, c.Lost)
		c.Lost = nil
	}
}

// noteBeginning moves the writer's beginning back to its earliest line, and owns up to how it started.
func (s *Source) noteBeginning(h *history.History, read *reading, now time.Time) {
	h.ReachBack(max(s.sink.earliest, s.sink.oldest))
	if s.polled {
		return
	}
	s.polled = true
	if s.gapFrom != 0 {
		read.lose(window.Range{From: s.gapFrom, To: now.Unix() + 1})
	}
	// A writer that has read nothing yet must not seem to cover the moments before it began.
	if read.through == 0 && h.Through() >= now.Unix()-1 {
		h.Rewind(s.oldest(now) - 1)
	}
}

// updateHealth also learns from the new lines how late the server writes them.
func (s *Source) updateHealth(h *history.History, read *reading, now int64) {
	health := read.health
	health.Series = h.Series()
	health.SeriesFolded = h.Folded
	for _, c := range s.counters {
		health.addLines(c)
	}
	before := s.Health.Swap(&health)

	buffered := s.lag.learn(s.counters, now)
	if advice := adviseOnDelay(buffered, health.LinesRead-before.LinesRead); advice != nil {
		s.log.Warn("late", advice)
	}
}
