//go:build bench

package bench

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/output/show"
	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/testbed"
)

// showDelay is long enough for all the looks, so the writers need not publish between them.
const showDelay = 3 * time.Minute

func TestShowOfEverySignal(t *testing.T) {
	f := newBusyFleet(t, 1, newRich(t), time.Hour, showDelay)
	var copies []record.Head
	for i := 1; i < 1000; i++ {
		head, err := history.NewHead(record.Log, fmt.Sprint("web-", i), time.Now())
		require.NoError(t, err)
		copies = append(copies, head)
	}
	for _, c := range []struct {
		length  time.Duration
		windows string
	}{{time.Minute, "1m"}, {time.Minute, "1m,1h"}, {time.Hour, "1m,1h"}} {
		f.publishCopies(copies)
		f.watch(c.length, c.windows, 1+len(copies))
	}
}

// publishCopies brings the one writer up to the present, and publishes its records
// under other names too. That is far quicker than running as many writers.
func (f *busyFleet) publishCopies(names []record.Head) {
	const workers = 4
	f.publish()
	windows := window.Set{Lengths: []window.Length{60, 3600}, Delay: showDelay}
	beat.Each(workers, func(worker int) {
		for i := worker; i < len(names); i += workers {
			s, publisher := copyFor(names[i].Writer, f.writers[0].publisher.Latest()), fleetcache.NewPublisher(f.cache, windows)
			s.Head.Host = names[i].Host
			publisher.Offer(s)
			if err := publisher.Sync(context.Background()); err != nil {
				f.t.Error(err)
			}
		}
	})
}

// watch measures the looks of show --watch.
func (f *busyFleet) watch(length time.Duration, windows string, hosts int) {
	cmd := exec.Command(binary, "show", "--servers", f.server.Addr, "--prefix", "web", "--delay", showDelay.String(),
		"--windows", windows, "--window", length.String(), "--watch", "--json")
	out, err := cmd.StdoutPipe()
	require.NoError(f.t, err)
	start, lines := time.Now(), bufio.NewReader(out)
	p := testbed.Start(f.t, cmd)
	defer p.Kill()
	var first, spent time.Duration
	var looks []time.Duration
	for range 4 {
		line, err := lines.ReadBytes('\n')
		require.NoError(f.t, err)
		if first == 0 {
			first = time.Since(start)
		}
		looks = append(looks, cpu(p)-spent)
		spent += looks[len(looks)-1]

		var fleet show.Fleet
		require.NoError(f.t, json.Unmarshal(line, &fleet))
		require.Len(f.t, fleet.Traffic[0].Hosts, hosts)
		for _, h := range fleet.Traffic[0].Hosts {
			require.Zero(f.t, h.Requests.Missing+h.Latency.Missing, h.Name)
			require.Equal(f.t, []int64{length.Milliseconds(), length.Milliseconds()}, []int64{h.Requests.Sum, h.Latency.Count}, h.Name)
		}
	}
	say("show --windows %s --window %v of %d hosts: a first look in %.1f s and %.1f CPU-s, a further one in %.2f CPU-s; %.0f MB resident at most",
		windows, length, hosts, first.Seconds(), looks[0].Seconds(), median(looks[1:]).Seconds(), megabytes(p, "VmHWM"))
}
