//go:build bench

package bench

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/output/show"
	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/testbed"
)

// stillFor is how long the pages of a still fleet are kept, beyond what its windows need.
const stillFor = 15 * time.Minute

// stillFleet is copies of one busy writer, which were published once. That is far quicker
// than running as many. A reader is given the delay that makes its windows end where they do.
type stillFleet struct {
	*busyFleet
	hosts int
	end   time.Time
}

func newStillFleet(t *testing.T, hosts int, load traffic) *stillFleet {
	f := &stillFleet{busyFleet: newBusyFleet(t, 1, load, time.Hour, stillFor), hosts: hosts}
	original := f.writers[0].publisher.Latest()
	f.end = time.Unix(original.Head.Through, 0)
	windows := window.Set{Lengths: []window.Length{60, 3600}, Delay: stillFor}
	const workers = 4
	beat.Each(workers, func(worker int) {
		for i := 1 + worker; i < hosts; i += workers {
			head := history.FirstHead(record.Log, fmt.Sprint("web-", i), time.Now())
			s := copyFor(head.Writer, original)
			s.Head.Host = head.Host
			publisher := fleetcache.NewPublisher(f.cache, windows)
			publisher.Offer(s)
			if err := publisher.Sync(context.Background()); err != nil {
				t.Error(err)
			}
		}
	})
	return f
}

// delay ends the windows a little before the fleet's counts do. It is too long for a slow start to matter.
func (f *stillFleet) delay() time.Duration {
	return time.Since(f.end).Truncate(time.Second) + 70*time.Second
}

// cost is what a run of show has taken so far.
type cost struct {
	took, cpu time.Duration
	megabytes float64
}

func (c cost) String() string {
	return fmt.Sprintf("%.1f s, %.1f CPU-s, %.0f MB", c.took.Seconds(), c.cpu.Seconds(), c.megabytes)
}

// showRun is a run of show, and its cost at its first line and at its end.
type showRun struct {
	output       string
	first, whole cost
}

func (f *stillFleet) show(command string, flags ...string) showRun {
	args := append([]string{"show", "--servers", f.server.Addr, "--prefix", "web", "--delay", f.delay().String()}, flags...)
	cmd := exec.Command(command, args...)
	out, err := cmd.StdoutPipe()
	require.NoError(f.t, err)
	start := time.Now()
	p := testbed.Start(f.t, cmd)
	defer p.Kill()

	lines := make(chan string, 1024)
	go func() {
		defer close(lines)
		scanner := bufio.NewScanner(out)
		scanner.Buffer(nil, 1<<30)
		for scanner.Scan() {
			lines <- scanner.Text()
		}
	}()
	var run showRun
	var output strings.Builder
	// A process that has ended no longer says how large it was.
	sample := func() {
		run.whole.took = time.Since(start)
		run.whole.megabytes = max(run.whole.megabytes, megabytes(p, "VmHWM"))
		run.whole.cpu = max(run.whole.cpu, time.Duration(number(proc(p, "task/*/schedstat"), `(?m)^(\d+)`)))
	}
	poll := time.NewTicker(20 * time.Millisecond)
	defer poll.Stop()
	for {
		select {
		case <-poll.C:
			sample()
		case line, more := <-lines:
			if output.Len() == 0 {
				sample()
				run.first = run.whole
			}
			if !more {
				run.output = output.String()
				return run
			}
			output.WriteString(line + "\n")
		}
	}
}

// race runs show in this release and in 0.2.0, and checks the output of both.
func (f *stillFleet) race(what string, check func(output string), flags ...string) {
	ours := f.show(binary, flags...)
	check(ours.output)
	theirs := f.show(testbed.Release020.Command(f.t), flags...)
	check(theirs.output)
	say("%s: the first screen in %v, and all in %v", what, ours.first, ours.whole)
	say("    0.2.0: all in %v; the first screen comes %.1f × as soon", theirs.whole, ratio(theirs.first.took, ours.first.took))
}

// requireRows wants a row for each host that matches a pattern, and no number that is marked.
func (f *stillFleet) requireRows(output, pattern string) {
	rows := regexp.MustCompile(`(?m)^web-\d+ `+pattern).FindAllString(output, -1)
	require.Len(f.t, rows, f.hosts, "%.2000s", output)
	require.NotRegexp(f.t, `[\dBs]\*`, output)
}

func TestShowOfEverySignal(t *testing.T) {
	f := newStillFleet(t, 1000, newRich(t))
	for _, length := range []time.Duration{time.Minute, time.Hour} {
		requests := length.Milliseconds() // of each host
		f.race(fmt.Sprintf("show --window %v of 1,000 hosts", window.Length(length.Seconds())), func(output string) {
			f.requireRows(output, `.* `+regexp.QuoteMeta(screen.Count(requests))+` `)
			require.Contains(t, output, humanize.Comma(requests*int64(f.hosts)))
		}, "--window", length.String())
	}
	f.watch()
}

func TestShowOfTenThousandHosts(t *testing.T) {
	f := newStillFleet(t, 10_000, plain(20))
	f.race("show of 10,000 hosts with 20 series", func(output string) { f.requireRows(output, `.* \d+(\.\d)? MB`) })

	var fleet show.Fleet
	require.NoError(t, json.Unmarshal([]byte(f.show(binary, "--windows", "1m", "--json").output), &fleet))
	var want int64
	for second := fleet.Time.Unix() - 60; second < fleet.Time.Unix(); second++ {
		want += f.traffic.bytes(second)
	}
	require.Equal(t, show.Amount{Sum: want * int64(f.hosts)}, *fleet.Traffic[0].Total.Bytes)
	for _, h := range fleet.Traffic[0].Hosts {
		require.Equal(t, show.Amount{Sum: want}, *h.Bytes, h.Name)
	}
}

// watch measures the looks of show --watch at the last minute, and checks each host's figures exactly.
func (f *stillFleet) watch() {
	cmd := exec.Command(binary, "show", "--servers", f.server.Addr, "--prefix", "web", "--delay", f.delay().String(),
		"--windows", "1m", "--watch", "--json")
	out, err := cmd.StdoutPipe()
	require.NoError(f.t, err)
	lines := bufio.NewReader(out)
	p := testbed.Start(f.t, cmd)
	defer p.Kill()
	var spent time.Duration
	var looks []time.Duration
	for range 4 {
		line, err := lines.ReadBytes('\n')
		require.NoError(f.t, err)
		look := cpu(p) - spent
		looks = append(looks, look)
		spent += look

		var fleet show.Fleet
		require.NoError(f.t, json.Unmarshal(line, &fleet))
		require.Len(f.t, fleet.Traffic[0].Hosts, f.hosts)
		for _, h := range fleet.Traffic[0].Hosts {
			require.Zero(f.t, h.Requests.Missing+h.Latency.Missing, h.Name)
			require.Equal(f.t, []int64{60_000, 60_000}, []int64{h.Requests.Sum, h.Latency.Count}, h.Name)
		}
	}
	say("show --windows 1m --watch: a first look in %.1f CPU-s, and a further one in %.2f; %.0f MB at most",
		looks[0].Seconds(), median(looks[1:]).Seconds(), megabytes(p, "VmHWM"))
}
