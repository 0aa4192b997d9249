package report

import (
	"cmp"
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

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/output/logfile"
	"github.com/trailcount/trailcount/internal/source/logcount"
)

const (
	oracleFormat = `$msec $remote_addr $host "$request" $status $body_bytes_sent "$http_user_agent" ` +
		`$upstream_cache_status $request_time`
	cacheField   = "$upstream_cache_status"
	oracleStart  = 1741608000
	oracleLength = 3 * hour
)

// event is a request as the oracle knows it. Its values are as the report shows them.
type event struct {
	second, size, millis int64
	status               int
	values               map[string]string
	line                 string
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func randomEvent(random *rand.Rand, file string) event {
	e := event{
		second: oracleStart + random.Int64N(oracleLength),
		size:   random.Int64N(5000),
		millis: 1 + random.Int64N(900),
		status: pick(random, 200, 200, 200, 101, 304, 404, 500, 503, 999),
	}
	id := strconv.Itoa(random.IntN(4))
	target := pick(random,
		[2]string{"/users/" + id, "/users/{id}"}, [2]string{"/users/new", "/users/new"},
		[2]string{"/static/a/" + id, "/static/"}, [2]string{"/checkout", "/checkout"},
		[2]string{"/health", "unmatched"}, [2]string{"/x" + id, "unmatched"})
	host := pick(random, [2]string{"a.example", "a.example"}, [2]string{"A.Example:443", "a.example"},
		[2]string{"b.example.", "b.example"})
	method := pick(random, [2]string{"GET", "GET"}, [2]string{"POST", "POST"}, [2]string{"BREW", "other"})
	cache := pick(random, [2]string{"HIT", "HIT"}, [2]string{"MISS", "MISS"}, [2]string{"-", "unknown"})
	class := fmt.Sprintf("%dxx", e.status/100)
	if e.status > 599 {
		class = "other"
	}
	e.values = map[string]string{
		"client": fmt.Sprint("192.0.2.", random.IntN(30)), "agent": pick(random, "curl/8", "a b=c", "curl/8.1"),
		"path": target[0], "route": target[1], "vhost": host[1], "method": method[1], cacheField: cache[1],
		"code": strconv.Itoa(e.status), "status": class, "file": file,
	}
	e.line = fmt.Sprintf(`%d.000 %s %s "%s %s?q=1 HTTP/1.1" %d %d "%s" %s %.3f`+"\n", e.second, e.values["client"],
		host[0], method[0], target[0], e.status, e.size, e.values["agent"], cache[0], float64(e.millis)/1000)
	return e
}

// otherSpellings are values that stand for others, as regular expressions over what is shown.
var otherSpellings = map[string]string{
	"path=/users/{x}": `/users/[^/]+`, "path=/static/": `/static/.*`, "path=/{x}": `/[^/]+`, "path=/users": `/users`,
	"route=/users/": `/users/.*`, "route=/users/{name}": `/users/\{id\}`, "vhost=A.EXAMPLE": `a\.example`,
	"method=post": `POST`, "method=BREW": `other`, cacheField + "=-": `unknown`, "client=192.0.2.1": `192\.0\.2\.1`,
}

// condition is one of --where, with the oracle's own way to decide it.
type condition struct {
	name, value string
	negated     bool
	matches     func(e *event) bool
}

func randomCondition(random *rand.Rand, events []event) condition {
	sample := pick(random, events...)
	c := condition{name: pick(random, slices.Sorted(maps.Keys(sample.values))...), negated: random.IntN(3) == 0}
	c.value = sample.values[c.name]
	c.matches = func(e *event) bool { return e.values[c.name] == c.value }
	switch random.IntN(6) {
	case 0, 1:
		text := pick(random, slices.Sorted(maps.Keys(otherSpellings))...)
		c.name, c.value, _ = strings.Cut(text, "=")
		pattern := regexp.MustCompile("^" + otherSpellings[text] + "$")
		c.matches = func(e *event) bool { return pattern.MatchString(e.values[c.name]) }
	case 2:
		c.name = "status"
		c.value = sample.values["code"]
		c.matches = func(e *event) bool { return e.status == sample.status }
	}
	return c
}

func (c condition) String() string {
	if c.negated {
		return c.name + "!=" + c.value
	}
	return c.name + "=" + c.value
}

func passes(e *event, conditions []condition) bool {
	chosen := map[string]bool{}
	for _, c := range conditions {
		if c.negated && c.matches(e) {
			return false
		}
		if !c.negated {
			chosen[c.name] = chosen[c.name] || c.matches(e)
		}
	}
	return !slices.Contains(slices.Collect(maps.Values(chosen)), false)
}

func writeLogs(t *testing.T, options logcount.Options, texts map[string]string) []Log {
	t.Helper()
	kind, err := logcount.NewKind(options)
	require.NoError(t, err)
	var logs []Log
	for name, text := range texts {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
		files, err := logfile.List([]string{name})
		require.NoError(t, err)
		logs = append(logs, Log{File: files[0], Kind: kind})
	}
	return logs
}

func TestAnyQuestionAgreesWithANaiveOracle(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	dir := t.TempDir()
	var events []event
	texts := map[string]string{}
	for i, lines := range []int{3200, 300} { // the first is more than one block
		file := filepath.Join(dir, fmt.Sprint("access.log.", i))
		var text strings.Builder
		for range lines {
			events = append(events, randomEvent(random, file))
			text.WriteString(events[len(events)-1].line)
		}
		texts[file] = text.String()
	}
	logs := writeLogs(t, logcount.Options{
		Format:         oracleFormat,
		Routes:         []string{"/users/{id}", "/users/new", "/static/", "/checkout"},
		Exclude:        []string{"/health"},
		LatencyExclude: []string{"/x0"},
	}, texts)

	answered := 0
	for seed := range uint64(100) {
		cfg, conditions := randomQuestion(t, rand.New(rand.NewPCG(seed, 0)), events)
		cfg.Logs = logs
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Log(cfg.Question.Flags(), cfg.Span, cfg.Per, cfg.Top)
			r, err := Build(cfg)
			require.NoError(t, err)
			counted := requireSpan(t, r, &cfg, cfg.Span, events, conditions)
			requireResults(t, r, cfg.Span, counted)
			if cfg.Question.Compare != 0 {
				back := int64(cfg.Question.Compare.Seconds())
				earlier := Span{Since: cfg.Span.Since - back, Until: cfg.Span.Until - back}
				requireChanges(t, r, counted, requireSpan(t, r.Before, &cfg, earlier, events, conditions))
			}
			answered += min(len(counted), 1)
		})
	}
	require.Greater(t, answered, 66, "most questions must let some requests through")
}

