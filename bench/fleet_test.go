//go:build bench

package bench

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/fleet"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/mempool"
)

func TestAdd(t *testing.T) {
	w, err := fleet.NewWriter(fleet.Config{Memcached: mempool.Config{Servers: []string{testbed.NewMemcached(t).Addr}}})
	require.NoError(t, err)
	ours, err := w.Counter("jobs", nil)
	require.NoError(t, err)
	theirs := prometheus.NewCounter(prometheus.CounterOpts{Name: "jobs"})
	const adds = 32_000_000
	measure := func(goroutines int, add func()) time.Duration {
		var adding sync.WaitGroup
		start := time.Now()
		for range goroutines {
			adding.Go(func() {
				for range adds / goroutines {
					add()
				}
			})
		}
		adding.Wait()
		return time.Since(start)
	}
	for _, goroutines := range []int{1, 8} {
		var a, b []time.Duration
		for range 7 {
			a, b = append(a, measure(goroutines, func() { ours.Add(3) })), append(b, measure(goroutines, func() { theirs.Add(3) }))
		}
		say("%d goroutines: %.1f ns, %.2f × Prometheus", goroutines, float64(median(a))/adds, ratio(median(a), median(b)))
	}
	say("%.0f allocations", testing.AllocsPerRun(1000, func() { ours.Add(3) }))
	require.NoError(t, w.Close())
}

// These benchmarks live beside the code that they measure.
func TestPackageBenchmarks(t *testing.T) {
	for _, args := range [][]string{{"-bench=Get", "-count=5", "../mempool"}, {"-bench=Designs", "../counter"}} {
		for line := range strings.Lines(testbed.Run(t, "go", append([]string{"test", "-run=^$"}, args...)...)) {
			if strings.HasPrefix(line, "Benchmark") {
				say("%s", strings.Join(strings.Fields(line), " "))
			}
		}
	}
}

// busyFleet is writers whose every series has a count in every second of the last hour.
type busyFleet struct {
	t          *testing.T
	server     *testbed.Memcached
	keys       []series.Key
	ledgers    []*history.History
	publishers []*fleetcache.Publisher
}

func amount(second int64, series int) int64 { return 1000 + (second*31+int64(series)*17)%60_000 }

func newBusyFleet(t *testing.T, writers, seriesEach int, longest time.Duration) *busyFleet {
	f := &busyFleet{t: t, server: testbed.NewMemcached(t, "-m", "2048")}
	for i := range seriesEach {
		f.keys = append(f.keys, series.Key("bytes").With("vhost", fmt.Sprintf("site-%d.example.com", i)))
	}
	pool, err := mempool.New(mempool.Config{Servers: []string{f.server.Addr}})
	require.NoError(t, err)
	windows, err := window.NewSet([]time.Duration{time.Minute, longest}, window.DefaultDelay)
	require.NoError(t, err)
	cache := fleetcache.NewCache("web", pool, warn.New(func(message string) { t.Log(message) }))
	for i := range writers {
		head, err := history.NewHead(record.Log, fmt.Sprint("web-", i), time.Now().Add(-longest-5*time.Minute))
		require.NoError(t, err)
		head.Counters = []record.Counter{{Name: "bytes", Web: true}}
		f.ledgers, f.publishers = append(f.ledgers, history.New(head, windows, 10_000)), append(f.publishers, fleetcache.Publish(cache, windows, time.Minute))
	}
	t.Cleanup(func() {
		for _, p := range f.publishers {
			require.NoError(t, p.Close(context.Background()))
		}
		pool.Close()
	})
	f.publish()
	return f
}

// publish brings every writer up to the present, and returns the keys that changed.
func (f *busyFleet) publish() (changed []string) {
	for i, l := range f.ledgers {
		now := time.Now()
		for ; l.Head.Through < now.Unix(); l.Head.Through++ {
			for s, key := range f.keys {
				l.Add(key, 2, l.Head.Through, amount(l.Head.Through, s))
			}
		}
		before, s := f.publishers[i].Latest(), l.Seal(now)
		f.publishers[i].Offer(s)
		changed = append(changed, "web_"+record.HeadName(s.Head.Writer))
		for _, page := range s.Pages {
			if before == nil || !slices.Contains(before.Pages, page) {
				changed = append(changed, "web_"+record.PageName(page.Writer, page.ID))
			}
		}
	}
	for writes := -1; writes != f.server.Stat("cmd_set"); time.Sleep(200 * time.Millisecond) {
		writes = f.server.Stat("cmd_set")
	}
	return changed
}

