package replay

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/output/logfile"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/testbed"
)

const start = 1741608000

func line(second int64) string {
	return fmt.Sprintf("%d 192.0.2.%d \"GET /a HTTP/1.1\" 200 10 0.005\n", second, second%3)
}

func replayTo(t *testing.T, out io.Writer, cfg Config, text string) (Summary, error) {
	t.Helper()
	kind, err := logcount.NewKind(logcount.Options{
		Format:  `$msec $remote_addr "$request" $status $bytes_sent $request_time`,
		Top:     []string{"client"},
		Exclude: []string{"/health"},
	})
	require.NoError(t, err)
	cfg.Prefix = "web"
	cfg.Host = "web-1"
	cfg.MaxSeries = 10
	r, err := New(cfg, kind, warn.New(func(string) {}))
	require.NoError(t, err)
	files, err := logfile.List([]string{testbed.WriteFile(t, t.TempDir(), "access.log", text)})
	require.NoError(t, err)
	require.NoError(t, r.Read(files, nil))
	return r.Print(out, nil)
}

func replayed(t *testing.T, cfg Config, text string) (testbed.Points, Summary) {
	t.Helper()
	var out strings.Builder
	summary, err := replayTo(t, &out, cfg, text)
	require.NoError(t, err)
	points := testbed.ParsePoints(t, out.String())
	require.Len(t, points, summary.Points)
	return points, summary
}

// Counts are kept in the widest buckets that the steps allow, which must never show.
func TestEachWindowHasItsOwnSecondsAtAnyStep(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var seconds []int64
	var text strings.Builder
	for range 300 {
		seconds = append(seconds, start+7+random.Int64N(900))
		text.WriteString(line(seconds[len(seconds)-1]))
	}
	between := func(from, to int64) (n, ofClient int64) {
		for _, second := range seconds {
			if second >= from && second < to {
				n++
				ofClient += max(0, 1-second%3)
			}
		}
		return n, ofClient
	}

	for _, every := range []time.Duration{7 * time.Second, 45 * time.Second, time.Minute, 5 * time.Minute} {
		for _, length := range []window.Length{20, 60, 600, 7200} {
			points, summary := replayed(t, Config{Windows: []window.Length{length}, Every: every}, text.String())
			require.Equal(t, []int64{300, 3000}, []int64{summary.Requests, summary.Bytes})
			for field, found := range map[string]testbed.Points{
				"sum":     points.Where("trailcount", "counter=requests"),
				"count":   points.Where("trailcount_latency"),
				"sum_max": points.Where("trailcount_top", "counter=requests"),
			} {
				require.NotEmpty(t, found)
				for _, p := range found {
					want, ofClient := between(p.Time().Unix()-int64(length), p.Time().Unix())
					if field == "sum_max" {
						if p.Fields()["item"] != "192.0.2.0" {
							continue
						}
						want = ofClient
					}
					require.Equal(t, want, p.Int(field), "every %v: %v", every, p)
				}
			}
		}
	}
}

func TestRejectedRequestsMarkTheWindowsThatHoldThem(t *testing.T) {
	cut := strings.Repeat(`192.0.2.1 - - [10/Mar/2025:12:02:00 +0000] "GET /a HTTP/1.1" 200`+"\n", 5)
	text := line(start) + line(start+130) + cut + line(start+140) + line(start+250)
	points, summary := replayed(t, Config{Windows: []window.Length{60}, Every: time.Minute}, text)
	var missing []int64
	for _, p := range points.Where("trailcount", "counter=requests") {
		missing = append(missing, p.Int("missing"))
	}
	require.Equal(t, []int64{0, 0, 1, 0, 0}, missing)
	require.EqualValues(t, 5, summary.Rejected)
}

func TestPeriodsAreFilledWithZerosExceptInALongGap(t *testing.T) {
	const hour = 3600
	text := line(start) + line(start+1) + line(start+2*hour) + line(start+100*hour)
	points, summary := replayed(t, Config{Period: hour, Every: time.Minute}, text)
	var sums []int64
	for _, p := range points.Where("trailcount_period", "counter=requests") {
		sums = append(sums, p.Int("sum"))
	}
	require.Equal(t, []int64{2, 0, 1, 1}, sums)
	require.Equal(t, 1, summary.Gaps)
	require.Equal(t, []int64{start, start + 100*hour}, []int64{summary.First.Unix(), summary.Last.Unix()})
}

func TestNothingIsPrintedIfAllIsExcluded(t *testing.T) {
	text := strings.Replace(line(start), "/a", "/health", 1)
	_, summary := replayed(t, Config{Windows: []window.Length{60}, Every: time.Minute}, text)
	require.Equal(t, Summary{Excluded: 1}, summary)
}

func TestAClosedOutputEndsTheReplay(t *testing.T) {
	closed := errors.New("closed")
	reader, writer := io.Pipe()
	require.NoError(t, reader.CloseWithError(closed))
	summary, err := replayTo(t, writer, Config{Windows: []window.Length{60}, Every: time.Second}, line(start)+line(start+9999))
	require.ErrorIs(t, err, closed)
	require.Less(t, summary.Points, 1000)
}

func TestStepsAreWholeSeconds(t *testing.T) {
	for _, every := range []time.Duration{0, -time.Second, 1500 * time.Millisecond} {
		_, err := New(Config{Every: every}, nil, nil)
		require.ErrorContains(t, err, "every:")
	}
}
