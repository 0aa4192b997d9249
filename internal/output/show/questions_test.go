package show_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/output/show"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/testbed"
)

// newShop has two hosts that serve two routes each second. From 25 to 15 minutes ago, the
// cart of web-2 failed for one more client. A change alters web-2 before it is published.
func newShop(t *testing.T, change func(*logHost)) *site {
	s := newSite(t)
	now := time.Now().Unix()
	var requests []served
	add := func(second int64, host, route, client string, status int) {
		values := map[string]string{"host": host, "route": route, "client": client, "vhost": "shop.example"}
		requests = append(requests, served{values: values, second: second, status: status, bytes: 100, millis: 20})
	}
	for second := now - 3700; second < now+120; second++ {
		for _, host := range []string{"web-1", "web-2"} {
			add(second, host, "/search", "192.0.2.1", 200)
			add(second, host, "/cart", "192.0.2.1", 200)
		}
		if second >= now-1500 && second < now-900 {
			add(second, "web-2", "/cart", "203.0.113.66", 503)
		}
	}
	s.count(newLogHost("web-1", map[string]string{"zone": "a"}), requests)
	second := newLogHost("web-2", map[string]string{"zone": "b"})
	if change != nil {
		change(&second)
	}
	s.count(second, requests)
	return s
}

func TestTheScreenSaysTheQuestionAndWhatItLeavesOut(t *testing.T) {
	s := newShop(t, nil)
	for words, want := range map[string]string{
		"at 20m;by zone,route":               `^web: the 1m up to .* UTC \(20m\w* ago\), by zone and route\n(?s:.*)\nZONE +ROUTE +REQ.*\nb +/cart +120 `,
		"at 20m;where route=/cart":           `^.*, where route=/cart\n(?s:.*)\nTOP CLIENT.*\n203\.0\.113\.66 +60 `,
		"at 20m;where client=203.0.113.66":   `(?s)filtered by client: the logs' counts.*--tags\sclient.*\nTOP ROUTE[^\n]*\n/cart +60 `,
		"compare 20m":                        `^.*compared with 20m before\n(?s:.*)\nROUTE +REQUESTS +BEFORE +CHANGE .*\n/cart +120 +180 +-33% `,
		"where vhost=shop.example":           `(?s)filtered by vhost: the logs' latency.*--latency-tags`,
		"where zone=c":                       `No host has zone=c, only a and b\.`,
		"where route=/crat":                  `No request in the window has route=/crat`,
		"by client":                          `(?s)no rows by client.*\nTOP CLIENT`,
		"window 5m":                          `(?s)\nweb-1 +ok +a +600 .* 20ms .*\nTOP CLIENT.*\nDistinct values of client, to [\d:]+: about 1\n`,
		"where counter=bytes":                `\nHOST +STATE +ZONE +BYTES\n`,
		"where counter=order;require rate>1": `^.*\nNo counter or timer passes.*\n\n.*cannot be told: no counter or timer named order`,
	} {
		_, text := s.look(strings.Split(words, ";")...)
		assert.Regexp(t, want, text, words)
	}
}

func TestErrorsAreToldApart(t *testing.T) {
	s := newShop(t, nil)
	v := s.viewer()
	for words, want := range map[string]string{
		"where zome=a":            "The tags are only route, vhost, and the other names are client, counter, host, origin, status and zone",
		"where origin=logs":       "log, app or key",
		"where status=503":        "5xx",
		"at 2999-01-01T00:00:00Z": "in the future",
	} {
		_, err := v.Ask(t.Context(), ask(t, words), show.Options{})
		assert.ErrorContains(t, err, want)
		assert.True(t, question.IsBad(err), words)
	}

	for _, words := range []string{"at 90m", "compare 90m"} {
		_, err := v.Ask(t.Context(), ask(t, words), show.Options{})
		var notKept *question.NotKeptError
		require.ErrorAs(t, err, &notKept)
		require.ErrorContains(t, err, "can go back 1h")
		f, err := v.Ask(t.Context(), question.Question{At: question.Instant(notKept.Earliest)}, show.Options{})
		require.NoError(t, err, "the time that the error offers can be asked for")
		require.Zero(t, f.Traffic[0].Total.Requests.Missing)
	}

	s.cfg.Memcached.Servers = []string{testbed.FreeAddr(t)}
	_, err := s.viewer().Ask(t.Context(), question.Question{}, show.Options{})
	require.ErrorIs(t, err, show.ErrNoAnswer)
}

