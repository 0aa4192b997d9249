package e2e

import (
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/fleet"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/mempool"
)

func retire(t *testing.T, server, host string) outcome {
	return run(t, "", "retire", "--servers", server, "--prefix", "web", host)
}

// awaitRetired waits out the seconds in which a host that was killed may still be alive.
func awaitRetired(t *testing.T, server, host string) {
	testbed.Eventually(t, func() error {
		time.Sleep(500 * time.Millisecond)
		got := retire(t, server, host)
		require.Regexp(t, "is retired|is alive", got.stdout+got.stderr)
		return expect(got.code == 0, "%s", got.stderr)
	})
}

// awaitAbsent waits until a window's trailcount_missing points are some "host reason".
func (s *site) awaitAbsent(a *testbed.Agent, window string, want ...string) (points testbed.Points) {
	s.t.Helper()
	testbed.Eventually(s.t, func() error {
		time.Sleep(200 * time.Millisecond)
		points = s.gather(a)
		got := absences(points, window)
		return expect(len(hour(points)) > 0 && slices.Equal(got, want), "want %q, got %q", want, got)
	})
	return points
}

func (s *site) shortFleet(server string, hosts ...string) (agents []*testbed.Agent) {
	for _, host := range hosts {
		s.past(host)
		agents = append(agents, s.agent(host, server, "--windows", "3s,1h"))
	}
	s.awaitExact(agents...)
	return agents
}

func TestADeadHostIsNamedUntilItIsRetired(t *testing.T) {
	s := newSite(t)
	server := testbed.NewMemcached(t).Addr
	agents := s.shortFleet(server, "a", "b", "c")
	for host, want := range map[string]string{"b": `host "b" is alive`, "nobody": `no host is named "nobody"`} {
		got := retire(t, server, host)
		require.Equal(t, 1, got.code)
		require.Contains(t, got.stderr, want)
	}

	agents[1].Kill()
	agents[2].Stop()
	s.awaitAbsent(agents[0], "1h", "b silent", "c stopped")
	// The field ages out with its window, and the name stays.
	testbed.Eventually(t, func() error {
		time.Sleep(200 * time.Millisecond)
		points := s.gather(agents[0])
		require.Subset(t, absences(points, "3s"), []string{"b silent", "c stopped"})
		require.Positive(t, points.Where("trailcount_missing", "name=b")[0].Int("lag"))
		require.GreaterOrEqual(t, hour(points)[0].Int("missing"), int64(2))
		return expect(points.Where("trailcount", "window=3s")[0].Int("missing") == 0, "they are still missing from the short window")
	})

	awaitRetired(t, server, "c")
	s.awaitAbsent(agents[0], "1h", "b silent")
	awaitRetired(t, server, "b")
	s.awaitExact(agents[0])
	points := s.awaitAbsent(agents[0], "")
	require.EqualValues(t, 1, hour(points)[0].Int("hosts"))
	require.Zero(t, retire(t, server, "b").code, "twice does no harm")

	// One that returns is a member again.
	back := s.agent("b", server, "--windows", "3s,1h")
	s.serve("a", "b")
	s.awaitExact(agents[0], back)
	back.Kill()
	s.awaitAbsent(agents[0], "1h", "b silent")
}

func TestRetiringAndAFlush(t *testing.T) {
	t.Parallel()
	for name, flushFirst := range map[string]bool{"flushed and then retired": true, "retired and then flushed": false} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			m := testbed.NewMemcached(t)
			agents := s.shortFleet(m.Addr, two...)
			agents[1].Kill()
			s.awaitAbsent(agents[0], "1h", "b silent")
			if !flushFirst {
				awaitRetired(t, m.Addr, "b")
				s.awaitExact(agents[0])
			}
			m.Command("flush_all")
			s.during(4, []string{"a"}, agents[:1], nil)
			if flushFirst {
				require.Equal(t, []string{"b silent"}, absences(s.gather(agents[0]), "1h"))
				awaitRetired(t, m.Addr, "b")
			}
			s.awaitExact(agents[0])
			s.awaitAbsent(agents[0], "")

			// The next reporter has only what is in the cache, so it is exact or says that it is not.
			agents[0].Stop()
			next := s.agent("a", m.Addr, "--windows", "3s,1h")
			s.during(4, []string{"a"}, []*testbed.Agent{next}, nil)
			s.awaitAbsent(next, "3s")
		})
	}
}

func TestScalingInNeverPages(t *testing.T) {
	s := newSite(t)
	server := testbed.NewMemcached(t).Addr
	s.past("a")
	s.past("b")
	// The one that leaves is the reporter.
	leaving, staying := s.agent("b", server, "--retire-on-stop", "--delay", "5s"), s.agent("a", server, "--delay", "5s")
	s.awaitExact(leaving, staying)
	s.serve("b")
	leaving.Stop()
	s.during(9, []string{"a"}, []*testbed.Agent{staying}, func(points testbed.Points) {
		require.Empty(t, absences(points, ""))
		for _, p := range points.Where("trailcount") {
			require.Zero(t, p.Int("missing"), "%v", p)
		}
	})
	s.awaitExact(staying)
	require.EqualValues(t, 1, hour(staying.Gather())[0].Int("hosts"))
}

// newService is a Go service that has added 1 to a counter.
func newService(server, host, counter string) (*fleet.Writer, error) {
	w, err := fleet.NewWriter(fleet.Config{Memcached: mempool.Config{Servers: []string{server}}, Prefix: "web", Hostname: host})
	if err != nil {
		return nil, err
	}
	c, err := w.Counter(counter, nil)
	if err == nil {
		c.Add(1)
	}
	return w, err
}

// serviceArg makes the tests' own program run newService, until its stdin ends.
const serviceArg = "service"

func runService(args []string) {
	if _, err := newService(args[0], args[1], args[2]); err != nil {
		log.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func startService(t *testing.T, server, host, counter string) *testbed.Process {
	cmd := exec.Command(os.Args[0], serviceArg, server, host, counter)
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	return testbed.Start(t, cmd)
}

func TestAServiceIsMissingOnlyFromItsOwnCounters(t *testing.T) {
	s := newSite(t)
	m := testbed.NewMemcached(t)
	startService(t, m.Addr, "shop-1", "orders")
	startService(t, m.Addr, "mail-1", "mails")
	crashing := startService(t, m.Addr, "mail-2", "mails")
	s.past("a")
	a := s.agent("a", m.Addr, "--expected-hosts", "100")
	await := func(mailsMissing int64) (points testbed.Points) {
		testbed.Eventually(t, func() error {
			time.Sleep(200 * time.Millisecond)
			points = a.Gather()
			var got []int64
			for _, p := range points.Where("trailcount", "origin=app", "window=1h") {
				got = append(got, p.Int("sum"), p.Int("missing"))
			}
			return expect(slices.Equal(got, []int64{2, mailsMissing, 1, 0}) && hour(points)[0].Int("missing") == 99, "got %v", points)
		})
		return points
	}
	await(0)
	crashing.Kill()
	require.Equal(t, []string{"mail-2 silent"}, absences(await(1), "1h"))
}
