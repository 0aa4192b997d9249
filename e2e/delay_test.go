package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// With this delay, every point but the health point is older than Prometheus's own look-back of five minutes.
const longDelay = 10 * time.Minute

// delayedFlags are those of an agent with a long delay, a fifth of whose requests have just failed slowly.
func delayedFlags(t *testing.T) []string {
	const ago = longDelay + 10*time.Second
	log := testbed.WriteFile(t, t.TempDir(), "log",
		timedLines(80, "shop", "192.0.2.1", "/", 200, 1, 0.01, ago)+timedLines(20, "shop", "192.0.2.2", "/", 503, 1, 0.5, ago))
	return []string{
		"--servers", testbed.NewMemcached(t).Addr, "--prefix", "web", "--log", log, "--delay", longDelay.String(),
		"--top", "client", "--distinct", "client",
	}
}

func TestALongDelayEmptiesNoPanelAndSilencesNoAlert(t *testing.T) {
	t.Parallel()
	db := newInfluxDB(t)
	runTelegraf(t, db, "a", delayedFlags(t)...)

	queries := dashboardQueries(t)
	db.await(dashboardVariables("", "3h").Replace(queries["delay"]), "600")
	for title, q := range queries {
		if strings.Contains(q, "now()") && title != "Missing hosts" {
			testbed.Eventually(t, func() error {
				return expect(len(db.query(dashboardVariables("600", "3h").Replace(q))) > 0, "%s is empty", title)
			})
		}
	}

	rules := alertRules(t)
	for uid, want := range map[string][]string{
		"trailcount-no-data": nil,
		"trailcount-5xx":     {"origin:log prefix:web"},
		"trailcount-latency": {"origin:log prefix:web"},
	} {
		testbed.Eventually(t, func() error {
			got := rules[uid].firingAsShipped(db)
			return expect(slices.Equal(want, got), "%s: want %q, got %q", uid, want, got)
		})
	}
}

func TestALongDelaySilencesNoPrometheusRule(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	exporter := testbed.FreeAddr(t)
	server := testbed.FreeAddr(t)
	shipped := func(name string, edits ...string) string {
		return strings.NewReplacer(edits...).Replace(string(readSource(t, "deploy", "prometheus", name)))
	}
	testbed.WriteFile(t, dir, "trailcount.rules.yml", shipped("trailcount.rules.yml", "interval: 15s", "interval: 1s"))
	conf := shipped("prometheus.yml", `"web-1:9274", "web-2:9274"`, `"`+exporter+`"`, "interval: 10s", "interval: 1s")
	testbed.Start(t, exec.Command(testbed.Tool(t, "prometheus"), "--storage.tsdb.path", dir+"/data",
		"--config.file", testbed.WriteFile(t, dir, "prometheus.yml", conf), "--web.listen-address", server))
	testbed.AwaitListener(t, "tcp", server)
	startTelegraf(t, shipped("telegraf.conf", ":9274", exporter), "a", delayedFlags(t)...)

	p := prometheus{t: t, url: "http://" + server}
	p.await(`fleet:trailcount_5xx:ratio{window="1m"}`, "0.2")
	p.await(`fleet:trailcount_distinct:last{window="1m"}`, "2")
	p.await(`count(ALERTS{alertname=~"Trailcount(Errors|Slow)"})`, "2")
	p.await(`ALERTS{alertname="TrailcountNoData"}`)
	require.Empty(t, p.query("trailcount_sum"), "the points are too old for a plain query")
}

// write stores some points, at the present.
func (db influxDB) write(points ...string) {
	response, err := http.Post(db.url+"/write?db=telegraf", "text/plain", strings.NewReader(strings.Join(points, "\n")))
	require.NoError(db.t, err)
	require.NoError(db.t, response.Body.Close())
	require.Equal(db.t, http.StatusNoContent, response.StatusCode)
}

func TestNoDataGoesByTheHealthOfEitherRelease(t *testing.T) {
	t.Parallel()
	db := newInfluxDB(t)
	for i, c := range []struct {
		fields string
		pages  bool
	}{
		{fields: "reporter=1i,servers_up=1i"}, // release 0.2.0, before the database has heard of fleet_totals
		{fields: "reporter=1i,servers_up=0i,fleet_totals=4i"},
		{fields: "reporter=1i,servers_up=1i,fleet_totals=0i", pages: true},
		{fields: "reporter=1i,servers_up=1i"},
		{fields: "reporter=1i,servers_up=0i", pages: true},
		{fields: "reporter=0i,servers_up=1i", pages: true},
	} {
		db.write(fmt.Sprintf("trailcount_health,prefix=%d,host=a %s", i, c.fields))
		rule := alertRules(t)["trailcount-no-data"]
		rule.query = strings.Replace(rule.query, "'web'", fmt.Sprintf("'%d'", i), 1)
		require.Equal(t, c.pages, len(rule.firingAsShipped(db)) > 0, c.fields)
	}
}

func TestTheDashboardListsPrefixesThatHaveNoTotals(t *testing.T) {
	t.Parallel()
	db := newInfluxDB(t)
	db.write("trailcount,prefix=web sum=1i", "trailcount_period,prefix=bills sum=1i", "trailcount_health,prefix=idle waiting=0i")
	require.ElementsMatch(t, []string{"web", "bills", "idle"}, db.query(dashboardQueries(t)["prefix"]))
}

// Only Grafana itself could show these settings at work.
func TestTheDashboardSortsItsRankingsAndJoinsPointsAMinuteApart(t *testing.T) {
	var plain struct {
		Panels []struct {
			Title, Type string
			Targets     []struct{ Query string }
			Options     struct {
				SortBy []struct {
					DisplayName string
					Desc        bool
				}
			}
			FieldConfig struct {
				Defaults struct{ Custom struct{ SpanNulls int64 } }
			}
		}
	}
	require.NoError(t, json.Unmarshal(readSource(t, "deploy", "grafana", "dashboard.json"), &plain))
	for _, panel := range plain.Panels {
		query := panel.Targets[0].Query
		if panel.Type == "timeseries" {
			require.Greater(t, panel.FieldConfig.Defaults.Custom.SpanNulls, time.Minute.Milliseconds(), panel.Title)
		}
		if strings.HasPrefix(panel.Title, "Top ") || strings.Contains(query, "top(") {
			require.Len(t, panel.Options.SortBy, 1, panel.Title)
			require.True(t, panel.Options.SortBy[0].Desc, panel.Title)
			require.Contains(t, query, `AS "`+panel.Options.SortBy[0].DisplayName+`"`)
		}
	}
}
