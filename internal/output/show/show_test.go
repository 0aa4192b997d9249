package show_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/fleet"
	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/output/points"
	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/output/show"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/mempool"
)

type request struct {
	host, route, vhost string
	ago                int64
	status             int
	took               time.Duration
}

// site publishes hosts that have counted for two hours, and that stay up to date without running.
type site struct {
	testing.TB
	cfg       agent.Config
	cache     *fleetcache.Cache
	started   time.Time // by which hosts drop their old pages, so that all keep the same
	maxSeries int
	ahead     int64 // of the present, how far the hosts say that they have counted
}

func newSite(t testing.TB) *site {
	s := &site{TB: t, maxSeries: 1000, ahead: 3600, cfg: agent.Config{Prefix: "web", MaxSeries: 1000}}
	s.started = time.Now()
	s.cfg.Memcached.Servers = []string{testbed.NewMemcached(t, "-m", "2048").Addr}
	s.cfg.Windows = window.Set{Lengths: []window.Length{60, 3600}, Delay: window.DefaultDelay}
	pool, err := mempool.New(s.cfg.Memcached)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	s.cache = fleetcache.NewCache("web", pool, warn.New(func(message string) { t.Log(message) }))
	return s
}

// publish returns the second from which the requests' ages count.
func (s *site) publish(host string, requests []request) int64 {
	now := time.Now()
	head := history.FirstHead(record.Log, host, now.Add(-2*time.Hour))
	kind, err := logcount.NewKind(logcount.Options{Tags: []string{"route", "vhost"}, LatencyTags: []string{"route", "vhost"}})
	require.NoError(s, err)
	head.Through = now.Unix() + s.ahead
	h := history.New(head, s.cfg.Windows, s.maxSeries)
	logcount.Declare(h, []*logcount.Kind{kind})
	for _, ability := range h.Abilities() {
		h.Activate(ability.Topic)
	}
	h.Trim(now)
	for _, r := range requests {
		key := func(counter series.Key) series.Key { return counter.With("route", r.route).With("vhost", r.vhost) }
		h.Add(key("requests"), series.ClassOf(r.status), now.Unix()-r.ago, 1)
		h.Add(key("bytes"), series.ClassOf(r.status), now.Unix()-r.ago, 100)
		took := summary.NewHistogram(summary.DefaultThresholds)
		took.Add(r.took)
		h.Summarize(record.Latency, &history.Series{Key: key("requests")}, now.Unix()-r.ago, 1, took.AppendTo(nil))
	}
	p := fleetcache.Publish(s.cache, s.cfg.Windows, time.Minute)
	p.Offer(h.Seal(now))
	require.NoError(s, p.Close(context.Background()))
	return now.Unix()
}

func (s *site) viewer() *show.Viewer {
	v, err := show.NewViewer(&s.cfg, show.Config{Keep: true}, s.cache.Log)
	require.NoError(s, err)
	s.Cleanup(v.Close)
	return v
}

// ask reads a question from words and values, such as "window 5m".
func ask(t testing.TB, words ...string) (q question.Question) {
	for _, text := range words {
		word, value, _ := strings.Cut(text, " ")
		require.NoError(t, q.Set(word, value))
	}
	return q
}

func (s *site) look(words ...string) (show.Fleet, string) { return s.lookIn(show.Worst, words...) }

func (s *site) lookIn(order show.Order, words ...string) (show.Fleet, string) {
	f, err := s.viewer().Ask(context.Background(), ask(s, words...), show.Options{Order: order})
	require.NoError(s, err)
	page := show.Page{Fleets: []show.Fleet{f}}
	return f, strings.Join(page.Lines(screen.Screen{}, 0), "\n")
}

