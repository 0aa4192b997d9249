package fleetcache

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/testbed/simcache"
)

// site is a fleet with every signal in virtual time, and the list of all that it served.
type site struct {
	*testing.T
	random  *rand.Rand
	now     time.Time
	server  *metered
	store   *simcache.Server
	cache   *Cache
	windows window.Set
	routes  []string
	hosts   []*siteHost
	served  []siteRequest
}

type siteHost struct {
	name, zone string
	history    *history.History
	publisher  *Publisher
	// A host that is mute goes on serving, and publishes nothing.
	mute bool
}

type siteRequest struct {
	host                 *siteHost
	second               int64
	route, vhost, client string
	status               int
	size                 int64
	took                 time.Duration
}

// value returns the request's for any name of a question.
func (r siteRequest) value(name string) string {
	switch name {
	case "host":
		return r.host.name
	case "zone":
		return cmp.Or(r.host.zone, series.Unknown)
	case "route":
		return r.route
	case "vhost":
		return r.vhost
	case "client":
		return r.client
	case "route+client":
		return r.route + " " + r.client
	case "status":
		return fmt.Sprint(r.status/100, "xx")
	}
	return "log" // the origin
}

func (r siteRequest) weight(counter string) int64 {
	switch counter {
	case "bytes":
		return r.size
	case "errors":
		return int64(r.status / 500)
	}
	return 1
}

func newSite(t *testing.T, seed uint64, windows ...time.Duration) *site {
	s := &site{T: t, random: rand.New(rand.NewPCG(seed, 1)), now: time.Unix(1_741_608_000+int64(seed)*37, 0)}
	s.routes = []string{"/", "/checkout", "/search", "/users/{id}", "other"}
	s.store = simcache.New(func() time.Time { return s.now })
	s.server = &metered{Server: s.store, read: map[byte]int{}}
	s.cache = &Cache{Prefix: testPrefix, Servers: []Server{s.server}, Log: warn.New(func(string) {})}
	var err error
	s.windows, err = window.NewSet(windows, window.DefaultDelay)
	require.NoError(t, err)
	return s
}

// add starts a host that splits counts by route and vhost, and latency by route.
func (s *site) add(zone string, maxSeries int) {
	h := &siteHost{name: fmt.Sprint("web-", len(s.hosts)), zone: zone, publisher: NewPublisher(s.cache, s.windows)}
	head := history.FirstHead(record.Log, h.name, s.now)
	head.Writer = record.WriterID(s.random.Uint64())
	h.history = history.New(head, s.windows, maxSeries)
	if zone != "" {
		h.history.SetLabels(record.Labels{{Name: "zone", Value: zone}})
	}
	h.history.SetCounters([]record.Counter{{Name: "bytes", Web: true}, {Name: "requests", Web: true}})
	timing := record.Topic{Kind: record.Latency, Counter: "requests"}
	for _, topic := range []record.Topic{
		record.Sizes, timing, timing.Within(int64(time.Second)),
		{Kind: record.Top, Detail: "client"}, {Kind: record.Pairs, Detail: "route+client"}, {Kind: record.Distinct, Detail: "client"},
	} {
		h.history.Activate(topic)
	}
	h.history.Declare(record.Topic{}.ByTags(series.Key("").With("route", "").With("vhost", "")))
	h.history.Declare(record.Topic{Kind: record.Latency}.ByTags(series.Key("").With("route", "")))
	s.hosts = append(s.hosts, h)
}

func oneOf[T any](s *site, choices ...T) T { return choices[s.random.IntN(len(choices))] }

