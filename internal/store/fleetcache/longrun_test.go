package fleetcache

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed/simcache"
)

// Random faults are left to the simulation of whole agents, in package agent, whose oracle knows every request.

// simulation is a world on two simulated servers.
type simulation struct {
	*world
	caches []*simcache.Server
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{world: newWorld(t, seed)}
	for range 2 {
		cache := simcache.New(func() time.Time { return s.now })
		s.caches, s.servers = append(s.caches, cache), append(s.servers, cache)
	}
	return s
}

func TestTwoDays(t *testing.T) {
	t.Parallel()
	s := newSimulation(t, 48)
	s.add(2, time.Minute, time.Hour, 24*time.Hour)
	for day := range 2 {
		for range 24 * 60 {
			s.requireExact(s.run(1, 60), 3)
			require.LessOrEqual(t, len(s.hosts[0].publisher.Latest().Pages), 67+26, "an hour of minutes and a day of hours")
		}
		for _, cache := range s.caches {
			cache.Flush()
		}
		s.bundles = day == 0 // a new reporter adds up the second day as in a large fleet
		for _, h := range s.hosts {
			h.reader = nil
		}
		s.run(7, 1)
	}
}
