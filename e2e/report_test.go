package e2e

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/output/report"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

func runReport(t *testing.T, stdin string, args ...string) (r report.Report) {
	t.Helper()
	got := run(t, stdin, append([]string{"report", "--json"}, args...)...)
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &r), got.stderr)
	return r
}

// spreadOver writes lines into some files in turn, and gzips the first.
func spreadOver(t *testing.T, n int, lines []string) (files []string) {
	parts := make([]strings.Builder, n)
	for i, line := range lines {
		parts[i%n].WriteString(line)
	}
	for i, dir := 0, t.TempDir(); i < n; i++ {
		files = append(files, testbed.WriteFile(t, dir, fmt.Sprint("access.log.", i), parts[i].String()))
	}
	testbed.Run(t, "gzip", files[0])
	files[0] += ".gz"
	return files
}

// The zones change their clocks by an hour, by half an hour and at midnight, or are 45 minutes off.
func TestReportMatchesTheOracle(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ zone, change string }{
		{"Europe/Berlin", "2025-03-30"}, {"Europe/Berlin", "2025-10-26"}, {"Australia/Lord_Howe", "2025-04-06"}, {"Australia/Lord_Howe", "2025-10-05"},
		{"America/Santiago", "2025-04-06"}, {"America/Havana", "2025-11-02"}, {"Asia/Kathmandu", "2025-03-01"},
	} {
		zone, err := time.LoadLocation(c.zone)
		require.NoError(t, err)
		change, err := time.ParseInLocation(time.DateOnly, c.change, zone)
		require.NoError(t, err)
		since, until := change.Add(-30*time.Hour+3*time.Second), change.Add(30*time.Hour+7*time.Second)

		random, generator := rand.New(rand.NewPCG(1, 2)), loggen.New(3)
		times := []time.Time{since.Add(-time.Second), since, until.Add(-time.Second), until}
		for range 3000 {
			times = append(times, change.Add(time.Duration(random.IntN(80*3600)-40*3600)*time.Second))
		}
		var lines []string
		var counted []loggen.Request
		for _, at := range times {
			r := generator.At(at.UTC())
			if lines = append(lines, r.Labelled()); !at.Before(since) && at.Before(until) && !strings.HasPrefix(r.Path, "/basket/") {
				r.Time = at.In(zone)
				counted = append(counted, r)
			}
		}
		args := append(spreadOver(t, 3, lines), "--timezone", c.zone, "--since", since.Format(time.DateTime), "--until", until.UTC().Format(time.RFC3339), "--exclude", "/basket/", "--by", "vhost")
		for per, layout := range map[string]string{"hour": "2006-01-02T15:00Z07:00", "day": time.DateOnly, "month": "2006-01"} {
			r := runReport(t, "", append(args, "--per", per)...)
			requireReport(t, &r, counted)
			want, got := map[string][3]int64{}, map[string][3]int64{}
			for _, q := range counted {
				key := q.Time.Format(layout) + q.Host
				want[key] = [3]int64{want[key][0] + 1, want[key][1] + q.Size, want[key][2] + int64(q.Status/500)}
			}
			for _, row := range r.Rows {
				got[row.Period+row.Tags["vhost"]] = [3]int64{row.Requests, *row.Bytes, row.Status.ServerErrors}
			}
			require.Equal(t, want, got, "%v per %s", c, per)
			require.Len(t, r.Rows, len(want))
			require.EqualValues(t, len(lines), r.Requests+r.Lines.Excluded+r.Lines.Outside)
		}
	}
}

