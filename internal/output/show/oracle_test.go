package show_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/output/show"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

// served is a request as the oracle knows it: a value for every name that can be asked.
type served struct {
	values map[string]string
	second int64
	status int
	bytes  int64
	millis int
}

// logHost is a host whose log is counted by the agents' own code.
type logHost struct {
	name      string
	labels    map[string]string
	options   logcount.Options
	maxSeries int
	// It has counted up to through, and lost what came before lostBefore.
	through, lostBefore int64
}

func newLogHost(name string, labels map[string]string) logHost {
	return logHost{name: name, labels: labels, maxSeries: 1000, through: time.Now().Unix() + 3600, options: logcount.Options{
		Format:   `$host $remote_addr $msec "$request" $status $body_bytes_sent $request_time`,
		Tags:     []string{"route", "vhost"},
		Routes:   choices["route"],
		Top:      []string{"client", "route+client"},
		Distinct: []string{"client"},
	}}
}

// count publishes those of the requests that the host has seen, which are in order of time.
func (s *site) count(host logHost, requests []served) {
	now := time.Now()
	head := history.FirstHead(record.Log, host.name, now.Add(-2*time.Hour))
	kind, err := logcount.NewKind(host.options)
	require.NoError(s, err)
	labels, err := record.NewLabels(host.labels)
	require.NoError(s, err)

	h := history.New(head, s.cfg.Windows, host.maxSeries)
	h.SetLabels(labels)
	logcount.Declare(h, []*logcount.Kind{kind})
	h.Trim(s.started)
	counter := kind.NewCounter(h, s.cache.Log)
	file := counter.File("access.log")
	for _, r := range requests {
		if r.values["host"] != host.name || r.second >= host.through || r.second < host.lostBefore {
			continue
		}
		line := fmt.Sprintf("%s %s %d.000 \"GET %s HTTP/1.1\" %d %d %.3f\n",
			r.values["vhost"], r.values["client"], r.second, r.values["route"], r.status, r.bytes, float64(r.millis)/1000)
		file.Count([]byte(line), logcount.Bounds{Latest: record.Never})
	}
	counter.Flush()
	counter.Describe(h)
	require.Zero(s, counter.Rejected)
	h.Advance(host.through)
	h.LoseBefore(host.lostBefore)

	p := fleetcache.Publish(s.cache, s.cfg.Windows, time.Minute)
	p.Offer(h.Seal(now))
	require.NoError(s, p.Close(s.Context()))
}

var choices = map[string][]string{
	"host":   {"h0", "h1", "h2", "h3", "h4"},
	"zone":   {"a", "b", "unknown"},
	"track":  {"canary", "stable"},
	"route":  {"/cart", "/shop/hats", "/shop/shoes", "/search"},
	"vhost":  {"one.example", "two.example", "three.example"},
	"status": {"2xx", "4xx", "5xx"},
	"client": {"192.0.2.1", "192.0.2.2", "192.0.2.3", "192.0.2.4", "192.0.2.5", "192.0.2.6"},
}

func pick[T any](random *rand.Rand, list ...T) T { return list[random.IntN(len(list))] }

// world is a fleet and all that it has served.
type world struct {
	*testing.T
	requests []served
	healthy  bool
	// exact and marked count the figures that were compared, and those that could not be.
	exact, marked int
}

func newWorld(t *testing.T, s *site, random *rand.Rand, healthy bool) *world {
	now := time.Now().Unix()
	var hosts []logHost
	for i, name := range choices["host"] {
		labels := map[string]string{"track": choices["track"][min(i, 1)]}
		if i < 4 {
			labels["zone"] = choices["zone"][i%2]
		}
		hosts = append(hosts, newLogHost(name, labels))
	}
	faults := []func(*logHost){
		func(h *logHost) { h.through = now - random.Int64N(900) },
		func(h *logHost) { h.lostBefore = now - random.Int64N(1800) },
		func(h *logHost) { h.maxSeries = 3 },
		func(h *logHost) { h.options.Tags = []string{"route"} },
		func(h *logHost) { h.options.Top = []string{"client"} },
		func(h *logHost) { h.options.Distinct = nil },
	}
	if !healthy {
		for range 2 {
			pick(random, faults...)(&hosts[random.IntN(len(hosts))])
		}
	}

	w := &world{T: t, healthy: healthy}
	for second := now - 3700; second < now+120; second += random.Int64N(3) {
		host := pick(random, hosts...)
		r := served{second: second, status: pick(random, 200, 200, 200, 404, 503), bytes: random.Int64N(3) * 700, millis: 1 + random.IntN(900)}
		r.values = map[string]string{"host": host.name, "origin": "log", "zone": "unknown", "status": fmt.Sprint(r.status/100, "xx")}
		maps.Copy(r.values, host.labels)
		for _, name := range []string{"route", "vhost", "client"} {
			r.values[name] = pick(random, choices[name]...)
		}
		r.values["route+client"] = r.values["route"] + " " + r.values["client"]
		w.requests = append(w.requests, r)
	}
	for _, host := range hosts {
		s.count(host, w.requests)
	}
	return w
}

