package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

// spreadClient is second on every host, and first in the fleet.
const spreadClient = "192.0.2.66"

// timedFleet is hosts of unlike speed and load, whose logs have durations.
type timedFleet struct {
	*site
	cache *testbed.Memcached
	hosts []string
	args  []string
	// formats are for the hosts that do not write loggen.Request.Labelled.
	formats map[string]func(*loggen.Request) string
}

func newTimedFleet(t *testing.T, hosts []string, args ...string) *timedFleet {
	f := &timedFleet{site: newSite(t), cache: testbed.NewMemcached(t), hosts: hosts, formats: map[string]func(*loggen.Request) string{}}
	f.args = append([]string{"--servers", f.cache.Addr, "--prefix", "web", "--delay", "3s"}, args...)
	return f
}

func (f *timedFleet) start(program, host string, more ...string) *testbed.Agent {
	a := testbed.NewAgent(f.t, program, slices.Concat(f.args, []string{"--hostname", host, "--log", f.log(host), "--state-file", f.state(host)}, more)...)
	testbed.Eventually(f.t, func() error { return expect(a.Gather().Health("files_open") > 0, "%s has not opened its log", host) })
	return a
}

func (f *timedFleet) startAll(more ...string) (agents []*testbed.Agent) {
	for _, host := range f.hosts {
		agents = append(agents, f.start(binary, host, more...))
	}
	return agents
}

// serveAt gives each host more requests than the one before it, and five times slower ones.
func (f *timedFleet) serveAt(at time.Time) {
	slowness := time.Duration(1)
	for i, host := range f.hosts {
		var text strings.Builder
		first := len(f.events)
		for n := range 6 + 3*i {
			r := f.lines.At(at)
			if r.Duration *= slowness; n < 3 {
				r.Client = fmt.Sprint("203.0.113.", i)
			} else if n < 5 {
				r.Client = spreadClient
			}
			line := r.Labelled()
			if format := f.formats[host]; format != nil {
				line = format(&r)
			}
			text.WriteString(line)
			f.events = append(f.events, event{r, at.Unix()})
		}
		appendText(f.t, f.log(host), text.String())
		for i := first; i < len(f.events) && time.Since(at) < time.Minute; i++ {
			f.events[i].written = time.Now().Unix()
		}
		slowness *= 5
	}
}

func appendText(t *testing.T, path, text string) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	require.NoError(t, err)
	defer file.Close()
	_, err = file.WriteString(text)
	require.NoError(t, err)
}

// servePast writes the lines of a stretch that ended over a minute ago.
func (f *timedFleet) servePast(from, step time.Duration) {
	for ago := from; ago > 90*time.Second; ago -= step {
		f.serveAt(time.Now().Add(-ago))
	}
}

// checked gathers, and holds the points against the oracles. It passes over a
// window whose edge fell between the stamp of a line and its writing.
func (f *timedFleet) checked(agents ...*testbed.Agent) (points testbed.Points) {
	f.t.Helper()
	points = f.gather(agents...)
	var requests []loggen.Request
	unsure := map[int64]bool{}
	for _, e := range f.events {
		requests = append(requests, e.Request)
		for edge := e.written; edge > e.Time.Unix(); edge-- {
			unsure[edge] = true
		}
	}
	requireSummaries(f.t, slices.DeleteFunc(slices.Clone(points), func(p testbed.Point) bool {
		if !p.HasTag("window") {
			return true
		}
		from, to := spanOf(f.t, p)
		return unsure[from] || unsure[to]
	}), requests)
	return points
}

// await serves and checks until the points pass a test, and returns them.
func (f *timedFleet) await(agents []*testbed.Agent, test func(testbed.Points) error) (points testbed.Points) {
	f.t.Helper()
	testbed.Eventually(f.t, func() error {
		f.serveAt(time.Now())
		time.Sleep(400 * time.Millisecond)
		points = f.checked(agents...)
		return test(points)
	})
	return points
}

// missingIs wants one point of a measurement, later than now, with so many missing.
func missingIs(want int64, name string, tags ...string) func(testbed.Points) error {
	now := time.Now()
	return func(points testbed.Points) error {
		got := points.Where(name, tags...)
		return expect(len(got) == 1 && got[0].Int("missing") == want && got[0].Time().After(now), "want missing=%d in %s %v, got %v; %v", want, name, tags, got, absences(points, ""))
	}
}

// absences returns "host reason" for each trailcount_missing point of a window, or of all.
func absences(points testbed.Points, window string) (list []string) {
	for _, p := range points.Where("trailcount_missing") {
		if tags := p.Tags(); window == "" || tags["window"] == window {
			list = append(list, tags["name"]+" "+tags["reason"])
		}
	}
	return list
}

