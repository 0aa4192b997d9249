package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/grafana/grafana-foundation-sdk/go/alerting"
	"github.com/grafana/grafana-foundation-sdk/go/expr"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/trailcount/trailcount/internal/testbed"
)

// alertRule is a Grafana rule: a query, and a limit on the last value of each of its series.
type alertRule struct {
	alerting.Rule
	query string
	limit float64
	below bool
}

// alertRules checks the rules against Grafana's types, and returns them by UID.
func alertRules(t *testing.T) map[string]alertRule {
	var file struct {
		Groups []struct{ Rules []map[string]any }
	}
	require.NoError(t, yaml.Unmarshal(readSource(t, "deploy", "grafana", "alerts.yaml"), &file))
	rules := map[string]alertRule{}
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
		var threshold expr.TypeThreshold
		require.NoError(t, json.Unmarshal(text, &plain))
		require.NoError(t, json.Unmarshal(plain.Data[0].Model, &first))
		require.Empty(t, new(expr.TypeReduce).UnmarshalJSONStrict(plain.Data[1].Model))
		require.Empty(t, threshold.UnmarshalJSONStrict(plain.Data[2].Model))
		evaluator := threshold.Conditions[0].Evaluator
		require.Regexp(t, lookBack, first.Query)
		rules[*rule.Uid] = alertRule{rule, first.Query, evaluator.Params[0], evaluator.Type == "lt"}
	}
	require.Len(t, rules, 5, "each needs a test")
	return rules
}

var lookBack = regexp.MustCompile(`now\(\) - 6?2m`)

// firing returns the labels for which a rule's condition holds. It looks back only
// to a given time, which spares the tests waiting two minutes for each change.
func (r alertRule) firing(db influxDB, since time.Time) (labels []string) {
	r.query = lookBack.ReplaceAllString(r.query, fmt.Sprint(since.UnixNano()))
	return r.firingAsShipped(db)
}

func (r alertRule) firingAsShipped(db influxDB) (labels []string) {
	rows := db.query(r.query)
	if len(rows) == 0 && r.NoDataState == "Alerting" {
		return []string{"no data"}
	}
	for _, row := range rows {
		var value float64
		tags, _, _ := strings.Cut(row, ": ")
		_, err := fmt.Sscan(strings.TrimPrefix(row, tags+": "), &value)
		require.NoError(db.t, err, row)
		if r.below && value < r.limit || !r.below && value > r.limit {
			labels = append(labels, tags)
		}
	}
	return labels
}

// await waits for some seconds of the fleet's points in which the condition holds for just these labels.
func (r alertRule) await(db influxDB, want ...string) {
	db.t.Helper()
	testbed.Eventually(db.t, func() error {
		since := time.Now().Add(-2 * time.Second) // the delay
		db.await(fmt.Sprintf(`SELECT last("missing") * 0 FROM "trailcount" WHERE time > %d`, since.Add(time.Second).UnixNano()), "0")
		got := r.firing(db, since)
		return expect(slices.Equal(want, got), "%s: want %q, got %q", r.Title, want, got)
	})
}

func awaitReason(db influxDB, host, reason string) {
	db.t.Helper()
	db.await(fmt.Sprintf(`SELECT last("lag") * 0 FROM "trailcount_missing" WHERE "window" = '1m' AND "name" = '%s' AND "reason" = '%s'`, host, reason), "0")
}

// alertFleet returns a database, and a way to start a host whose log has some lines.
func alertFleet(t *testing.T) (db influxDB, server string, start func(host, lines string, args ...string) (*testbed.Process, func())) {
	t.Parallel()
	db, server = newInfluxDB(t), testbed.NewMemcached(t).Addr
	return db, server, func(host, lines string, args ...string) (*testbed.Process, func()) {
		log := testbed.WriteFile(t, t.TempDir(), "log", lines)
		return runTelegraf(t, db, host, append([]string{"--servers", server, "--prefix", "web", "--log", log}, args...)...)
	}
}

func goodLines(n int) string { return timedLines(n, "shop", "::1", "/", 200, 1, 0.01, 0) }