func TestRowsAgreeWithAListOfTheRequests(t *testing.T) {
	s, random := newSite(t), rand.New(rand.NewPCG(1, 2))
	var all []request
	for i, host := range []string{"failing", "fine", "fine", "flawed", "quick", "slow"} { // one host has had two writers
		var requests []request
		for n := range 300 * (i + 1) {
			r := request{host, fmt.Sprint("/", random.IntN(3)), fmt.Sprint("v", random.IntN(4)), 130 + random.Int64N(900), 200, time.Duration(1+random.IntN(50)) * time.Millisecond}
			if host == "failing" && r.route == "/2" || host == "flawed" && n == 0 {
				r.status = 503
			}
			if host == "slow" && r.route == "/1" && r.vhost == "v0" {
				r.took *= 100
			}
			requests = append(requests, r)
		}
		s.publish(host, requests)
		all = append(all, requests...)
	}
	check := func(row show.Row, has func(request) bool) {
		var took []float64
		var failed int64
		for _, r := range all {
			if has(r) {
				took, failed = append(took, float64(r.took.Milliseconds())), failed+int64(r.status/500)
			}
		}
		slices.Sort(took)
		n := int64(len(took))
		require.Equal(t, []int64{n, failed, 100 * n, n}, []int64{row.Requests.Sum, row.Requests.Sum5xx, row.Bytes.Sum, row.Latency.Count}, row.Name)
		require.InEpsilon(t, took[(n+1)/2-1], row.Latency.P50, 0.01)
		require.InEpsilon(t, took[(99*n+99)/100-1], row.Latency.P99, 0.01)
	}
	f, _ := s.look("window 1800s")
	traffic := f.Traffic[0]
	check(traffic.Total, func(request) bool { return true })
	var order []string
	for _, h := range traffic.Hosts {
		check(h.Row, func(r request) bool { return r.host == h.Name })
		order = append(order, h.Name)
	}
	for _, row := range traffic.Rows {
		check(row, func(r request) bool { return r.route == row.Name })
		order = append(order, row.Name)
	}
	require.Equal(t, []string{"failing", "slow", "flawed"}, order[:3])
	require.Equal(t, []string{"/2", "/1", "/0"}, order[5:])
	require.Equal(t, "/2", traffic.Hosts[0].MostErrors)

	f, _ = s.lookIn(show.ByRequests, "window 30m", "by VHOST")
	require.Len(t, f.Traffic[0].Rows, 4)
	require.Equal(t, "slow", f.Traffic[0].Hosts[0].Name)
	for _, row := range f.Traffic[0].Rows {
		check(row, func(r request) bool { return r.vhost == row.Name })
	}
}

func TestEachLookOfAViewerAgreesWithTheRequestsSoFar(t *testing.T) {
	s, random := newSite(t), rand.New(rand.NewPCG(3, 4))
	v := s.viewer()
	var seconds [][]int64 // of each writer's requests
	for _, host := range []string{"a", "b", "b"} {
		var requests []request
		for ago := int64(-100); ago < 3700; ago += 1 + random.Int64N(5) {
			requests = append(requests, request{host, fmt.Sprint("/", random.IntN(3)), "v", ago, 200 + 300*random.IntN(2), time.Second})
		}
		now := s.publish(host, requests)
		seconds = append(seconds, nil)
		for _, r := range requests {
			seconds[len(seconds)-1] = append(seconds[len(seconds)-1], now-r.ago)
		}

		f, err := v.Ask(t.Context(), question.Question{}, show.Options{Shares: true})
		require.NoError(t, err)
		trend, hour, minute, all := make([]int64, 30), make([]float64, len(seconds)), map[string]int64{}, 0.0
		for i, w := range f.Writers {
			for _, second := range seconds[i] {
				if age := f.Time.Unix() - 1 - second; age >= 0 && age < 3600 {
					trend[29-age/120]++
					hour[i], all = hour[i]+1, all+1
					if age < 60 {
						minute[w.Host]++
					}
				}
			}
		}
		require.Equal(t, trend, f.Counters[slices.IndexFunc(f.Counters, func(c show.Counter) bool { return c.Name == "requests" })].Trend)
		for i, w := range f.Writers {
			require.Equal(t, hour[i]/all, w.Share)
		}
		require.Len(t, f.Traffic[0].Hosts, len(minute))
		for _, h := range f.Traffic[0].Hosts {
			n := minute[h.Name]
			require.Equal(t, []int64{n, n}, []int64{h.Requests.Sum, h.Latency.Count}, h.Name)
			require.Equal(t, map[string]int64{"100ms": 0, "300ms": 0, "1s": n}, h.Latency.Within)
		}
	}
}

func TestOnlyTheRowOfAHostThatIsBehindIsMarked(t *testing.T) {
	s := newSite(t)
	requests := []request{{"", "/", "v", 20, 200, time.Second}}
	s.publish("fine", requests)
	s.ahead = -10
	s.publish("late", requests)
	f, _ := s.lookIn(show.ByName)
	for i, h := range f.Traffic[0].Hosts {
		require.Equal(t, []int{i, i, i}, []int{h.Requests.Missing, h.Bytes.Missing, h.Latency.Missing}, h.Name)
	}
	require.Equal(t, show.Missing, f.Traffic[0].Hosts[1].State)
}

func TestAWindowThatNoHostKeepsHasNoNumber(t *testing.T) {
	s := newSite(t)
	s.publish("a", []request{{"a", "/", "v", 200, 200, time.Second}})
	f, text := s.look("window 300s")
	require.EqualValues(t, 1, f.Traffic[0].Total.Requests.Sum)
	require.EqualValues(t, 1, f.Traffic[0].Total.Latency.Count, "from whole minutes")
	require.NotContains(t, text, "No host keeps")
	require.Empty(t, f.Missing)

	f, text = s.look("window 24h")
	require.Equal(t, show.Row{}, f.Traffic[0].Total)
	require.Equal(t, show.Unknown, f.Traffic[0].Hosts[0].State)
	require.Contains(t, text, "No host keeps counts or latency for a window of 24h")
	require.Regexp(t, `requests +log +0 +1 +\? `, text)

	_, text = s.look("window 330s")
	require.Contains(t, text, "A window of 330s has no latency")
}

