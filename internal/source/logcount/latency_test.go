package logcount

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/process/warn"
)

// totals is a sink that adds up all seconds.
type totals struct {
	counts    map[string]int64
	summaries map[record.Topic]summary.Summary
}

func (t *totals) Count(s *history.Series, _ series.Class, _, n, _ int64) {
	t.counts[s.Key.Counter()] += n
}

func (t *totals) Summarize(kind record.Kind, s *history.Series, _, _ int64, encoded []byte) {
	topic := record.Topic{Kind: kind, Detail: s.Key.Counter()}
	if t.summaries[topic] == nil {
		t.summaries[topic] = summary.New(kind)
	}
	t.summaries[topic].Merge(encoded)
}

func (t *totals) of(kind record.Kind, name string) summary.Summary {
	return t.summaries[record.Topic{Kind: kind, Detail: name}]
}

func countAll(t *testing.T, o Options, lines string, b Bounds) (*Counter, *totals) {
	kind, err := NewKind(o)
	require.NoError(t, err)
	sink := &totals{counts: map[string]int64{}, summaries: map[record.Topic]summary.Summary{}}
	c := kind.NewCounter(sink, warn.New(func(warning string) { t.Error(warning) }))
	c.File("access.log").Count([]byte(lines), b)
	c.Flush()
	return c, sink
}

// jsonLine is a request of 10 bytes, with more fields after them.
func jsonLine(second int64, path string, status int, more string) string {
	return fmt.Sprintf(`{"msec":%d,"uri":%q,"status":%d,"bytes_sent":10%s}`+"\n", second, path, status, more)
}

func TestLongLivedRequestsCountButHaveNoLatency(t *testing.T) {
	lines := jsonLine(noon, "/socket", 101, "") +
		jsonLine(noon, "/events/a", 200, "") +
		jsonLine(noon, "/", 200, `,"request_time":0.012`) +
		jsonLine(noon, "/socket", 101, `,"request_time":18000`) +
		jsonLine(noon, "/events/b", 502, `,"request_time":55`) +
		jsonLine(noon, "/events/../checkout", 200, `,"request_time":0.020`)
	c, counted := countAll(t, Options{LatencyExclude: []string{"/events/"}}, lines, Bounds{Latest: noon})

	require.Equal(t, map[string]int64{requests: 6, sizes: 60}, counted.counts)
	latency := counted.of(record.Latency, requests).(*summary.Histogram)
	require.EqualValues(t, 2, latency.Count())
	require.InDelta(t, 16, latency.MeanMillis(), 1e-6)
	require.Equal(t, presence{seen: true}, c.durations, "lines that stay out of latency need no duration")
}

func TestSlowRequestsAreNoSignOfABuffer(t *testing.T) {
	lines := jsonLine(noon-18000, "/socket", 101, "") +
		jsonLine(noon-300, "/events/a", 200, "") +
		jsonLine(noon-91, "/export", 200, `,"request_time":90.5`) +
		jsonLine(noon-20, "/", 200, `,"request_time":1.5`) +
		jsonLine(noon-1, "/", 200, `,"request_time":0.012`)
	c, _ := countAll(t, Options{LatencyExclude: []string{"/events/"}}, lines, Bounds{Earliest: noon, Latest: noon})

	require.EqualValues(t, 5, c.Late)
	require.Equal(t, Lateness{Lines: 2, Seconds: 20}, c.Buffered)
}

func TestABadLatencyExclusionIsNamed(t *testing.T) {
	_, err := NewKind(Options{LatencyExclude: []string{"events"}})
	require.Regexp(t, `^latency_exclude: "events"`, err.Error())
}

func TestALateLineAmongPunctualOnesIsNoSignOfABuffer(t *testing.T) {
	linesFrom := func(ages ...int64) (lines string) {
		for _, age := range ages {
			lines += jsonLine(noon-age, "/", 200, "")
		}
		return lines
	}
	now := Bounds{Earliest: noon, Latest: noon}
	downloads, _ := countAll(t, Options{}, linesFrom(0, 300, 0, 900), now)
	require.Zero(t, downloads.Buffered)
	twoWorkers, _ := countAll(t, Options{}, linesFrom(9, 5, 0, 8, 4, 0), now)
	require.Equal(t, Lateness{Lines: 3, Seconds: 9}, twoWorkers.Buffered)
}
