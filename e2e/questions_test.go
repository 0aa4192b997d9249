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
)

// timedLine is one of nginx's combined format, with the request's duration.
func timedLine(at time.Time, client, path string, status int, took time.Duration) string {
	return fmt.Sprintf("%s - - [%s] \"GET %s HTTP/1.1\" %d 100 \"-\" \"curl\" rt=%.3f\n",
		client, at.Format("02/Jan/2006:15:04:05 -0700"), path, status, took.Seconds())
}

// startWithPast starts an agent whose log has some lines for each second of the last half hour.
func (s *site) startWithPast(host, servers string, linesAt func(time.Time) string, flags ...string) *testbed.Agent {
	var log strings.Builder
	now := time.Now()
	for at := now.Add(-30 * time.Minute); at.Before(now); at = at.Add(time.Second) {
		log.WriteString(linesAt(at))
	}
	testbed.WriteFile(s.t, s.dir, host+".log", log.String())
	return s.agent(host, servers, flags...)
}

// awaitShow waits until the hosts have all read their logs, and no number is marked.
func awaitShow(t *testing.T, fleet []string, hosts int) {
	testbed.Eventually(t, func() error {
		f := look(t, slices.Concat(fleet, []string{"--window", "25m"})...)
		isWhole := len(f.Writers) == hosts && len(f.Traffic) == 1 && f.Traffic[0].Total.Requests != nil
		return expect(isWhole && f.Traffic[0].Total.Requests.Missing == 0, "got %+v", f)
	})
}

func TestAPastIncidentGivesUpItsCauseInThreeCommands(t *testing.T) {
	s := newSite(t)
	fleet := []string{"--servers", testbed.NewMemcached(t).Addr, "--prefix", "web"}
	began, ended := time.Now().Add(-24*time.Minute), time.Now().Add(-20*time.Minute)
	for host, zone := range map[string]string{"web-1": "a", "web-2": "a", "web-3": "b", "web-4": "b"} {
		s.startWithPast(host, fleet[1], func(at time.Time) string {
			lines := strings.Repeat(timedLine(at, "198.51.100.1", "/search", 200, 10*time.Millisecond), 3)
			lines += timedLine(at, "198.51.100.2", "/checkout", 200, 10*time.Millisecond)
			if host == "web-4" && at.After(began) && at.Before(ended) {
				lines += timedLine(at, "203.0.113.66", "/checkout", 503, time.Second)
			}
			return lines
		}, "--label", "zone="+zone, "--tags", "route", "--top", "route+client", "--distinct", "client")
	}
	awaitShow(t, fleet, 4)
	// first returns the first word under a table's title.
	first := func(title string, args ...string) string {
		got := run(t, "", slices.Concat([]string{"show", "--at", "20m", "--window", "5m"}, fleet, args)...)
		require.Zero(t, got.code, got.stderr)
		match := regexp.MustCompile(`\n` + title + ` .*\n(?:fleet .*\n)?(\S+)`).FindStringSubmatch(got.stdout)
		require.NotNil(t, match, got.stdout)
		return match[1]
	}

	zone := first("ZONE", "--by", "zone")
	host, route := first("HOST", "--where", "zone="+zone), first("ROUTE", "--where", "zone="+zone)
	client := first("TOP CLIENT", "--where", "host="+host, "--where", "route="+route)
	require.Equal(t, []string{"b", "web-4", "/checkout", "203.0.113.66"}, []string{zone, host, route, client})

	f := look(t, append(fleet, "--at", "5m", "--compare", "17m", "--by", "zone,route")...)
	require.Equal(t, "b /checkout", f.Traffic[0].Rows[0].Name, "the largest change is first")
	require.Zero(t, f.Traffic[0].Total.Requests.Sum5xx)
	require.EqualValues(t, 60, f.Before.Traffic[0].Total.Requests.Sum5xx)
	require.Equal(t, []int64{2, 3}, []int64{f.Traffic[0].Distinct[0].Count, f.Before.Traffic[0].Distinct[0].Count})

	tooFar := run(t, "", slices.Concat([]string{"show", "--at", "3h"}, fleet)...)
	require.Equal(t, 1, tooFar.code)
	require.Contains(t, tooFar.stderr, "can go back")
	require.Contains(t, look(t, append(fleet, "--route", "/checkout")...).Notes[0], "--where route=/checkout")
}

