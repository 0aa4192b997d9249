package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// shopLine is a combined line with a duration.
func shopLine(at time.Time, client, path string, status, millis int) string {
	return fmt.Sprintf(`%s - - [%s] "GET %s HTTP/1.1" %d 100 "-" "curl/8" rt=%.3f`+"\n",
		client, at.Format("02/Jan/2006:15:04:05 -0700"), path, status, float64(millis)/1000)
}

// shopLog has a calm hour, and the same hour on the next day, in which one client breaks the checkout.
func shopLog(calm time.Time) string {
	var log strings.Builder
	for i := range 100 {
		at := calm.Add(time.Duration(i) * 30 * time.Second)
		client := fmt.Sprint("192.0.2.", i%10)
		log.WriteString(shopLine(at, client, "/checkout", 200, 20))
		log.WriteString(shopLine(at, client, fmt.Sprint("/products/", i), 200, 10))
		at = at.Add(24 * time.Hour)
		log.WriteString(shopLine(at, client, "/checkout", 200, 20))
		log.WriteString(shopLine(at, "203.0.113.9", "/checkout", 502, 2000))
		if i >= 5 {
			log.WriteString(shopLine(at, client, fmt.Sprint("/products/", i), 200, 10))
		}
	}
	return log.String()
}

func TestReportComparesWithTheDayBefore(t *testing.T) {
	t.Parallel()
	log := shopLog(time.Now().Add(-25 * time.Hour))
	args := []string{"--since", "2h", "--compare", "24h", "--by", "route", "-"}

	r := runReport(t, log, args...)
	require.Equal(t, []int64{295, 11}, []int64{r.Requests, *r.Distinct.Client})
	require.Equal(t, []int64{200, 10}, []int64{r.Before.Requests, *r.Before.Distinct.Client})
	require.Len(t, r.Before.Rows, 2)
	require.Contains(t, r.Before.Warnings[0], "The logs begin only at")
	require.Empty(t, runReport(t, log, "--since", "61m", "--compare", "24h", "-").Before.Warnings)

	text := run(t, log, append([]string{"report", "--top", "client"}, args...)...).stdout
	require.Regexp(t, `(?s)before .*24h earlier.*requests +295 +200 +\+47.5%.*5xx +100 +0 +new.*`+
		`/checkout +200 +100 +\+100 .*/products/{id} +95 +100 +-5 .*100 +0 +\+100 +203.0.113.9`, text)
	csv := run(t, log, append([]string{"report", "--csv"}, args...)...).stdout
	require.Regexp(t, `^route,requests,.*,before_requests,.*\n/checkout,200,20000,.*,false,100,10000,`, csv)
}

func TestReportFindsAnIncidentsClient(t *testing.T) {
	t.Parallel()
	log := shopLog(time.Date(2025, 3, 9, 14, 0, 0, 0, time.UTC))
	text := run(t, log, "report", "--where", "route=/checkout", "--where", "Status=5XX", "--since", "2025-03-10", "-").stdout
	require.Regexp(t, `(?s)^where +route=/checkout and status=5xx\n.*clients +1 distinct.*195 left out by --where.*`+
		`100 +100% +203.0.113.9`, text)

	r := runReport(t, log, "--where", "client=203.0.113.9", "--per", "minute", "--top", "route+client", "-")
	require.Len(t, r.Rows, 50)
	require.Equal(t, "2025-03-10T14:00Z", r.Rows[0].Period)
	require.Equal(t, "/checkout 203.0.113.9", r.Top[0].Requests[0].Item)
}