func TestAnEmptyFleetNamesItsPrefixAndPassesNoGate(t *testing.T) {
	f, _ := newSite(t).look("require requests<10")
	require.Len(t, f.Notes, 1)
	require.Contains(t, f.Notes[0], "prefix web")
	require.Equal(t, question.CannotTell, question.Overall(f.Require))
}

func TestALongDelayBlamesNoOption(t *testing.T) {
	s := newShop(t, nil)
	s.cfg.Windows.Delay = 20 * time.Minute
	f, text := s.look()
	require.EqualValues(t, 300, f.Traffic[0].Total.Latency.Count)
	require.NotContains(t, text, "must reach")
	require.Contains(t, text, "No host keeps counts for the 1h that ended 20m ago")
}

func TestHostsThatExcludeOtherPathsAreNamed(t *testing.T) {
	s := newShop(t, func(h *logHost) { h.options.Exclude = []string{"/search"} })
	f, _ := s.look()
	require.Len(t, f.Notes, 1)
	require.Contains(t, f.Notes[0], "nothing on web-1; /search on web-2.")
	require.Zero(t, f.Traffic[0].Total.Requests.Missing)
	f, _ = s.look("where zone=b")
	require.Empty(t, f.Notes)
}

func TestExpectedHostsDoNotApplyToSomeHosts(t *testing.T) {
	s := newShop(t, nil)
	s.cfg.ExpectedHosts = 3
	f, _ := s.look("require rate>0")
	require.Equal(t, question.CannotTell, question.Overall(f.Require))
	require.Equal(t, []string{"3 hosts are expected, and 2 are up to date."}, f.Notes)
	f, _ = s.look("require rate>0", "where zone=a")
	require.Equal(t, question.Holds, question.Overall(f.Require))
	require.Empty(t, f.Notes)
}

func TestSignsAndStatesAreExplainedWhenTheyOccur(t *testing.T) {
	f := show.Fleet{
		Window:  "1m",
		Missing: []show.Absence{{Host: "a", Reason: "lost", Windows: []string{"1m"}}},
		Traffic: []show.Traffic{{
			Hosts: []show.Host{{Row: show.Row{Name: "a"}, State: show.Retired, Reasons: []string{"lost"}}},
			Tops:  []show.Top{{By: "client", Counter: "requests", Missing: 1, Items: []show.Item{{Item: "x", Sum: 490, SumMax: 500}}}},
		}},
	}
	text := strings.Join((&show.Page{Fleets: []show.Fleet{f}}).Lines(screen.Screen{}, 0), "\n")
	require.Regexp(t, `(?s)\* may be wrong.*\+ means at least.*"lost" means.*"retired" with a reason.*retired, lost.*490\+\*`, text)
	require.NotContains(t, text, "silent")
}

func TestAnEarlyAnswerAndItsRestAreTheWhole(t *testing.T) {
	s := newShop(t, func(h *logHost) { h.lostBefore = time.Now().Unix() - 600 })
	var early show.Fleet
	f, err := s.viewer().Ask(t.Context(), question.Question{}, show.Options{Early: func(f show.Fleet) { early = f }})
	require.NoError(t, err)
	first := (&show.Page{Fleets: []show.Fleet{early}}).Lines(screen.Screen{}, 0)
	require.NotContains(t, strings.Join(first, "\n"), "TREND")
	rest := f.LinesAfter(&early, screen.Screen{}, 0)
	require.Equal(t, "Missing from 1h, lost: web-2", rest[0])
	require.ElementsMatch(t, (&show.Page{Fleets: []show.Fleet{f}}).Lines(screen.Screen{}, 0), append(first, rest...))
}

