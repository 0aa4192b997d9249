package e2e

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	datadog "github.com/DataDog/datadog-go/v5/statsd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// listeningAgent starts an agent, and waits until its socket is open.
func listeningAgent(t *testing.T, args ...string) *testbed.Agent {
	a := testbed.NewAgent(t, binary, args...)
	awaitHealth(t, a, "sockets_open", 1)
	return a
}

func awaitHealth(t *testing.T, a *testbed.Agent, field string, want int64) {
	t.Helper()
	testbed.Eventually(t, func() error {
		got := a.Gather().Health(field)
		return expect(got == want, "%s is %d, and not %d", field, got, want)
	})
}

// sendTo sends each text as a datagram to an address such as udp://127.0.0.1:8125.
func sendTo(t *testing.T, address string, texts ...string) {
	network, place, _ := strings.Cut(address, "://")
	conn, err := net.Dial(network, place)
	require.NoError(t, err)
	for _, text := range texts {
		_, err := conn.Write([]byte(text))
		require.NoError(t, err)
	}
	require.NoError(t, conn.Close())
}

// awaitTotal waits for the fleet's point of a counter, and returns all of that gather's points.
func awaitTotal(t *testing.T, a *testbed.Agent, counter, window string, sum, missing int64) (points testbed.Points) {
	t.Helper()
	testbed.Eventually(t, func() error {
		time.Sleep(100 * time.Millisecond)
		points = a.Gather()
		got := points.Where("trailcount", "counter="+counter, "window="+window)
		right := len(got) == 1 && got[0].Int("sum") == sum && got[0].Int("missing") == missing
		return expect(right, "want %s in %s to be %d with missing=%d, got %v", counter, window, sum, missing, got)
	})
	return points
}

func TestDataDogClientOverUDPAndAUnixSocket(t *testing.T) {
	t.Parallel()
	server, port, path := testbed.NewMemcached(t).Addr, testbed.FreeAddr(t), filepath.Join(t.TempDir(), "s")
	a := testbed.NewAgent(t, binary, "--servers", server, "--statsd", "udp://"+port, "--statsd", "unixgram://"+path, "--statsd-tags", "endpoint")
	awaitHealth(t, a, "sockets_open", 2)
	for _, address := range []string{port, "unixgram://" + path} {
		// Aggregation makes the client pack a timer's values into one line.
		client, err := datadog.New(address, datadog.WithExtendedClientSideAggregation(), datadog.WithoutTelemetry(),
			datadog.WithContainerID("0123abcd"), datadog.WithWriteTimeout(testbed.Patience))
		require.NoError(t, err)
		tags := []string{"endpoint:/pay", "secret:x"}
		for ms := 1; ms <= 100; ms++ {
			require.NoError(t, client.Count("shop.orders", 3, tags, 1))
			require.NoError(t, client.Distribution("shop.pay", float64(ms), tags, 1))
		}
		require.NoError(t, client.Gauge("shop.queue", 7, nil, 1))
		require.NoError(t, client.SimpleEvent("deploy", "two\nlines"))
		require.NoError(t, client.Close())
	}

	awaitTotal(t, a, "shop.orders", "1h", 600, 0)
	testbed.Eventually(t, func() error {
		got := a.Gather().Where("trailcount_latency_by", "counter=shop.pay", "endpoint=/pay", "origin=app", "window=1m")
		return expect(len(got) == 1 && got[0].Int("count") == 200 && got[0].Int("missing") == 0, "got %v", got)
	})
	points := a.Gather()
	assert.InEpsilon(t, 99, points.Where("trailcount_latency", "counter=shop.pay", "window=1m")[0].Fields()["p99_ms"], 0.01)
	assert.NotContains(t, fmt.Sprint(points), "secret")
	assert.Equal(t, []int64{0, 4}, []int64{points.Health("statsd_refused"), points.Health("statsd_skipped")})

	shown := run(t, "", "show", "--servers", server, "--where", "counter=shop.orders", "--where", "endpoint=/pay")
	assert.Regexp(t, `shop\.orders.* 600`, shown.stdout, shown.stderr)
}

// The reporter is the oldest agent, which during an upgrade is of an earlier release.
func TestStoppedListenerIsMissingToEveryReporter(t *testing.T) {
	t.Parallel()
	server, address := testbed.NewMemcached(t).Addr, "udp://"+testbed.FreeAddr(t)
	fleet := []string{"--servers", server, "--windows", "4s,1h"}
	reporting := append([]string{"--report", "always"}, fleet...)
	reporters := []*testbed.Agent{
		testbed.NewAgent(t, binary, reporting...),
		testbed.NewAgent(t, testbed.Release020.Command(t), reporting...),
	}
	awaitAll := func(window string, sum, missing int64) {
		t.Helper()
		for _, reporter := range reporters {
			awaitTotal(t, reporter, "orders", window, sum, missing)
		}
	}
	listening := append([]string{"--hostname", "a", "--statsd", address, "--report", "never"}, fleet...)
	listener := listeningAgent(t, listening...)
	sendTo(t, address, "orders:5|c")
	awaitAll("1h", 5, 0)

	listener.Stop()
	awaitAll("1h", 5, 1)
	testbed.Eventually(t, func() error {
		named := absences(reporters[0].Gather(), "4s")
		return expect(len(named) == 1 && strings.Contains(named[0], "stopped"), "got %v", named)
	})

	// With a new state file, it finds its last run in memcached. The time in between stays lost.
	listener = listeningAgent(t, listening...)
	sendTo(t, address, "orders:2|c")
	awaitAll("1h", 7, 1)
	awaitAll("4s", 0, 0)

	listener.Kill()
	testbed.Eventually(t, func() error {
		got := run(t, "", "retire", "--servers", server, "a")
		return expect(got.code == 0, "%s", got.stderr)
	})
	testbed.Eventually(t, func() error {
		named := absences(reporters[0].Gather(), "4s")
		return expect(len(named) == 0, "got %v", named)
	})
}