func randomQuestion(t *testing.T, random *rand.Rand, events []event) (Config, []condition) {
	cfg := Config{
		Now:          time.Now(),
		Per:          pick(random, "", "", Minute, Hour, Day),
		Top:          []string{pick(random, "client", "path", "route", "vhost", "agent", "status", "method")},
		MaxSeries:    100_000,
		Items:        200,
		WithTimeline: true,
	}
	set := func(word, value string) { require.NoError(t, cfg.Question.Set(word, value)) }
	var conditions []condition
	for range random.IntN(4) {
		conditions = append(conditions, randomCondition(random, events))
		set("where", conditions[len(conditions)-1].String())
	}
	for range random.IntN(3) {
		set("by", pick(random, slices.Sorted(maps.Keys(events[0].values))...))
	}
	for _, requirement := range []string{"requests>200", "rate<0.1", "error_ratio<=0.22", "bytes>=1MB", "p90<810ms"} {
		set("require", requirement)
	}
	if random.IntN(3) > 0 {
		cfg.Span.Since = pick(random, events...).second
		cfg.Span.Until = cfg.Span.Since + 1 + random.Int64N(2*hour)
		if random.IntN(2) == 0 {
			set("compare", pick(random, "1h", "20m", "90s"))
		}
	}
	return cfg, conditions
}

func groupBy(events []event, key func(*event) string) map[string][]event {
	groups := map[string][]event{}
	for _, e := range events {
		groups[key(&e)] = append(groups[key(&e)], e)
	}
	return groups
}

