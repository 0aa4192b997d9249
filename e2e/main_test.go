// Package e2e tests the command as users run it: real processes, with real
// memcached, Telegraf, InfluxDB, nginx and logrotate on loopback.
package e2e

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

// binary is the command, with the race detector if the tests have it.
var binary string

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == serviceArg {
		runService(os.Args[2:])
		return
	}
	dir, err := os.MkdirTemp("", "e2e")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // it is only litter
	var flags []string
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		flags = []string{"-race"}
	}
	if binary, err = testbed.Build(dir, flags...); err != nil {
		log.Panic(err)
	}
	m.Run()
}

type outcome struct {
	stdout, stderr string
	code           int
}

// run runs the command to its end, with a state folder of its own and the
// variable that the manual's Kubernetes example needs.
func run(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.Command(binary, args...)
	cmd.Env = append(os.Environ(), "XDG_STATE_HOME="+t.TempDir(), "GORACE=atexit_sleep_ms=0", "NODE_NAME=node-1")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	_ = cmd.Run() // the exit code says how it went
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func addresses(servers ...*testbed.Memcached) string {
	var list []string
	for _, m := range servers {
		list = append(list, m.Addr)
	}
	return strings.Join(list, ",")
}

// site is some web servers' logs, and the oracle's list of what is in them.
type site struct {
	t      *testing.T
	dir    string
	lines  loggen.Generator
	events []event
}

// event counts at its stamp or, if the second ended before it was written, then.
type event struct {
	loggen.Request
	written int64
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return &site{t: t, dir: t.TempDir(), lines: loggen.New(1)}
}

func (s *site) log(host string) string   { return filepath.Join(s.dir, host+".log") }
func (s *site) state(host string) string { return filepath.Join(s.dir, host+".db") }

func (s *site) append(host string, times ...time.Time) {
	file, err := os.OpenFile(s.log(host), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	require.NoError(s.t, err)
	defer file.Close()
	for _, at := range times {
		r := s.lines.At(at)
		_, err := file.WriteString(r.VhostCombined())
		require.NoError(s.t, err)
		e := event{r, at.Unix()}
		if time.Since(at) < time.Minute {
			e.written = time.Now().Unix()
		}
		s.events = append(s.events, e)
	}
}

// past gives a host lines all over the last 50 minutes.
func (s *site) past(host string) {
	for ago := 50 * time.Minute; ago > 2*time.Minute; ago -= 20 * time.Second {
		s.append(host, time.Now().Add(-ago))
	}
}

func (s *site) serve(hosts ...string) {
	for _, host := range hosts {
		s.append(host, time.Now(), time.Now())
	}
}

func (s *site) agent(host, servers string, more ...string) *testbed.Agent {
	args := []string{"--prefix", "web", "--hostname", host, "--log", s.log(host), "--state-file", s.state(host)}
	if servers != "" {
		args = append(args, "--servers", servers)
	}
	a := testbed.NewAgent(s.t, binary, append(args, more...)...)
	testbed.Eventually(s.t, func() error { return expect(a.Gather().Health("files_open") > 0, "%s has not opened its log", host) })
	return a
}

// fleet starts a host for each name, each with a past, and waits until they add up.
func (s *site) fleet(servers string, hosts ...string) (agents []*testbed.Agent) {
	for _, host := range hosts {
		s.past(host)
		a := s.agent(host, servers)
		// Until it has joined, nobody can know of its past.
		testbed.Eventually(s.t, func() error {
			return expect(servers == "" || a.Gather().Health("servers_up") > 0, "%s has not joined", host)
		})
		agents = append(agents, a)
	}
	s.awaitExact(agents...)
	return agents
}

// gather returns the agents' points, after checking those of the fleet's bytes:
// none is too high, and no complete one is too low.
func (s *site) gather(agents ...*testbed.Agent) (points testbed.Points) {
	s.t.Helper()
	for _, a := range agents {
		points = append(points, a.Gather()...)
	}
	for _, p := range points.Where("trailcount", "origin=log", "counter=bytes") {
		length, err := time.ParseDuration(p.Tags()["window"])
		require.NoError(s.t, err)
		from, to := p.Time().Add(-length).Unix(), p.Time().Unix()
		var least, most int64
		for _, e := range s.events {
			if e.Time.Unix() >= from && e.written < to {
				least += e.Size
			}
			if e.written >= from && e.Time.Unix() < to {
				most += e.Size
			}
		}
		require.LessOrEqual(s.t, p.Int("sum"), most, "too high: %v", p)
		if p.Int("missing") == 0 {
			require.GreaterOrEqual(s.t, p.Int("sum"), least, "silently low: %v", p)
		}
	}
	return points
}

func hour(points testbed.Points) testbed.Points {
	return points.Where("trailcount", "origin=log", "counter=bytes", "window=1h")
}

func (s *site) total() (bytes int64) {
	for _, e := range s.events {
		bytes += e.Size
	}
	return bytes
}

// awaitExact waits for one agent to report all that was ever served, as complete.
func (s *site) awaitExact(agents ...*testbed.Agent) {
	s.t.Helper()
	testbed.Eventually(s.t, func() error {
		time.Sleep(200 * time.Millisecond)
		got := hour(s.gather(agents...))
		return expect(len(got) == 1 && got[0].Int("missing") == 0 && got[0].Int("sum") == s.total(), "want %d, got %v", s.total(), got)
	})
}

// during serves and gathers for some seconds.
func (s *site) during(seconds int, hosts []string, agents []*testbed.Agent, look func(testbed.Points)) {
	s.t.Helper()
	for end := time.Now().Add(time.Duration(seconds) * time.Second); time.Now().Before(end); time.Sleep(300 * time.Millisecond) {
		s.serve(hosts...)
		if points := s.gather(agents...); look != nil {
			look(points)
		}
	}
}

func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