func TestLatencyAndTopThroughKillFlushAndANewReporter(t *testing.T) {
	f := newTimedFleet(t, []string{"a", "b", "c"}, append([]string{"--windows", "10s,5m,1h", "--tags", "route", "--top", "client,path"}, testRoutes...)...)
	f.servePast(50*time.Minute, 30*time.Second)
	agents := f.startAll()
	whole := func() func(testbed.Points) error { return missingIs(0, "trailcount_latency", "window=5m") }
	f.await(agents, whole())

	agents[0].Kill()
	points := f.await(agents[1:], missingIs(1, "trailcount_latency", "window=5m"))
	require.Equal(t, []string{"a silent"}, absences(points, "5m"))
	agents[0] = f.start(binary, "a")
	f.await(agents, whole())

	f.cache.Command("flush_all")
	agents[1].Kill()
	agents[1] = f.start(binary, "b")
	points = f.await(agents, missingIs(0, "trailcount_top", "window=10s", "by=client", "counter=requests", "rank=1"))
	for _, window := range []string{"window=10s", "window=5m", "window=1h"} {
		require.Zero(t, points.Where("trailcount_latency", window)[0].Int("missing"))
		require.Len(t, points.Where("trailcount_latency_by", window), 4)
		require.Len(t, points.Where("trailcount_top", window, "by=client", "counter=bytes"), 10)
		first := points.Where("trailcount_top", window, "by=client", "counter=requests", "rank=1")[0]
		require.Equal(t, spreadClient, itemOf(first))
		require.Zero(t, first.Int("missing"))
	}
	require.NotEmpty(t, points.Where("trailcount_top", "by=path", "counter=errors"))
	require.Empty(t, absences(points, ""))
}

func TestLatencyAndTopInAFleetThatIsBeingUpgraded(t *testing.T) {
	f := newTimedFleet(t, []string{"a", "b"}, "--windows", "10s,1h")
	f.servePast(10*time.Minute, time.Minute)
	agents := []*testbed.Agent{f.start(testbed.Release010.Command(t), "a"), f.start(binary, "b", "--top", "client")}
	f.await(agents, missingIs(1, "trailcount_latency", "window=10s"))
	f.awaitExact(agents...)
	require.NotEmpty(t, hour(agents[0].Gather()), "the old agent reports the counts")
	points := f.checked(agents[1])
	require.Empty(t, points.Where("trailcount"))
	require.Equal(t, []string{"a unsupported"}, absences(points, "10s"))
	require.Positive(t, points.Where("trailcount_latency", "window=10s")[0].Int("count"))
	for _, p := range slices.Concat(points.Where("trailcount_latency"), points.Where("trailcount_top")) {
		require.EqualValues(t, 1, p.Int("missing"), "%v", p)
	}

	agents[0].Stop()
	agents[0] = f.start(binary, "a", "--top", "client")
	points = f.await(agents, missingIs(0, "trailcount_top", "window=10s", "counter=requests", "rank=1"))
	require.Zero(t, points.Where("trailcount_latency", "window=10s")[0].Int("missing"))
	require.Empty(t, absences(points, "10s"))
	require.EqualValues(t, 1, points.Where("trailcount_latency", "window=1h")[0].Int("missing"), "the hour still has the time before the upgrade")
	f.awaitExact(agents...)
}

func TestAHostThatCountsLessThanTheOthers(t *testing.T) {
	t.Parallel()
	untimed := func(r *loggen.Request) string {
		r.Duration = -1
		return r.VhostCombined()
	}
	for name, c := range map[string]struct {
		format func(*loggen.Request) string
		args   []string
		// These are the points' field missing.
		bytes, latency, top int64
	}{
		"other thresholds": {args: []string{"--top", "client", "--thresholds", "100ms,1s"}, latency: 1},
		"no duration":      {format: untimed, args: []string{"--top", "client"}, latency: 1},
		"no top":           {top: 1},
		"both switched off": {args: []string{"--latency=false", "--top", ""}, format: func(r *loggen.Request) string {
			defer untimed(r)
			return r.Labelled()
		}},
		"no size": {args: []string{"--top", "client", "--log-format", "$msec $remote_addr $status $request_time"}, bytes: 1, format: func(r *loggen.Request) string {
			r.Size = 0
			return fmt.Sprintf("%d.000 %s %d %.3f\n", r.Time.Unix(), r.Client, r.Status, r.Duration.Seconds())
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newTimedFleet(t, two, "--windows", "5m")
			f.formats["b"] = c.format
			f.servePast(4*time.Minute, 10*time.Second)
			agents := []*testbed.Agent{f.start(binary, "a", "--top", "client"), f.start(binary, "b", c.args...)}
			var points testbed.Points
			complete := missingIs(0, "trailcount", "counter=requests")
			testbed.Eventually(t, func() error {
				time.Sleep(300 * time.Millisecond)
				points = append(agents[0].Gather(), agents[1].Gather()...)
				return complete(points)
			})
			require.EqualValues(t, len(f.events), points.Where("trailcount", "counter=requests")[0].Int("sum"))
			require.Equal(t, []int64{c.bytes, c.latency, c.top, max(c.top, c.bytes)}, []int64{
				points.Where("trailcount", "counter=bytes")[0].Int("missing"), points.Where("trailcount_latency")[0].Int("missing"),
				points.Where("trailcount_top", "counter=requests")[0].Int("missing"), points.Where("trailcount_top", "counter=bytes")[0].Int("missing"),
			})
			var requests []loggen.Request
			for _, e := range f.events {
				requests = append(requests, e.Request)
			}
			requireLatency(t, points.Where("trailcount_latency")[0], requests)
			if c.bytes+c.latency+c.top > 0 {
				require.Equal(t, []string{"b unsupported"}, absences(points, ""))
			} else {
				require.Empty(t, absences(points, ""))
			}
		})
	}
}