// requireReport compares all but the table with sums over the requests, whose times are in the report's zone.
func requireReport(t *testing.T, r *report.Report, requests []loggen.Request) {
	t.Helper()
	slices.SortFunc(requests, func(a, b loggen.Request) int { return a.Time.Compare(b.Time) })
	require.Equal(t, []int64{requests[0].Time.Unix(), requests[len(requests)-1].Time.Unix()}, []int64{r.First.Unix(), r.Last.Unix()})
	sumBy := func(key func(loggen.Request) string, bytes bool) map[string]int64 {
		sums := map[string]int64{}
		for _, q := range requests {
			if bytes {
				sums[key(q)] += q.Size
			} else {
				sums[key(q)]++
			}
		}
		return sums
	}
	classes := sumBy(func(q loggen.Request) string { return fmt.Sprint(q.Status / 100) }, false)
	require.Equal(t, report.Classes{Successful: classes["2"], Redirected: classes["3"], ClientErrors: classes["4"], ServerErrors: classes["5"]}, r.Status)
	require.Equal(t, sumBy(func(loggen.Request) string { return "" }, true)[""], *r.Bytes)
	for layout, busiest := range map[string]report.Step{"2006-01-02 15:04 -0700": r.BusiestMinute, "2006-01-02 15 -0700": r.BusiestHour} {
		sums := sumBy(func(q loggen.Request) string { return q.Time.Format(layout) }, false)
		require.Equal(t, slices.Max(slices.Collect(maps.Values(sums))), busiest.Requests)
		require.Equal(t, sums[busiest.Start.Format(layout)], busiest.Requests)
	}
	rest := requests
	for _, step := range slices.Backward(r.Chart.Steps) {
		first, _ := slices.BinarySearchFunc(rest, step.Start, func(q loggen.Request, at time.Time) int { return q.Time.Compare(at) })
		require.EqualValues(t, len(rest)-first, step.Requests, step.Start)
		rest = rest[:first]
	}
	require.Empty(t, rest)

	if requests[0].Client == "" { // the oracle has read no more of the lines
		return
	}
	require.Len(t, r.Top, 3)
	for bytes, items := range map[bool][]report.Item{false: r.Top[0].Requests, true: r.Top[0].Bytes} {
		sums := sumBy(func(q loggen.Request) string { return q.Client }, bytes)
		heaviest := slices.Sorted(maps.Values(sums))
		require.Len(t, items, 10)
		for i, it := range items {
			require.Equal(t, []int64{sums[it.Item], it.Sum, it.Sum}, []int64{it.Sum, it.SumMax, heaviest[len(heaviest)-1-i]})
		}
	}
	slices.SortFunc(requests, func(a, b loggen.Request) int { return int(a.Duration - b.Duration) })
	require.EqualValues(t, len(requests), r.Latency.Count)
	require.InEpsilon(t, 1000*requests[(len(requests)*99+99)/100-1].Duration.Seconds(), r.Latency.P99, 0.01)
	require.EqualValues(t, slices.IndexFunc(requests, func(q loggen.Request) bool { return q.Duration > 100*time.Millisecond }), r.Latency.Within[0].Count)
}

func TestReportOfAFloodIsBoundedAndSaysSo(t *testing.T) {
	t.Parallel()
	var lines []string
	want := map[string]int64{}
	for i := range 150_000 {
		name := fmt.Sprint("junk", i)
		switch {
		case i > 90_000 && i%7 == 0:
			name = "late"
		case i%11 == 0:
			name = "steady"
		case i == 1 || i > 140_000 && i%5 == 0: // it is folded before it turns out to be heavy
			name = "returning"
		}
		want[name]++
		lines = append(lines, fmt.Sprintf("%d 1 %s %[2]s\n", 1741608000+i/1000, name))
	}
	files := spreadOver(t, 3, lines)
	flags := []string{"--log-format", "$msec $bytes_sent $host $remote_addr", "--by", "vhost", "--max-series", "3"}
	r := runReport(t, "", slices.Concat(flags, files)...)
	require.Equal(t, r, runReport(t, "", append(flags, files[2], files[0], files[1], files[2])...), "neither order nor a repeat matters")

	rows, total := map[string]report.Row{}, int64(0)
	for _, row := range r.Rows {
		rows[row.Tags["vhost"]], total = row, total+row.Requests
	}
	require.Len(t, rows, 4)
	require.EqualValues(t, len(lines), total)
	for _, name := range []string{"late", "steady", "returning"} {
		require.Equal(t, name == "returning", rows[name].PartlyFolded, name)
		require.Equal(t, name == "returning", rows[name].Requests < want[name], name)
	}
	require.Regexp(t, `--max-series.*1 of those shown`, strings.Join(r.Warnings, " "))
	for _, it := range r.Top[0].Requests[:3] {
		require.True(t, it.Sum <= want[it.Item] && want[it.Item] <= it.SumMax && it.SumMax-it.Sum < total/1000 && want[it.Item] > 1, it)
	}
	text := run(t, "", slices.Concat([]string{"report", "--top", "client"}, flags, files)...).stdout
	require.Regexp(t, `(?s)returning +≥.*\d to \d.*steady.*range shown`, text)
	require.NotContains(t, text, "junk", "what may be lighter than a dropped item is not ranked")
}

func TestReportKeepsTextAsText(t *testing.T) {
	t.Parallel()
	var log string
	for _, agent := range []string{"=1+1", "+1", "-1", "@a", " =b", "a;=c", `\t=d`, `e\u001b[2J`, `f,\"g`} {
		log += `{"time":"2025-03-10T12:00:00Z","status":200,"size":1,"ua":"` + agent + `"}` + "\n"
	}
	rows, err := csv.NewReader(strings.NewReader(run(t, log, "report", "--by", "ua=ua", "--csv", "-").stdout)).ReadAll()
	require.NoError(t, err)
	var cells []string
	for _, row := range rows {
		cells = append(cells, row[0])
	}
	require.ElementsMatch(t, []string{"ua", "'=1+1", "'+1", "'-1", "'@a", "' =b", "a;'=c", "%09=d", "e%1B[2J", `f,"g`}, cells)
	require.NotContains(t, run(t, log+"\x1b[2J\n", "report", "--by", "ua=ua", "--top", "ua", "-").stdout, "\x1b")
}

