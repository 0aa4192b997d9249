package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/mempool"
)

// saslBlock is the options of a block on a server that asks for a password.
func saslBlock(server, protocol, password string) string {
	return fmt.Sprintf("[[inputs.trailcount]]\nprefix = 'web'\nservers = [%q]\nprotocol = %q\nusername = 'app'\npassword = %q\n", server, protocol, password)
}

// awaitExactInCache waits until a reader that starts now gets all that was served.
func (s *site) awaitExactInCache(flags ...string) {
	s.t.Helper()
	testbed.Eventually(s.t, func() error {
		counters := look(s.t, flags...).Counters
		for _, c := range counters {
			if w := c.Windows[1]; c.Name == "bytes" && w.Missing == 0 && w.Sum == s.total() {
				return nil
			}
		}
		return expect(false, "want %d, got %v", s.total(), counters)
	})
}

func TestFleetOnABinaryOnlyServer(t *testing.T) {
	s := newSite(t)
	m := testbed.NewMemcached(t, "-B", "binary")
	var agents []*testbed.Agent
	for _, host := range two {
		s.past(host)
		agents = append(agents, s.agent(host, m.Addr, "--protocol", "binary"))
	}
	s.awaitExact(agents...)
	m.Restart()
	s.during(3, two, agents, nil)
	s.awaitExact(agents...)
	s.awaitExactInCache("--servers", m.Addr, "--prefix", "web", "--protocol", "Binary")
	testbed.Eventually(t, func() error {
		n := agents[0].Gather().Health("connections")
		return expect(n == 5, "%d connections", n)
	})
}

func TestFleetAndKeysWithSASL(t *testing.T) {
	s := newSite(t)
	m := testbed.NewMemcachedSASL(t, "plain", "app", "s3cret")
	block := saslBlock(m.Addr, "binary", "s3cret")
	var agents []*testbed.Agent
	for _, host := range two {
		s.past(host)
		text := block + fmt.Sprintf("hostname = %q\nstate_file = %q\n[[inputs.trailcount.access_log]]\nfiles = [%q]\n[[inputs.trailcount.bucket]]\nkeys = ['orders']\nlayout = 'per_second'\n",
			host, s.state(host), s.log(host))
		agents = append(agents, testbed.NewAgent(t, binary, "--config", testbed.WriteFile(t, s.dir, host+".conf", text)))
	}
	s.awaitExact(agents...)
	m.Restart()
	s.during(3, two, agents, nil)
	s.awaitExact(agents...)
	s.awaitExactInCache("--config", testbed.WriteFile(t, s.dir, "show.conf", block))

	pool, err := mempool.New(mempool.Config{Servers: []string{m.Addr}, Timeout: testbed.Patience, Protocol: mempool.Binary, Username: "app", Password: "s3cret"})
	require.NoError(t, err)
	defer pool.Close()
	_, err = pool.Bucket("web").Increment(t.Context(), fmt.Sprint("orders_", time.Now().Unix()+2), 42)
	require.NoError(t, err)
	testbed.Eventually(t, func() error {
		got := s.gather(agents...).Where("trailcount", "counter=orders", "window=1h")
		return expect(len(got) == 1 && got[0].Int("sum") == 42, "got %v", got)
	})
	for _, a := range agents {
		require.NotContains(t, a.Log.String(), "s3cret")
	}
}

func TestWrongPasswordOrProtocolNamesTheFix(t *testing.T) {
	t.Parallel()
	sasl, text := testbed.NewMemcachedSASL(t, "plain", "app", "s3cret").Addr, testbed.NewMemcached(t, "-B", "ascii").Addr
	for want, block := range map[string]string{
		"wrong username or password": saslBlock(sasl, "binary", "s3cret2"),
		`set protocol = "binary"`:    saslBlock(sasl, "text", "s3cret"),
		`set protocol = "text"`:      saslBlock(text, "binary", "s3cret"),
	} {
		conf := testbed.WriteFile(t, t.TempDir(), "trailcount.conf", block+"timeout = '20s'\n")
		checked, ran := run(t, "", "check", "--config", conf), run(t, "\n", "--config", conf)
		require.Equal(t, 1, checked.code)
		require.Regexp(t, "FAIL .*"+want, checked.stdout)
		require.Zero(t, ran.code)
		require.Regexp(t, "W! .*"+want, ran.stderr)
		require.NotContains(t, fmt.Sprint(checked, ran), "s3cret")
	}
}

func TestBadServerOptionsAreRefusedAtStart(t *testing.T) {
	t.Parallel()
	const alone = "to count this host alone, leave out --servers"
	server := testbed.FreeAddr(t)
	file := func(servers string) string {
		return testbed.WriteFile(t, t.TempDir(), "trailcount.conf", "[[inputs.trailcount]]\nservers = "+servers)
	}
	for _, c := range []struct {
		want string
		args []string
	}{
		{alone, []string{"--servers", ""}},
		{alone, []string{"--servers", " , "}},
		{alone, []string{"--servers", "\t"}},
		{alone, []string{"check", "--servers="}},
		{alone, []string{"show", "--servers", ","}},
		{alone, []string{"--config", file(`[""]`)}},
		{alone, []string{"--config", file(`["${NOT_SET}"]`)}},
		{`protocol: "udp" is neither text nor binary`, []string{"--servers", server, "--protocol", "udp"}},
		{`"orders_*" is a pattern, and only the text protocol`, []string{"--servers", server, "--protocol", "binary", "--key", "orders_*"}},
	} {
		got := run(t, "\n", c.args...)
		require.Equal(t, outcome{stderr: got.stderr, code: 1}, got, "%q", c.args)
		require.Contains(t, got.stderr, c.want, "%q", c.args)
	}
}