func TestLatencyThatHasYetToReachAWholeMinuteIsExplained(t *testing.T) {
	s := newSite(t)
	// The windows end just after the one request, which is 2 s into its minute.
	end := window.Floor(time.Now().Unix()-60, 60) + 5
	s.cfg.Windows.Delay = time.Duration(time.Now().Unix()-end) * time.Second
	s.publish("a", []request{{"a", "/", "v", time.Now().Unix() - end + 3, 200, time.Second}})
	_, text := s.look("window 3600s")
	require.Contains(t, text, "latency ends at the whole minute")
}

func TestAFoldedSeriesMarksEveryRowThatItMayBelongTo(t *testing.T) {
	s := newSite(t)
	s.maxSeries = 2
	var requests []request
	for i := range 40 {
		requests = append(requests, request{"a", "/", fmt.Sprint("v", max(0, i-30)), 200, 200, time.Second})
	}
	s.publish("a", requests)
	f, text := s.look("window 3600s")
	require.Equal(t, show.Amount{Sum: 40}, f.Traffic[0].Total.Requests.Amount)
	require.Regexp(t, `\n/ +[123]\d\* `, text)
}

func TestANewFleetIsExplained(t *testing.T) {
	s := newSite(t)
	head := history.FirstHead(record.Log, "a", time.Now())
	head.Counters, head.Joined = logcount.Counters, head.Joined+3600 // so that it stays new
	p := fleetcache.Publish(s.cache, s.cfg.Windows, time.Minute)
	p.Offer(history.New(head, s.cfg.Windows, 10).Seal(time.Now()))
	require.NoError(t, p.Close(t.Context()))
	_, text := s.look()
	require.Regexp(t, `(?s)has just started.*\nfleet .* 0\* `, text)
}

func TestGoServicesAreShown(t *testing.T) {
	s := newSite(t)
	w, err := fleet.NewWriter(fleet.Config{Memcached: s.cfg.Memcached, Prefix: "web", Hostname: "worker"})
	require.NoError(t, err)
	jobs, err := w.Counter("jobs", map[string]string{"queue": "mail"})
	require.NoError(t, err)
	query, err := w.Timer("query", nil)
	require.NoError(t, err)
	jobs.Add(1234)
	query.Observe(40 * time.Millisecond)
	require.NoError(t, w.Close())
	s.cfg.Windows.Delay = 0
	var text string
	testbed.Eventually(t, func() error {
		if _, text = s.look(); !strings.Contains(text, "40ms\n") && !strings.HasSuffix(text, "40ms") {
			return fmt.Errorf("no timer in:\n%s", text)
		}
		return nil
	})
	require.Regexp(t, `(?s)\nworker +stopped\n.*\njobs +app +1,234 .*\n  queue=mail +app +1,234 .*\nquery +1 +40ms`, text)
}

func TestAPageFitsAnyScreen(t *testing.T) {
	row := show.Row{Name: strings.Repeat("/長い\x1b[2J", 20), Requests: &show.Requests{Sum5xx: 1}, Bytes: &show.Amount{}, Latency: &show.Latency{Durations: points.Durations{Count: 1}}}
	f := show.Fleet{Prefix: "web", Window: "1m", Traffic: []show.Traffic{{Total: row, By: "route"}}, Keys: []show.Key{{Prefix: "web", Name: "orders"}}}
	for i := range 100 {
		traffic := &f.Traffic[0]
		traffic.Hosts, traffic.Rows = append(traffic.Hosts, show.Host{Row: row}), append(traffic.Rows, row)
		traffic.Tops = []show.Top{{By: "path", Counter: "errors", Items: slices.Repeat([]show.Item{{Item: row.Name}}, 10)}}
		f.Missing = append(f.Missing, show.Absence{Host: fmt.Sprint("web-", i), Reason: "lost", Windows: []string{"1m"}})
	}
	page := show.Page{Fleets: []show.Fleet{f}}
	require.Contains(t, strings.Join(page.Lines(screen.Screen{Width: 80, Height: 24}, 20), "\n"), "web-99")
	for _, s := range []screen.Screen{{Width: 1, Height: 1}, {Width: 40, Height: 8}, {Width: 80, Height: 24}, {Width: 200, Height: 60}} {
		lines := page.Fit(s)
		require.LessOrEqual(t, len(lines), s.Height)
		for _, line := range lines {
			require.LessOrEqual(t, runewidth.StringWidth(line), s.Width)
			require.NotContains(t, line, "\x1b")
		}
		if s.Height >= 24 {
			require.Regexp(t, `(?s)web-0.* more.*HOST \(\d+ of 100\).*ROUTE.*TOP PATH.*web_orders`, strings.Join(lines, "\n"))
		}
	}
}
