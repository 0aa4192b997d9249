package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

type prometheus struct {
	t   *testing.T
	url string
}

// query returns the values of all series that an expression gives, each in the order of time.
func (p prometheus) query(q string) (values []string) {
	p.t.Helper()
	response, err := http.PostForm(p.url+"/api/v1/query", url.Values{"query": {q}})
	require.NoError(p.t, err)
	defer response.Body.Close() //nolint:errcheck // it was only read
	if response.StatusCode == http.StatusServiceUnavailable {
		return nil // it is starting
	}
	var body struct {
		Error string
		Data  struct {
			Result []struct {
				Value  [2]json.Number
				Values [][2]json.Number
			}
		}
	}
	require.NoError(p.t, json.NewDecoder(response.Body).Decode(&body))
	require.Empty(p.t, body.Error, q)
	for _, r := range body.Data.Result {
		if r.Values == nil {
			r.Values = append(r.Values, r.Value)
		}
		for _, sample := range r.Values {
			values = append(values, sample[1].String())
		}
	}
	return values
}

func (p prometheus) await(q string, want ...string) {
	p.t.Helper()
	testbed.Eventually(p.t, func() error {
		got := p.query(q)
		return expect(slices.Equal(want, got), "%s\nwant %q\ngot  %q", q, want, got)
	})
}

func TestPrometheusRules(t *testing.T) {
	t.Parallel()
	testbed.Run(t, "promtool", "check", "config", "--lint-fatal", filepath.Join(testbed.Root(), "deploy", "prometheus", "prometheus.yml"))
	testbed.Run(t, "promtool", "test", "rules", "testdata/prometheus-rules.yml")
}

// Each Telegraf has the shipped output, and one with no options whose series are renamed naive_….
func TestPrometheusThroughAChangeOfReporter(t *testing.T) {
	t.Parallel()
	m, dir := testbed.NewMemcached(t), t.TempDir()
	shipped := func(name string, edits ...string) string {
		return strings.NewReplacer(edits...).Replace(string(readSource(t, "deploy", "prometheus", name)))
	}
	a, b, naiveA, naiveB, addr := testbed.FreeAddr(t), testbed.FreeAddr(t), testbed.FreeAddr(t), testbed.FreeAddr(t), testbed.FreeAddr(t)
	testbed.WriteFile(t, dir, "trailcount.rules.yml", shipped("trailcount.rules.yml", "interval: 15s", "interval: 1s"))
	conf := shipped("prometheus.yml", "web-1:9274", a, "web-2:9274", b, "interval: 10s", "interval: 1s") + fmt.Sprintf(`
  - job_name: naive
    scrape_interval: 1s
    static_configs: [{targets: [%q, %q]}]
    metric_relabel_configs: [{source_labels: [__name__], regex: trailcount(.*), target_label: __name__, replacement: "naive$1"}]
`, naiveA, naiveB)
	testbed.Start(t, exec.Command(testbed.Tool(t, "prometheus"), "--config.file", testbed.WriteFile(t, dir, "prometheus.yml", conf),
		"--storage.tsdb.path", dir+"/data", "--web.listen-address", addr))
	testbed.AwaitListener(t, "tcp", addr)
	p := prometheus{t, "http://" + addr}
	start := func(host, listen, naive string) (*testbed.Process, func()) {
		log := testbed.WriteFile(t, dir, host, timedLines(100, "shop", "192.0.2.1", "/", 200, 1, 0.01, 30*time.Minute))
		outputs := shipped("telegraf.conf", ":9274", listen) + fmt.Sprintf("[[outputs.prometheus_client]]\nlisten = %q", naive)
		return startTelegraf(t, outputs, host, "--servers", m.Addr, "--prefix", "web", "--log", log, "--tags", "vhost,code",
			"--top", "client", "--distinct", "client", "--period", "1m")
	}
	const hour, minute = `{counter="requests", window="1h"}`, `{counter="requests", window="1m"}`
	first, killReporter := start("a", a, naiveA)
	p.await("sum(trailcount_sum"+hour+")", "100")
	start("b", b, naiveB)
	p.await("sum(trailcount_sum"+hour+")", "200")
	p.await("sum(naive_sum"+hour+")", "200")
	require.Empty(t, p.query(`ALERTS{alertname=~"Trailcount(Errors|Slow|NoData)"}`))

	// The first Telegraf lives on, and still exposes what its agent last reported.
	killReporter()
	p.await(`trailcount_health_reporter{host="b"}`, "1")
	addToLog(t, dir+"/b", timedLines(80, "shop", "192.0.2.1", "/", 200, 1, 0.01, 0)+timedLines(20, "api", "192.0.2.2", "/", 503, 1, 0.5, 0))
	p.await("sum(naive_sum"+hour+")", "500")
	p.await("sum(trailcount_sum"+hour+")", "300")
	p.await("fleet:trailcount_sum:last"+hour, "300")
	p.await("fleet:trailcount_missing:last"+hour, "0")
	p.await("fleet:trailcount_5xx:ratio"+minute, "0.2")
	p.await("fleet:trailcount_over_300ms:ratio"+minute, "0.2")
	p.await(`count(ALERTS{alertname=~"Trailcount(Errors|Slow)", prefix="web"})`, "2")
	p.await("sort(trailcount_top_sum"+minute+")", "20", "80")
	p.await(`fleet:trailcount_distinct:last{by="client", window="1m"}`, "2")
	p.await(`abs(host:trailcount_latency_p99_ms:last{host="b", window="1m"} - 500) <= bool 5`, "1")
	documented := strings.Split(strings.TrimSpace(examples(t, "promql", "docs/dashboards.md")[0]), "\n")
	require.Len(t, documented, 3)
	p.await(documented[0], "300")
	p.await("sort("+documented[1]+")", "20", "80")
	p.await("abs("+documented[2]+" - 500) <= bool 5", "1")

	require.Equal(t, []string{"100", "200", "300"}, slices.Compact(p.query("trailcount_sum"+hour+"[5m]")), "one series, which never went back")
	require.Equal(t, []string{"300"}, p.query("max_over_time(sum(trailcount_sum"+hour+")[5m:1s])"))
	require.NotEmpty(t, p.query(`naive_top_sum{item!=""}`))
	require.Empty(t, p.query(`{job="trailcount", item!=""} or {__name__=~"trailcount_period.*"}`))

	first.End(syscall.SIGTERM)
	p.await(`trailcount_missing_lag{name="a", window="1m", reason="stopped"} > bool 0`, "1")
	p.await(`ALERTS{alertname="TrailcountHostMissing", name="a"}`, "1")
}
