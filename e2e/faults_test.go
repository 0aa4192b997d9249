package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/testbed"
)

// under returns a program that runs the command through another, such as prlimit.
func under(t *testing.T, tool string, args ...string) string {
	path := testbed.WriteFile(t, t.TempDir(), "trailcount", fmt.Sprintf("#!/bin/sh\nexec %s %s %s \"$@\"\n", testbed.Tool(t, tool), strings.Join(args, " "), binary))
	require.NoError(t, os.Chmod(path, 0o755))
	return path
}

func (s *site) flags(host, servers string) []string {
	return []string{"--prefix", "web", "--servers", servers, "--hostname", host, "--log", s.log(host), "--state-file", s.state(host)}
}

// A user namespace lets anyone have a network namespace.
func TestSecondAgentInAnotherNetworkNamespaceWaits(t *testing.T) {
	s := newSite(t)
	server := testbed.NewMemcachedSocket(t).Addr
	first := s.fleet(server, "a")[0]
	second := testbed.NewAgent(t, under(t, "unshare", "--user", "--map-root-user", "--net"), s.flags("a", server)...)
	s.during(10, []string{"a"}, []*testbed.Agent{first, second}, nil)
	require.EqualValues(t, 1, second.Gather().Health("waiting"))
	s.awaitExact(first, second)
	first.Kill()
	s.during(2, []string{"a"}, []*testbed.Agent{second}, nil)
	s.awaitExact(second)
}

func TestARunThatCannotWriteItsStateDoublesNothing(t *testing.T) {
	t.Parallel()
	for name, hadState := range map[string]bool{"the first run": false, "a later run": true} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			server := testbed.NewMemcached(t).Addr
			if s.past("a"); hadState {
				a := s.agent("a", server)
				s.awaitExact(a)
				a.Stop()
			}
			full := testbed.NewAgent(t, under(t, "prlimit", "--fsize=0"), s.flags("a", server)...)
			s.awaitExact(full)
			s.during(2, []string{"a"}, []*testbed.Agent{full}, nil)
			s.awaitExact(full)
			full.Stop()
			require.Contains(t, full.Log.String(), s.state("a"))
			s.serve("a")
			normal := s.agent("a", server)
			s.during(3, []string{"a"}, []*testbed.Agent{normal}, nil)
			s.awaitExact(normal)
		})
	}
}

func TestAReporterThatIsNotReadIsReplaced(t *testing.T) {
	s := newSite(t)
	server := testbed.NewMemcached(t).Addr
	s.past("a")
	s.past("b")
	answers, stdout, err := os.Pipe()
	require.NoError(t, err)
	defer answers.Close()
	cmd := exec.Command(binary, append(s.flags("a", server), "--poll-interval", "1s")...)
	cmd.Stdout = stdout
	_, err = cmd.StdinPipe()
	require.NoError(t, err)
	testbed.Start(t, cmd)
	require.NoError(t, stdout.Close())
	lines := bufio.NewScanner(answers)
	readUntilItReports := func() {
		require.NoError(t, answers.SetReadDeadline(time.Now().Add(testbed.Patience)))
		for !strings.Contains(lines.Text(), "reporter=1i") {
			require.True(t, lines.Scan(), lines.Err())
		}
	}
	readUntilItReports()

	// The first agent goes on counting, so nothing is missing from what the second reports.
	b := s.agent("b", server)
	s.during(2, two, []*testbed.Agent{b}, nil)
	s.awaitExact(b)
}