// rowName returns the period and the tags of the row that an event is in.
func rowName(r *Report, e *event) string {
	layouts := map[Unit]string{Minute: "2006-01-02T15:04Z", Hour: "2006-01-02T15:00Z", Day: time.DateOnly}
	tags := map[string]string{}
	for _, name := range r.Question.By {
		tags[name] = e.values[name]
	}
	return fmt.Sprint(time.Unix(e.second, 0).UTC().Format(layouts[r.Per]), tags)
}

// requireSpan checks all that a report says of a span, and returns the events that count in it.
func requireSpan(t *testing.T, r *Report, cfg *Config, span Span, events []event, conditions []condition) []event {
	t.Helper()
	var counted []event
	lines := Lines{Read: int64(len(events))}
	for _, e := range events {
		switch {
		case e.second < span.Since || (span.Until != 0 && e.second >= span.Until):
			lines.Outside++
		case e.values["path"] == "/health":
			lines.Excluded++
		case !passes(&e, conditions):
			lines.Filtered++
		default:
			counted = append(counted, e)
		}
	}
	require.Equal(t, lines, r.Lines)
	requireTotals(t, r.Totals, counted, true)
	require.Len(t, groupBy(counted, func(e *event) string { return e.values["client"] }), int(*r.Distinct.Client))
	if len(counted) == 0 {
		require.Empty(t, r.Rows)
		return nil
	}

	require.ElementsMatch(t, cfg.Question.By, r.Question.By)
	if r.HasTable() {
		rows := groupBy(counted, func(e *event) string { return rowName(r, e) })
		require.Len(t, r.Rows, len(rows))
		for _, row := range r.Rows {
			requireTotals(t, row.Totals, rows[fmt.Sprint(row.Period, row.Tags)], r.Per == "")
		}
	}
	for counter := range 3 {
		got := map[string]int64{}
		for _, item := range r.Top[0].Of(counter) {
			require.Equal(t, item.Sum, item.SumMax)
			got[item.Item] = item.Sum
		}
		require.Equal(t, itemSums(counted, cfg.Top[0], counter), got)
	}
	requireTimeline(t, r.Timeline, counted)
	return counted
}

func itemSums(events []event, name string, counter int) map[string]int64 {
	sums := map[string]int64{}
	for _, e := range events {
		weights := []int64{1, e.size, 0}
		if e.values["status"] == "5xx" {
			weights[2] = 1
		}
		if weights[counter] > 0 {
			sums[e.values[name]] += weights[counter]
		}
	}
	return sums
}

func requireTimeline(t *testing.T, timeline Timeline, counted []event) {
	t.Helper()
	steps := groupBy(counted, func(e *event) string { return fmt.Sprint(e.second - e.second%timeline.StepSeconds) })
	require.LessOrEqual(t, len(timeline.Steps), MaxTimelineSteps)
	for i, step := range timeline.Steps {
		require.Equal(t, timeline.Steps[0].Start.Unix()+int64(i)*timeline.StepSeconds, step.Start.Unix())
		requireTotals(t, step.Totals, steps[fmt.Sprint(step.Start.Unix())], true)
		delete(steps, fmt.Sprint(step.Start.Unix()))
	}
	require.Empty(t, steps)
}

// durations returns those that count in latency, in order.
func durations(events []event) []int64 {
	var millis []int64
	for _, e := range events {
		if e.status != 101 && e.values["path"] != "/x0" {
			millis = append(millis, e.millis)
		}
	}
	slices.Sort(millis)
	return millis
}

func percentile(millis []int64, percent int) float64 {
	return float64(millis[(len(millis)*percent+99)/100-1])
}

func requireTotals(t *testing.T, got Totals, events []event, withLatency bool) {
	t.Helper()
	var classes [6]int64
	var bytes int64
	for _, e := range events {
		classes[slices.Index(ClassNames[:], e.values["status"])]++
		bytes += e.size
	}
	if got.Requests != int64(len(events)) || *got.Bytes != bytes || got.Status.List() != classes {
		t.Fatalf("want %d requests %v and %d bytes, got %+v with %d", len(events), classes, bytes, got, *got.Bytes)
	}
	millis := durations(events)
	if len(millis) == 0 || !withLatency {
		require.Nil(t, got.Latency)
		return
	}
	within, _ := slices.BinarySearch(millis, 301)
	require.EqualValues(t, len(millis), got.Latency.Count)
	require.EqualValues(t, within, got.Latency.Within[1].Count)
	require.InEpsilon(t, percentile(millis, 50), got.Latency.P50, 0.01)
	require.InEpsilon(t, percentile(millis, 99), got.Latency.P99, 0.01)
}

