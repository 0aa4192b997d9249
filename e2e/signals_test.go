package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// awaitPoints gathers from some agents until a condition holds, and returns those points.
func awaitPoints(t *testing.T, holds func(testbed.Points) bool, agents ...*testbed.Agent) testbed.Points {
	t.Helper()
	var points testbed.Points
	testbed.Eventually(t, func() error {
		points = nil
		for _, a := range agents {
			points = append(points, a.Gather()...)
		}
		return expect(holds(points), "got %v", points)
	})
	return points
}

// hasOne returns the condition that just one point has a name and tags, and that a field of it has a value.
func hasOne(field string, value int64, name string, tags ...string) func(testbed.Points) bool {
	return func(points testbed.Points) bool {
		found := points.Where(name, tags...)
		return len(found) == 1 && found[0].Int(field) == value
	}
}

func TestLongLivedRequestsStayOutOfLatencyEverywhere(t *testing.T) {
	t.Parallel()
	const ago = 10 * time.Minute
	log := testbed.WriteFile(t, t.TempDir(), "access.log",
		timedLines(90, "shop", "::1", "/", 200, 1, 0.012, ago)+
			timedLines(5, "shop", "::1", "/socket", 101, 1, 18000, ago)+
			timedLines(5, "shop", "::1", "/events/7", 504, 1, 60, ago))
	exclusion := []string{"--latency-exclude", "/events/"}
	requireHour := func(points testbed.Points) {
		t.Helper()
		requests := points.Where("trailcount", "counter=requests", "window=1h")[0]
		require.Equal(t, []int64{100, 5}, []int64{requests.Int("sum"), requests.Int("sum_5xx")})
		latency := points.Where("trailcount_latency", "window=1h")[0]
		require.Equal(t, []int64{90, 0}, []int64{latency.Int("count"), latency.Int("missing")})
		require.InEpsilon(t, 12, latency.Fields()["p999_ms"], 0.01)
	}

	a := testbed.NewAgent(t, binary, append(exclusion, "--log", log)...)
	points := awaitPoints(t, hasOne("missing", 0, "trailcount_latency", "window=1h"), a)
	requireHour(points)
	require.Empty(t, points.Where("trailcount_missing"))

	requireHour(testbed.ParsePoints(t, run(t, "", slices.Concat([]string{"replay", log}, exclusion)...).stdout))

	var report struct {
		Requests int
		Latency  struct{ Count int }
	}
	got := run(t, "", slices.Concat([]string{"report", "--json", log}, exclusion)...)
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &report), got.stderr)
	require.Equal(t, []int{100, 90}, []int{report.Requests, report.Latency.Count})

	got = run(t, "", slices.Concat([]string{"check", "--log", log}, exclusion)...)
	require.Contains(t, got.stdout, "stays out of latency")
	require.NotContains(t, got.stdout, "set delay")
}

// visitors writes the logs of a site whose hosts share their clients, and keeps the exact answers.
type visitors struct {
	t       *testing.T
	cache   *testbed.Memcached
	random  *rand.Rand
	clients map[string]bool
	pairs   map[string]int64
}

func newVisitors(t *testing.T) *visitors {
	t.Parallel()
	return &visitors{
		t:       t,
		cache:   testbed.NewMemcached(t),
		random:  rand.New(rand.NewPCG(1, 0)),
		clients: map[string]bool{},
		pairs:   map[string]int64{},
	}
}

const visitsPerHost = 20_000

// log returns a log of the last 50 minutes in which each request took so long. One client is busy on one route.
func (v *visitors) log(seconds float64) string {
	var lines strings.Builder
	for i := range time.Duration(visitsPerHost) {
		n := v.random.IntN(30_000)
		client := fmt.Sprintf("10.0.%d.%d", n/256, n%256)
		route := []string{"/", "/search", "/checkout"}[v.random.IntN(3)]
		if i%10 == 0 {
			client = "192.0.2.66"
			route = "/checkout"
		}
		v.clients[client] = true
		v.pairs[route+" "+client]++
		lines.WriteString(timedLines(1, "shop", client, route, 200, 1, seconds, 50*time.Minute-i*100*time.Millisecond))
	}
	return testbed.WriteFile(v.t, v.t.TempDir(), "access.log", lines.String())
}

// start returns once the agent has read its log and joined the fleet.
func (v *visitors) start(program, host, log string, more ...string) *testbed.Agent {
	args := []string{"--servers", v.cache.Addr, "--hostname", host, "--log", log, "--state-file", log + ".db"}
	a := testbed.NewAgent(v.t, program, append(args, more...)...)
	awaitPoints(v.t, func(p testbed.Points) bool {
		return p.Health("servers_up") == 1 && hasOne("sum", visitsPerHost, "trailcount_host", "counter=requests", "window=1h")(p)
	}, a)
	return a
}

