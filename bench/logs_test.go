//go:build bench

package bench

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

const logLines = 2_000_000

// Each peer sums sizes by status, and reads no more of a line than that needs.
const (
	mawkProgram  = `{ n[$9]++; s[$9] += $10 } END { for (c in s) printf "bytes %.0f\n", s[c] }`
	mtailProgram = `counter bytes by code
		/" (?P<code>\d{3}) (?P<size>\d+) / {
		  bytes[$code] += $size
		}`
	telegrafConf = `
		[agent]
		  flush_interval = "1s"
		  omit_hostname = true
		[[inputs.tail]]
		  files = [%q]
		  initial_read_offset = "beginning"
		  max_undelivered_lines = 10000
		  path_tag = ""
		  data_format = "grok"
		  grok_patterns = ['" %%{CODE:code:tag} %%{CODE:size:int} ']
		  grok_custom_patterns = 'CODE \d+'
		[[aggregators.basicstats]]
		  period = "1s"
		  grace = "1h"
		  delay = "1h"
		  drop_original = true
		  stats = ["sum"]
		[[outputs.file]]`
)

const summaryLine = `requests and (\d+) bytes`

// generate writes so many lines over 25 minutes, and returns their bytes and those of their responses.
func generate(t *testing.T, lines int, format func(loggen.Request) string) (path string, size, total int64) {
	start := time.Now().Add(-30 * time.Minute)
	path = writeLog(t, func(w *bufio.Writer) {
		for requests, i := loggen.New(1), 0; i < lines; i++ {
			r := requests.At(start.Add(time.Duration(i) * 25 * time.Minute / time.Duration(lines)))
			n, _ := w.WriteString(format(r))
			total, size = total+r.Size, size+int64(n)
		}
	})
	return path, size, total
}

// These differ by less than the noise of three runs, so they get more.
func TestFormatSpeed(t *testing.T) {
	const lines = logLines / 2
	log, logBytes, total := generate(t, lines, loggen.Request.Combined)
	jsonLog, jsonBytes, _ := generate(t, lines, loggen.Request.JSON)
	released := testbed.Release020.Command(t)
	took := race(t, 11, lines, []work{
		{"auto", batch(t, total, summaryLine, binary, "replay", log)},
		{"auto, 0.2.0", batch(t, total, summaryLine, released, "replay", log)},
		{"combined", batch(t, total, summaryLine, binary, "replay", "--log-format", "combined", log)},
		{"pasted", batch(t, total, summaryLine, binary, "replay", "--log-format", `%h %l %u %t "%r" %>s %b`, log)},
		{"JSON", batch(t, total, summaryLine, binary, "replay", "--log-format", "json", jsonLog)},
		{"pasted, 0.2.0", batch(t, total, summaryLine, released, "replay", "--log-format", `%h %l %u %t "%r" %>s %b`, log)},
		{"JSON, 0.2.0", batch(t, total, summaryLine, released, "replay", "--log-format", "json", jsonLog)},
	})
	for _, format := range []string{"auto", "pasted", "JSON"} {
		say("%s: %.2f × the CPU of 0.2.0", format, ratio(took[format], took[format+", 0.2.0"]))
	}
	say("pasted: %.2f × combined; JSON: %.2f × combined, in bytes",
		ratio(took["combined"], took["pasted"]), ratio(jsonBytes, logBytes)*ratio(took["combined"], took["JSON"]))
}

func TestLogSpeed(t *testing.T) {
	log, logBytes, total := generate(t, logLines, loggen.Request.Combined)
	dir := t.TempDir()

	goaccess := []string{log, "--no-global-config", "--no-progress", "-o", "json", "--date-format=%d/%b/%Y", "--time-format=%T", `--log-format=%h %^[%d:%t %^] "%r" %s %b %^`}
	for _, panel := range []string{"VISITORS", "REQUESTS", "REQUESTS_STATIC", "NOT_FOUND", "HOSTS", "OS", "BROWSERS", "VISIT_TIMES", "REFERRERS", "REFERRING_SITES", "KEYPHRASES", "GEO_LOCATION"} {
		goaccess = append(goaccess, "--ignore-panel="+panel)
	}
	all := []work{
		{"replay", batch(t, total, summaryLine, binary, "replay", log)},
		{"replay, tags", batch(t, total, summaryLine, binary, "replay", "--tags", "code,method", log)},
		{"live", func() time.Duration {
			a := testbed.NewAgent(t, binary, "--servers", testbed.NewMemcached(t).Addr, "--log", log)
			awaitHour(t, a, "bytes", total, time.Second)
			a.Stop()
			return cpu(a.Process)
		}},
		{"mawk", batch(t, total, `bytes (\d+)`, "mawk", mawkProgram, log)},
		{"mtail", mtail(t, total, log, mtailProgram+"\n")},
		{"goaccess", batch(t, total, `"bandwidth": ?(\d+)`, "goaccess", goaccess...)},
		{"Telegraf", func() time.Duration {
			p := testbed.Start(t, exec.Command(testbed.Tool(t, "telegraf"), "--config", testbed.WriteFile(t, dir, "telegraf.conf", fmt.Sprintf(telegrafConf, log))))
			for deadline := time.Now().Add(10 * time.Minute); number(p.Log.String(), `size_sum=([\d.e+]+)`) != total; time.Sleep(time.Second) {
				require.True(t, time.Now().Before(deadline), "Telegraf's total differs")
			}
			p.End(syscall.SIGTERM)
			return cpu(p)
		}},
	}
	say("%d lines of %d bytes", logLines, logBytes/logLines)
	took := race(t, 3, logLines, all)
	for _, pair := range [][2]string{{"replay", "mawk"}, {"replay", "mtail"}, {"replay", "goaccess"}, {"live", "mawk"}, {"live", "Telegraf"}} {
		say("%s: %.2f × %s", pair[0], ratio(took[pair[1]], took[pair[0]]), pair[1])
	}
}