func requireResults(t *testing.T, r *Report, span Span, counted []event) {
	t.Helper()
	outcome := map[bool]question.Outcome{true: question.Holds, false: question.Fails}
	if len(counted) == 0 {
		var got []question.Outcome
		for _, result := range r.Require {
			got = append(got, result.Outcome)
		}
		require.Equal(t, []question.Outcome{"fails", "holds", "unknown", "fails", "unknown"}, got)
		return
	}
	bySecond := func(a, b event) int { return cmp.Compare(a.second, b.second) }
	since := cmp.Or(span.Since, slices.MinFunc(counted, bySecond).second)
	until := cmp.Or(span.Until, slices.MaxFunc(counted, bySecond).second+1)
	requests := float64(len(counted))
	rate := requests / float64(until-since)
	ratio := float64(r.Status.ServerErrors) / requests
	bytes := float64(*r.Bytes)
	holds := []bool{requests > 200, rate < 0.1, ratio <= 0.22, bytes >= 1e6}
	for i, value := range []float64{requests, rate, ratio, bytes} {
		if r.Require[i].Figure == question.ErrorRatio && r.Status.Other == r.Requests {
			require.Equal(t, question.CannotTell, r.Require[i].Outcome)
			continue
		}
		require.InDelta(t, value, *r.Require[i].Value, 1e-9, r.Require[i])
		require.Equal(t, outcome[holds[i]], r.Require[i].Outcome, r.Require[i])
	}
	if millis := durations(counted); len(millis) > 0 {
		require.InEpsilon(t, percentile(millis, 90), *r.Require[4].Value, 0.01)
	} else {
		require.Equal(t, question.CannotTell, r.Require[4].Outcome)
	}
}

func requireChanges(t *testing.T, r *Report, now, before []event) {
	t.Helper()
	if r.HasTable() {
		nowRows := groupBy(now, func(e *event) string { return rowName(r, e) })
		beforeRows := groupBy(before, func(e *event) string { return rowName(r, e) })
		shownNow := map[string]bool{}
		shownBefore := map[string]bool{}
		for i, c := range r.Changes.Rows {
			require.Equal(t, c.Now.Tags, c.Before.Tags)
			nowName := fmt.Sprint(c.Now.Period, c.Now.Tags)
			beforeName := fmt.Sprint(c.Before.Period, c.Before.Tags)
			requireTotals(t, c.Now.Totals, nowRows[nowName], r.Per == "")
			requireTotals(t, c.Before.Totals, beforeRows[beforeName], r.Per == "")
			shownNow[nowName] = true
			shownBefore[beforeName] = true
			if previous := r.Changes.Rows[max(i-1, 0)]; previous.Now.Period == c.Now.Period {
				require.GreaterOrEqual(t, previous.size(), c.size())
			}
		}
		require.Subset(t, slices.Collect(maps.Keys(shownNow)), slices.Collect(maps.Keys(nowRows)))
		require.Subset(t, slices.Collect(maps.Keys(shownBefore)), slices.Collect(maps.Keys(beforeRows)))
	}

	want := itemSums(now, r.Changes.Top[0].By, byBytes)
	for item, sum := range itemSums(before, r.Changes.Top[0].By, byBytes) {
		want[item] -= sum
	}
	maps.DeleteFunc(want, func(_ string, change int64) bool { return change == 0 })
	got := map[string]int64{}
	for _, c := range r.Changes.Top[0].Bytes {
		got[c.Now.Item] = c.Now.Sum - c.Before.Sum
	}
	require.Equal(t, want, got)
	require.True(t, slices.IsSortedFunc(r.Changes.Top[0].Bytes, func(a, b ItemChange) int {
		return cmp.Compare(abs(want[b.Now.Item]), abs(want[a.Now.Item]))
	}))
}