func runCheck(t *testing.T, server string, more ...string) outcome {
	return run(t, "", append([]string{"check", "--prefix", "web", "--servers", server, "--state-file", filepath.Join(t.TempDir(), "state.db")}, more...)...)
}

var unfitServers = map[string][]string{
	"FAIL .*without -C":                   {"-C"},
	`FAIL .*(-I 1m|\(-I\))`:               {"-I", "512k"},
	`FAIL .*\(-m\), or .*(without|no) -M`: {"-M", "-m", "2"},
}

func TestCheckFailsUnfitServersWithoutWriting(t *testing.T) {
	t.Parallel()
	for want, args := range unfitServers {
		m := testbed.NewMemcached(t, args...)
		if args[0] == "-M" {
			require.Zero(t, runCheck(t, m.Addr).code, "it has room yet")
			m.Fill(1000)
		}
		writes := m.Stat("cmd_set")
		for _, protocol := range []string{"text", "binary"} {
			got := runCheck(t, m.Addr, "--protocol", protocol)
			require.Equal(t, 1, got.code, got.stdout)
			require.Regexp(t, want, got.stdout)
			require.Contains(t, got.stderr, "failures: 1,")
		}
		require.Equal(t, writes, m.Stat("cmd_set"))
	}
}

func TestCheckTriesAProxy(t *testing.T) {
	t.Parallel()
	proxy := testbed.NewTwemproxy(t)
	// On a busy machine, the proxy's own timeout can fail a run.
	await := func(want, server string, more ...string) {
		testbed.Eventually(t, func() error {
			got := runCheck(t, server, more...).stdout
			return expect(regexp.MustCompile(want).MatchString(got), "want %s, got %s", want, got)
		})
	}
	await("(?s)the largest page work.*failures: 0", proxy.Keys)
	deleted := 0
	for _, shard := range proxy.Shards {
		deleted += shard.Stat("delete_hits")
		testbed.Eventually(t, func() error { return expect(shard.Stat("curr_items") == 0, "a trial key is left") })
	}
	require.Positive(t, deleted)
	await("FAIL .*list the keys by name", proxy.Keys, "--key", "*")
	proxy.Shards[0].Kill()
	proxy.Shards[1].Kill()
	await("FAIL .*cannot reach one of its shards", proxy.Keys)

	for want, args := range unfitServers {
		proxy := testbed.NewTwemproxy(t, args...)
		if args[0] == "-M" {
			for _, shard := range proxy.Shards {
				shard.Fill(1000)
				shard.Fill(600_000) // memcached grants each size of item a first slab, even past its limit
			}
		}
		await(want, proxy.Keys)
	}
}

func TestFleetBehindTwemproxyOutlivesAShard(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "hangs": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			proxy := testbed.NewTwemproxy(t)
			agents := s.fleet(proxy.Records, two...)
			for _, shard := range proxy.Shards {
				require.Positive(t, shard.Stat("curr_items"))
			}
			proxy.Shards[1].Signal(signal)
			s.during(5, two, agents, nil)
			s.awaitExact(agents...)
			s.awaitExactInCache("--servers", proxy.Records, "--prefix", "web")
		})
	}
}

func TestKeysBehindTwemproxyCountNothingTwiceAfterAShardWasAway(t *testing.T) {
	t.Parallel()
	proxy := testbed.NewTwemproxy(t)
	pool, err := mempool.New(mempool.Config{Servers: []string{proxy.Keys}, Timeout: testbed.Patience})
	require.NoError(t, err)
	defer pool.Close()
	order := func(n uint64) {
		testbed.Eventually(t, func() error { // the proxy fails a call only while it cannot reach the shard
			_, err := pool.Bucket("SHOP").Increment(t.Context(), "orders", n)
			return err
		})
	}
	order(1_000_000)
	var home *testbed.Memcached
	for _, shard := range proxy.Shards {
		if shard.Stat("curr_items") == 1 {
			home = shard
		}
	}
	a := testbed.NewAgent(t, binary, "--servers", proxy.Keys, "--prefix", "SHOP", "--key", "orders")
	awaitKey(t, "orders", 0, a)
	order(7)
	awaitKey(t, "orders", 7, a)

	home.Signal(syscall.SIGSTOP)
	testbed.Eventually(t, func() error {
		got := a.Gather().Where("trailcount", "counter=orders", "window=1h")
		complete := slices.ContainsFunc(got, func(p testbed.Point) bool { return p.Int("missing") == 0 })
		return expect(!complete && strings.Contains(a.Log.String(), "cannot reach one of its shards"), "got %v", got)
	})
	home.Signal(syscall.SIGCONT)
	order(5)
	awaitKey(t, "orders", 12, a)
}
