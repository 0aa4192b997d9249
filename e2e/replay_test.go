package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

// requireOracle compares every field of every point with a sum over the requests.
func requireOracle(t *testing.T, got outcome, requests []loggen.Request) testbed.Points {
	t.Helper()
	require.Zero(t, got.code, got.stderr)
	slices.SortFunc(requests, func(a, b loggen.Request) int { return a.Time.Compare(b.Time) })
	points := testbed.ParsePoints(t, got.stdout)
	require.NotEmpty(t, points)
	requireSummaries(t, points, requests)
	for _, p := range slices.Concat(points.Where("trailcount"), points.Where("trailcount_by")) {
		tags, want := p.Tags(), map[string]int64{}
		length, err := time.ParseDuration(tags["window"])
		require.NoError(t, err)
		first, _ := slices.BinarySearchFunc(requests, p.Time().Add(-length), func(r loggen.Request, t time.Time) int { return r.Time.Compare(t) })
		for _, r := range requests[first:] {
			if !r.Time.Before(p.Time()) {
				break
			}
			if n := r.Size; (tags["vhost"] == "" || tags["vhost"] == r.Host) && (tags["route"] == "" || tags["route"] == routeOf(r.Path)) {
				if tags["counter"] == "requests" {
					n = 1
				}
				want["sum"] += n
				want["sum_"+strconv.Itoa(r.Status/100)+"xx"] += n
			}
		}
		for _, field := range []string{"sum", "sum_1xx", "sum_2xx", "sum_3xx", "sum_4xx", "sum_5xx"} {
			if want[field] != p.Int(field) {
				t.Fatalf("want %s=%d in %v", field, want[field], p)
			}
		}
	}
	return points
}

func TestReplayMatchesTheOracle(t *testing.T) {
	t.Parallel()
	start := time.Date(2025, 3, 10, 12, 0, 0, 0, time.UTC)
	lines := loggen.New(7)
	requests := append(slices.Collect(lines.Bursty(start, 20*time.Minute, 1)), lines.At(start.Add(3*time.Hour)))
	rand.New(rand.NewPCG(1, 0)).Shuffle(len(requests), func(i, j int) { requests[i], requests[j] = requests[j], requests[i] })
	var parts [2]strings.Builder
	for i, r := range requests {
		parts[i%2].WriteString(r.VhostCombined())
	}
	file := testbed.WriteFile(t, t.TempDir(), "access.log", parts[0].String())
	testbed.Run(t, "gzip", file)
	stdin := "junk?secret\n" + strings.Repeat("x", 3<<20) + "\n" + strings.TrimSuffix(parts[1].String(), "\n")

	got := run(t, stdin, "replay", file+".gz", "-", "--tags", "vhost", "--windows", "90s,1h,2h", "--every", "2m")
	points := requireOracle(t, got, requests)
	require.Contains(t, got.stderr, "2 lines rejected")
	require.NotContains(t, got.stderr, "secret")
	grand := points.Where("trailcount", "counter=bytes", "window=90s")
	require.Len(t, grand, 91)
	require.Equal(t, start.Add(2*time.Minute).Unix(), grand[0].Time().Unix())
	require.NotEmpty(t, points.Where("trailcount_by", "vhost=api.example.com", "window=2h"))
}

func TestReplayOfLatencyAndTopMatchesTheOracle(t *testing.T) {
	t.Parallel()
	start, lines := time.Date(2025, 3, 10, 12, 0, 7, 0, time.UTC), loggen.New(3)
	requests := slices.Collect(lines.Bursty(start, 8*time.Minute, 8))
	rand.New(rand.NewPCG(1, 0)).Shuffle(len(requests), func(i, j int) { requests[i], requests[j] = requests[j], requests[i] })
	var text strings.Builder
	for i := range requests {
		r := &requests[i]
		if i%40 == 0 { // a client that changes with the minute
			r.Client, r.Duration = fmt.Sprint("192.0.2.", r.Time.Minute()), r.Duration*1000
		}
		if i%50 == 1 {
			r.Duration = -1
			text.WriteString(strings.TrimSuffix(r.VhostCombined(), "\n") + " rt=-\n")
		} else {
			text.WriteString(r.Labelled())
		}
	}
	// The first of these does not end where the summaries' buckets do.
	for _, every := range []string{"45s", "2m"} {
		points := requireOracle(t, run(t, text.String(), append([]string{"replay", "-", "--every", every, "--windows", "15s,1m,6m",
			"--tags", "vhost,route", "--top", "client,path", "--thresholds", "20ms,1500ms"}, testRoutes...)...), requests)
		for _, p := range points {
			require.Zero(t, p.Int("missing"), "%v", p)
		}
		require.Len(t, points.Where("trailcount_latency", "window=15s"), len(points.Where("trailcount", "window=15s", "counter=bytes")))
		require.Subset(t, slices.Collect(maps.Keys(points.Where("trailcount_latency_by", "window=6m", "route=/search/{id}")[1].Fields())), []string{"within_20ms", "within_1500ms"})
		require.NotEmpty(t, points.Where("trailcount_top", "window=1m", "by=path", "counter=errors"))
		require.NotEmpty(t, points.Where("trailcount_top", "window=6m", "by=client", "rank=10"))
		require.Empty(t, points.Where("trailcount_top", "window=15s"))
	}
}