// feed publishes a listener that has counted and timed some jobs of each queue, 30 s ago.
func (s *site) feed(host, zone string, jobs map[string]int64) {
	now := time.Now()
	head := history.FirstHead(record.App, host, now.Add(-2*time.Hour))
	h := history.New(head, s.cfg.Windows, s.maxSeries)
	h.SetSource("feed")
	h.SetLabels(record.Labels{{Name: "zone", Value: zone}})
	h.SetHealth([]record.HealthField{{Name: "values_refused", Value: 7}, {Name: "series_restarted"}})
	h.Declare(record.KeptTags([]string{"queue"}))
	h.AddCounter(record.Counter{Name: "jobs"})
	h.Activate(record.Topic{Kind: record.Latency, Counter: "wait"})
	h.Trim(now)
	for queue, n := range jobs {
		h.Add(series.Key("jobs").With("queue", queue), 0, now.Unix()-30, n)
		took := summary.NewHistogram(nil)
		took.Add(time.Duration(n) * time.Millisecond)
		h.Summarize(record.Latency, &history.Series{Key: series.Key("wait").With("queue", queue)}, now.Unix()-30, 1, took.AppendTo(nil))
	}
	h.Advance(now.Unix() + 3600)
	p := fleetcache.Publish(s.cache, s.cfg.Windows, time.Minute)
	p.Offer(h.Seal(now))
	require.NoError(s, p.Close(s.Context()))
}

func TestApplicationsTakeQuestions(t *testing.T) {
	s := newSite(t)
	s.feed("app-1", "a", map[string]int64{"mail": 10, "print": 200})
	s.feed("app-2", "b", map[string]int64{"mail": 30})
	for words, want := range map[string]string{
		"where zone=b":                             `(?s)\nAPPLICATION.*\njobs +app +30 .*\nwait +1 +30ms.*\nFEED[^\n]*\napp-2 +values refused +7$`,
		"where queue=mail":                         `\njobs +app +40 `,
		"by zone,queue;where counter=jobs":         `\nZONE +QUEUE +jobs\na +print +200\nb +mail +30\na +mail +10\n`,
		"by host;where counter=wait":               `\nHOST +wait COUNT +P50 +P99\napp-1 +2 +10ms +(199|200|201)ms\n`,
		"compare 5m":                               `\nCOUNTER +ORIGIN +1m +BEFORE .*\njobs +app +240 +0 `,
		"where counter=jobs;require requests>=240": `requests>=240 holds`,
		"where counter=wait;require p99<100ms":     `p99<100ms fails`,
		"where counter=jobs;require p99<100ms":     `p99<100ms cannot be told`,
		"require requests>0":                       `(?s)cannot be told: .*--where\scounter=NAME`,
	} {
		_, text := s.look(strings.Split(words, ";")...)
		assert.Regexp(t, want, text, words)
	}

	f, err := s.viewer().Ask(t.Context(), ask(t, "where queue=print"), show.Options{Timeline: true})
	require.NoError(t, err)
	var jobs int64
	for _, step := range f.Counters[0].Timeline {
		jobs += step.Sum
	}
	require.EqualValues(t, 200, jobs)
	require.NotEmpty(t, f.Timers[0].Timeline)
}

func TestManyAskOneViewerAtOnce(t *testing.T) {
	s := newShop(t, nil)
	v, err := show.NewViewer(&s.cfg, show.Config{Keep: true, MaxAge: time.Hour}, s.cache.Log)
	require.NoError(t, err)
	defer v.Close()
	var asking sync.WaitGroup
	for i := range 8 {
		q := ask(t, fmt.Sprintf("window %dm", 1+i), "where zone=a")
		asking.Go(func() {
			f, err := v.Ask(t.Context(), q, show.Options{Tables: true})
			if assert.NoError(t, err) {
				assert.EqualValues(t, 2*q.Window, f.Traffic[0].Total.Requests.Sum)
			}
		})
	}
	asking.Wait()

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = v.Ask(ended, question.Question{}, show.Options{})
	require.ErrorIs(t, err, context.Canceled)
}

