package writer

import (
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/statefile"
)

// Host is what all the writers of one process, under one prefix, have in common.
type Host struct {
	// Name is one that [history.HostName] has returned.
	Name      string
	Labels    record.Labels
	Windows   window.Set
	MaxSeries int
	// Timeout limits each exchange with memcached.
	Timeout time.Duration
	// RetireOnStop makes a writer retire when it stops, if its source has gone quiet.
	RetireOnStop bool

	Cache *fleetcache.Cache
	// State is nil for a process that keeps no state file.
	State *statefile.Store
	// Simulation is nil outside of one.
	Simulation *Simulation
}

// Simulation stands in for a machine's clocks and for chance.
type Simulation struct {
	// Now is the machine's clock, which may be wrong, and Steady one that is never set.
	Now, Steady func() time.Time
	NewID       func() record.WriterID
}

// Now returns the time by the machine's clock.
func (h *Host) Now() time.Time {
	if h.Simulation != nil {
		return h.Simulation.Now()
	}
	return time.Now()
}

// NewRunner returns a writer that has no source yet, and has not been started.
//
// A writer of origin App needs a name if it is expected back after it stops, and the same
// one each time: the name tells it from the host's other writers, in memcached and in
// the state file. Without one it is a Go service, which always begins anew.
func (h *Host) NewRunner(origin record.Origin, name string) *Runner {
	head := history.FirstHead(origin, h.Name, h.Now())
	r := &Runner{host: h, section: statefile.SectionOf(origin, name)}
	if sim := h.Simulation; sim != nil {
		head.Writer = sim.NewID()
		r.writer.Clock.Steady = func(time.Time) time.Time { return sim.Steady() }
	}
	r.History = history.New(head, h.Windows, h.MaxSeries)
	r.History.SetLabels(h.Labels)
	if name != "" {
		r.History.SetSource(name)
	}
	r.Publisher = fleetcache.Publish(h.Cache, h.Windows, h.Timeout)
	return r
}
