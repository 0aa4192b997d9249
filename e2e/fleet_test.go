package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/fleet"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/mempool"
)

var two = []string{"a", "b"}

func TestOneServerOfTwoIsKilledOrHangs(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "hangs": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			first, second := testbed.NewMemcached(t), testbed.NewMemcached(t)
			// The timeout and the delay leave room for a busy machine, and the fault outlasts both.
			start := func(host string, servers ...*testbed.Memcached) *testbed.Agent {
				s.past(host)
				return testbed.NewAgent(t, binary, "--config", testbed.WriteFile(t, s.dir, host+".conf", fmt.Sprintf(`
					[[inputs.trailcount]]
					  servers = [%q, %q]
					  hostname = %q
					  state_file = %q
					  timeout = "3s"
					  delay = "8s"
					[[inputs.trailcount.access_log]]
					  files = [%q]`, servers[0].Addr, servers[1].Addr, host, s.state(host), s.log(host))))
			}
			agents := []*testbed.Agent{start("a", first, second), start("b", second, first)}
			s.awaitExact(agents...)
			first.Signal(signal)
			s.during(14, two, agents, func(points testbed.Points) {
				require.Len(t, hour(points), 1, "no gap")
				require.Zero(t, hour(points)[0].Int("missing"))
			})
			s.awaitExact(agents...)
			require.EqualValues(t, 1, agents[0].Gather().Health("servers_up"))
			agents[1].Stop()
		})
	}
}

func TestWritersRestoreWhatTheCacheForgets(t *testing.T) {
	s := newSite(t)
	servers := []*testbed.Memcached{testbed.NewMemcached(t, "-m", "4"), testbed.NewMemcached(t, "-m", "4")}
	agents := s.fleet(addresses(servers...), two...)
	evict := func(m *testbed.Memcached) {
		for i, before := 0, m.Stat("evictions"); m.Stat("evictions") < before+20_000; i++ {
			var sets strings.Builder
			for j := range 5000 {
				size := 120 + j%4*40 // as our pages
				fmt.Fprintf(&sets, "set other_%d_%d 0 0 %d noreply\r\n%s\r\n", i, j, size, strings.Repeat("x", size))
			}
			m.Command(sets.String() + "version")
		}
	}
	for _, forget := range []func(*testbed.Memcached){func(m *testbed.Memcached) { m.Command("flush_all") }, evict, (*testbed.Memcached).Restart} {
		for _, m := range servers {
			forget(m)
		}
		s.during(3, two, agents, nil)
		s.awaitExact(agents...)
		// A reader that starts now has only what is in the cache.
		testbed.Eventually(t, func() error {
			for _, c := range look(t, "--servers", addresses(servers...), "--prefix", "web").Counters {
				if w := c.Windows[1]; c.Name == "bytes" && w.Missing == 0 && w.Sum == s.total() {
					return nil
				}
			}
			return expect(false, "the hour is not back")
		})
	}
}

