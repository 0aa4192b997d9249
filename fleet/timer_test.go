package fleet_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/fleet"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/mempool"
)

// timedConfig has a window that ends at the whole second.
func timedConfig(t *testing.T) fleet.Config {
	cfg := config(t)
	cfg.Windows = []time.Duration{5 * time.Minute}
	return cfg
}

// awaitLatencies waits for a timer's complete count, and returns its series by a tag.
func awaitLatencies(t *testing.T, cfg fleet.Config, tag string, count int) (byTag map[string]fleet.Latency) {
	reader, err := fleet.NewReader(cfg)
	require.NoError(t, err)
	defer reader.Close()
	testbed.Eventually(t, func() error {
		latencies, err := reader.Latencies(t.Context())
		byTag = map[string]fleet.Latency{}
		for _, l := range latencies {
			byTag[l.Tags[tag]] = l
		}
		if all := byTag[""]; all.Count != int64(count) || all.Missing != 0 {
			return errors.Join(err, fmt.Errorf("want %d, got %v", count, latencies))
		}
		return nil
	})
	return byTag
}

func TestPercentilesAreThoseOfAllWriters(t *testing.T) {
	t.Parallel()
	cfg, random := timedConfig(t), rand.New(rand.NewPCG(1, 0))
	cfg.Thresholds = []time.Duration{time.Millisecond, time.Second}
	durations := map[string][]time.Duration{}
	for pace, host := range map[string]struct {
		usual time.Duration
		load  int
	}{"fast": {200 * time.Microsecond, 20_000}, "slow": {2 * time.Second, 300}} {
		own := []time.Duration{0, time.Millisecond, time.Millisecond + 1}
		for range host.load {
			own = append(own, time.Duration(random.ExpFloat64()*float64(host.usual)))
		}
		cfg.Hostname = pace
		w := newWriter(t, cfg)
		timer, err := w.Timer("query", map[string]string{"pace": pace})
		require.NoError(t, err)
		timer.Observe(-time.Second)
		var observing sync.WaitGroup
		for chunk := range slices.Chunk(own, 1000) {
			observing.Go(func() {
				for _, d := range chunk {
					timer.Observe(d)
				}
			})
		}
		observing.Wait()
		require.NoError(t, w.Close())
		durations[pace], durations[""] = own, append(durations[""], own...)
	}

	got := awaitLatencies(t, cfg, "pace", len(durations[""]))
	for pace, list := range durations {
		slices.Sort(list)
		l, sum, within := got[pace], time.Duration(0), map[time.Duration]int64{}
		for _, d := range list {
			sum += d
			for _, threshold := range cfg.Thresholds {
				if d <= threshold {
					within[threshold]++
				}
			}
		}
		require.EqualValues(t, len(list), l.Count)
		require.Equal(t, within, l.Within)
		require.InDelta(t, sum/time.Duration(len(list)), l.Mean, 1)
		for permille, p := range map[int]time.Duration{500: l.P50, 900: l.P90, 950: l.P95, 990: l.P99, 999: l.P999} {
			want := list[(permille*len(list)+999)/1000-1]
			require.InDelta(t, want, p, float64(max(want/100, time.Microsecond)), "%d‰ of %q", permille, pace)
		}
	}
}

func TestObserveAllocatesNothing(t *testing.T) {
	w := newWriter(t, fleet.Config{Memcached: mempool.Config{Servers: []string{testbed.FreeAddr(t)}}})
	timer, err := w.Timer("query", nil)
	require.NoError(t, err)
	require.Error(t, w.Close(), "so that its own steps are not measured")
	// The first call is not measured, so only the second reaches new buckets.
	longest := time.Duration(1)
	require.Zero(t, testing.AllocsPerRun(1, func() {
		for d := time.Duration(1); d <= longest; d *= 2 {
			timer.Observe(d)
		}
		timer.Since(time.Now())
		longest = 1000 * time.Hour
	}))
	_, err = w.Timer("query", map[string]string{"host": "a"})
	require.ErrorContains(t, err, `"host"`)
}

func TestHandlerTimesEachRouteOfAServeMux(t *testing.T) {
	t.Parallel()
	cfg, mux := timedConfig(t), http.NewServeMux()
	mux.HandleFunc("/users/{id}", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /slow", func(http.ResponseWriter, *http.Request) { time.Sleep(110 * time.Millisecond) })
	handler, err := newWriter(t, cfg).Handler(mux, nil)
	require.NoError(t, err)
	paths, began := []string{"/users/1", "/users/2?a=b", "/slow", "/absent"}, time.Now()
	for _, path := range paths {
		handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil))
	}
	took, got, counts := time.Since(began), awaitLatencies(t, cfg, "route", len(paths)), map[string]int64{}
	for route, l := range got {
		counts[route] = l.Count
	}
	require.Equal(t, map[string]int64{"": 4, "/users/{id}": 2, "GET /slow": 1, "unmatched": 1}, counts)
	slow := got["GET /slow"]
	require.True(t, slow.Mean >= 110*time.Millisecond && slow.Mean <= took, slow.Mean)
	require.Zero(t, slow.Within[100*time.Millisecond])
}