func (s *site) serve(h *siteHost, second int64) {
	r := siteRequest{
		host: h, second: second, route: oneOf(s, s.routes...), vhost: oneOf(s, "a.example", "b.example"),
		client: fmt.Sprint("10.0.0.", s.random.IntN(9)), status: oneOf(s, 200, 200, 404, 503),
		size: s.random.Int64N(3) * 1000, took: time.Duration(1+s.random.IntN(2000)) * time.Millisecond,
	}
	s.served = append(s.served, r)
	for _, counter := range []string{"requests", "bytes"} {
		key := series.Key(counter).With("route", r.route).With("vhost", r.vhost)
		h.history.Add(key, series.ClassOf(r.status), second, r.weight(counter))
	}
	summarize := func(kind record.Kind, key series.Key, one summary.Summary) {
		h.history.Summarize(kind, &history.Series{Key: key}, second, 1, one.AppendTo(nil))
	}
	took := summary.NewHistogram([]time.Duration{time.Second})
	took.Add(r.took)
	summarize(record.Latency, series.Key("requests").With("route", r.route), took)
	for kind, name := range map[record.Kind]string{record.Top: "client", record.Pairs: "route+client"} {
		top := new(summary.Top)
		top.Add([]byte(r.value(name)), summary.Weights{1, r.size, r.weight("errors")})
		summarize(kind, series.Key(name), top)
	}
	clients := new(summary.Distinct)
	clients.Add([]byte(r.client))
	summarize(record.Distinct, "client", clients)
}

// pass lets some seconds pass, in which each host that has not retired serves so many requests.
func (s *site) pass(seconds int64, requests int) {
	from := s.now.Unix()
	s.now = s.now.Add(time.Duration(seconds) * time.Second)
	for _, h := range s.hosts {
		if h.history.Retired() {
			continue
		}
		for range requests {
			s.serve(h, from+s.random.Int64N(seconds))
		}
		if !h.mute {
			s.publish(h)
		}
	}
}

func (s *site) publish(h *siteHost) {
	h.history.Advance(s.now.Unix())
	h.publisher.Offer(h.history.Seal(s.now))
	require.NoError(s, h.publisher.Sync(s.Context()))
}

func (s *site) answerer(keep bool) *Answerer {
	return NewAnswerer(s.cache, AnswererConfig{Windows: s.windows, MaxSeries: 1000, Keep: keep})
}

var everyKind = []record.Kind{record.Counts, record.Latency, record.Top, record.Pairs, record.Distinct}

// query returns one for the latest window, about every kind.
func (s *site) query(length window.Length, where ...string) sums.Query {
	q := sums.Query{Origin: record.Log, End: s.windows.End(s.now), Window: length, Kinds: everyKind}
	for _, text := range where {
		condition, err := question.ParseCondition(text)
		require.NoError(s, err)
		q.Where = q.Where.With(condition)
	}
	return q
}

func by(names ...string) sums.Grouping {
	return sums.Grouping{By: names, Counters: []string{"requests", "bytes"}}
}

// ask answers a query as of now.
func (s *site) ask(a *Answerer, q sums.Query) sums.Answer {
	s.Helper()
	if !a.Now().Equal(s.now) {
		require.NoError(s, a.Refresh(s.Context(), s.now))
	}
	var err error
	q.Names, err = a.Names(s.Context(), q.End, nil)
	require.NoError(s, err)
	answers, err := a.Ask(s.Context(), q)
	require.NoError(s, err)
	return answers[0]
}

// siteOracle checks each complete figure of an answer against the list of requests, and counts the figures.
type siteOracle struct {
	*site
	query            sums.Query
	complete, marked int
}

// matching returns the requests in some seconds that pass the filter and have some values.
func (o *siteOracle) matching(from, to int64, names, values []string) []siteRequest {
	where := o.query.Where.AmongRoutes(o.routes)
	return slices.DeleteFunc(slices.Clone(o.served), func(r siteRequest) bool {
		if r.second < from || r.second >= to {
			return true
		}
		for i, name := range names {
			if r.value(name) != values[i] {
				return true
			}
		}
		return slices.ContainsFunc(where.Names(), func(name string) bool { return !where.Allows(name, r.value(name)) })
	})
}

func (o *siteOracle) isComplete(c coverage.Coverage) bool {
	if c.Missing > 0 {
		o.marked++
	} else {
		o.complete++
	}
	return c.Missing == 0
}

