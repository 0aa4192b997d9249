package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// awaitKey waits for one agent to report a key's hour as complete. No point may pass it.
func awaitKey(t *testing.T, name string, want int64, agents ...*testbed.Agent) {
	t.Helper()
	testbed.Eventually(t, func() error {
		var got testbed.Points
		for _, a := range agents {
			got = append(got, a.Gather().Where("trailcount", "origin=key", "counter="+name, "window=1h")...)
		}
		for _, p := range got {
			require.LessOrEqual(t, p.Int("sum"), want, "a spike")
		}
		return expect(len(got) == 1 && got[0].Int("sum") == want && got[0].Int("missing") == 0, "want %d, got %v", want, got)
	})
}

func TestKeysThroughRestartFlushAndFreeze(t *testing.T) {
	t.Parallel()
	m := testbed.NewMemcached(t)
	m.Kill()
	a := testbed.NewAgent(t, binary, "--servers", m.Addr, "--prefix", "SHOP", "--key", "orders", "--key", "junk")
	require.Empty(t, a.Gather().Where("trailcount"), "down at the start")
	m.Restart()
	m.Set("SHOP_junk", "a string")
	awaitKey(t, "orders", 0, a)
	m.Incr("SHOP_orders", 1000)
	total := int64(1000)
	awaitKey(t, "orders", total, a)
	require.Positive(t, a.Gather().Health("values_skipped"))
	require.Contains(t, a.Log.String(), "SHOP_junk")

	freeze := func() {
		m.Signal(syscall.SIGSTOP)
		defer m.Signal(syscall.SIGCONT)
		testbed.Eventually(t, func() error {
			points := a.Gather()
			for _, p := range points.Where("trailcount", "counter=orders", "window=1h") {
				require.Equal(t, total, p.Int("sum"), "no false zero")
			}
			return expect(len(points) == 1 && points.Health("servers_up") == 0, "unknown is not a point: %v", points)
		})
	}
	for i, fault := range []func(){m.Restart, func() { m.Command("flush_all") }, freeze} {
		fault()
		m.Incr("SHOP_orders", int64(100-i))
		total += int64(100 - i)
		awaitKey(t, "orders", total, a)
	}
}

func TestKeysOutliveTheirReporter(t *testing.T) {
	t.Parallel()
	m, state := testbed.NewMemcached(t), filepath.Join(t.TempDir(), "state.db")
	m.Set("SHOP_orders_eu", "5000")
	start := func(more ...string) *testbed.Agent {
		a := testbed.NewAgent(t, binary, append([]string{"--servers", m.Addr, "--prefix", "SHOP", "--key", "orders_*"}, more...)...)
		testbed.Eventually(t, func() error { return expect(a.Gather().Health("series_count") > 0, "nothing found") })
		time.Sleep(2 * time.Second) // for a baseline
		return a
	}
	first := start("--state-file", state)
	second := start("--key", "refunds")
	m.Incr("SHOP_orders_eu", 7)
	m.Incr("SHOP_refunds", 2)
	awaitKey(t, "orders_eu", 7, first, second)
	awaitKey(t, "refunds", 2, first, second)
	first.Kill()
	m.Incr("SHOP_orders_eu", 3)
	awaitKey(t, "orders_eu", 10, second)
	second.Stop()
	m.Incr("SHOP_orders_eu", 1)
	awaitKey(t, "orders_eu", 11, start("--state-file", state))
}

func TestTLSAndAuthentication(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ca, args := testbed.Certificate(t)
	otherCA, _ := testbed.Certificate(t)
	m := testbed.NewMemcached(t, append(args, "-Y", testbed.WriteFile(t, dir, "users", "app:s3cret\n"))...)
	config := func(ca, password string) string {
		return testbed.WriteFile(t, t.TempDir(), "trailcount.conf", fmt.Sprintf(`[[inputs.trailcount]]
			servers = [%q]
			tls_ca = %q
			username = "app"
			password = %q
			timeout = "5s"
			state_file = "%s/state.db"
			[[inputs.trailcount.bucket]]
			keys = ["orders"]`, strings.Replace(m.Addr, "127.0.0.1", "localhost", 1), ca, password, dir))
	}
	awaitKey(t, "orders", 0, testbed.NewAgent(t, binary, "--config", config(ca, "s3cret")))
	require.Contains(t, run(t, "", "check", "--config", config(ca, "s3cret")).stdout, "reachable, TLS, authenticated")
	for want, path := range map[string]string{"certificate": config(otherCA, "s3cret"), "password": config(ca, "gu3ss")} {
		agent, check := run(t, "\n", "--config", path), run(t, "", "check", "--config", path)
		require.Equal(t, []int{0, 1}, []int{agent.code, check.code})
		require.Regexp(t, "FAIL .*"+want, check.stdout)
		require.NotRegexp(t, "s3cret|gu3ss", fmt.Sprint(agent, check))
		a := testbed.NewAgent(t, binary, "--config", path)
		testbed.Eventually(t, func() error { return expect(strings.Contains(a.Log.String(), want), "no warning names the %s", want) })
	}
}