func TestReportIsAGate(t *testing.T) {
	t.Parallel()
	log := shopLog(time.Date(2025, 3, 9, 14, 0, 0, 0, time.UTC))
	for _, c := range []struct {
		flags, says string
		code        int
	}{
		{flags: "--until 2025-03-10 --require p99<300ms --require error_ratio<1%", says: "p99<300ms holds", code: 0},
		{flags: "--require p50<300ms --require error_ratio<1%", says: "error_ratio<1% fails", code: 1},
		{flags: "--csv --require error_ratio<1%", says: "error_ratio<1% fails", code: 1},
		{flags: "--where route=/nowhere --require requests>0 --require error_ratio<1%", says: "no requests", code: 3},
		{flags: "--where zone=b --require requests<1", says: `"zone" is not one of`, code: 3},
		{flags: "--per week --require requests>0", says: "per:", code: 3},
		{flags: "--where status=50x", says: "such as 5xx", code: 1},
		{flags: "--where client!=10.0.0.0/8", says: "not a network", code: 1},
		{flags: "--where path=/a?b", says: "no query", code: 1},
		{flags: "--where code=5xx", says: "status=5xx", code: 1},
		{flags: "--where $upstream_cache_status=HIT", says: "$upstream_cache_status", code: 1},
		{flags: "--compare 24h", says: "add --since", code: 1},
		{flags: "--compare 24h --since 2025-03-09", says: "--until", code: 1},
	} {
		got := run(t, log, append([]string{"report", "-"}, strings.Fields(c.flags)...)...)
		assert.Equal(t, c.code, got.code, c.flags)
		assert.Contains(t, got.stdout+got.stderr, c.says, c.flags)
	}
}

func TestReportReadsTheAgentsLogs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	const lines = "1741608000 /users/7 200 10 HIT\n1741608001 /health 200 1 -\n1741608002 /users/8 500 20 MISS\n"
	testbed.WriteFile(t, dir, "shop.log", lines)
	testbed.WriteFile(t, dir, "shop.log.1", lines)
	for i, packer := range [][]string{{"gzip"}, {"zstd", "-q", "--rm"}, {"xz"}, {"bzip2"}} {
		rotation := testbed.WriteFile(t, dir, fmt.Sprint("shop.log.", i+2), lines)
		testbed.Run(t, packer[0], append(packer[1:], rotation)...)
	}
	api := testbed.WriteFile(t, dir, "api.log", `{"ts":1741608000,"status":200,"size":5,"uri":"/v1","x":"HIT"}`+"\n")
	stray := testbed.WriteFile(t, dir, "stray.log", lines)
	config := testbed.WriteFile(t, dir, "trailcount.conf", fmt.Sprintf(`
[[inputs.trailcount]]
  prefix = "shop"
  [[inputs.trailcount.access_log]]
    files = [%q, %q]
    format = '$msec $uri $status $bytes_sent $upstream_cache_status'
    tags = ["cache=$upstream_cache_status"]
    routes = ["/users/{user}"]
    exclude = ["/health"]
[[inputs.trailcount]]
  prefix = "api"
  [[inputs.trailcount.access_log]]
    files = [%q]
    tags = ["cache=x"]
`, filepath.Join(dir, "shop.log"), filepath.Join(dir, "gone.log"), api))

	got := run(t, "", "report", "--config", config, "--where", "cache=HIT", "--by", "route", "--csv")
	require.Regexp(t, `\n/users/{user},6,60,.*\n/v1,1,5,.*\n$`, got.stdout, got.stderr)
	require.Contains(t, got.stderr, "gone.log")
	r := runReport(t, "", "--config", config, "--prefix", "shop")
	require.Equal(t, []int64{12, 180, 6}, []int64{r.Requests, *r.Bytes, r.Lines.Excluded})
	require.Nil(t, r.Distinct.Client)
	require.EqualValues(t, 3, runReport(t, "", "--config", config, api, filepath.Join(dir, "shop.log.2.gz")).Requests)

	for flags, want := range map[string]string{
		"--prefix web":                              "choose shop or api",
		"--require requests>0":                      "add --prefix",
		"--prefix shop --require requests>0 --json": "cannot be told: requests is 12, but there is no file",
		"--exclude /users/":                         "put the option in the file",
		stray:                                       "in none of the access_log tables",
	} {
		got := run(t, "", append([]string{"report", "--config", config}, strings.Fields(flags)...)...)
		assert.NotZero(t, got.code, flags)
		assert.Contains(t, got.stderr, want, flags)
	}
}
