package fleetcache

import (
	"time"

	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Policy says when an agent emits the fleet's points.
type Policy string

// The values of the option report.
const (
	Auto   Policy = "auto"
	Always Policy = "always"
	Never  Policy = "never"
)

// Rank returns the rank in the election of an agent that started at a time. The oldest
// candidate reports, and one that always does is older than any.
func (p Policy) Rank(started time.Time) int64 {
	switch p {
	case Always:
		return 1
	case Auto:
		return started.UnixNano()
	default:
		return 0
	}
}

// Duty is one window of something to report: a line of what an agent offers or,
// with no Key, the counts that writers publish.
type Duty struct {
	Key    string
	Window window.Length
}

// Duties are those that fall to one agent. The zero value has none.
type Duties struct {
	all bool
	// windows are the agent's own.
	windows []window.Length
	won     map[Duty]bool
}

// AllDuties are those of an agent that always reports.
func AllDuties() Duties { return Duties{all: true} }

// Any reports whether the agent has anything to report.
func (d Duties) Any() bool { return d.all || len(d.won) > 0 }

// Has reports whether one window of something is among the duties.
func (d Duties) Has(key string, length window.Length) bool {
	return d.all || d.won[Duty{Key: key, Window: length}]
}

// HasAnyWindow reports whether some window of something is among the duties.
func (d Duties) HasAnyWindow(key string) bool {
	for _, length := range d.windows {
		if d.Has(key, length) {
			return true
		}
	}
	return d.all
}
