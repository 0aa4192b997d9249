//go:build bench

package bench

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/influxdata/telegraf/config"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/internal/testbed/loggen"
	"github.com/trailcount/trailcount/plugins/inputs/trailcount"
)

var soakMinutes = flag.Int64("minutes", 30, "how long TestSoak runs")

// One agent is a process, whose memory can be seen. The other runs in here, for
// its goroutines, and reports. The windows are short, so that pages come and go.
func TestSoak(t *testing.T) {
	servers := []*testbed.Memcached{testbed.NewMemcached(t), testbed.NewMemcached(t)}
	dir := t.TempDir()
	logs := []string{testbed.WriteFile(t, dir, "a.log", ""), testbed.WriteFile(t, dir, "b.log", "")}
	rules := testbed.WriteFile(t, dir, "rotate.conf", fmt.Sprintf("rotate 3\ncompress\n%s {\ncreate\ndelaycompress\n}\n%s {\ncopytruncate\n}\n", logs[0], logs[1]))

	plugin := trailcount.New()
	plugin.Servers, plugin.Hostname, plugin.StateFile = []string{servers[0].Addr, servers[1].Addr}, "b", filepath.Join(dir, "b.db")
	plugin.Windows, plugin.Report = []config.Duration{config.Duration(time.Minute), config.Duration(5 * time.Minute)}, "always"
	plugin.AccessLogs = []trailcount.AccessLog{{Files: logs[1:], Tags: []string{"vhost", "code"}}}
	require.NoError(t, plugin.Init())
	inside, err := agent.Start(plugin.Settings(), func(string) {})
	require.NoError(t, err)
	defer inside.Stop()
	process := testbed.NewAgent(t, binary, "--servers", servers[0].Addr+","+servers[1].Addr, "--hostname", "a", "--state-file", filepath.Join(dir, "a.db"),
		"--windows", "1m,5m", "--report", "always", "--log", logs[0], "--tags", "vhost,code")

	lines, served, exact, incomplete := loggen.New(1), map[int64]int64{}, 0, 0
	verify := func(end, length, sum int64, missing bool) {
		for second := end - length; second < end; second++ {
			sum -= served[second]
		}
		if missing {
			require.LessOrEqual(t, sum, int64(0))
			incomplete++
			return
		}
		require.Zero(t, sum, "at %d", end)
		exact++
	}
	start := time.Now().Unix() + 2
	for s := range *soakMinutes*60 + 1 {
		time.Sleep(time.Until(time.Unix(start+s, 1e8)))
		for _, log := range logs {
			var text []byte
			now := time.Now()
			for range 1000 {
				r := lines.At(now)
				text, served[now.Unix()] = append(text, r.VhostCombined()...), served[now.Unix()]+r.Size
			}
			file, err := os.OpenFile(log, os.O_WRONLY|os.O_APPEND, 0)
			require.NoError(t, err)
			_, err = file.Write(text)
			require.NoError(t, cmp.Or(err, file.Close()))
		}
		if s%20 == 7 {
			testbed.Run(t, "logrotate", "-f", "-s", filepath.Join(dir, "rotate.state"), rules)
		}
		for i, m := range servers { // each in turn, and then both
			if turn := s / 60 % 3; s%60 == 27 && (turn == int64(i) || turn == 2) {
				m.Restart()
			}
		}
		if s%5 != 0 {
			continue
		}
		points := process.Gather()
		for _, p := range points.Where("trailcount", "counter=bytes", "window=5m") {
			verify(p.Time().Unix(), 300, p.Int("sum"), p.Int("missing") > 0)
		}
		for _, total := range inside.Gather(time.Now()).Fleet.Totals {
			if total.Series == "bytes" {
				verify(total.End, int64(total.Window), total.Sum(), total.Missing > 0)
			}
		}
		if s%300 == 0 {
			descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", process.Cmd.Process.Pid))
			state, err := os.Stat(filepath.Join(dir, "a.db"))
			require.NoError(t, err)
			say("minute %2d: %.1f MB, %d goroutines, %d descriptors, %d connections, state file %d kB",
				s/60, megabytes(process.Process, "VmRSS"), runtime.NumGoroutine(), len(descriptors), points.Health("connections"), state.Size()/1024)
		}
	}
	say("%d totals were complete and exact; %d said that they were not", exact, incomplete)
	require.Greater(t, exact, 9*incomplete)
}
