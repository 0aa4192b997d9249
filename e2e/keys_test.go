package e2e

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/fleet"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/mempool"
)

// awaitKey waits for one agent to report a key's hour as complete. No point may pass it.
func awaitKey(t *testing.T, name string, want int64, agents ...*testbed.Agent) {
	t.Helper()
	awaitKeyWith(t, name, want, 0, agents...)
}

func awaitKeyWith(t *testing.T, name string, want, missing int64, agents ...*testbed.Agent) {
	t.Helper()
	testbed.Eventually(t, func() error {
		var got testbed.Points
		for _, a := range agents {
			got = append(got, a.Gather().Where("trailcount", "origin=key", "counter="+name, "window=1h")...)
		}
		for _, p := range got {
			require.LessOrEqual(t, p.Int("sum"), want, "a spike")
		}
		return expect(len(got) == 1 && got[0].Int("sum") == want && got[0].Int("missing") == missing, "want %d with missing=%d, got %v", want, missing, got)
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
		awaitKeyWith(t, "orders", total, 1, a) // what came just before the restart may be lost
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

func TestAKeyThatFallsOrIsAwayIsNotTraffic(t *testing.T) {
	t.Parallel()
	m := testbed.NewMemcached(t)
	m.Set("SHOP_fallen", "1000000")
	m.Set("SHOP_away", "1000000")
	m.Set("SHOP_steady", "1000000")
	a := testbed.NewAgent(t, binary, "--servers", m.Addr, "--prefix", "SHOP", "--key", "*", "--windows", "5s,1h")
	awaitKey(t, "fallen", 0, a)
	m.Command("decr SHOP_fallen 1")
	m.Command("delete SHOP_away")
	awaitKeyWith(t, "fallen", 0, 1, a)
	awaitKeyWith(t, "away", 0, 1, a)
	m.Set("SHOP_away", "1000004")
	m.Incr("SHOP_fallen", 3)
	awaitKeyWith(t, "away", 4, 1, a)
	awaitKeyWith(t, "fallen", 3, 1, a)
	awaitKey(t, "steady", 0, a)
	testbed.Eventually(t, func() error {
		got := a.Gather().Where("trailcount", "window=5s")
		return expect(len(got) == 3 && !slices.ContainsFunc(got, func(p testbed.Point) bool { return p.Int("missing") > 0 }), "still marked: %v", got)
	})
}

// readKeys returns the hour's sums that the Go library gives as complete, by counter and tags.
func readKeys(t *testing.T, server string) map[string]int64 {
	reader, err := fleet.NewReader(fleet.Config{Memcached: mempool.Config{Servers: []string{server}, Timeout: testbed.Patience}, Prefix: "web"})
	require.NoError(t, err)
	defer reader.Close()
	totals, err := reader.Totals(t.Context())
	require.NoError(t, err)
	got := map[string]int64{}
	for _, total := range totals {
		if total.Origin == "key" && total.Window == time.Hour && total.Missing == 0 {
			got[fmt.Sprint(total.Prefix, " ", total.Counter, " ", total.Tags)] += total.Sum
		}
	}
	return got
}

func TestANewReporterInheritsTemplatesAndKeys(t *testing.T) {
	t.Parallel()
	m := testbed.NewMemcached(t)
	m.Set("SHOP_orders_se", "5000")
	start := func(host, report string) *testbed.Agent {
		dir := t.TempDir()
		return testbed.NewAgent(t, binary, "--config", testbed.WriteFile(t, dir, "trailcount.conf", fmt.Sprintf(`[[inputs.trailcount]]
			servers = [%q]
			prefix = "web"
			hostname = %q
			report = %q
			timeout = "5s"
			discovery_interval = "1s"
			state_file = "%s/state.db"
			[[inputs.trailcount.bucket]]
			prefix = "SHOP"
			keys = ["refunds", "jobs_*"]
			templates = ["orders_{country}"]`, m.Addr, host, report, dir)))
	}
	first := start("a", "auto")
	awaitKey(t, "orders", 0, first)
	awaitKey(t, "refunds", 0, first)
	testbed.Java(t, []string{m.Addr}, "incr", "SHOP_orders_se", "1", "7")
	m.Incr("SHOP_orders_no", 20)
	m.Incr("SHOP_jobs_mail", 20)
	m.Incr("SHOP_refunds", 2)
	awaitKey(t, "orders", 27, first)
	awaitKey(t, "jobs_mail", 20, first)
	for country, want := range map[string]int64{"se": 7, "no": 20} {
		got := first.Gather().Where("trailcount_by", "origin=key", "prefix=SHOP", "counter=orders", "country="+country, "window=1h")
		require.Len(t, got, 1)
		require.Equal(t, []int64{want, 0}, []int64{got[0].Int("sum"), got[0].Int("missing")})
	}

	// Its first gather has the whole hour, and two agents that share it double nothing.
	second := start("b", "always")
	var got testbed.Points
	testbed.Eventually(t, func() error {
		got = second.Gather().Where("trailcount", "counter=refunds", "window=1h")
		return expect(len(got) > 0, "no point")
	})
	require.EqualValues(t, 2, got[0].Int("sum"))
	awaitKey(t, "orders", 27, second)
	want := map[string]int64{"SHOP orders map[]": 27, "SHOP orders map[country:se]": 7, "SHOP orders map[country:no]": 20, "SHOP jobs_mail map[]": 20, "SHOP refunds map[]": 2}
	testbed.Eventually(t, func() error { got := readKeys(t, m.Addr); return expect(maps.Equal(got, want), "got %v", got) })

	text := run(t, "", "show", "--servers", m.Addr, "--prefix", "web").stdout
	require.Regexp(t, `(?s)SHOP_orders +key +\d+ +27 .*country=no +key +\d+ +20.*SHOP_refunds +key +\d+ +2 `, text)
	require.Contains(t, text, "Agents without logs: a, b\n")

	first.Kill()
	second.Kill()
	m.Incr("SHOP_orders_dk", 5)
	third := start("c", "auto")
	awaitKey(t, "orders", 32, third)
	awaitKey(t, "jobs_mail", 20, third)

	// The history is put back after a flush, which it owns up to.
	m.Command("flush_all")
	awaitKeyWith(t, "orders", 32, 1, third)
	third.Stop()
	awaitKeyWith(t, "orders", 32, 1, start("d", "auto"))
}

func TestTemplatesAreCheckedAndRefused(t *testing.T) {
	t.Parallel()
	m := testbed.NewMemcached(t)
	m.Set("SHOP_orders_se", "1")
	config := func(options, template string) string {
		dir := t.TempDir()
		return testbed.WriteFile(t, dir, "trailcount.conf", fmt.Sprintf("[[inputs.trailcount]]\nservers = [%q]\nprefix = 'SHOP'\nstate_file = '%s/state.db'\n%s\n[[inputs.trailcount.bucket]]\ntemplates = [%q]", m.Addr, dir, options, template))
	}
	require.Regexp(t, `ok +template SHOP_orders_{country}, counter orders: 1 keys match \(SHOP_orders_se country=se\)`, run(t, "", "check", "--config", config("", "orders_{country}")).stdout)
	require.Contains(t, run(t, "", "--config", config("", "orders_{country")).stderr, `templates: "orders_{country" has a brace`)
	require.Contains(t, run(t, "", "--config", config("protocol = 'binary'", "orders_{country}")).stderr, "only the text protocol")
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
