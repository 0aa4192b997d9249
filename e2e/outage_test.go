package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// startBilling runs the shipped billing set-up with Telegraf's default buffers, and a gather each second.
func (s *site) startBilling(host, database string, more ...string) *testbed.Process {
	flags := slices.Concat([]string{"--hostname", host, "--state-file", s.state(host)}, more)
	conf := strings.NewReplacer(
		"/usr/bin/trailcount", binary,
		"cache-1:11211", testbed.NewMemcached(s.t).Addr,
		"/var/log/nginx/access.log", s.log(host),
		"http://localhost:8086", database,
		`"--period"`, `"`+strings.Join(flags, `", "`)+`", "--period"`,
	).Replace(string(readSource(s.t, "deploy", "billing.conf")))
	conf = "[agent]\ninterval = '1s'\nflush_interval = '1s'\n" + conf
	path := testbed.WriteFile(s.t, s.dir, host+".conf", conf)
	return testbed.Start(s.t, exec.Command(testbed.Tool(s.t, "telegraf"), "--config", path))
}

// billingQuery returns the first of the manual's queries that reads a measurement, for the days around now.
func billingQuery(t *testing.T, measurement string) string {
	queries := examples(t, "sql", "docs/billing.md")
	i := slices.IndexFunc(queries, func(q string) bool { return strings.Contains(q, `FROM "`+measurement+`"`) })
	require.GreaterOrEqual(t, i, 0, measurement)
	return strings.NewReplacer(
		"2026-03-01", time.Now().AddDate(0, 0, -3).Format(time.DateOnly),
		"2026-04-01", time.Now().AddDate(0, 0, 3).Format(time.DateOnly),
	).Replace(queries[i])
}

// What an hour's outage does to the bill's buffer does not depend on the clock: at most two periods end in it. So
// the agent reads back two whole ones, and the outage lasts until the other points have overflowed their buffer.
func TestTheBillSurvivesAnOutageWithTelegrafsDefaults(t *testing.T) {
	const vhosts = 900
	s := newSite(t)
	db := newInfluxDB(t)
	target, err := url.Parse(db.url)
	require.NoError(t, err)
	var restored atomic.Bool
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if restored.Load() {
			httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
		} else {
			http.Error(w, "down", http.StatusServiceUnavailable)
		}
	}))
	defer gate.Close()

	var log strings.Builder
	var served int64
	for _, ago := range []time.Duration{2 * time.Hour, time.Hour} {
		for i := range vhosts {
			request := s.lines.At(time.Now().Truncate(time.Hour).Add(-ago))
			request.Host = fmt.Sprintf("site-%d.example.com", i)
			request.Size++ // so that each vhost has a point
			log.WriteString(request.VhostCombined())
			served += request.Size
		}
	}
	testbed.WriteFile(t, s.dir, "a.log", log.String())
	telegraf := s.startBilling("a", gate.URL, "--windows", "1m,3h")
	overflow := regexp.MustCompile(`::(\w+)\] Metric buffer overflow`)
	testbed.Eventually(t, func() error {
		times := len(overflow.FindAllString(telegraf.Log.String(), -1))
		return expect(times >= 5, "the buffer has overflowed %d times", times)
	})

	restored.Store(true)
	db.await(`SELECT count("sum"), sum("sum") FROM "trailcount_period_by" WHERE "counter" = 'bytes'`,
		fmt.Sprint(2*vhosts, served))
	for _, match := range overflow.FindAllStringSubmatch(telegraf.Log.String(), -1) {
		require.Equal(t, "rest", match[1])
	}
}

func TestTheCheckBeforeABillNamesAHostThatCrashed(t *testing.T) {
	s := newSite(t)
	db := newInfluxDB(t)
	if untilNextHour := time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)); untilNextHour < 30*time.Second {
		time.Sleep(untilNextHour)
	}
	hour := time.Now().Truncate(time.Hour)
	telegrafs := map[string]*testbed.Process{}
	for _, host := range []string{"crashed", "retired"} {
		s.append(host, hour.Add(-time.Hour), time.Now())
		telegrafs[host] = s.startBilling(host, db.url, "--retire-on-stop")
	}
	check := billingQuery(t, "trailcount_unbilled")
	awaitUnbilled := func(hosts ...string) {
		var want []string
		for _, host := range hosts {
			want = append(want, fmt.Sprintf("host=%s %d 3600", host, hour.Unix()))
		}
		testbed.Eventually(t, func() error {
			got := db.rows(check)
			return expect(slices.Equal(want, got), "want %q, got %q", want, got)
		})
	}
	awaitUnbilled("crashed", "retired")

	telegrafs["crashed"].Kill()
	telegrafs["retired"].End(syscall.SIGTERM)
	awaitUnbilled("crashed")
}
