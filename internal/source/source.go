// Package source is the boundary between an agent and where its counts come from. The agent
// holds sources and knows none by type. Each is a folder below this one, with [Options] that
// the plugin fills in and that open it.
//
// Most sources count into a writer of their own, and whichever agent reports adds the writers up.
// A [Reporter] is for counts that every agent can see, so that only one must report them.
package source

import (
	"context"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/writer"
	"github.com/trailcount/trailcount/mempool"
)

// Options are one source's part of a block, checked and with their defaults filled in.
type Options interface {
	// Open returns the source. It waits for nothing, and touches no file or socket.
	Open(*Env) Source
}

// Env is what an agent gives each of its sources.
type Env struct {
	*writer.Host
	Prefix record.Prefix
	// Pool is nil if there are no servers.
	Pool *mempool.Pool
	Log  *warn.Log
	// Reports is when the agent reports.
	Reports fleetcache.Policy
}

// Source is safe for concurrent use.
type Source interface {
	// Writer returns the writer that the source counts into, or nil if it has none. The agent
	// starts it and stops it. The one of origin Log also stands for the agent in the election.
	Writer() *writer.Runner
	// Gather returns what the source has to say beside its counts. It is called at each
	// gather, and a last time after its writer has retired.
	Gather(now time.Time, last bool) Output
}

// Output is what a source adds to a gather.
type Output struct {
	// Health has fields for the health point. Those of one name, from any sources, are added up.
	Health []record.HealthField
	// Periods are the host's totals over periods that have ended.
	Periods sums.Bill
}

// Reporter is a source that makes totals of its own, in the agents that the election gives that duty.
type Reporter interface {
	Source
	// Start is called once the agent is counting, with the publisher of the agent's own head.
	Start(candidate *fleetcache.Publisher)
	// Offers returns a line for each thing that the source could report, which names its duties.
	Offers() string
	// Await waits until the source has counted up to a second, or until ctx ends.
	Await(ctx context.Context, end int64)
	// Report returns the totals that are among the agent's duties.
	Report(ctx context.Context, now time.Time, duties fleetcache.Duties) []sums.Total
	// Stop saves and publishes what the source has, and is only called after Start.
	Stop()
}

// List is options that every block has, since their fields are in every health point, and that may list nothing.
type List interface {
	Empty() bool
}

// Tagged is options that split counts by tags, or rank items. A label cannot have any of their names.
type Tagged interface {
	TagNames() []string
}

// Conflicting is options that two blocks of one file may not both have.
type Conflicting interface {
	// Conflict says why these options cannot go with another block's.
	Conflict(other []Options, shared Shared) error
}

// Shared is what two blocks have in common.
type Shared struct {
	// Prefix is empty if theirs differ.
	Prefix record.Prefix
	// Window is set if some window is in both.
	Window bool
}

// Checker is options that trailcount check can test against the world.
type Checker interface {
	Check(ctx context.Context, findings Findings)
}

// Findings takes the lines of trailcount check.
type Findings interface {
	OK(text string)
	// Note is for what is worth knowing, and may well be as it should.
	Note(text string)
	Warn(text string)
	Fail(text string)
}

// Find returns the options of one type among a block's, or the zero value if it has none.
func Find[T Options](all []Options) T {
	for _, options := range all {
		if found, ok := options.(T); ok {
			return found
		}
	}
	var none T
	return none
}
