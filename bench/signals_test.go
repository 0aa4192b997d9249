//go:build bench

package bench

import (
	"bufio"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

// mtail does what the agent does with routes and latency, in a histogram of far fewer buckets.
const mtailRoutesProgram = `counter requests by route, code
	counter bytes by route, code
	histogram latency by route buckets 0.005, 0.01, 0.025, 0.05, 0.1, 0.3, 1, 3, 10
	/"\w+ (?P<route>\/api\/v2\/resource-\d+)\/\S+ \S+" (?P<code>\d{3}) (?P<size>\d+) .* (?P<took>\d+\.\d+)$/ {
	  requests[$route][$code]++
	  bytes[$route][$code] += $size
	  latency[$route] = $took
	}
`

// siteLog writes a site's requests at a rate, over a stretch that ends now.
func siteLog(t *testing.T, perSecond int, length time.Duration) (path string, lines, total int64) {
	s, start := newSite(1), time.Now().Add(-length)
	return writeLog(t, func(w *bufio.Writer) {
		for ; lines < int64(perSecond)*int64(length/time.Second); lines++ {
			r := s.at(start.Add(time.Duration(lines) * time.Second / time.Duration(perSecond)))
			_, _ = w.WriteString(r.Timed()) // Flush reports it
			total += r.Size
		}
	}), lines, total
}

func TestEverySignalSpeed(t *testing.T) {
	log, lines, total := siteLog(t, 1250, 1600*time.Second)
	live := func(more ...string) func() time.Duration {
		return func() time.Duration {
			a := testbed.NewAgent(t, binary, routeFlags(append(more, "--servers", testbed.NewMemcached(t).Addr, "--log", log)...)...)
			awaitHour(t, a, "bytes", total, time.Second)
			points := a.Gather()
			require.Len(t, points.Where("trailcount_latency_by", "window=1h"), routeCount)
			require.Equal(t, len(more) > 0, len(points.Where("trailcount_top")) > 0)
			a.Stop()
			return cpu(a.Process)
		}
	}
	took := race(t, 3, lines, []work{
		{"routes and latency", live()},
		{"and top clients", live("--top", "client")},
		{"mawk", batch(t, total, `bytes (\d+)`, "mawk", mawkProgram, log)},
		{"mtail", mtail(t, total, log, mtailRoutesProgram)},
	})
	info, err := os.Stat(log)
	require.NoError(t, err)
	say("%d lines of %d bytes", lines, info.Size()/lines)
	for _, pair := range [][2]string{{"routes and latency", "mtail"}, {"and top clients", "mtail"}, {"and top clients", "mawk"}} {
		say("%s: %.2f × %s", pair[0], ratio(took[pair[1]], took[pair[0]]), pair[1])
	}
}

func TestEverySignalInMemcached(t *testing.T) {
	log, _, _ := siteLog(t, 1000, 66*time.Minute)
	stored := func(flags ...string) int {
		m := testbed.NewMemcached(t)
		a := testbed.NewAgent(t, binary, append(flags, "--servers", m.Addr, "--log", log)...)
		awaitHour(t, a, "bytes", -1, time.Second)
		a.Stop()
		return m.Stat("bytes") / 1000
	}
	counts, routed := stored("--log-format", loggen.TimedFormat, "--latency=false"), stored(routeFlags("--latency=false")...)
	say("1,000 requests a second, no routes: %d kB of counts, and %d kB more with latency", counts, stored("--log-format", loggen.TimedFormat)-counts)
	say("20 routes: %d kB of counts, and %d kB more with latency", routed, stored(routeFlags()...)-routed)
	for _, top := range []string{"client", "client,path"} {
		say("top %s: %d kB more", top, stored("--log-format", loggen.TimedFormat, "--latency=false", "--top", top)-counts)
	}
}

func TestAMillionClientsAMinute(t *testing.T) {
	const perSecond, seconds = 1_000_000 / 60, 300
	start := time.Now().Unix() - seconds
	log := writeLog(t, func(w *bufio.Writer) {
		for i := range int64(perSecond * seconds) {
			fmt.Fprintf(w, "%d %d %d 10.%d.%d.%d\n", start+i/perSecond, 200+i%4*100, 1+i*i%100_003, i>>16, i>>8&255, i&255)
		}
	})
	peak := func(flags ...string) float64 {
		a := testbed.NewAgent(t, binary, append(flags, "--servers", testbed.NewMemcached(t).Addr, "--log", log, "--log-format", "$msec $status $bytes_sent $remote_addr")...)
		awaitHour(t, a, "requests", perSecond*seconds, time.Second)
		defer a.Stop()
		return megabytes(a.Process, "VmHWM")
	}
	say("a million distinct clients a minute add %.1f MB", peak("--top", "client")-peak())
}