func TestDeathPagesUntilRetired(t *testing.T) {
	db, server, start := alertFleet(t)
	rules := alertRules(t)
	page := rules["trailcount-missing"]
	reporter, _ := start("a", goodLines(1), "--retire-on-stop")
	start("b", goodLines(1))
	dir := t.TempDir()
	dying, killAgent := runTelegraf(t, db, "c", "--servers", server, "--prefix", "web", "--log", dir+"/log")
	awaitReason(db, "c", "unreadable")
	page.await(db, "name:c prefix:web")
	testbed.WriteFile(t, dir, "log", goodLines(1))
	page.await(db)

	killAgent()
	dying.Kill()
	awaitReason(db, "c", "silent")
	page.await(db, "name:c prefix:web")
	rules["trailcount-incomplete"].await(db, "counter:bytes origin:log prefix:web", "counter:requests origin:log prefix:web")

	reporter.End(syscall.SIGTERM)
	db.await(`SELECT last("reporter") FROM "trailcount_health" WHERE "host" = 'b'`, "1")
	page.await(db, "name:c prefix:web")
	ever := slices.DeleteFunc(page.firing(db, time.Unix(0, 0)), func(labels string) bool { return !strings.Contains(labels, "name:c") })
	require.Len(t, ever, 1, "new labels would start the rule's wait again")

	got := run(t, "", "retire", "--servers", server, "--prefix", "web", "c")
	require.Zero(t, got.code, got.stderr)
	page.await(db)
}

func TestPlannedChangesDoNotPage(t *testing.T) {
	db, _, start := alertFleet(t)
	rules := alertRules(t)
	page, incomplete, noData := rules["trailcount-missing"], rules["trailcount-incomplete"], rules["trailcount-no-data"]
	wait, err := time.ParseDuration(page.For)
	require.NoError(t, err)
	require.Equal(t, 3*time.Minute, wait-2*time.Minute, "the time that a restart may take")
	require.True(t, *incomplete.IsPaused)
	require.Equal(t, []string{"no data"}, noData.firing(db, time.Now()))

	leaving, _ := start("a", goodLines(1), "--retire-on-stop")
	_, restart := start("b", goodLines(1))
	db.await(`SELECT last("hosts"), last("missing") FROM "trailcount" WHERE "window" = '1m'`, "2 0")
	restart()
	db.await(`SELECT last("lines_read") FROM "trailcount_health" WHERE "host" = 'b'`, "0")
	page.await(db)

	since := time.Now().Add(-2 * time.Second) // the delay
	leaving.End(syscall.SIGTERM)
	db.await(`SELECT last("hosts"), last("missing") FROM "trailcount" WHERE "window" = '1m'`, "1 0")
	incomplete.await(db)
	require.NotContains(t, page.firing(db, since), "name:a prefix:web")
	require.Empty(t, noData.firing(db, since))
}

func TestIncompleteTotalsDoNotPage(t *testing.T) {
	db, _, start := alertFleet(t)
	rules := alertRules(t)
	start("a", goodLines(100))
	start("b", goodLines(100), "--thresholds", "2s")
	start("c", timedLines(1, "shop", "::1", "/", 200, 1, 0.01, 20*time.Second)+strings.Repeat("not a request\n", 200)+goodLines(1))
	awaitReason(db, "b", "unsupported")
	awaitReason(db, "c", "lost")
	db.await(`SELECT last("count"), last("within_300ms") FROM "trailcount_latency" WHERE "window" = '1m'`, "202 102")
	rules["trailcount-missing"].await(db)
	rules["trailcount-latency"].await(db)

	start("d", timedLines(10, "shop", "::1", "/", 200, 1, 0.5, 0))
	rules["trailcount-latency"].await(db, "origin:log prefix:web")
}

func TestErrorAndLatencyAlerts(t *testing.T) {
	db, _, start := alertFleet(t)
	lines := func(good, failed, slow int) string {
		return goodLines(good) + timedLines(failed, "shop", "::1", "/", 503, 1, 0.01, 0) + timedLines(slow, "shop", "::1", "/", 200, 1, 0.301, 0)
	}
	start("a", lines(94, 5, 1), "--prefix", "borderline")
	start("b", lines(92, 6, 2), "--prefix", "failing")
	start("c", lines(0, 50, 49), "--prefix", "idle")
	db.await(`SELECT last("count"), last("missing") FROM "trailcount_latency" WHERE "window" = '1m' GROUP BY "prefix"`,
		"prefix:borderline: 100 0", "prefix:failing: 100 0", "prefix:idle: 99 0")
	rules := alertRules(t)
	rules["trailcount-5xx"].await(db, "origin:log prefix:failing")
	rules["trailcount-latency"].await(db, "origin:log prefix:failing")
}