var (
	newSignals = []string{"--top", "client,route+client", "--distinct", "client"}
	topPair    = []string{"by=route+client", "counter=requests", "window=1h", "rank=1"}
)

// hourHasHosts returns the condition that the hour's latency, and so its other summaries, are those of so many hosts.
func hourHasHosts(n int64) func(testbed.Points) bool {
	return hasOne("count", n*visitsPerHost, "trailcount_latency", "window=1h")
}

func TestDistinctClientsPairsAndHostLatencyMatchAnOracle(t *testing.T) {
	v := newVisitors(t)
	slowLog := v.log(0.5)
	fast := v.start(binary, "fast", v.log(0.01), newSignals...)
	slow := v.start(binary, "slow", slowLog, newSignals...)
	requireOracle := func() {
		t.Helper()
		points := awaitPoints(t, func(p testbed.Points) bool {
			return hourHasHosts(2)(p) && hasOne("missing", 0, "trailcount_distinct", "window=1h")(p)
		}, fast, slow)

		distinct := points.Where("trailcount_distinct", "window=1h")[0]
		wantTags := map[string]string{"by": "client", "host": "fleet", "origin": "log", "prefix": "DEFAULT", "window": "1h"}
		require.Equal(t, wantTags, distinct.Tags())
		require.InEpsilon(t, len(v.clients), distinct.Int("count"), 0.03)
		require.True(t, hasOne("count", 0, "trailcount_distinct", "window=1m")(points))

		pair := points.Where("trailcount_top", topPair...)[0]
		const busiest = "/checkout 192.0.2.66"
		require.Equal(t, busiest, pair.Fields()["item"])
		require.LessOrEqual(t, pair.Int("sum"), v.pairs[busiest])
		require.GreaterOrEqual(t, pair.Int("sum_max"), v.pairs[busiest])
		require.Zero(t, pair.Int("missing"))

		fleet := points.Where("trailcount_latency", "window=1h")[0]
		for host, ms := range map[string]float64{"fast": 10, "slow": 500} {
			own := points.Where("trailcount_host_latency", "host="+host, "window=1h", "counter=requests")[0]
			require.Equal(t, []int64{visitsPerHost, 0}, []int64{own.Int("count"), own.Int("missing")})
			require.InEpsilon(t, ms, own.Fields()["p99_ms"], 0.01)
			for field := range fleet.Fields() {
				require.Contains(t, own.Fields(), field)
			}
		}
	}
	requireOracle()

	slow.Kill()
	v.cache.Restart()
	slow = v.start(binary, "slow", slowLog, newSignals...)
	requireOracle()

	without := v.start(binary, "without", v.log(0.01), "--top", "client")
	off := v.start(binary, "off", v.log(0.01), "--top", "", "--distinct", "")
	awaitPoints(t, func(p testbed.Points) bool {
		return hourHasHosts(4)(p) &&
			hasOne("missing", 1, "trailcount_distinct", "window=1h")(p) &&
			hasOne("missing", 1, "trailcount_top", topPair...)(p) &&
			hasOne("missing", 0, "trailcount_top", "by=client", "counter=requests", "window=1h", "rank=1")(p)
	}, fast, slow, without, off)
}

func TestNewSignalsLeaveTheOldReportersPointsAlone(t *testing.T) {
	v := newVisitors(t)
	young := v.log(0.01)
	youngClients := len(v.clients)
	old := v.start(testbed.Release020.Command(t), "old", v.log(0.01), "--top", "client")
	upgraded := v.start(binary, "new", young, newSignals...)

	oldPoints := awaitPoints(t, func(p testbed.Points) bool {
		return hourHasHosts(2)(p) && hasOne("missing", 0, "trailcount", "counter=requests", "window=1m")(p)
	}, old)
	require.Empty(t, oldPoints.Where("trailcount_missing"))
	require.NotEmpty(t, oldPoints.Where("trailcount_top"))
	for _, p := range oldPoints {
		require.LessOrEqual(t, p.Int("missing"), int64(0), p)
		if p.Name() == "trailcount_top" {
			require.Equal(t, "client", p.Tags()["by"])
			require.NotContains(t, p.Fields()["item"], " ")
		}
	}

	newPoints := awaitPoints(t, hasOne("missing", 1, "trailcount_distinct", "window=1h"), upgraded)
	require.InEpsilon(t, youngClients, newPoints.Where("trailcount_distinct", "window=1h")[0].Int("count"), 0.03)
	require.True(t, hasOne("missing", 1, "trailcount_top", topPair...)(newPoints))
	for _, p := range newPoints {
		isNew := p.Name() == "trailcount_distinct" || p.Tags()["by"] == "route+client"
		require.True(t, isNew || p.Tags()["host"] != "fleet", "both report %v", p)
	}
}