func TestHostilePathsStayText(t *testing.T) {
	f := newTimedFleet(t, []string{"a"}, "--windows", "5m", "--tags", "route", "--top", "path,agent")
	paths := []string{"/" + strings.Repeat("x", 1_000_000), `/a,b=c\x22\x5C`, `/end\`, "/\x1b[2J\xff", `/\x0Aflush_all\x0D\x0A`, "/=1+1"}
	for _, path := range paths {
		r := f.lines.At(time.Now().Add(-2 * time.Minute))
		r.Path, r.Status = path, 200
		appendText(t, f.log("a"), r.Labelled())
	}
	a := f.start(binary, "a")
	var live testbed.Points
	complete := missingIs(0, "trailcount", "counter=requests")
	testbed.Eventually(t, func() error {
		live = a.Gather()
		return complete(live)
	})
	replayed := run(t, "", "replay", "--windows", "5m", "--tags", "route", "--top", "path,agent", f.log("a"))
	require.Less(t, len(replayed.stdout), 30_000)
	for _, points := range []testbed.Points{live, testbed.ParsePoints(t, replayed.stdout)} {
		require.EqualValues(t, len(paths), points.Where("trailcount", "counter=requests")[0].Int("sum"))
		routes, items := points.Where("trailcount_latency_by"), points.Where("trailcount_top", "by=path", "counter=requests")
		require.Len(t, routes, len(paths))
		require.Len(t, items, len(paths))
		for i := range paths {
			require.Regexp(t, `^/[ -~…]{1,300}$`, routes[i].Tags()["route"])
			require.Regexp(t, `^/[ -~…]{1,300}$`, itemOf(items[i]))
		}
	}
	require.Zero(t, f.cache.Stat("cmd_flush"))
}

func TestBadRoutesFieldsThresholdsAndPeriodsAreRefused(t *testing.T) {
	t.Parallel()
	log := testbed.WriteFile(t, t.TempDir(), "access.log", loggen.New(1).At(time.Now()).Labelled())
	for _, c := range []struct {
		want string
		args []string
	}{
		{`routes: .*users`, []string{"--tags", "route", "--route", "users"}},
		{`routes: .*/a/\{id`, []string{"--tags", "route", "--route", "/a/{id"}},
		{`routes: .*/a/\{rest...\}/b`, []string{"--tags", "route", "--route", "/a/{rest...}/b"}},
		{`exclude: .*healthz`, []string{"--exclude", "healthz"}},
		{`tags: .*host`, []string{"--tags", "host=$host"}},
		{`tags: .*cache`, []string{"--tags", "cache="}},
		{`\$upstream_cache_status`, []string{"--tags", "cache=$upstream_cache_status", "--log-format", "$msec $status $bytes_sent"}},
		{`top: .*clients`, []string{"--top", "clients"}},
		{`latency_tags: .*url`, []string{"--latency-tags", "url"}},
		{`fast.*thresholds`, []string{"--thresholds", "fast"}},
		{`thresholds: .*-1s`, []string{"--thresholds", "-1s"}},
		{`thresholds: .*0s`, []string{"--thresholds", "0s"}},
		{`period: .*7m`, []string{"--period", "7m"}},
		{`period: .*30s`, []string{"--period", "30s"}},
		{`period: .*24h`, []string{"--period", "24h"}},
		{`period: .*-1h`, []string{"--period", "-1h"}},
		{`monthly.*period`, []string{"--period", "monthly"}},
	} {
		for _, command := range [][]string{{"--log", log}, {"replay", log}} {
			got := run(t, "", append(command, c.args...)...)
			require.Equal(t, outcome{stderr: got.stderr, code: 1}, got, c.args)
			require.Regexp(t, `^E! .*(`+c.want+`).*\n$`, got.stderr)
		}
	}
}