func TestIdleAgent(t *testing.T) {
	log := testbed.WriteFile(t, t.TempDir(), "access.log", loggen.New(1).At(time.Now()).Combined())
	a := testbed.NewAgent(t, binary, "--servers", testbed.NewMemcached(t).Addr, "--log", log)
	awaitHour(t, a, "requests", 1, time.Second)
	before, start := cpu(a.Process), time.Now()
	for range 12 {
		time.Sleep(10 * time.Second)
		a.Gather()
	}
	say("%.2f %% of a core, %.1f MB resident at most", 100*ratio(cpu(a.Process)-before, time.Since(start)), megabytes(a.Process, "VmHWM"))
}

// An agent takes in an hour in which each vhost has a line every second, and then goes on live.
func TestManySeries(t *testing.T) {
	const liveSeconds = 120
	var hour, live [2]time.Duration
	var peak [2]float64
	for i, vhosts := range []int{1000, 10_000} {
		second := func(w *bufio.Writer, at int64) {
			for v := range vhosts {
				fmt.Fprintf(w, "%d 200 %d site-%d.example.com\n", at, 1000+(at*31+int64(v)*17)%60_000, v)
			}
		}
		at := time.Now().Unix() - 3600
		log := writeLog(t, func(w *bufio.Writer) {
			for ; at < time.Now().Unix(); at++ {
				second(w, at)
			}
		})
		a := testbed.NewAgent(t, binary, "--servers", testbed.NewMemcached(t, "-m", "1024").Addr, "--log", log,
			"--log-format", "$msec $status $bytes_sent $host", "--tags", "vhost", "--max-series", fmt.Sprint(vhosts), "--windows", "1m,1h,24h")
		awaitHour(t, a, "requests", -1, 10*time.Second)
		hour[i] = cpu(a.Process)
		file, err := os.OpenFile(log, os.O_WRONLY|os.O_APPEND, 0)
		require.NoError(t, err)
		written := number(proc(a.Process, "io"), `\nwrite_bytes: (\d+)`)
		resumed := time.Now().Unix() + 1
		for w, s := bufio.NewWriter(file), int64(0); s < liveSeconds; s++ {
			time.Sleep(time.Until(time.Unix(resumed+s, 3e8)))
			second(w, resumed+s)
			require.NoError(t, w.Flush())
			if s%10 == 9 {
				p := a.Gather().Where("trailcount", "counter=requests", "window=1h")[0]
				if end := p.Time().Unix(); p.Int("missing") == 0 {
					require.Equal(t, (3600-(resumed-at))*int64(vhosts), p.Int("sum"), end)
				}
			}
		}
		live[i], peak[i] = cpu(a.Process)-hour[i], megabytes(a.Process, "VmHWM")
		written = number(proc(a.Process, "io"), `\nwrite_bytes: (\d+)`) - written
		say("%5d vhosts: the hour's backlog in %.1f CPU-seconds, then %.1f %% of a core and %.2f MB/s to disk; %.0f MB resident at most",
			vhosts, hour[i].Seconds(), 100*live[i].Seconds()/liveSeconds, float64(written)/1e6/liveSeconds, peak[i])
		a.Stop()
		require.NoError(t, file.Close())
	}
	say("ten times the series: %.1f × the backlog's time, %.1f × the live time, %.1f × the memory", ratio(hour[1], hour[0]), ratio(live[1], live[0]), peak[1]/peak[0])
}

// The line is written on one host, and the point comes from another.
func TestLatency(t *testing.T) {
	server, log := testbed.NewMemcached(t).Addr, testbed.WriteFile(t, t.TempDir(), "access.log", "")
	reporter := testbed.NewAgent(t, binary, "--servers", server, "--report", "always")
	testbed.NewAgent(t, binary, "--servers", server, "--log", log, "--report", "never")
	awaitHour(t, reporter, "requests", 0, time.Second)
	file, err := os.OpenFile(log, os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	defer file.Close()
	var took []time.Duration
	for i := range 10 {
		time.Sleep(time.Duration(i) * 100 * time.Millisecond)
		start := time.Now()
		_, err := file.WriteString(loggen.New(1).At(start).Combined())
		require.NoError(t, err)
		awaitHour(t, reporter, "requests", int64(i+1), 50*time.Millisecond)
		took = append(took, time.Since(start))
	}
	say("with a delay of 2 s and a gather every 0.05 s: median %.2f s, worst %.2f s", median(took).Seconds(), slices.Max(took).Seconds())
}
