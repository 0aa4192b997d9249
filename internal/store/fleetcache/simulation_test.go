package fleetcache

import (
	"bytes"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed/simcache"
)

var seeds = flag.Uint64("seeds", 3, "how many fleets TestSimulation runs")

// simulation brings faults on a world, and knows what the design gives up on.
type simulation struct {
	*world
	caches  []*simcache.Server
	repairs map[int64][]func()
	// lostAt is when the servers last lost anything.
	lostAt           int64
	complete, points int
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{world: newWorld(t, seed), repairs: map[int64][]func(){}}
	for range 2 {
		cache := simcache.New(func() time.Time { return s.now })
		s.caches, s.servers = append(s.caches, cache), append(s.servers, cache)
	}
	return s
}

func (s *simulation) after(maxSeconds int64, repair func()) {
	at := s.now.Unix() + 1 + s.random.Int64N(maxSeconds)
	s.repairs[at] = append(s.repairs[at], repair)
}

// damage visits about one in so many items of both servers.
func (s *simulation) damage(oneIn int, harm func(value []byte) []byte) {
	for _, cache := range s.caches {
		cache.Damage(func(value []byte) []byte {
			if s.random.IntN(oneIn) == 0 {
				return harm(value)
			}
			return value
		})
	}
	s.lostAt = s.now.Unix()
	// A reporter that has all the pages in memory would not notice.
	if s.random.IntN(2) == 0 {
		for _, h := range s.hosts {
			h.reader = nil
		}
	}
}

func evict([]byte) []byte { return nil }

// evictCold spares heads and rosters, whose loss would have every writer put back all of its pages.
func evictCold(value []byte) []byte {
	if bytes.HasPrefix(value, []byte("tcP")) {
		return nil
	}
	return value
}

func (s *simulation) fault() {
	h, cache := s.hosts[s.random.IntN(len(s.hosts))], s.caches[s.random.IntN(2)]
	kind := s.random.IntN(12)
	if points := s.gather(); kind == 10 && len(points) > 0 {
		h = points[0].by
	}
	if h.gone || h.down {
		return
	}
	switch kind {
	case 0: // killed, and back empty
		cache.Down.Store(true)
		s.lostAt = s.now.Unix()
		s.after(300, func() {
			cache.Flush()
			cache.Down.Store(false)
			s.lostAt = s.now.Unix()
		})
	case 1: // hung
		cache.Down.Store(true)
		s.after(60, func() { cache.Down.Store(false) })
	case 2:
		s.damage(1, evict)
	case 3:
		s.damage(3, evict)
	case 4:
		s.damage(4, func(value []byte) []byte { return value[:s.random.IntN(len(value)+1)] })
	case 5:
		h.losesReplies = true
		s.after(30, func() { h.losesReplies = false })
	case 6:
		h.cutOff = true
		s.after(600, func() { h.cutOff = false })
	case 7: // dead for good, and replaced
		h.gone = true
		s.add(1)
	case 8: // restarted without its state file
		h.gone = true
		s.add(1)
		s.hosts[len(s.hosts)-1].ledger.Head.Host = h.name
	case 11:
		s.damage(2, evictCold)
	default: // kill -9
		h.down = true
		saved := h.publisher.Latest()
		s.after(120, func() { s.start(h, saved) })
	}
}

// step reports whether anything was repaired.
func (s *simulation) step(seconds int64) (points []point, repaired bool) {
	for second := range seconds {
		for _, repair := range s.repairs[s.now.Unix()+1+second] {
			repair()
			repaired = true
		}
	}
	s.advance(seconds)
	points = s.gather()
	for _, p := range points {
		require.LessOrEqual(s.t, p.Sum(), s.oracle(p, everyone), "doubled at %v", s.now)
		if s.points++; p.Missing > 0 {
			continue
		}
		s.complete++
		// The two limits: a host that was silent all through the window, and one that
		// has been since the servers lost its records, unless the reporter knew it.
		accountable := func(h *host) bool {
			return h.published >= p.End-int64(p.Window) && (h.published > s.lostAt || h.published >= p.by.readSince)
		}
		require.GreaterOrEqual(s.t, p.Sum(), s.oracle(p, accountable), "silently low at %v in %v", s.now, p.Window)
	}
	return points, repaired
}

// live runs with faults and then without, until even dead hosts have left the
// windows. Seconds pass one at a time only around a fault or a repair.
func (s *simulation) live(faulty, calm time.Duration, stride int64, windows int) {
	var last []point
	calmFrom := s.now.Add(faulty)
	for closely := 1; s.now.Before(calmFrom.Add(calm)); closely-- {
		seconds, repaired := stride, false
		if closely > 0 {
			seconds = 1
		}
		if last, repaired = s.step(seconds); repaired {
			closely = 3
		}
		if s.now.Before(calmFrom) && s.random.IntN(16) == 0 {
			s.fault()
			closely = 9
		}
	}
	s.requireExact(last, windows)
	require.Greater(s.t, s.complete, s.points/10, "too few points were complete to show anything")
}

func TestSimulation(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			s := newSimulation(t, seed)
			s.bundles = seed%2 == 1
			// The work grows with the hosts, and the faults do not. So most fleets are small,
			// which leaves each host more of the faults, and share shards as a large one's do.
			if seed%32 >= 30 {
				s.add(31)
			} else {
				s.shards = 2
				s.add(6)
			}
			s.live(115*time.Minute, 65*time.Minute, 40, 2)
		})
	}
}

func TestTwoDays(t *testing.T) {
	t.Parallel()
	s := newSimulation(t, 48)
	s.add(2, time.Minute, time.Hour, 24*time.Hour)
	for range 2 {
		for range 24 * 60 {
			s.requireExact(s.run(1, 60), 3)
			require.LessOrEqual(t, len(s.hosts[0].publisher.Latest().Pages), 67+26, "an hour of minutes and a day of hours")
		}
		s.damage(1, evict)
		s.run(7, 1)
	}
}
