//go:build bench

package bench

import (
	"bufio"
	"encoding/json"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/output/show"
	"github.com/trailcount/trailcount/internal/testbed"
)

// showDelay is long enough for all the looks, so the writers need not publish between them.
const showDelay = 3 * time.Minute

func TestShowOfEverySignal(t *testing.T) {
	f := newBusyFleet(t, 1000, newRich(t), time.Hour, showDelay)
	f.watch(time.Minute)
	f.watch(time.Hour)
}

// watch measures the looks of show --watch.
func (f *busyFleet) watch(length time.Duration) {
	f.publish()
	cmd := exec.Command(binary, "show", "--servers", f.server.Addr, "--prefix", "web", "--delay", showDelay.String(), "--window", length.String(), "--watch", "--json")
	out, err := cmd.StdoutPipe()
	require.NoError(f.t, err)
	start, lines := time.Now(), bufio.NewReader(out)
	p := testbed.Start(f.t, cmd)
	defer p.Kill()
	var first, spent time.Duration
	var looks []time.Duration
	for range 6 {
		line, err := lines.ReadBytes('\n')
		require.NoError(f.t, err)
		if first == 0 {
			first = time.Since(start)
		}
		looks = append(looks, cpu(p)-spent)
		spent += looks[len(looks)-1]

		var fleet show.Fleet
		require.NoError(f.t, json.Unmarshal(line, &fleet))
		require.Len(f.t, fleet.Traffic[0].Hosts, len(f.writers))
		for _, h := range fleet.Traffic[0].Hosts {
			require.Zero(f.t, h.Requests.Missing+h.Latency.Missing, h.Name)
			require.Equal(f.t, []int64{length.Milliseconds(), length.Milliseconds()}, []int64{h.Requests.Sum, h.Latency.Count}, h.Name)
		}
	}
	say("show --window %v of %d hosts: a first look in %.1f s and %.1f CPU-s, a further one in %.2f CPU-s; %.0f MB resident at most",
		length, len(f.writers), first.Seconds(), looks[0].Seconds(), median(looks[1:]).Seconds(), megabytes(p, "VmHWM"))
}
