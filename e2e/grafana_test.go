package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

func readSource(t *testing.T, path ...string) []byte {
	text, err := os.ReadFile(filepath.Join(append([]string{testbed.Root()}, path...)...))
	require.NoError(t, err)
	return text
}

// dashboardQueries checks the dashboard against Grafana's types, and returns its queries by title.
//
//nolint:staticcheck // the SDK prefers a newer schema, which most Grafanas cannot import
func dashboardQueries(t *testing.T) map[string]string {
	plugins.RegisterDefaultPlugins()
	text := readSource(t, "deploy", "grafana", "dashboard.json")
	// The SDK reports success as an empty list of errors.
	for _, field := range []string{"gridPos", "showHeader", "fillOpacity"} {
		misspelt := strings.Replace(string(text), field, field+"s", 1)
		require.NotEmpty(t, new(dashboard.Dashboard).UnmarshalJSONStrict([]byte(misspelt)), field)
	}
	var typed dashboard.Dashboard
	require.Empty(t, typed.UnmarshalJSONStrict(text))
	require.NoError(t, typed.Validate())
	var plain struct {
		Panels []struct {
			Title   string
			Targets []struct{ Query string }
		}
	}
	require.NoError(t, json.Unmarshal(text, &plain))
	queries := map[string]string{}
	for _, variable := range typed.Templating.List {
		if variable.Type == dashboard.VariableTypeQuery {
			queries[variable.Name] = *variable.Query.String
		}
	}
	for _, panel := range plain.Panels {
		require.Len(t, panel.Targets, 1)
		queries[panel.Title] = panel.Targets[0].Query
	}
	return queries
}

// timedLines returns n lines of a log that has vhosts and durations.
func timedLines(n int, vhost, client, path string, status, size int, seconds float64, ago time.Duration) string {
	return strings.Repeat(fmt.Sprintf(`%s:80 %s - - [%s] "GET %s HTTP/1.1" %d %d "-" "-" rt=%.3f`+"\n",
		vhost, client, time.Now().Add(-ago).Format(time.RFC3339), path, status, size, seconds), n)
}

func addToLog(t *testing.T, path, lines string) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	defer file.Close()
	_, err = file.WriteString(lines)
	require.NoError(t, err)
}

// shop is two hosts under Telegraf that have just served six requests, and 30 earlier
// in the hour. Each tag has a value that is spread over several series.
type shop struct {
	influxDB
	dir       string
	telegrafs []*testbed.Process
}

func newShop(t *testing.T) shop {
	s, m := shop{influxDB: newInfluxDB(t), dir: t.TempDir()}, testbed.NewMemcached(t)
	for _, host := range []string{"a", "b"} {
		// One line before the hour, so that rates are over whole windows.
		log := testbed.WriteFile(t, s.dir, host,
			timedLines(1, "shop", "::1", "/pay", 200, 1, 0.01, 2*time.Hour)+timedLines(15, "shop", "::1", "/pay", 200, 100, 0.01, 30*time.Minute))
		p, _ := runTelegraf(t, s.influxDB, host, "--servers", m.Addr, "--prefix", "web", "--log", log,
			"--tags", "vhost,route,code,method,file", "--top", "client", "--distinct", "client", "--key", "orders")
		s.telegrafs = append(s.telegrafs, p)
	}
	s.await(`SELECT last("sum") FROM "trailcount" WHERE "counter" = 'orders'`, "0")
	m.Incr("web_orders", 9)
	addToLog(t, s.dir+"/a", timedLines(3, "shop", "192.0.2.1", "/users/7", 200, 300, 0.02, 0)+timedLines(1, "shop", "192.0.2.2", "/no", 404, 0, 0.04, 0))
	addToLog(t, s.dir+"/b", timedLines(1, "api", "192.0.2.2", "/users/8", 502, 150, 2, 0)+timedLines(1, "api", "192.0.2.1", "/pay", 200, 150, 0.3, 0))
	return s
}

func dashboardVariables(delay, timeRange string) *strings.Replacer {
	return strings.NewReplacer("$prefix", "web", "$threshold", "300ms", "${delay}", delay,
		"$timeFilter", "time > now() - "+timeRange, "$__interval", "2s")
}