func TestTheCanaryGateExitsWithWhatItCanTell(t *testing.T) {
	s := newSite(t)
	fleet := []string{"--servers", testbed.NewMemcached(t).Addr, "--prefix", "web"}
	agents := map[string]*testbed.Agent{}
	for track, status := range map[string]int{"stable": 200, "canary": 503} {
		agents[track] = s.startWithPast(track, fleet[1], func(at time.Time) string {
			return timedLine(at, "192.0.2.1", "/", 200, 20*time.Millisecond) + timedLine(at, "192.0.2.1", "/pay", status, 20*time.Millisecond)
		}, "--label", "track="+track, "--tags", "route")
	}
	awaitShow(t, fleet, 2)
	gate := func(args string) outcome {
		conditions := []string{"show", "--window", "10m", "--require", "error_ratio<0.01", "--require", "p99<300ms"}
		return run(t, "", slices.Concat(conditions, fleet, strings.Fields(args))...)
	}

	for args, want := range map[string]int{
		"--where track=stable":                              0,
		"--where track=stable --json --expected-hosts 5":    0,
		"--where track=canary --where route=/":              0,
		"--where track=canary":                              1,
		"--where track=canary --json":                       1,
		"--where track=canray":                              3,
		"--where trak=stable":                               3,
		"--where track=stable --where route=/none":          3,
		"--where track=stable --where status=2xx":           3,
		"--where track=stable --prefix wbe":                 3,
		"--prefix wbe":                                      3,
		"--where track=stable --at 5h":                      3,
		"--where track=stable --no-such-flag":               3,
		"--where track=stable --require p99<300":            3,
		"--where track=stable --route /":                    3,
		"--where track=stable --watch":                      3,
		"--where track=canary --where route=/pay --by zone": 3,
	} {
		got := gate(args)
		require.Equal(t, want, got.code, "%s:\n%s%s", args, got.stdout, got.stderr)
	}
	require.Regexp(t, `\nerror_ratio<0.01 fails: error_ratio is 0.5\np99<300ms holds: p99 is (19|20)[.\d]*ms\n$`, gate("--where track=canary").stdout)
	require.Equal(t, 3, run(t, "", "show", "--servers", testbed.FreeAddr(t), "--require", "rate>=0").code)

	agents["canary"].Kill()
	testbed.Eventually(t, func() error {
		got := gate("--where track=canary")
		return expect(got.code == 3, "incomplete numbers win over a condition that fails, but got %v", got)
	})
	require.Zero(t, gate("--where track=stable").code)
}

func TestCheckSaysThatHostsExcludeDifferentRequests(t *testing.T) {
	s := newSite(t)
	m := testbed.NewMemcached(t)
	s.serve("a", "b")
	s.agent("a", m.Addr, "--exclude", "/health")
	check := []string{"check", "--servers", m.Addr, "--prefix", "web", "--hostname", "b", "--log", s.log("b"), "--state-file", s.state("b")}
	testbed.Eventually(t, func() error {
		got := run(t, "", check...)
		return expect(got.code == 0 && strings.Contains(got.stdout, "/health on a; nothing on b."), "got %v", got)
	})
	require.NotContains(t, run(t, "", append(check, "--exclude", "/health")...).stdout, "differ")
}

func TestEachBlockMustPassTheGate(t *testing.T) {
	s := newSite(t)
	m := testbed.NewMemcached(t)
	s.startWithPast("a", m.Addr, func(at time.Time) string { return timedLine(at, "192.0.2.1", "/", 200, time.Second) }, "--tags", "route")
	awaitShow(t, []string{"--servers", m.Addr, "--prefix", "web"}, 1)
	block := "[[inputs.trailcount]]\nservers = [%q]\nprefix = %q\n"
	show := []string{"show", "--window", "10m", "--config", testbed.WriteFile(t, s.dir, "two.conf", fmt.Sprintf(block+block, m.Addr, "web", m.Addr, "idle"))}

	got := run(t, "", append(show, "--by", "route")...)
	require.Zero(t, got.code, "a name is known if one block has it: %s", got.stderr)
	require.Regexp(t, `(?s)^web: .*\nROUTE .*\n\nidle: .*Nothing is counted under the prefix idle`, got.stdout)
	require.Equal(t, 1, run(t, "", append(show, "--by", "rout")...).code)
	got = run(t, "", append(show, "--require", "requests>0")...)
	require.Equal(t, 3, got.code)
	require.Regexp(t, `(?s)requests>0 holds.*requests>0 cannot be told`, got.stdout)
}

func TestASlowShowSaysThatItIsReading(t *testing.T) {
	s := newSite(t)
	m := testbed.NewMemcached(t)
	socket := filepath.Join(s.dir, "tmux")
	tmux := func(args ...string) string {
		return testbed.Run(t, "tmux", append([]string{"-u", "-f", "/dev/null", "-S", socket}, args...)...)
	}
	await := func(pattern string) {
		testbed.Eventually(t, func() error {
			text := tmux("capture-pane", "-p")
			return expect(regexp.MustCompile(pattern).MatchString(text), "want %s, got:\n%s", pattern, text)
		})
	}
	patient := testbed.WriteFile(t, s.dir, "patient.conf",
		fmt.Sprintf("[[inputs.trailcount]]\nservers = [%q]\nprefix = \"web\"\ntimeout = \"30s\"\n", m.Addr))
	m.Signal(syscall.SIGSTOP)
	defer m.Signal(syscall.SIGCONT)
	tmux("new-session", "-d", "sh", "-c", fmt.Sprintf("%s show --config %s; read x", binary, patient))
	defer tmux("kill-server")
	await(`^Reading the fleet…`)
	m.Signal(syscall.SIGCONT)
	await(`^web: the last 1m`)
}