func randomWords(random *rand.Rand) []string {
	names := slices.Sorted(maps.Keys(choices))
	words := []string{"window " + pick(random, "10s", "1m", "90s", "2m", "5m", "7m", "20m")}
	for range random.IntN(4) {
		name := pick(random, names...)
		value := pick(random, choices[name]...)
		if name == "route" && random.IntN(4) == 0 {
			value = "/shop/"
		}
		words = append(words, "where "+name+pick(random, "=", "=", "!=")+value)
	}
	for range random.IntN(3) {
		words = append(words, "by "+pick(random, names...))
	}
	if random.IntN(2) == 0 {
		words = append(words, fmt.Sprintf("at %ds", 1+random.IntN(1200)))
	}
	if random.IntN(4) == 0 {
		words = append(words, fmt.Sprintf("compare %ds", 1+random.IntN(1200)))
	}
	return append(words, "require "+pick(random, "requests>=20", "error_ratio<0.2"))
}

// passes applies the rule of --where, without the code that is being tested.
func passes(r served, where question.Filter) bool {
	allowed := map[string]bool{}
	for _, c := range where {
		value := r.values[c.Name]
		matches := value == c.Value || c.Value == "/shop/" && strings.HasPrefix(value, "/shop/")
		if c.Negated && matches {
			return false
		}
		if !c.Negated {
			allowed[c.Name] = allowed[c.Name] || matches
		}
	}
	return !slices.Contains(slices.Collect(maps.Values(allowed)), false)
}

// matching returns the requests that pass a filter and have some values, from one time up to another.
func (w *world) matching(where question.Filter, values map[string]string, from, to time.Time) (list []served) {
	for _, r := range w.requests {
		if r.second < from.Unix() || r.second >= to.Unix() || !passes(r, where) {
			continue
		}
		differs := false
		for name, value := range values {
			differs = differs || r.values[name] != value
		}
		if !differs {
			list = append(list, r)
		}
	}
	return list
}

func totalOf(list []served, counter string) (total int64) {
	for _, r := range list {
		total += map[string]int64{"requests": 1, "bytes": r.bytes, "errors": int64(r.status / 500)}[counter]
	}
	return total
}

// isExact reports whether a figure claims to be right, as all of a healthy fleet must.
func (w *world) isExact(missing int) bool {
	if missing > 0 {
		require.False(w, w.healthy, "a healthy fleet's figure is marked")
		w.marked++
		return false
	}
	w.exact++
	return true
}

func (w *world) checkLatency(latency *show.Latency, list []served) {
	require.EqualValues(w, len(list), latency.Count)
	if len(list) > 0 {
		slices.SortFunc(list, func(a, b served) int { return a.millis - b.millis })
		require.InEpsilon(w, list[(len(list)+1)/2-1].millis, latency.P50, 0.011)
		require.InEpsilon(w, list[(99*len(list)+99)/100-1].millis, latency.P99, 0.011)
	}
}

func (w *world) checkRow(q question.Question, end time.Time, row show.Row, values map[string]string) {
	within := func(end time.Time) []served { return w.matching(q.Where, values, end.Add(-q.Window.Duration()), end) }
	if row.Requests != nil && w.isExact(row.Requests.Missing) {
		require.Equal(w, totalOf(within(end), "requests"), row.Requests.Sum, "requests of %v", values)
		require.Equal(w, totalOf(within(end), "errors"), row.Requests.Sum5xx, "5xx of %v", values)
	}
	if row.Bytes != nil && w.isExact(row.Bytes.Missing) {
		require.Equal(w, totalOf(within(end), "bytes"), row.Bytes.Sum, "bytes of %v", values)
	}
	if row.Latency != nil && w.isExact(row.Latency.Missing) {
		require.WithinRange(w, row.Latency.Time, end.Add(-time.Minute), end)
		w.checkLatency(row.Latency, within(row.Latency.Time))
	}
}

func (w *world) checkRows(q question.Question, end time.Time, total show.Row, by string, rows []show.Row) {
	var sum int64
	for _, row := range rows {
		if row.Requests != nil {
			sum += row.Requests.Sum
		}
		// A row for folded series, or for those that lack a tag, is about no value.
		isOfValues := len(row.Values) == len(strings.Split(by, ",")) && !strings.Contains(row.Name, "other")
		if isOfValues {
			w.checkRow(q, end, row, row.Values)
		}
	}
	if by != "" && total.Requests != nil && w.healthy {
		require.Equal(w, total.Requests.Sum, sum, "the rows by %s add up to the total", by)
	}
}