func (f *busyFleet) requireExact(points testbed.Points) {
	p := points.Where("trailcount", "window=1h")[0]
	var want int64
	for second := p.Time().Unix() - 3600; second < p.Time().Unix(); second++ {
		for s := range f.keys {
			want += amount(second, s) * int64(len(f.ledgers))
		}
	}
	require.Equal(f.t, []int64{want, 0}, []int64{p.Int("sum"), p.Int("missing")})
}

// The writers publish once before each gather, so that they leave the cores to
// the reporter. A long delay keeps them from being missing meanwhile.
func TestReporter(t *testing.T) {
	for _, writers := range []int{100, 1000} {
		t.Run(fmt.Sprint(writers), func(t *testing.T) {
			f := newBusyFleet(t, writers, 20, time.Hour)
			f.publish()
			args := []string{"--servers", f.server.Addr, "--prefix", "web", "--delay", "15s"}
			start := time.Now()
			reporter := testbed.NewAgent(t, binary, args...)
			awaitHour(t, reporter, "bytes", -1, 200*time.Millisecond)
			cold := time.Since(start)

			other, bare := testbed.NewAgent(t, binary, args...), memcache.New(f.server.Addr)
			bare.Timeout = time.Minute
			other.Gather()
			var ours, theirs []time.Duration
			otherBefore, began := cpu(other.Process), time.Now()
			for i := range 9 {
				time.Sleep(time.Until(began.Add(time.Duration(i+1) * 10 * time.Second)))
				changed := f.publish()
				start := time.Now()
				points := reporter.Gather()
				ours, start = append(ours, time.Since(start)), time.Now()
				items, err := bare.GetMulti(changed)
				theirs = append(theirs, time.Since(start))
				require.NoError(t, err)
				require.Len(t, items, len(changed))
				f.requireExact(points)
				require.Empty(t, other.Gather().Where("trailcount"))
			}
			say("%d writers: a gather in %.1f ms, %.1f × a bare GetMulti; a cold start in %.1f s; %.0f MB resident at most; another agent takes %.2f %% of a core",
				writers, median(ours).Seconds()*1000, ratio(median(ours), median(theirs)), cold.Seconds(), megabytes(reporter.Process, "VmHWM"),
				100*ratio(cpu(other.Process)-otherBefore, time.Since(began)))
			say("%d writers: %.1f MB in memcached", writers, float64(f.server.Stat("bytes"))/1e6)
		})
	}
}

func TestMemcachedBytes(t *testing.T) {
	for _, c := range []struct {
		series  int
		longest time.Duration
	}{{2, time.Hour}, {20, time.Hour}, {200, time.Hour}, {20, 24 * time.Hour}} {
		const writers = 10
		f := newBusyFleet(t, writers, c.series, c.longest)
		say("%3d series for %v: %.1f kB a host", c.series, c.longest, float64(f.server.Stat("bytes"))/writers/1e3)
	}
}

func TestKeyPatterns(t *testing.T) {
	m := testbed.NewMemcached(t, "-m", "1024")
	for batch := range 100 {
		var sets strings.Builder
		for i := range 10_000 {
			fmt.Fprintf(&sets, "set session_%d_%d 0 0 100 noreply\r\n%100d\r\n", batch, i, i)
		}
		m.Command(sets.String() + "version")
	}
	m.Set("SHOP_orders", "1")
	before, start := cpu(m.Process), time.Now()
	p := testbed.Start(t, exec.Command(binary, "check", "--servers", m.Addr, "--prefix", "SHOP", "--key", "*", "--state-file", t.TempDir()+"/state.db"))
	p.AwaitExit()
	require.Contains(t, p.Log.String(), "1 keys match")
	say("a million keys: %.1f s, with %.1f CPU-seconds in memcached and %.1f in trailcount", time.Since(start).Seconds(), (cpu(m.Process) - before).Seconds(), cpu(p).Seconds())
}