func TestFleetOnAServerWithNoCompareAndSwap(t *testing.T) {
	s := newSite(t)
	m := testbed.NewMemcached(t, "-C")
	agents := s.fleet(m.Addr, two...)
	// With more writers than the roster has shards, some must change one that is there.
	const services = record.Shards + 1
	for i := range services {
		w, err := newService(m.Addr, fmt.Sprint("app-", i), "jobs")
		require.NoError(t, err)
		t.Cleanup(func() { _ = w.Close() })
	}
	commands := func() int { return m.Stat("cmd_get") + m.Stat("cmd_set") }
	before, began := commands(), time.Now()
	m.Command("flush_all")
	s.during(4, two, agents, nil)
	s.awaitExact(agents...)
	testbed.Eventually(t, func() error {
		time.Sleep(300 * time.Millisecond)
		got := s.gather(agents...).Where("trailcount", "origin=app", "window=1h")
		return expect(len(got) == 1 && got[0].Int("sum") == services && got[0].Int("hosts") == services && got[0].Int("missing") == 0, "got %v", got)
	})
	perSecond := float64(commands()-before) / time.Since(began).Seconds() / (services + 2)
	t.Logf("%.0f keys read or written a second, for each writer", perSecond)
	require.Less(t, perSecond, 100.0)
}

// bufferingNginx returns a function that makes a request, and the path of a log that is flushed every 6 s.
func bufferingNginx(t *testing.T) (request func(), log string) {
	dir, addr := t.TempDir(), testbed.FreeAddr(t)
	conf := testbed.WriteFile(t, dir, "nginx.conf", fmt.Sprintf(`
		daemon off; master_process off; pid nginx.pid; events {}
		http {
		  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
		  access_log access.log combined buffer=64k flush=6s;
		  server { listen %s; return 200 "ok"; }
		}`, addr))
	testbed.Start(t, exec.Command(testbed.Tool(t, "nginx"), "-p", dir, "-c", conf, "-e", "stderr"))
	testbed.AwaitListener(t, "tcp", addr)
	return func() {
		response, err := http.Get("http://" + addr)
		require.NoError(t, err)
		_, _ = io.Copy(io.Discard, response.Body)
		require.NoError(t, response.Body.Close())
	}, dir + "/access.log"
}

func TestLinesThatNginxHoldsBack(t *testing.T) {
	t.Parallel()
	request, log := bufferingNginx(t)
	start := func(prefix, delay string) *testbed.Agent {
		a := testbed.NewAgent(t, binary, "--log", log, "--prefix", prefix, "--windows", "2s,5m", "--delay", delay)
		testbed.Eventually(t, func() error { return expect(a.Gather().Health("files_open") > 0, "the log is not open") })
		return a
	}
	patient, hasty := start("patient", "12s"), start("hasty", "2s")
	var requests int64
	var points testbed.Points
	serving := time.Now().Add(8 * time.Second)
	testbed.Eventually(t, func() error {
		if time.Now().Before(serving) {
			request()
			requests++
		}
		time.Sleep(200 * time.Millisecond)
		points = append(points, patient.Gather().Where("trailcount", "counter=requests")...)
		last := points[len(points)-1]
		return expect(last.Time().After(serving) && last.Int("sum") == requests, "want %d, got %v", requests, last)
	})

	text, err := os.ReadFile(log)
	require.NoError(t, err)
	var stamps []int64
	for line := range strings.Lines(string(text)) {
		stamps = append(stamps, parseNaively(t, line).Time.Unix())
	}
	require.Len(t, stamps, int(requests))
	for _, p := range points {
		from, to := spanOf(t, p)
		inside := slices.DeleteFunc(slices.Clone(stamps), func(stamp int64) bool { return stamp < from || stamp >= to })
		require.True(t, p.Int("sum") == int64(len(inside)) || p.Int("missing") > 0 && p.Int("sum") == 0, "want %d in %v", len(inside), p)
	}
	require.Zero(t, patient.Gather().Health("lines_late"))
	require.Empty(t, patient.Log.String())

	points = hasty.Gather()
	require.Equal(t, requests, points.Where("trailcount", "counter=requests", "window=5m")[0].Int("sum"))
	require.Positive(t, points.Health("lines_late"))
	advice := regexp.MustCompile(`W! .*set delay = "(\d+)s"`).FindStringSubmatch(hasty.Log.String())
	require.NotEmpty(t, advice, hasty.Log.String())
	seconds, _ := strconv.Atoi(advice[1])
	require.Greater(t, seconds, 6)
}
