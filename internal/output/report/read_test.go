package report

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

// buildOnAnyCores returns the report, which must be the same however many cores make it.
func buildOnAnyCores(t *testing.T, cfg Config) *Report {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var first *Report
	for _, cores := range []int{1, 2, 7} {
		runtime.GOMAXPROCS(cores)
		r, err := Build(cfg)
		require.NoError(t, err)
		if first == nil {
			first = r
		}
		require.Equal(t, first, r, "on %d cores", cores)
	}
	return first
}

func TestAFloodGivesTheSameTrueBoundsOnAnyNumberOfCores(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	clients := rand.NewZipf(random, 1.01, 20, 1<<30)
	want := map[string]int64{}
	texts := map[string]string{}
	dir := t.TempDir()
	for file := range maxStreams + 2 {
		var text strings.Builder
		for i := range 60_000 >> file {
			client := fmt.Sprint("c", clients.Uint64())
			want[client]++
			fmt.Fprintf(&text, "%d %d %s\n", 1741608000+i, random.IntN(1000), client)
		}
		texts[filepath.Join(dir, fmt.Sprint(file))] = text.String() + "junk " + fmt.Sprint(file)
	}
	r := buildOnAnyCores(t, Config{
		Logs:      writeLogs(t, logcount.Options{Format: "$msec $bytes_sent $remote_addr"}, texts),
		Question:  question.Question{By: []string{"client"}},
		MaxSeries: 10,
		Items:     10,
	})

	require.InEpsilon(t, len(want), *r.Distinct.Client, 0.05)
	require.Equal(t, "junk 0", r.Lines.Rejections[0].Example, "the example is from the largest file")
	require.Len(t, r.Top[0].Requests, 10)
	for _, item := range r.Top[0].Requests {
		require.Less(t, item.Sum, item.SumMax, "the flood must be more than is counted exactly")
		require.True(t, item.Sum <= want[item.Item] && want[item.Item] <= item.SumMax, item)
		require.Less(t, item.SumMax-item.Sum, r.Requests/200)
	}
}

// Each of these logs is several blocks long, and has lines that cannot be read without earlier ones.
func TestALineIsReadWithWhatCameBeforeIt(t *testing.T) {
	const lines = 12_000
	start := time.Unix(1741608000, 0).UTC()
	padding := strings.Repeat("x", 80)
	for name, write := range map[string]func(i int, r loggen.Request) string{
		"W3C columns that change places": func(i int, r loggen.Request) string {
			columns := "sc-bytes time-taken"
			values := fmt.Sprint(r.Size, " 7")
			if i/3500%2 == 1 {
				columns = "time-taken sc-bytes"
				values = fmt.Sprint("7 ", r.Size)
			}
			line := fmt.Sprintf("2025-03-10 12:00:00 /%s 200 %s\n", padding, values)
			if i%3500 == 0 {
				return "#Fields: date time cs-uri-stem sc-status " + columns + "\n" + line
			}
			return line
		},
		"lines that a container runtime has cut": func(_ int, r loggen.Request) string {
			const stamp = "2025-03-10T12:00:00.000000000Z stdout "
			line := r.Combined()
			return stamp + "P " + line[:30] + "\n" + stamp + "P " + line[30:60] + "\n" + stamp + "F " + line[60:]
		},
		"an application that logs each request again": func(i int, r loggen.Request) string {
			if i < 10 {
				return r.Combined()
			}
			return r.Combined() + r.JSON()
		},
	} {
		t.Run(name, func(t *testing.T) {
			var text strings.Builder
			var bytes int64
			for i, requests := 0, loggen.New(1); i < lines; i++ {
				r := requests.At(start)
				text.WriteString(write(i, r))
				bytes += r.Size
			}
			logs := writeLogs(t, logcount.Options{}, map[string]string{filepath.Join(t.TempDir(), "log"): text.String()})
			r := buildOnAnyCores(t, Config{Logs: logs, Items: 1})
			require.Equal(t, []int64{lines, bytes}, []int64{r.Requests, *r.Bytes})
		})
	}
}

func TestRequirementsNeverHoldOnFiguresInDoubt(t *testing.T) {
	r := loggen.New(1).At(time.Unix(1741608000, 0))
	timed := strings.Repeat(r.Labelled(), 5)
	sizeless := "#Fields: date time sc-status time-taken\n2025-03-10 12:00:00 200 5\n"
	for _, c := range []struct{ text, other, where, require, doubt string }{
		{text: timed, require: "p99<1h"},
		{text: timed + r.Combined()[:strings.Index(r.Combined(), `1.1"`)+6], require: "requests>0", doubt: "1 request could not"},
		{text: timed + strings.Repeat("a trace\n", 30) + timed, require: "requests>0"},
		{text: timed + strings.Repeat("junk\n", 100) + timed, require: "requests>0", doubt: "100 lines were rejected"},
		{text: timed, other: strings.Repeat("junk\n", 20), require: "requests>0", doubt: "20 lines were rejected"},
		{text: r.Combined(), require: "p99<1h", doubt: "no request has a duration"},
		{text: timed, other: strings.Repeat(r.Combined(), 3), require: "p99<1h", doubt: "format with no duration"},
		{text: timed, other: sizeless, require: "bytes<1GB", doubt: "format with no size"},
		{text: timed, other: sizeless, require: "p99<1h"},
		{text: sizeless, require: "bytes<1GB", doubt: "no sizes"},
		{text: r.Combined(), where: "vhost=a.example", require: "requests<1", doubt: "no line has a value for vhost"},
	} {
		dir := t.TempDir()
		texts := map[string]string{filepath.Join(dir, "a"): c.text, filepath.Join(dir, "b"): c.other}
		cfg := Config{Logs: writeLogs(t, logcount.Options{}, texts)}
		require.NoError(t, cfg.Question.SetAll(map[string][]string{"where": {c.where}, "require": {c.require}}))
		report, err := Build(cfg)
		require.NoError(t, err)
		require.Contains(t, report.Require[0].Reason, c.doubt, c)
		require.Equal(t, c.doubt == "", report.Require[0].Outcome == question.Holds, c)
	}
}

func TestASpanMayBeRelative(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	now := time.Date(2025, 3, 10, 12, 0, 0, 0, zone)
	for since, want := range map[string]time.Time{
		"2h":         now.Add(-2 * time.Hour),
		"7d":         now.AddDate(0, 0, -7),
		"90m ago":    now.Add(-90 * time.Minute),
		"11:15":      now.Add(-45 * time.Minute),
		"14:00":      now.Add(-22 * time.Hour),
		"2025-03-10": now.Add(-12 * time.Hour),
	} {
		span, err := ParseSpan(&since, new("now"), zone, now)
		require.NoError(t, err)
		require.Equal(t, Span{Since: want.Unix(), Until: now.Unix()}, span, since)
	}
	for _, since := range []string{"2025", "", "-2h", "yesterday"} {
		_, err := ParseSpan(&since, nil, zone, now)
		require.ErrorContains(t, err, "how long ago (2h, 7d)", since)
	}
}