func TestReplayNamesARealHostAWeekAfterJunk(t *testing.T) {
	t.Parallel()
	start, lines := time.Date(2025, 3, 10, 12, 0, 0, 0, time.UTC), loggen.New(1)
	var junk string
	var requests []loggen.Request
	for i := range 1000 {
		r := lines.At(start)
		r.Host = fmt.Sprintf("junk-%d.example.com", i)
		junk, requests = junk+r.VhostCombined(), append(requests, r)
	}
	late := lines.At(start.AddDate(0, 0, 7))
	for _, text := range []string{junk + late.VhostCombined(), late.VhostCombined() + junk} {
		points := requireOracle(t, run(t, text, "replay", "--tags", "vhost", "--windows", "1m", "-"), append(requests, late))
		require.Empty(t, points.Where("trailcount_by", "vhost=other"))
		named := points.Where("trailcount_by", "vhost="+late.Host, "counter=requests")
		require.Len(t, named, 1)
		require.Equal(t, []int64{1, 0}, []int64{named[0].Int("sum"), named[0].Int("missing")})
	}
}

func TestReplayRejectsADateThatAPointCannotHave(t *testing.T) {
	t.Parallel()
	lines := loggen.New(1)
	good, bad := lines.At(time.Unix(1741608000, 0)), lines.At(time.Date(2264, 1, 1, 0, 0, 0, 0, time.UTC))
	got := run(t, good.Combined()+bad.Combined(), "replay", "-")
	require.Len(t, requireOracle(t, got, []loggen.Request{good}), 4)
	require.Contains(t, got.stderr, "1 lines rejected")
}

func TestAFloodOfPathsFoldsAndTheHeavyOneIsFound(t *testing.T) {
	t.Parallel()
	var text strings.Builder
	for i := range 100_000 {
		if fmt.Fprintf(&text, "%d 200 1 0.010 /p%dx\n", 1741608000+i/10_000, i); i%100 == 99 {
			fmt.Fprintf(&text, "%d 200 1 0.500 /heavy\n", 1741608000+i/10_000)
		}
	}
	got := run(t, text.String(), "replay", "--tags", "route", "--top", "path", "--log-format", "$msec $status $bytes_sent $request_time $uri", "--windows", "1m", "-")
	points := testbed.ParsePoints(t, got.stdout)
	all, first := points.Where("trailcount_latency")[0], points.Where("trailcount_top", "counter=requests", "rank=1")[0]
	require.Equal(t, []int64{101_000, 100_000, 0}, []int64{all.Int("count"), all.Int("within_100ms"), all.Int("missing")})
	require.Equal(t, "/heavy", itemOf(first))
	require.True(t, first.Int("sum") <= 1000 && 1000 <= first.Int("sum_max") && first.Int("sum_max")-first.Int("sum") <= 101_000/200, "%v", first)
	routes, count := points.Where("trailcount_latency_by"), int64(0)
	for _, p := range routes {
		count += p.Int("count")
	}
	require.LessOrEqual(t, len(routes), 1001)
	require.Equal(t, all.Int("count"), count)
	heavy := routes.Where("trailcount_latency_by", "route=/heavy")[0]
	require.True(t, heavy.Int("count") == 1000 || heavy.Int("missing") > 0, "%v", heavy)
}

func TestReplaySkipsYearsOfZeros(t *testing.T) {
	t.Parallel()
	lines, now := loggen.New(1), time.Unix(1741608000, 0)
	requests := []loggen.Request{lines.At(now), lines.At(now.AddDate(-50, 0, 0)), lines.At(now.AddDate(100, 0, 0))}
	got := run(t, requests[0].Combined()+requests[1].Combined()+requests[2].Combined(), "replay", "-")
	require.Len(t, requireOracle(t, got, requests), 4*(61+61+1))
}

