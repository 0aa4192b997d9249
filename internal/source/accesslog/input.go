package accesslog

import (
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/logcount"
)

// input is one way in which lines arrive. It gives them to the counter of their [Log].
type input interface {
	// waiting tries to take the input, and reports whether another agent on this machine has all of it.
	waiting() bool
	// recognises says whether another writer's notes may be about this input, and whether what they are about is here.
	recognises(n *notes) (sameInput, present bool)
	// start is called once, before the first poll.
	start(from startingPoint, now time.Time)
	// poll counts the new lines, and flushes their counters. Lines from before the second oldest are of no use.
	poll(now time.Time, oldest int64) reading
	// save puts into the notes what it needs to go on after a restart.
	save(n *notes)
	close()
}

// newInputs takes a counter for each of the config's Logs.
func newInputs(cfg Config, counters []*logcount.Counter, log *warn.Log) []input {
	var inputs []input
	if slices.ContainsFunc(cfg.Logs, func(l Log) bool { return len(l.Patterns) > 0 }) {
		inputs = append(inputs, newFiles(cfg, counters, log))
	}
	for i, l := range cfg.Logs {
		for _, address := range l.Sockets {
			inputs = append(inputs, newSyslog(address, counters[i], log))
		}
	}
	return inputs
}

// startingPoint says which lines an input is to count. The zero value means those from now on.
type startingPoint struct {
	// notes are the writer's own if it goes on from an earlier process, and otherwise empty.
	notes notes
	// readBack is set for a new writer that wants the lines from the second since on.
	readBack bool
	since    int64
	// earlierThrough is the second up to which an earlier process may have counted, or 0 if there was none.
	earlierThrough int64
}

// reading is the outcome of a poll.
type reading struct {
	// through is the second before which every line has been counted, or 0 if that is not known.
	through int64
	// lost are the seconds of lines that will never be counted.
	lost window.Ranges
	// misplaced are seconds whose lines have been counted, but maybe in others of those seconds.
	misplaced window.Ranges
	// unreadable is set while some of the input cannot be read.
	unreadable bool
	// moved is set if there is something new to commit, and more if there is more to read at once.
	moved, more bool
	// health has the input's own figures. Those of lines are the counters'.
	health Health
}

func (r *reading) lose(seconds window.Range) { r.lost = r.lost.With(seconds) }

// add takes in the reading of another input.
func (r *reading) add(other reading) {
	r.through = min(r.through, other.through)
	r.lost = slices.Concat(r.lost, other.lost)
	r.misplaced = slices.Concat(r.misplaced, other.misplaced)
	r.unreadable = r.unreadable || other.unreadable
	r.moved = r.moved || other.moved
	r.more = r.more || other.more
	r.health.addInput(&other.health)
}
