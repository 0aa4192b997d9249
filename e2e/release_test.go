package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// mixedFleet is hosts that each have a log with tags, and sample one key. Any of
// them may run either release, so it uses only the options that both have.
type mixedFleet struct {
	*site
	cache  *testbed.Memcached
	hosts  []string
	agents []*testbed.Agent
	orders int64
}

func newMixedFleet(t *testing.T, program string, hosts ...string) *mixedFleet {
	f := &mixedFleet{site: newSite(t), cache: testbed.NewMemcached(t), hosts: hosts}
	f.cache.Set("web_orders", "5000")
	for _, host := range hosts {
		f.past(host)
		f.agents = append(f.agents, f.start(program, host, "--servers", f.cache.Addr, "--key", "orders"))
	}
	f.settle()
	time.Sleep(2 * time.Second) // for the baselines of those that do not report the key
	return f
}

func (f *mixedFleet) start(program, host string, more ...string) *testbed.Agent {
	args := []string{"--prefix", "web", "--hostname", host, "--log", f.log(host), "--state-file", f.state(host), "--tags", "vhost,code", "--windows", "5s,1h"}
	a := testbed.NewAgent(f.t, program, append(args, more...)...)
	testbed.Eventually(f.t, func() error {
		return expect(f.checked(a).Health("files_open") > 0, "%s has not opened its log", host)
	})
	return a
}

// traffic serves requests and takes orders for a while, and checks what some agents report.
func (f *mixedFleet) traffic(length time.Duration, agents ...*testbed.Agent) {
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
		f.serve(f.hosts...)
		f.cache.Incr("web_orders", 3)
		f.orders += 3
		f.checked(agents...)
	}
}

// replace stops a host's agent and starts a program in its place. The traffic goes on meanwhile.
func (f *mixedFleet) replace(i int, program string) {
	f.t.Logf("%s goes over to %s", f.hosts[i], program)
	f.agents[i].Stop()
	f.traffic(time.Second, slices.Delete(slices.Clone(f.agents), i, i+1)...)
	f.agents[i] = f.start(program, f.hosts[i], "--servers", f.cache.Addr, "--key", "orders")
	f.traffic(3*time.Second, f.agents...)
	f.settle()
	require.NotContains(f.t, f.agents[i].Log.String(), "state file")
}

// oracle returns the least and the most that a field of a log's point can rightly be.
// They differ only by lines that were written as a second ended.
func (f *mixedFleet) oracle(p testbed.Point, field string) (least, most int64) {
	tags := p.Tags()
	length, err := time.ParseDuration(tags["window"])
	require.NoError(f.t, err)
	from, to := p.Time().Add(-length).Unix(), p.Time().Unix()
	for _, e := range f.events {
		n, code := e.Size, strconv.Itoa(e.Status)
		if tags["counter"] == "requests" {
			n = 1
		}
		if p.Name() == "trailcount_by" && (tags["vhost"] != e.Host || tags["code"] != code) || field != "sum" && field != "sum_"+code[:1]+"xx" {
			continue
		}
		if e.Time.Unix() >= from && max(e.written, e.Time.Unix()) < to {
			least += n
		}
		if max(e.written, e.Time.Unix()) >= from && e.Time.Unix() < to {
			most += n
		}
	}
	return least, most
}

// checked gathers, and holds the fleet's points against the oracle: none is too
// high, and none with missing=0 is too low.
func (f *mixedFleet) checked(agents ...*testbed.Agent) (points testbed.Points) {
	for _, a := range agents {
		points = append(points, a.Gather()...)
	}
	for _, p := range append(points.Where("trailcount", "origin=log"), points.Where("trailcount_by", "origin=log")...) {
		for _, field := range []string{"sum", "sum_2xx", "sum_3xx", "sum_4xx", "sum_5xx"} {
			least, most := f.oracle(p, field)
			require.LessOrEqual(f.t, p.Int(field), most, "%s is too high: %v", field, p)
			if p.Int("missing") == 0 {
				require.GreaterOrEqual(f.t, p.Int(field), least, "%s is silently low: %v", field, p)
			}
		}
	}
	// An increment counts when it is sampled, so a key's lower bound is left to settle.
	for _, p := range points.Where("trailcount", "origin=key") {
		require.LessOrEqual(f.t, p.Int("sum"), f.orders, "too high: %v", p)
	}
	return points
}