// lossyProxy passes every command on, and hangs up in place of every third reply to a write.
func lossyProxy(t *testing.T, server string, losing *atomic.Bool, lost *atomic.Int64) string {
	listener, err := net.Listen("tcp", testbed.FreeAddr(t))
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	var writes atomic.Int64
	relay := func(client net.Conn) {
		defer client.Close() //nolint:errcheck // hanging up is the point
		upstream, err := net.Dial("tcp", server)
		if err != nil {
			return
		}
		defer upstream.Close() //nolint:errcheck // as above
		go func() { _, _ = io.Copy(upstream, client) }()
		for replies := bufio.NewReader(upstream); ; {
			line, err := replies.ReadString('\n')
			if line == "STORED\r\n" && losing.Load() && writes.Add(1)%3 == 0 {
				lost.Add(1)
				return
			}
			if _, writeErr := io.WriteString(client, line); err != nil || writeErr != nil {
				return
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return listener.Addr().String()
}

func TestLostRepliesDoubleNothing(t *testing.T) {
	s := newSite(t)
	var losing atomic.Bool
	var lost atomic.Int64
	agents := s.fleet(lossyProxy(t, testbed.NewMemcached(t).Addr, &losing, &lost), two...)
	losing.Store(true)
	s.during(5, two, agents, nil)
	losing.Store(false)
	s.awaitExact(agents...)
	require.Positive(t, lost.Load())
}

func TestReporterIsKilled(t *testing.T) {
	s := newSite(t)
	server := testbed.NewMemcached(t).Addr
	agents := s.fleet(server, two...)
	var before testbed.Points
	testbed.Eventually(t, func() error {
		before = hour(s.gather(agents[0]))
		return expect(len(before) == 1, "the oldest agent does not report")
	})
	agents[0].Kill()
	killed := time.Now()
	testbed.Eventually(t, func() error {
		after := hour(s.gather(agents[1]))
		if len(after) == 0 {
			return expect(false, "nobody reports")
		}
		require.Equal(t, before[0].Tags(), after[0].Tags())
		// A first gather may run out of time for the dead host's pages, and then says that it is missing.
		return expect(after[0].Int("sum") == s.total() && after[0].Int("hosts") == 1 && after[0].Int("missing") == 1, "want %d, got %v", s.total(), after)
	})
	t.Logf("taken over after %v", time.Since(killed))
	s.during(2, two, agents[1:], nil)
	s.awaitExact(s.agent("a", server), agents[1])
}

func TestStateFileIsDeletedClonedOrDamaged(t *testing.T) {
	s := newSite(t)
	server := testbed.NewMemcached(t).Addr
	s.fleet(server, "a")[0].Stop()
	testbed.Run(t, "cp", s.state("a"), s.state("clone"))
	testbed.Run(t, "cp", s.log("a"), s.log("clone"))
	require.NoError(t, os.Remove(s.state("a")))
	agents := []*testbed.Agent{s.agent("a", server), s.agent("clone", server)}
	awaitSum := func() {
		s.serve("a", "clone")
		testbed.Eventually(t, func() error {
			got := hour(s.gather(agents...))
			return expect(len(got) == 1 && got[0].Int("sum") == s.total() && got[0].Int("hosts") == 2, "want %d, got %v", s.total(), got)
		})
	}
	awaitSum()

	agents[0].Stop()
	testbed.WriteFile(t, s.dir, "a.db", strings.Repeat("damage", 10_000))
	agents[0] = s.agent("a", server)
	awaitSum()
	require.Contains(t, agents[0].Log.String(), "set aside")
	require.FileExists(t, s.state("a")+".damaged")
}

func TestUnwritableStateFile(t *testing.T) {
	s := newSite(t)
	s.past("a")
	a := s.agent("a", "", "--state-file", s.log("a")+"/state.db")
	s.awaitExact(a)
	require.Contains(t, a.Log.String(), "running without it")
}

func TestSecondAgentOnALogWaitsAndTakesOver(t *testing.T) {
	s := newSite(t)
	server := testbed.NewMemcached(t).Addr
	first := s.fleet(server, "a")[0]
	second := testbed.NewAgent(t, binary, first.Args[1:]...)
	s.during(3, []string{"a"}, []*testbed.Agent{first, second}, nil)
	require.EqualValues(t, 1, second.Gather().Health("waiting"))
	s.awaitExact(first, second)
	first.Kill()
	s.during(2, []string{"a"}, []*testbed.Agent{second}, nil)
	s.awaitExact(second)
}

func TestUnreadableLogIsNotZero(t *testing.T) {
	s := newSite(t)
	a := testbed.NewAgent(t, binary, "--log", s.log("a"), "--prefix", "web")
	s.during(2, nil, []*testbed.Agent{a}, func(points testbed.Points) {
		require.Empty(t, points.Where("trailcount_host"))
		for _, p := range points.Where("trailcount") {
			require.EqualValues(t, 1, p.Int("missing"))
		}
	})
	require.EqualValues(t, 1, a.Gather().Health("files_unreadable"))
	require.Contains(t, a.Log.String(), s.log("a"))
	s.serve("a")
	s.awaitExact(a)
}

func TestLinesThatAWrongFormatRejectedStayMissing(t *testing.T) {
	s := newSite(t)
	s.past("a")
	wrong := s.agent("a", "", "--log-format", "json")
	s.during(1, []string{"a"}, []*testbed.Agent{wrong}, nil)
	wrong.Stop()
	s.during(4, []string{"a"}, []*testbed.Agent{s.agent("a", "")}, func(points testbed.Points) {
		require.EqualValues(t, 1, hour(points)[0].Int("missing"))
	})
}

func TestHundredWritersJoinAtOnce(t *testing.T) {
	t.Parallel()
	server := testbed.NewMemcached(t).Addr
	var joining sync.WaitGroup
	for i := range 100 {
		joining.Go(func() {
			w, err := fleet.NewWriter(fleet.Config{Memcached: mempool.Config{Servers: []string{server}}, Hostname: fmt.Sprint("app-", i)})
			require.NoError(t, err)
			t.Cleanup(func() { _ = w.Close() })
			c, err := w.Counter("jobs", map[string]string{"queue": fmt.Sprint(i % 10)})
			require.NoError(t, err)
			c.Add(int64(i + 1))
		})
	}
	joining.Wait()
	a := testbed.NewAgent(t, binary, "--servers", server, "--expected-hosts", "102", "--max-series", "4")
	testbed.Eventually(t, func() error {
		points := a.Gather()
		total, by := points.Where("trailcount", "origin=app", "window=1h"), points.Where("trailcount_by", "window=1h")
		var sum int64
		for _, p := range by {
			sum += p.Int("sum")
		}
		return expect(len(total) == 1 && total[0].Int("sum") == 5050 && total[0].Int("hosts") == 100 && total[0].Int("missing") == 2 &&
			sum == 5050 && len(by) == 5 && len(by.Where("trailcount_by", "queue=other")) == 1, "got %v", points)
	})
}
