package appkeys

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/keyledger"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/internal/testbed/simcache"
)

// shop takes one order each second, in a key of each layout, and has an agent that reads them.
type shop struct {
	*testing.T
	memcached *testbed.Memcached
	cfg       *Config
	sampler   *Sampler
	seconds   *SecondReader
	// now is the true time, from which the agent's and the application's clocks are off by some seconds.
	now, agentOffset, appOffset int64
}

var (
	complete = map[string]string{"orders": "60", "jobs_a": "60", "sales": "60", "sales country se": "60", "hits": "60"}
	shopKeys = []Key{
		{Prefix: "SHOP", Name: "orders", Layout: Total},
		{Prefix: "SHOP", Name: "jobs_*", Layout: Total},
		{Prefix: "SHOP", Name: "sales_{country}", Layout: Template},
		{Prefix: "SHOP", Name: "hits", Layout: PerSecond},
	}
)

// newShop returns one that has been counted for over a minute.
func newShop(t *testing.T, agentOffset int64) *shop {
	s := &shop{T: t, memcached: testbed.NewMemcached(t), now: start, agentOffset: agentOffset}
	s.cfg = newConfig(t, Total, "orders", s.memcached.Addr)
	s.cfg.Keys = shopKeys
	s.cfg.Windows.Lengths = s.cfg.Windows.Lengths[:1]
	s.cfg.Steady = func(time.Time) time.Time { return time.Unix(s.now, 0) }
	s.sampler = NewSampler(s.cfg, s.clock())
	s.seconds = NewSecondReader(s.cfg)
	s.run(7)
	return s
}

func (s *shop) clock() time.Time { return time.Unix(s.now+s.agentOffset, 0) }

// run lets ten seconds pass so many times, and returns the last minute's totals after each.
func (s *shop) run(times int) []map[string]string {
	var got []map[string]string
	for range times {
		for range 10 {
			s.sampler.Sample(s.Context(), s.clock())
			for _, name := range []string{"orders", "jobs_a", "sales_se", fmt.Sprint("hits_", s.now+s.appOffset)} {
				s.memcached.Incr("SHOP_"+name, 1)
			}
			s.now++
		}
		totals := searchAndSample(s.T, s.sampler, s.clock().Unix())
		totals["hits"] = minute(s.seconds.Read(s.Context(), s.clock(), s.cfg.Listed(PerSecond)))["hits"]
		got = append(got, totals)
	}
	return got
}

// requireRecovery wants every total to be right or marked, and all to be right in the end.
func (s *shop) requireRecovery(seconds int) {
	all := s.run(seconds / 10)
	for i, totals := range all {
		require.Len(s, totals, len(complete))
		for name, sum := range totals {
			require.Regexp(s, `^60$|\?$`, sum, "%s after %d s", name, 10*(i+1))
		}
	}
	require.Equal(s, complete, all[len(all)-1])
}

func TestKeysAreRightOrMarkedAfterEveryClockIsSet(t *testing.T) {
	for _, step := range []int64{-86400, -120, -50, -5, 5, 50, 86400} {
		t.Run(fmt.Sprint(step), func(t *testing.T) {
			t.Parallel()
			s := newShop(t, 0)
			s.agentOffset = step
			s.appOffset = step
			s.requireRecovery(190)
		})
	}
}

func TestKeysAreRightOrMarkedAfterTheAgentsClockIsPutRight(t *testing.T) {
	for _, wrongBy := range []int64{-86400, -50, 50, 600, 86400} {
		t.Run(fmt.Sprint(wrongBy), func(t *testing.T) {
			t.Parallel()
			s := newShop(t, wrongBy)
			s.agentOffset = 0
			require.Equal(t, "60?", s.run(1)[0]["hits"], "the keys have their own time")
			s.requireRecovery(110)
		})
	}
}

func TestAFoundKeyIsRememberedThoughTheClockLeapsWhileItIsAway(t *testing.T) {
	s := newShop(t, 0)
	s.memcached.Command("flush_all")
	s.agentOffset = 86400
	s.sampler.Sample(t.Context(), s.clock())
	require.Contains(t, s.sampler.Keys(), Key{Prefix: "SHOP", Name: "jobs_a", Layout: Total})
}

func TestAStateFileFromTheFutureIsMarked(t *testing.T) {
	s := newShop(t, 30)
	s.agentOffset = 0
	next := NewSampler(s.cfg, s.clock())
	resume(t, next, s.sampler, s.clock().Unix())
	s.sampler = next
	s.requireRecovery(120)
}

func TestAHistoryFromTheFutureIsMarkedAndNeverInherited(t *testing.T) {
	s := newShop(t, 30)
	cache := &fleetcache.Cache{Prefix: "web", Servers: []fleetcache.Server{simcache.New(s.clock)}, Log: s.cfg.Log}
	publisher := fleetcache.Publish(cache, s.cfg.Windows, testbed.Patience)
	publisher.Offer(s.sampler.Share())
	require.NoError(t, publisher.Close(t.Context()))

	s.agentOffset = 0
	s.sampler = NewSampler(s.cfg, s.clock())
	reader := keyledger.NewShared(cache, s.cfg.Windows, s.cfg.MaxSeries)
	reader.Clock = s.clock
	for range 5 { // until the clock has passed the history's end
		totals, err := reader.Totals(t.Context(), s.clock())
		require.NoError(t, err)
		require.NotEmpty(t, totals)
		for _, total := range totals {
			require.Positive(t, total.Missing, total.Series)
		}
		took, err := s.sampler.Inherit(t.Context(), cache, s.clock())
		require.NoError(t, err)
		require.False(t, took)
		s.run(1)
	}
}

func TestReadingsFromBeforeTheClockWasSetBackDoNotCoverLaterWindows(t *testing.T) {
	s := newShop(t, 3600)
	s.memcached.Kill()
	s.agentOffset = 0
	sample(s.sampler, s.now)
	s.now += 200
	require.Empty(t, sample(s.sampler, s.now), "no server has been read since")
}

func TestSecondsThatAShortStepBackRepeatsAreMarked(t *testing.T) {
	s := newShop(t, 0)
	s.agentOffset = -3
	s.memcached.Incr("SHOP_orders", 1)
	s.now++
	for range 70 {
		require.Regexp(t, `^60$|\?$`, minute(sample(s.sampler, s.clock().Unix()))["orders"], "at %d", s.now-start)
		s.memcached.Incr("SHOP_orders", 1)
		s.now++
	}
}

func TestASecondStepBackDoesNotUnmarkWhatTheFirstLeftInTheFuture(t *testing.T) {
	s := newShop(t, 40)
	s.agentOffset = 0
	s.run(1)
	s.agentOffset = -10
	s.appOffset = -10
	s.requireRecovery(130)
}