func TestAGateFailsOnACounterThatItCannotFilter(t *testing.T) {
	s := newShop(t, nil)
	s.feed("app-1", "a", map[string]int64{"mail": 10})
	f, _ := s.look("where counter!=bytes", "where route=/cart", "require requests>=0")
	outcomes := map[string]question.Outcome{}
	for _, result := range f.Require {
		outcomes[result.Subject] = result.Outcome
	}
	require.Equal(t, map[string]question.Outcome{
		"origin=log, counter=requests": question.Holds,
		"origin=app, counter=jobs":     question.CannotTell,
		"origin=app, counter=wait":     question.CannotTell,
	}, outcomes)
}

func TestAQuestionAboutATimerSaysNothingOfLogs(t *testing.T) {
	s := newShop(t, nil)
	s.feed("app-1", "a", map[string]int64{"mail": 10})
	f, _ := s.look("where counter=wait", "where queue=mail")
	require.Empty(t, f.Notes)
	require.Len(t, f.Traffic, 1)
	require.EqualValues(t, 1, f.Timers[0].Count)
}

func TestAnApplicationsTagLeavesTheLogsTheirStatusAndLabels(t *testing.T) {
	s := newShop(t, nil)
	now := time.Now()
	h := history.New(history.FirstHead(record.App, "app-1", now.Add(-2*time.Hour)), s.cfg.Windows, s.maxSeries)
	h.AddCounter(record.Counter{Name: "orders"})
	h.Trim(now)
	h.Add(series.Key("orders").With("status", "paid").With("zone", "b"), 0, now.Unix()-30, 7)
	h.Add(series.Key("orders").With("status", "open").With("zone", "c"), 0, now.Unix()-30, 2)
	h.Advance(now.Unix() + 3600)
	p := fleetcache.Publish(s.cache, s.cfg.Windows, time.Minute)
	p.Offer(h.Seal(now))
	require.NoError(t, p.Close(t.Context()))

	for words, want := range map[string]string{
		"at 20m;where status=5xx": `\nfleet +60 `,
		"at 20m;where zone=b":     `\nfleet +180 `,
		"where zone=b":            `\norders +app +7 `,
		"where status=paid":       `(?s)filtered by status: the logs' counts.*\norders +app +7 `,
	} {
		_, text := s.look(strings.Split(words, ";")...)
		assert.Regexp(t, want, text, words)
	}
}

func TestAComparisonSaysThatCountingBeganInTheEarlierWindow(t *testing.T) {
	s := newSite(t)
	now := time.Now()
	h := history.New(history.FirstHead(record.App, "app-1", now.Add(-12*time.Minute)), s.cfg.Windows, s.maxSeries)
	h.AddCounter(record.Counter{Name: "orders"})
	h.Trim(now)
	h.Advance(now.Unix() + 3600)
	p := fleetcache.Publish(s.cache, s.cfg.Windows, time.Minute)
	p.Offer(h.Seal(now))
	require.NoError(t, p.Close(t.Context()))

	_, text := s.look("window 10m", "compare 10m")
	assert.Regexp(t, `Before: Counting began in this window, so its totals cover only [12]m\w* of 10m`, text)
	_, text = s.look("window 5m", "compare 5m")
	assert.NotContains(t, text, "Counting began")
}

func TestApplicationsAreTheExpectedHostsOnceTheLogsHaveLeft(t *testing.T) {
	s := newSite(t)
	s.cfg.ExpectedHosts = 2
	s.feed("app-1", "a", map[string]int64{"mail": 10})
	left := time.Now().Add(-3 * time.Hour)
	h := history.New(history.FirstHead(record.Log, "web-1", left.Add(-time.Hour)), s.cfg.Windows, s.maxSeries)
	h.Advance(left.Unix())
	h.Retire()
	p := fleetcache.Publish(s.cache, s.cfg.Windows, time.Minute)
	p.Offer(h.Seal(left))
	require.NoError(t, p.Close(t.Context()))

	f, _ := s.look("where counter=jobs", "require requests<100")
	assert.Equal(t, question.CannotTell, question.Overall(f.Require))
	assert.Contains(t, f.Notes, "2 hosts are expected, and 1 are up to date.")
}