func TestDatagramsThatTheKernelDropsAreMarked(t *testing.T) {
	t.Parallel()
	address := "udp://" + testbed.FreeAddr(t)
	a := listeningAgent(t, "--statsd", address, "--windows", "3s,1h")
	sendTo(t, address, "orders:1|c")
	awaitTotal(t, a, "orders", "1h", 1, 0)

	const sent = 1000
	a.Signal(syscall.SIGSTOP)
	for range sent {
		sendTo(t, address, "orders:1|c|#padding:"+strings.Repeat("x", 60_000))
	}
	a.Signal(syscall.SIGCONT)
	var dropped int64
	testbed.Eventually(t, func() error {
		dropped = a.Gather().Health("datagrams_dropped")
		return expect(dropped > 0, "nothing was dropped")
	})
	awaitTotal(t, a, "orders", "1h", 1+sent-dropped, 1)
	awaitTotal(t, a, "orders", "3s", 0, 0)
	assert.Contains(t, a.Log.String(), "net.core.rmem_max")
}

func TestPortInUseIsNamedAndTriedAgain(t *testing.T) {
	s := newSite(t)
	port := testbed.FreeAddr(t)
	stranger, err := net.ListenPacket("udp", port)
	require.NoError(t, err)
	checked := run(t, "", "check", "--statsd", "udp://"+port)
	assert.Regexp(t, "FAIL +StatsD at udp://"+port+".*stop that program", checked.stdout)

	s.past("a")
	a := s.agent("a", "", "--statsd", "udp://"+port, "--windows", "3s,1h")
	s.awaitExact(a)
	assert.Contains(t, a.Log.String(), "cannot listen at udp://"+port)
	assert.Contains(t, fmt.Sprint(absences(a.Gather(), "3s")), "unreadable")

	require.NoError(t, stranger.Close())
	awaitHealth(t, a, "sockets_open", 1)
	sendTo(t, "udp://"+port, "orders:1|c")
	awaitTotal(t, a, "orders", "1h", 1, 1)
	awaitTotal(t, a, "orders", "3s", 0, 0)
	assert.Regexp(t, "ok +StatsD at .*a running agent", run(t, "", "check", "--statsd", "udp://"+port).stdout)
}

func TestTelegrafTestBesideAListeningAgentDoesNoHarm(t *testing.T) {
	t.Parallel()
	dir, statsd, syslog := t.TempDir(), "unixgram://"+t.TempDir()+"/s", "udp://"+testbed.FreeAddr(t)
	server := testbed.NewMemcached(t).Addr
	for _, source := range [][]string{{"--statsd", statsd}, {"--log", syslog}} {
		args := append([]string{"--servers", server, "--prefix", source[0][2:], "--state-file", dir + "/" + source[0], "--retire-on-stop"}, source...)
		a := listeningAgent(t, args...)
		conf := fmt.Sprintf("[[inputs.execd]]\nsignal = 'STDIN'\ncommand = ['%s', '%s']", binary, strings.Join(args, "', '"))
		trial := testbed.Start(t, exec.Command(testbed.Tool(t, "telegraf"), "--test", "--test-wait", "4", "--config", testbed.WriteFile(t, dir, "telegraf.conf", conf)))
		trial.AwaitExit()
		require.Contains(t, trial.Log.String(), "in use by another agent")

		sendTo(t, source[1], map[string]string{statsd: "requests:1|c", syslog: "<190>" + goodLines(1)}[source[1]])
		points := awaitTotal(t, a, "requests", "1h", 1, 0)
		assert.Empty(t, points.Where("trailcount_missing"))
	}
}

func TestBadAddressesAndTagsAreRefused(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		"neither udp://":               {"--statsd", "127.0.0.1:8125"},
		"it needs an address":          {"--statsd", ""},
		`files: "tcp://127.0.0.1:514"`: {"--log", "tcp://127.0.0.1:514"},
		"is given twice":               {"--statsd", "udp://127.0.0.1:1", "--log", "udp://127.0.0.1:1"},
		"--statsd-tags needs --statsd": {"--statsd-tags", "endpoint"},
		`tags: tag name "host"`:        {"--statsd", "udp://127.0.0.1:1", "--statsd-tags", "host"},
		"feed has nothing to count":    {"feed", "--servers", "127.0.0.1:1"},
		"only through memcached":       {"feed", "--sum", "m.v"},
	} {
		got := run(t, "", args...)
		assert.Equal(t, 1, got.code, args)
		assert.Contains(t, got.stderr, want)
	}
}