func TestGrafanaQueries(t *testing.T) {
	t.Parallel()
	queries, s := dashboardQueries(t), newShop(t)
	const sixth, log = "0.16666666666666666", "origin:log "
	timed := "counter:requests host:fleet origin:log prefix:web route:%s window:1m: ~%d"
	want := map[string][]string{
		"prefix":                     {"web", "web"}, // for each measurement; Grafana lists it once
		"delay":                      {"2"},
		"Slowest hosts":              {"~2000 b", "~40 a"},
		"Distinct values":            {"by:client window:1m: 2"},
		"Requests, last minute":      {"origin:log: 6"},
		"Requests, last hour":        {"origin:log: 36"},
		"Bytes, last minute":         {"origin:log: 1200"},
		"Bytes, last hour":           {"origin:log: 4200"},
		"5xx ratio, last minute":     {"origin:log: " + sixth},
		"Missing, last hour":         {"0"},
		"Requests per second":        {log + "window:1h: 0.01", log + "window:1m: 0.1"},
		"Bytes per second":           {log + "window:1h: 1.1666666666666667", log + "window:1m: 20"},
		"Status classes":             {"origin:log: 0 4 0 1 1 0"},
		"5xx ratio":                  {log + "window:1h: 0.027777777777777776", log + "window:1m: " + sixth},
		"Latency":                    {"origin:log: ~20 ~2000 ~2000 400"},
		"Requests within $threshold": {"origin:log: 0.8333333333333334"},
		"Requests by route":          {log + "route:/pay: 1", log + "route:/users/{id}: 4", log + "route:unmatched: 1"},
		"5xx by route":               {log + "route:/pay: 0", log + "route:/users/{id}: 1", log + "route:unmatched: 0"},
		"p99 by route":               {fmt.Sprintf(timed, "/pay", 300), fmt.Sprintf(timed, "/users/{id}", 2000), fmt.Sprintf(timed, "unmatched", 40)},
		"Top items by requests":      {"by:client rank:1: 4 4 192.0.2.1", "by:client rank:2: 2 2 192.0.2.2"},
		"Top items by 5xx":           {"by:client rank:1: 1 1 192.0.2.2"},
		"Top items by bytes":         {"by:client rank:1: 1050 1050 192.0.2.1", "by:client rank:2: 150 150 192.0.2.2"},
		"Top hosts by requests":      {"19 a", "17 b"},
		"Top hosts by bytes":         {"2400 a", "1800 b"},
		"Hosts and missing writers":  {"origin:log: 2 0"},
		"Requests by vhost":          {log + "vhost:api: 2", log + "vhost:shop: 4"},
		"Requests by code":           {"code:200 origin:log: 4", "code:404 origin:log: 1", "code:502 origin:log: 1"},
		"Requests by method":         {"method:GET origin:log: 6"},
		"Requests by file":           {"file:" + s.dir + "/a origin:log: 4", "file:" + s.dir + "/b origin:log: 2"},
		"Other counters":             {"counter:orders origin:key: 9"},
		"Agent health":               {"host:a: 1 1 1 0 0 20 0 0 0 0", "host:b: 0 1 1 0 0 18 0 0 0 0"},
	}
	// Whether the hour has the latest clients depends on the whole minute, at which it ends.
	queries["Distinct values"] = strings.Replace(queries["Distinct values"], "WHERE", `WHERE "window" = '1m' AND`, 1)
	variables := dashboardVariables("", "1m") // no delay is known, as with agents of release 0.2.0
	for title, q := range queries {
		if title != "Missing hosts" {
			require.NotEmpty(t, want[title], title)
			s.await(variables.Replace(q), want[title]...)
		}
	}

	s.telegrafs[0].End(syscall.SIGTERM)
	s.awaitNamed(variables.Replace(queries["Missing hosts"]), `name:a origin:log reason:stopped`)
	s.await(variables.Replace(queries["Missing, last hour"]), "1")
	s.await(variables.Replace(queries["Hosts and missing writers"]), "origin:log: 1 1")
	s.await(variables.Replace(queries["Requests, last hour"]), "origin:log: 36")
	require.Equal(t, []string{"fleet"}, s.query(`SHOW TAG VALUES FROM "trailcount" WITH KEY = "host"`))
}

// awaitNamed waits for a row with some tags, and a lag that fits a host that has just stopped.
func (s shop) awaitNamed(q, tags string) {
	s.t.Helper()
	testbed.Eventually(s.t, func() error {
		got := s.query(q)
		return expect(slices.ContainsFunc(got, regexp.MustCompile(`^`+tags+`: [1-9]\d?$`).MatchString), "%s\nwant %s, got %q", q, tags, got)
	})
}