// settleLogs waits until one agent reports every request, in total and by tags, as complete.
func (f *mixedFleet) settleLogs(agents ...*testbed.Agent) {
	f.t.Helper()
	testbed.Eventually(f.t, func() error {
		time.Sleep(200 * time.Millisecond)
		points := f.checked(agents...)
		for _, name := range []string{"trailcount", "trailcount_by"} {
			for counter, want := range map[string]int64{"bytes": f.total(), "requests": int64(len(f.events))} {
				got := points.Where(name, "origin=log", "window=1h", "counter="+counter)
				var sum, missing int64
				for _, p := range got {
					sum, missing = sum+p.Int("sum"), missing+p.Int("missing")
				}
				if sum != want || missing != 0 {
					return fmt.Errorf("want %d %s, got %v", want, counter, got)
				}
			}
		}
		return nil
	})
}

func (f *mixedFleet) settle() {
	f.t.Helper()
	f.settleLogs(f.agents...)
	testbed.Eventually(f.t, func() error {
		got := f.checked(f.agents...).Where("trailcount", "origin=key", "counter=orders", "window=1h")
		return expect(len(got) == 1 && got[0].Int("sum") == f.orders && got[0].Int("missing") == 0, "want %d orders, got %v", f.orders, got)
	})
}

// forEachRelease runs a test against each earlier release, side by side.
func forEachRelease(t *testing.T, test func(*testing.T, *testbed.Release)) {
	t.Parallel()
	for _, release := range testbed.Releases {
		t.Run(release.Version, func(t *testing.T) { test(t, release) })
	}
}

func TestReleasedStateFileOpens(t *testing.T) { forEachRelease(t, stateFileOpens) }

func stateFileOpens(t *testing.T, release *testbed.Release) {
	f := newMixedFleet(t, release.Command(t), "a")
	f.traffic(2*time.Second, f.agents...)
	f.settle()
	f.agents[0].Stop()
	saved, err := os.ReadFile(f.state("a"))
	require.NoError(t, err)
	require.Regexp(t, "ok +state file .*sound", run(t, "", "check", "--prefix", "web", "--hostname", "a", "--log", f.log("a"), "--state-file", f.state("a")).stdout)

	// With no memcached to ask, and only two lines read, the counts can have come only from the file.
	f.serve("a")
	alone := f.start(binary, "a")
	f.settleLogs(alone)
	require.EqualValues(t, 2, alone.Gather().Health("lines_read"))
	alone.Stop()

	// The key holds only its sum, so what the hour added to it is known only from the file too.
	require.NoError(t, os.WriteFile(f.state("a"), saved, 0o600))
	f.agents[0] = f.start(binary, "a", "--servers", f.cache.Addr, "--key", "orders")
	f.settle()
}

func TestFleetIsUpgradedAndRolledBackHostByHost(t *testing.T) { forEachRelease(t, upgradeAndRollBack) }

// The oldest agent reports, so each release gets to report for hosts of the other.
func upgradeAndRollBack(t *testing.T, release *testbed.Release) {
	old := release.Command(t)
	f := newMixedFleet(t, old, "a", "b", "c")
	f.traffic(2*time.Second, f.agents...)
	for _, program := range []string{binary, old} {
		for i := range f.hosts {
			f.replace(i, program)
		}
	}
}

func TestPublicAPIOnlyGrew(t *testing.T) { forEachRelease(t, apiOnlyGrew) }

func apiOnlyGrew(t *testing.T, release *testbed.Release) {
	t.Parallel()
	old, dir := release.Source(t), t.TempDir()
	apidiff := func(in string, args ...string) string {
		var complaints strings.Builder
		cmd := exec.Command(testbed.Tool(t, "apidiff"), args...)
		cmd.Dir, cmd.Stderr = in, &complaints
		out, err := cmd.Output()
		require.NoError(t, err, &complaints)
		return string(out)
	}
	for _, pkg := range []string{"counter", "mempool", "fleet", "plugins/inputs/trailcount"} {
		api := filepath.Join(dir, filepath.Base(pkg))
		apidiff(old, "-w", api, "./"+pkg)
		for change := range strings.Lines(apidiff(testbed.Root(), "-incompatible", api, "./"+pkg)) {
			// What Settings returns is internal, and documented as free to change.
			if !strings.HasPrefix(change, "- (*Trailcount).Settings: changed from func() ") {
				t.Errorf("%s %s", pkg, change)
			}
		}
	}
	// apidiff exits with 0 whatever it finds, so make sure that it would have spoken.
	assert.Contains(t, apidiff(testbed.Root(), "-incompatible", filepath.Join(dir, "counter"), "./mempool"), "Trailing: removed")
}
