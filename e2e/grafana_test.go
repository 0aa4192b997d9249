package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/grafana/grafana-foundation-sdk/go/alerting"
	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/expr"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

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
	queries := map[string]string{"prefix": *typed.Templating.List[1].Query.String}
	for _, panel := range plain.Panels {
		require.Len(t, panel.Targets, 1)
		queries[panel.Title] = panel.Targets[0].Query
	}
	return queries
}

// alertQueries does the same for the alert rules.
func alertQueries(t *testing.T) map[string]string {
	var file struct {
		Groups []struct{ Rules []map[string]any }
	}
	require.NoError(t, yaml.Unmarshal(readSource(t, "deploy", "grafana", "alerts.yaml"), &file))
	queries := map[string]string{}
	for _, fields := range file.Groups[0].Rules {
		fields["orgID"], fields["folderUID"], fields["ruleGroup"] = 1, "trailcount", "trailcount" // which a file gives by group
		text, err := json.Marshal(fields)
		require.NoError(t, err)
		var rule alerting.Rule
		require.Empty(t, rule.UnmarshalJSONStrict(text))
		require.NoError(t, rule.Validate())
		var plain struct {
			Data []struct{ Model json.RawMessage }
		}
		var first struct{ Query string }
		require.NoError(t, json.Unmarshal(text, &plain))
		require.NoError(t, json.Unmarshal(plain.Data[0].Model, &first))
		require.Empty(t, new(expr.TypeReduce).UnmarshalJSONStrict(plain.Data[1].Model))
		require.Empty(t, new(expr.TypeThreshold).UnmarshalJSONStrict(plain.Data[2].Model))
		queries[rule.Title] = first.Query
	}
	return queries
}

func TestGrafanaQueries(t *testing.T) {
	t.Parallel()
	queries := dashboardQueries(t)
	for title, q := range alertQueries(t) {
		queries[title] = q
	}
	db, m, dir := newInfluxDB(t), testbed.NewMemcached(t), t.TempDir()
	line := func(host string, status, size int, ago time.Duration) string {
		return fmt.Sprintf("%s:80 ::1 - - [%s] \"GET / HTTP/1.1\" %d %d\n", host, time.Now().Add(-ago).Format(time.RFC3339), status, size)
	}
	var telegrafs []*testbed.Process
	for _, host := range two {
		// One line before the hour, so that rates are over whole windows.
		log := testbed.WriteFile(t, dir, host, line("shop", 200, 1, 2*time.Hour)+strings.Repeat(line("shop", 200, 100, 30*time.Minute), 15))
		p, _ := runTelegraf(t, db, host, "--servers", m.Addr, "--prefix", "web", "--log", log, "--tags", "vhost,code,method,file", "--key", "orders")
		telegrafs = append(telegrafs, p)
	}
	time.Sleep(2 * time.Second) // for the key's baseline
	m.Incr("web_orders", 9)
	testbed.Run(t, "sh", "-c", `printf %s "$1" >> "$3/a"; printf %s "$2" >> "$3/b"`, "sh",
		strings.Repeat(line("shop", 200, 300, 0), 3)+line("shop", 404, 0, 0), line("api", 502, 150, 0)+line("api", 200, 150, 0), dir)

	sixth := "0.16666666666666666"
	want := map[string][]string{
		"prefix":                            {"web"},
		"Requests, last minute":             {"origin:log: 6"},
		"Requests, last hour":               {"origin:log: 36"},
		"Bytes, last minute":                {"origin:log: 1200"},
		"Bytes, last hour":                  {"origin:log: 4200"},
		"5xx ratio, last minute":            {"origin:log: " + sixth},
		"Missing, last hour":                {"0"},
		"Requests per second":               {"origin:log window:1h: 0.01", "origin:log window:1m: 0.1"},
		"Bytes per second":                  {"origin:log window:1h: 1.1666666666666667", "origin:log window:1m: 20"},
		"Status classes":                    {"origin:log: 0 4 0 1 1 0"},
		"5xx ratio":                         {"origin:log window:1h: 0.027777777777777776", "origin:log window:1m: " + sixth},
		"Top hosts by requests":             {"19 a", "17 b"},
		"Top hosts by bytes":                {"2400 a", "1800 b"},
		"Hosts and missing writers":         {"origin:log: 2 0"},
		"Requests by vhost":                 {"vhost:api: 2", "vhost:shop: 4"},
		"Requests by code":                  {"code:200: 4", "code:404: 1", "code:502: 1"},
		"Requests by method":                {"method:GET: 6"},
		"Requests by file":                  {"file:" + dir + "/a: 4", "file:" + dir + "/b: 2"},
		"Other counters":                    {"counter:orders origin:key: 9"},
		"Agent health":                      {"host:a: 1 1 1 0 0 20 0 0 0", "host:b: 0 1 1 0 0 18 0 0 0"},
		"Over 5% of requests fail":          {"origin:log prefix:web: " + sixth},
		"Hosts are missing from the totals": {"counter:bytes origin:log prefix:web: 0", "counter:orders origin:key prefix:web: 0", "counter:requests origin:log prefix:web: 0"},
	}
	variables := strings.NewReplacer("$prefix", "web", "$timeFilter", "time > now() - 1m", "$__interval", "2s")
	awaitAll := func() {
		for title, q := range queries {
			if q = variables.Replace(q); title == "No fleet totals" {
				require.NotEmpty(t, db.query(q))
				require.Empty(t, db.query(strings.Replace(q, "'web'", "'absent'", 1)))
			} else {
				require.NotEmpty(t, want[title], title)
				db.await(q, want[title]...)
			}
		}
	}
	awaitAll()

	telegrafs[0].End(syscall.SIGTERM)
	want["Missing, last hour"], want["Hosts and missing writers"] = []string{"1"}, []string{"origin:log: 1 1"}
	want["Agent health"][1] = "host:b: 1 1 1 0 0 18 0 0 0"
	missing := want["Hosts are missing from the totals"]
	missing[0], missing[2] = "counter:bytes origin:log prefix:web: 1", "counter:requests origin:log prefix:web: 1"
	db.await(variables.Replace(queries["Missing, last hour"]), "1")
	awaitAll()
	require.Equal(t, []string{"fleet"}, db.query(`SHOW TAG VALUES FROM "trailcount" WITH KEY = "host"`))
}