func TestReportScreen(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	for r := range loggen.New(1).Bursty(time.Unix(1741608000, 0), time.Hour, 1) {
		log.WriteString(r.Timed())
	}
	log.WriteString("junk?secret\njunk\n" + strings.Repeat("x", 2<<20) + "\n" + `192.0.2.1 - - [10/Mar/2025:12:00:00 +0000] "GET / HTTP/1.1" 2`)
	got := run(t, log.String(), "report", "--log-format", loggen.TimedFormat, "-")
	require.Equal(t, outcome{stdout: got.stdout}, got)
	require.Regexp(t, `(?s)^span +2025-03-10 12:00:0.*requests.*bytes.*2xx.*p99.*busiest.* 4 rejected.*PER 1m.*█.*TOP ROUTE.*/search/{id}.*TOP PATH.*TOP CLIENT.*`+
		`lines rejected because it does not match the format: .*as in -: junk….*1 line rejected because it is longer than 1 MiB`, got.stdout)
	require.NotContains(t, got.stdout, "secret")
	require.Less(t, strings.Count(got.stdout, "\n"), 50)

	sizeless := run(t, "1741608000 200\n", "report", "--log-format", "$msec $status", "--csv", "--per", "day", "-")
	require.Equal(t, "day,requests,bytes,status_1xx,status_2xx,status_3xx,status_4xx,status_5xx,status_other,partly_folded\n2025-03-10,1,,0,1,0,0,0,0,false\n", sizeless.stdout)
}

// Chile's clocks go from 23:59 to 01:00 on this day, and Cuba's show midnight twice on that.
func TestReportTakesADayFromItsFirstSecond(t *testing.T) {
	t.Parallel()
	for flags, start := range map[string]time.Time{
		"--timezone America/Santiago --since 2025-09-07": time.Date(2025, 9, 7, 4, 0, 0, 0, time.UTC),
		"--timezone America/Havana --since 2025-11-02":   time.Date(2025, 11, 2, 4, 0, 0, 0, time.UTC),
		"--timezone Asia/Kolkata --since 2025-03":        time.Date(2025, 2, 28, 18, 30, 0, 0, time.UTC),
	} {
		lines := loggen.New(1)
		requests := []loggen.Request{lines.At(start), lines.At(start.AddDate(0, 2, 0))}
		r := runReport(t, lines.At(start.Add(-time.Second)).Combined()+requests[0].Combined()+requests[1].Combined(), append(strings.Fields(flags), "-")...)
		require.Equal(t, []int64{2, start.Unix(), start.Unix()}, []int64{r.Requests, r.First.Unix(), r.Chart.Steps[0].Start.Unix()}, flags)
	}
}

func TestReportNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	dir, line := t.TempDir(), loggen.New(1).At(time.Unix(1741608000, 0)).Combined()
	cut := spreadOver(t, 1, slices.Repeat([]string{line}, 1000))[0]
	require.NoError(t, os.Truncate(cut, 100))
	for flags, want := range map[string]string{
		"": "needs a FILE", "- --per week": "per:", "- --timezone Mars": "timezone:", "- --since 01/02/2025": "since:", "- --by url": `"url" is not`,
		"- --since 2025-03-01 --until 2025-03-01": "until:", "- --csv --json": "--csv", "- --rank size": "rank:", "- --items 0": "items:",
		"- --log-format json": "not a whole JSON object", dir: "is a folder", dir + "/absent": "absent", cut: cut + ": unexpected EOF",
	} {
		got := run(t, line, append([]string{"report"}, strings.Fields(flags)...)...)
		assert.Equal(t, outcome{stderr: got.stderr, code: 1}, got, flags)
		assert.Contains(t, got.stderr, want, flags)
	}
	require.Contains(t, run(t, line, "report", "--until", "2020-01", "-").stdout, "No request counts")
}

// TRAILCOUNT_LOGS may name a folder of real logs, whose README lists their totals.
func TestReportOfRealLogs(t *testing.T) {
	t.Parallel()
	dir := os.Getenv("TRAILCOUNT_LOGS")
	if dir == "" {
		t.Skip("TRAILCOUNT_LOGS is not set")
	}
	readme, err := os.ReadFile(filepath.Join(dir, "README.md"))
	require.NoError(t, err)
	listed := regexp.MustCompile(`\| (\S+\.log) \| .*? \| ([\d,]+) \| ([\d,]+) \|`).FindAllStringSubmatch(string(readme), -1)
	require.NotEmpty(t, listed)
	for _, row := range listed {
		path := filepath.Join(dir, row[1])
		require.Regexp(t, "requests +"+row[2]+"\nbytes +"+row[3]+" ", run(t, "", "report", path).stdout)
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		var requests []loggen.Request
		for line := range strings.Lines(string(text)) {
			if strings.TrimSpace(line) != "" {
				r := parseNaively(t, line)
				r.Time = r.Time.UTC()
				requests = append(requests, r)
			}
		}
		requireReport(t, new(runReport(t, "", path)), requests)
	}
}