func (o *siteOracle) checkFigures(counter string, f sums.Figures, names, values []string) {
	about := fmt.Sprintf("%s of %v=%v in %+v", counter, names, values, o.query)
	if f.Count != nil && o.isComplete(f.Count.Coverage) {
		var want sums.ByClass
		for _, r := range o.matching(f.Count.From, f.Count.End, names, values) {
			want[r.status/100] += r.weight(counter)
		}
		require.Equal(o, want, f.Count.ByClass, about)
	}
	if f.Timing == nil || !o.isComplete(f.Timing.Coverage) {
		return
	}
	want := summary.NewHistogram([]time.Duration{time.Second})
	for _, r := range o.matching(f.Timing.From, f.Timing.End, names, values) {
		want.Add(r.took)
	}
	if want.Count()+f.Timing.Histogram.Count() > 0 {
		require.Equal(o, want.AppendTo(nil), f.Timing.Histogram.AppendTo(nil), about)
	}
}

func (o *siteOracle) check(a sums.Answer) {
	for _, c := range a.Counters {
		o.checkFigures(c.Name, c.Figures, nil, nil)
		var inSteps int64
		for _, step := range c.CountSteps {
			o.checkFigures(c.Name, sums.Figures{Count: &step}, nil, nil)
			inSteps += step.ByClass.Sum()
		}
		if c.CountSteps != nil {
			require.Equal(o, c.Count.ByClass.Sum(), inSteps)
		}
		for _, step := range c.TimingSteps {
			o.checkFigures(c.Name, sums.Figures{Timing: &step}, nil, nil)
		}
	}
	for _, b := range a.Breakdowns {
		o.checkBreakdown(a, b)
	}
	for _, total := range a.Totals {
		if total.Series.Tagged() && total.Series.IsFolded() {
			continue
		}
		tags := maps.Collect(total.Series.Tags)
		names := slices.Sorted(maps.Keys(tags))
		var values []string
		for _, name := range names {
			values = append(values, tags[name])
		}
		count := &sums.Count{From: total.End - int64(total.Window), Coverage: total.Coverage, ByClass: total.ByClass}
		o.checkFigures(total.Series.Counter(), sums.Figures{Count: count}, names, values)
	}
	for _, top := range a.Tops {
		o.checkTop(top)
	}
	for _, d := range a.Distincts {
		clients := map[string]bool{}
		for _, r := range o.matching(d.End-int64(d.Window), d.End, nil, nil) {
			clients[r.client] = true
		}
		if o.isComplete(d.Coverage) {
			require.EqualValues(o, len(clients), d.Count, "%+v", o.query)
		}
	}
}

// checkBreakdown wants the rows to add up to the total. That covers "other", which also has whatever was folded.
func (o *siteOracle) checkBreakdown(a sums.Answer, b sums.Breakdown) {
	var inRows int64
	counted := false
	for _, row := range b.Rows {
		for counter, f := range row.Figures {
			if !slices.Contains(row.Values, series.Other) || len(o.query.Where.Only("route", "vhost")) > 0 {
				o.checkFigures(counter, f, b.By, row.Values)
			}
		}
		if count := row.Figures["requests"].Count; count != nil {
			inRows += count.ByClass.Sum()
			counted = true
		}
	}
	if counted {
		require.Equal(o, a.Counter("requests").Count.ByClass.Sum(), inRows, "by %v in %+v", b.By, o.query)
	}
}

// checkTop can want exact sums, since the site has fewer items than a summary keeps.
func (o *siteOracle) checkTop(top sums.Top) {
	if !o.isComplete(top.Coverage) {
		return
	}
	weights := map[string]int64{}
	for _, r := range o.matching(top.End-int64(top.Window), top.End, nil, nil) {
		weights[r.value(top.By)] += r.weight(top.Counter)
	}
	heaviest := slices.Sorted(maps.Values(weights))
	slices.Reverse(heaviest)
	for i, item := range top.Items {
		want := summary.Ranked{Item: item.Item, Sum: weights[item.Item], SumMax: heaviest[i]}
		require.Equal(o, want, item, "%s by %s in %+v", top.Counter, top.By, o.query)
	}
}
