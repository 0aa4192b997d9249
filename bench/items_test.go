//go:build bench

package bench

import (
	"bufio"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// liveAgent has a program count a site's log by route, and checks its hour: the
// bytes, the latency, and that it has the points that its flags ask for.
func liveAgent(t *testing.T, program, log string, lines, total int64, flags ...string) func() time.Duration {
	return func() time.Duration {
		args := routeFlags(append([]string{"--servers", testbed.NewMemcached(t).Addr, "--log", log}, flags...)...)
		a := testbed.NewAgent(t, program, args...)
		awaitHour(t, a, "bytes", total, time.Second)
		points := a.Gather()
		a.Stop()

		// The hour of summaries ends at the whole minute, so it may lack the last.
		require.InEpsilon(t, lines, points.Where("trailcount_latency", "window=1h")[0].Int("count"), 0.07)
		for i := 0; i < len(flags); i += 2 {
			measurement := "trailcount_" + flags[i][len("--"):]
			require.NotEmpty(t, points.Where(measurement, "window=1h", "by="+flags[i+1]), measurement)
		}
		return cpu(a.Process)
	}
}

func TestWhatEachSignalCosts(t *testing.T) {
	log, lines, total := siteLog(t, 1250, 1200*time.Second)
	released := testbed.Release020.Command(t)
	live := func(program string, flags ...string) func() time.Duration {
		return liveAgent(t, program, log, lines, total, flags...)
	}
	took := race(t, 5, lines, []work{
		{name: "neither, 0.2.0", run: live(released)},
		{name: "neither", run: live(binary)},
		{name: "distinct", run: live(binary, "--distinct", "client")},
		{name: "top client, 0.2.0", run: live(released, "--top", "client")},
		{name: "top client", run: live(binary, "--top", "client")},
		{name: "top route+client", run: live(binary, "--top", "route+client")},
	})
	for _, pair := range [][2]string{
		{"neither", "neither, 0.2.0"},
		{"top client", "top client, 0.2.0"},
		{"distinct", "neither"},
		{"top route+client", "top client"},
	} {
		say("%s: %.2f × the CPU of %s", pair[0], ratio(took[pair[0]], took[pair[1]]), pair[1])
	}
}

// Each line has a new client, and every bucket that an agent keeps has lines.
func TestDistinctInMemcached(t *testing.T) {
	const perSecond, seconds = 1_000_000/3600 + 1, 66 * 60
	start := time.Now().Unix() - seconds
	log := writeLog(t, func(w *bufio.Writer) {
		for i := range int64(perSecond * seconds) {
			fmt.Fprintf(w, "%d 200 1 10.%d.%d.%d\n", start+i/perSecond, i>>16, i>>8&255, i&255)
		}
	})
	stored := func(flags ...string) (kilobytes int, points testbed.Points) {
		m := testbed.NewMemcached(t)
		flags = append(flags, "--servers", m.Addr, "--log", log, "--log-format", "$msec $status $bytes_sent $remote_addr")
		a := testbed.NewAgent(t, binary, flags...)
		awaitHour(t, a, "requests", -1, time.Second)
		points = a.Gather()
		a.Stop()
		return m.Stat("bytes") / 1000, points
	}
	without, _ := stored()
	with, points := stored("--distinct", "client")
	counted := points.Where("trailcount_distinct", "window=1h")[0].Int("count")
	require.InEpsilon(t, perSecond*3600, counted, 0.05)
	say("%d clients in the hour were counted as %d, in %d kB more", perSecond*3600, counted, with-without)
}
