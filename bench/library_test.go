//go:build bench

package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/fleet"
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
