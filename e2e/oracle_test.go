package e2e

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

// testRoutes are the patterns that routeOf knows.
var testRoutes = []string{"--route", "/products/{id}", "--route", "/search/{id}", "--route", "/api/{rest...}"}

func routeOf(path string) string {
	for start, route := range map[string]string{"/products/": "/products/{id}", "/search/": "/search/{id}", "/api/": "/api/{rest...}"} {
		if strings.HasPrefix(path, start) {
			return route
		}
	}
	return "unmatched"
}

// spanOf returns the seconds that a point covers.
func spanOf(t *testing.T, p testbed.Point) (from, to int64) {
	length, err := time.ParseDuration(p.Tags()["window"])
	require.NoError(t, err)
	return p.Time().Add(-length).Unix(), p.Time().Unix()
}

// requestsOf returns those that a point is about.
func requestsOf(t *testing.T, p testbed.Point, all []loggen.Request) (requests []loggen.Request) {
	from, to := spanOf(t, p)
	tags := p.Tags()
	for _, r := range all {
		if r.Time.Unix() >= from && r.Time.Unix() < to && (tags["vhost"] == "" || tags["vhost"] == r.Host) && (tags["route"] == "" || tags["route"] == routeOf(r.Path)) {
			requests = append(requests, r)
		}
	}
	return requests
}

// requireLatency holds a point against a sorted list. One with hosts missing must only not be too high.
func requireLatency(t *testing.T, p testbed.Point, all []loggen.Request) {
	t.Helper()
	var millis []float64
	var sum float64
	for _, r := range requestsOf(t, p, all) {
		if r.Duration >= 0 {
			millis = append(millis, float64(r.Duration)/1e6)
			sum += float64(r.Duration) / 1e6
		}
	}
	slices.Sort(millis)
	if p.Int("missing") > 0 {
		require.LessOrEqual(t, p.Int("count"), int64(len(millis)), "too high: %v", p)
		return
	}
	require.EqualValues(t, len(millis), p.Int("count"), "%v", p)
	fields := p.Fields()
	for field, n := range fields {
		if text, ok := strings.CutPrefix(field, "within_"); ok {
			threshold, err := time.ParseDuration(text)
			require.NoError(t, err)
			slower := slices.IndexFunc(append(millis, math.Inf(1)), func(ms float64) bool { return ms > float64(threshold)/1e6 })
			require.EqualValues(t, slower, n, "%s of %v", field, p)
		}
	}
	if len(millis) == 0 {
		require.NotContains(t, fields, "mean_ms")
		require.NotContains(t, fields, "p50_ms")
		return
	}
	require.InDelta(t, sum/float64(len(millis)), fields["mean_ms"], 1e-6, "%v", p)
	for field, permille := range map[string]int{"p50_ms": 500, "p90_ms": 900, "p95_ms": 950, "p99_ms": 990, "p999_ms": 999} {
		want := millis[(permille*len(millis)+999)/1000-1]
		require.InDelta(t, want, fields[field], max(want/100, 0.001), "%s of %v", field, p)
	}
}

// topLists returns the points of each list of top items.
func topLists(points testbed.Points) []testbed.Points {
	lists := map[string]testbed.Points{}
	for _, p := range points.Where("trailcount_top") {
		tags := p.Tags()
		key := fmt.Sprint(p.Time().Unix(), tags["window"], tags["by"], tags["counter"])
		lists[key] = append(lists[key], p)
	}
	return slices.Collect(maps.Values(lists))
}

func itemOf(p testbed.Point) string { return fmt.Sprint(p.Fields()["item"]) }

// requireTop holds a list against an exact count.
func requireTop(t *testing.T, list testbed.Points, all []loggen.Request) {
	t.Helper()
	tags, exact, total := list[0].Tags(), map[string]int64{}, int64(0)
	for _, r := range requestsOf(t, list[0], all) {
		item, n := r.Client, int64(1)
		if tags["by"] == "path" {
			item = r.Path
		}
		if tags["counter"] == "bytes" {
			n = r.Size
		} else if tags["counter"] == "errors" && r.Status < 500 {
			n = 0
		}
		exact[item], total = exact[item]+n, total+n
	}
	few, complete, last := len(exact) <= 100, list[0].Int("missing") == 0, int64(math.MaxInt64)
	require.LessOrEqual(t, len(list), 10)
	for i, p := range list {
		n, listed := exact[itemOf(p)]
		require.True(t, listed, "an item that nobody asked for, or the same one twice: %v", p)
		require.Equal(t, strconv.Itoa(i+1), p.Tags()["rank"])
		require.LessOrEqual(t, p.Int("sum"), min(n, last), "%v", p)
		if complete {
			require.GreaterOrEqual(t, p.Int("sum_max"), n, "%v", p)
			require.LessOrEqual(t, p.Int("sum_max")-p.Int("sum"), total/200, "%v", p)
			require.True(t, !few || p.Int("sum") == p.Int("sum_max"), "not exact: %v", p)
		}
		last = p.Int("sum")
		delete(exact, itemOf(p))
	}
	if len(list) < 10 {
		last = 0
	}
	for item, n := range exact {
		if complete && (n > last+total/200 || few && n > last) {
			t.Fatalf("%s has %d of %d, and is not in %v", item, n, total, list)
		}
	}
}

// requireSummaries checks every point of latency and of top items.
func requireSummaries(t *testing.T, points testbed.Points, requests []loggen.Request) {
	t.Helper()
	for _, p := range slices.Concat(points.Where("trailcount_latency"), points.Where("trailcount_latency_by")) {
		requireLatency(t, p, requests)
	}
	for _, list := range topLists(points) {
		requireTop(t, list, requests)
	}
}