func TestReplaySaysWhyNothingWasRead(t *testing.T) {
	t.Parallel()
	line := loggen.New(1).At(time.Unix(1741608000, 0)).Combined()
	for text, want := range map[string]string{"not a log\n": "--log-format", "\n": "has none", strings.ReplaceAll(line+line, "\n", "\r"): "CR alone"} {
		got := run(t, text, "replay", "-")
		require.Equal(t, outcome{stderr: got.stderr, code: 1}, got)
		require.Contains(t, got.stderr, want)
	}
	require.Contains(t, run(t, "\x04\x22\x4d\x18 packed with lz4", "replay", "-").stderr, "only gzip")
}

func TestAMillionHostsFold(t *testing.T) {
	t.Parallel()
	var text strings.Builder
	for i := range 1_000_000 {
		fmt.Fprintf(&text, "%d 1 h%d\n", 1741608000+i/100_000, i)
	}
	got := run(t, text.String(), "replay", "--tags", "vhost", "--log-format", "$msec $bytes_sent $host", "--windows", "1m", "-")
	points := testbed.ParsePoints(t, got.stdout)
	require.EqualValues(t, 1_000_000, points.Where("trailcount", "counter=bytes")[0].Int("sum"))
	require.EqualValues(t, 999_000, points.Where("trailcount_by", "counter=bytes", "vhost=other")[0].Int("sum"))
	require.Len(t, points.Where("trailcount_by", "counter=bytes"), 1001)
}

// TRAILCOUNT_LOGS may name a folder of real logs, whose README lists their totals.
func TestRealLogs(t *testing.T) {
	t.Parallel()
	dir := os.Getenv("TRAILCOUNT_LOGS")
	if dir == "" {
		t.Skip("TRAILCOUNT_LOGS is not set")
	}
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return string(text)
	}
	listed := regexp.MustCompile(`\| (\S+\.log) \| (.*?) \| ([\d,]+) \| ([\d,]+) \|`).FindAllStringSubmatch(read("README.md"), -1)
	require.NotEmpty(t, listed)
	for _, row := range listed {
		format := "combined"
		if strings.Contains(row[2], "JSON") {
			format = "json"
		}
		var requests []loggen.Request
		for line := range strings.Lines(read(row[1])) {
			if strings.TrimSpace(line) != "" {
				requests = append(requests, parseNaively(t, line))
			}
		}
		got := run(t, "", "replay", "--log-format", format, filepath.Join(dir, row[1]))
		requireOracle(t, got, requests)
		require.Contains(t, got.stderr, strings.ReplaceAll(row[3]+" requests and "+row[4]+" bytes", ",", ""))
	}
	for line := range strings.Lines(read("odd-lines.jsonl")) {
		var odd struct {
			What, Line, Status, Format string
			Bytes                      int64
		}
		require.NoError(t, json.Unmarshal([]byte(line), &odd))
		points := testbed.ParsePoints(t, run(t, odd.Line, "replay", "--windows", "1m", "--log-format", odd.Format, "-").stdout)
		require.Len(t, points, 2, odd.What)
		require.Equal(t, []int64{odd.Bytes, 1, 1741608060}, []int64{points[0].Int("sum"), points[1].Int("sum_" + odd.Status), points[0].Time().Unix()}, odd.What)
	}
}

var ingressDuration = regexp.MustCompile(`" \d+ (\d+\.\d+) \[`)

var combinedLine = regexp.MustCompile(`\[(.*?)\] ".*?" (\d+) (\S+)`)

func parseNaively(t *testing.T, line string) (r loggen.Request) {
	var fields struct {
		Time         time.Time
		TS           float64
		Status, Size json.Number
		BodyBytes    json.Number `json:"body_bytes"`
		RequestTime  json.Number `json:"request_time"`
		Duration     json.Number
	}
	if m := combinedLine.FindStringSubmatch(line); line[0] != '{' {
		var err error
		fields.Time, err = time.Parse("02/Jan/2006:15:04:05 -0700", m[1])
		require.NoError(t, err)
		fields.Status, fields.Size = json.Number(m[2]), json.Number(m[3])
		if m := ingressDuration.FindStringSubmatch(line); m != nil {
			fields.Duration = json.Number(m[1])
		}
	} else {
		require.NoError(t, json.Unmarshal([]byte(line), &fields))
	}
	if r.Time = fields.Time; fields.TS > 0 {
		r.Time = time.Unix(int64(fields.TS), 0)
	}
	var err error
	if r.Duration, err = time.ParseDuration(string(fields.RequestTime+fields.Duration) + "s"); err != nil {
		r.Duration = -1
	}
	r.Status, _ = strconv.Atoi(string(fields.Status))
	r.Size, _ = (fields.Size + fields.BodyBytes).Int64()
	return r
}