func (w *world) checkItems(q question.Question, traffic show.Traffic) {
	within := func(end time.Time, values map[string]string) []served {
		return w.matching(q.Where, values, end.Add(-q.Window.Duration()), end)
	}
	for _, top := range traffic.Tops {
		if !w.isExact(top.Missing) {
			continue
		}
		var listed int64
		for _, item := range top.Items {
			truth := totalOf(within(top.Time, map[string]string{top.By: item.Item}), top.Counter)
			require.True(w, item.Sum <= truth && truth <= item.SumMax, "%s of %s: %v, but it is %d", top.Counter, top.By, item, truth)
			listed += truth
		}
		if len(top.Items) < 10 {
			require.Equal(w, totalOf(within(top.Time, nil), top.Counter), listed, "no item of %s is left out", top.By)
		}
	}
	for _, distinct := range traffic.Distinct {
		values := map[string]bool{}
		for _, r := range within(distinct.Time, nil) {
			values[r.values[distinct.By]] = true
		}
		if w.isExact(distinct.Missing) {
			require.EqualValues(w, len(values), distinct.Count)
		}
	}
}

func (w *world) checkTimelines(q question.Question, traffic show.Traffic) {
	for _, step := range traffic.Timeline {
		if w.isExact(step.Requests.Missing) {
			require.Equal(w, totalOf(w.matching(q.Where, nil, step.From, step.To), "requests"), step.Requests.Sum)
		}
	}
	for _, step := range traffic.LatencyTimeline {
		if w.isExact(step.Missing) {
			w.checkLatency(&step.Latency, w.matching(q.Where, nil, step.From, step.To))
		}
	}
}

func (w *world) checkCounters(q question.Question, f show.Fleet) {
	for _, c := range f.Counters {
		if slices.Contains(slices.Collect(maps.Values(c.Tags)), "other") {
			continue
		}
		for _, in := range c.Windows {
			length, err := time.ParseDuration(in.Window)
			require.NoError(w, err)
			if !in.Unsupported && w.isExact(in.Missing) {
				require.Equal(w, totalOf(w.matching(q.Where, c.Tags, f.Time.Add(-length), f.Time), c.Name), in.Sum, "%v", c)
			}
		}
	}
}

func (w *world) checkFleet(q question.Question, f show.Fleet) {
	w.checkCounters(q, f)
	for _, traffic := range f.Traffic {
		w.checkRow(q, f.Time, traffic.Total, nil)
		for _, host := range traffic.Hosts {
			w.checkRow(q, f.Time, host.Row, map[string]string{"host": host.Name})
		}
		w.checkRows(q, f.Time, traffic.Total, traffic.By, traffic.Rows)
		for _, table := range traffic.Tables {
			w.checkRows(q, f.Time, traffic.Total, table.By, table.Rows)
		}
		w.checkItems(q, traffic)
		w.checkTimelines(q, traffic)

		if w.healthy && !q.Where.Has("client") {
			require.NotNil(w, traffic.Total.Requests, "the counts can answer any filter but that on clients")
		}
		if traffic.Total.Requests == nil || traffic.Total.Latency == nil {
			require.NotEmpty(w, f.Notes, "what is left out has a note")
		}
		hasAllSummaries := q.Window%60 == 0 && len(q.Where.Except("host", "zone", "track")) == 0
		if w.healthy && hasAllSummaries {
			require.True(w, traffic.Total.Latency != nil && len(traffic.Distinct) == 1, "a window of whole minutes has them")
		}
	}
}

func (w *world) checkGate(q question.Question, f show.Fleet) {
	require.Len(w, f.Require, 1)
	list := w.matching(q.Where, nil, f.Time.Add(-q.Window.Duration()), f.Time)
	holds := len(list) >= 20
	if q.Require[0].Figure == question.ErrorRatio {
		holds = float64(totalOf(list, "errors"))/float64(len(list)) < 0.2
	}
	if outcome := f.Require[0].Outcome; outcome != question.CannotTell {
		require.Equal(w, holds, outcome == question.Holds, "%v", f.Require[0])
	} else if w.healthy && !q.Where.Has("client") {
		require.Empty(w, list, "%v", f.Require[0])
	}
}

func TestAnyQuestionAgreesWithTheRequestsOrIsMarked(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 21))
			s := newSite(t)
			w := newWorld(t, s, random, seed < 2)
			viewer, err := show.NewViewer(&s.cfg, show.Config{Keep: seed%2 == 0}, s.cache.Log)
			require.NoError(t, err)
			defer viewer.Close()

			var words []string
			var text []string
			defer func() {
				if t.Failed() {
					t.Logf("the question was %q, and the screen:\n%s", words, strings.Join(text, "\n"))
				}
			}()
			for i := range 50 {
				words = randomWords(random)
				q := ask(t, words...)
				f, err := viewer.Ask(t.Context(), q, show.Options{Tables: i%5 == 0, Timeline: i%10 == 0})
				require.NoError(t, err)
				text = (&show.Page{Fleets: []show.Fleet{f}}).Lines(screen.Screen{}, 0)
				if !q.At.IsNow() {
					require.WithinDuration(t, q.At.Time(time.Now(), time.UTC), f.Time, 10*time.Second+window.DefaultDelay)
				}
				w.checkFleet(q, f)
				w.checkGate(q, f)
				if q.Compare > 0 {
					require.Equal(t, q.Compare, f.Time.Sub(f.Before.Time))
					w.checkFleet(q, *f.Before)
				}
			}
			t.Logf("%d figures agreed, and %d were marked", w.exact, w.marked)
			require.Greater(t, w.exact, 100)
		})
	}
}
