//go:build bench

package bench

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/output/report"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

// dayLog writes a day of a site's requests, as combined lines that end in rt=SECONDS. It shows each to see.
func dayLog(t *testing.T, lines int64, see func(loggen.Request)) string {
	return writeLog(t, func(w *bufio.Writer) {
		s := newSite(1)
		for i := range lines {
			r := s.at(time.Unix(1741564800+i*86400/lines, 0).UTC())
			fmt.Fprintf(w, "%s rt=%.3f\n", strings.TrimSuffix(r.Combined(), "\n"), r.Duration.Seconds())
			see(r)
		}
	})
}

// costs are those of each run of one program.
type costs struct {
	clock, cpu []time.Duration
	megabytes  float64
}

// run runs a command to its end, and returns what it printed.
func (c *costs) run(t *testing.T, cmd *exec.Cmd) string {
	var out bytes.Buffer
	cmd.Stdout = &out
	began := time.Now()
	p := testbed.Start(t, cmd)

	// The peak that the kernel keeps for an ended process includes its parent's memory, so the running one is asked.
	peak := make(chan float64)
	go func() {
		var last float64
		for now := megabytes(p, "VmHWM"); now > 0; now = megabytes(p, "VmHWM") {
			last = now
			time.Sleep(50 * time.Millisecond)
		}
		peak <- last
	}()
	p.AwaitExit()
	c.clock = append(c.clock, time.Since(began))
	c.cpu = append(c.cpu, cpu(p))
	c.megabytes = max(c.megabytes, <-peak)
	require.True(t, p.ProcessState.Success(), p.Log.String())
	return out.String()
}

func (c *costs) report(t *testing.T, program string, args ...string) (r report.Report) {
	out := c.run(t, exec.Command(program, append([]string{"report", "--json"}, args...)...))
	require.NoError(t, json.Unmarshal([]byte(out), &r))
	return r
}

func (c *costs) String() string {
	return fmt.Sprintf("%.2f s by the clock, %.2f CPU-s, %.0f MB",
		median(c.clock).Seconds(), median(c.cpu).Seconds(), c.megabytes)
}

func TestReportOfOneLargeFile(t *testing.T) {
	const lines = 3_000_000
	var total int64
	clients := map[string]int64{}
	log := dayLog(t, lines, func(r loggen.Request) {
		total += r.Size
		clients[r.Client]++
	})
	script := filepath.Join(testbed.Root(), "bench", "testdata", "report.sql")
	release020 := testbed.Release020.Command(t)

	var ours, earlier, duckDB costs
	var first []report.Ranking
	for range 3 {
		r := ours.report(t, binary, log)
		require.Equal(t, []int64{lines, total}, []int64{r.Requests, *r.Bytes})
		for _, item := range r.Top[0].Requests {
			require.True(t, item.Sum <= clients[item.Item] && clients[item.Item] <= item.SumMax, item)
		}
		if first == nil {
			first = r.Top
		}
		require.Equal(t, first, r.Top)
		require.Equal(t, earlier.report(t, release020, log).Totals, r.Totals)

		cmd := exec.Command(testbed.Tool(t, "duckdb"), "-bail", "-line", "-f", script)
		cmd.Dir = filepath.Dir(log)
		out := duckDB.run(t, cmd)
		require.Equal(t, []int64{lines, total}, []int64{number(out, `requests = (\d+)`), number(out, `bytes = (\d+)`)})
	}
	say("%d lines on %d cores", lines, runtime.NumCPU())
	say("report %v", &ours)
	say("0.2.0  %v: report takes %.2f of its CPU", &earlier, ratio(median(ours.cpu), median(earlier.cpu)))
	say("DuckDB %v: report is %.2f × by the clock", &duckDB, ratio(median(duckDB.clock), median(ours.clock)))
}

func TestReportWithAFilter(t *testing.T) {
	const route = "/api/v2/resource-07/"
	questions := []struct {
		where  string
		passes func(r loggen.Request) bool
	}{
		{passes: func(loggen.Request) bool { return true }},
		{where: "status=5xx", passes: func(r loggen.Request) bool { return r.Status >= 500 }},
		{where: "route=" + route + "{id}", passes: func(r loggen.Request) bool {
			return strings.HasPrefix(r.Path, route) && r.Status != 404
		}},
		{where: "$http_referer=https://api.example.com/", passes: func(r loggen.Request) bool {
			return r.Host == "api.example.com"
		}},
		{where: "client!=10.0.0.1", passes: func(r loggen.Request) bool { return r.Client != "10.0.0.1" }},
	}
	totals := make([]int64, len(questions))
	log := dayLog(t, 1_000_000, func(r loggen.Request) {
		for i, q := range questions {
			if q.passes(r) {
				totals[i] += r.Size
			}
		}
	})

	took := make([]costs, len(questions))
	for range 5 {
		for i, q := range questions {
			args := []string{log}
			if q.where != "" {
				args = append(args, "--where", q.where)
			}
			require.Equal(t, totals[i], *took[i].report(t, binary, args...).Bytes, q.where)
		}
	}
	for i := 1; i < len(questions); i++ {
		say("--where %-40s %.2f of the CPU without it", questions[i].where, ratio(median(took[i].cpu), median(took[0].cpu)))
	}
}

// An agent reads only the last hour. A day's log has more points to print for each line, so it has a row of its own.
func TestReplayAgainstTheLiveAgent(t *testing.T) {
	flags := routeFlags("--top", "client")
	replay := func(log string, total int64) func() time.Duration {
		return batch(t, total, `(\d+) bytes from`, binary, slices.Concat([]string{"replay", log}, flags)...)
	}
	log, lines, total := siteLog(t, 1728, 2000*time.Second)
	day, _, dayTotal := siteLog(t, 40, 24*time.Hour)
	live := func() time.Duration {
		a := testbed.NewAgent(t, binary, append(flags, "--servers", testbed.NewMemcached(t).Addr, "--log", log)...)
		awaitHour(t, a, "bytes", total, time.Second)
		a.Stop()
		return cpu(a.Process)
	}
	took := race(t, 3, lines, []work{
		{name: "live agent", run: live},
		{name: "replay", run: replay(log, total)},
		{name: "replay of a day", run: replay(day, dayTotal)},
	})
	say("replay of the same log: %.2f × the live agent", ratio(took["live agent"], took["replay"]))
	say("replay of as many lines in a day: %.2f ×", ratio(took["live agent"], took["replay of a day"]))
}
