package fleetcache

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

func (s *site) randomQuery() sums.Query {
	var where []string
	for range s.random.IntN(3) {
		name := oneOf(s, "host", "zone", "route", "route", "vhost", "status", "client", "origin")
		where = append(where, name+oneOf(s, "=", "=", "!=")+oneOf(s, s.served...).value(name))
	}
	q := s.query(oneOf[window.Length](s, 7, 60, 60, 90, 300, 600), where...)
	q.End -= oneOf[int64](s, 0, 0, 13, 200)
	q.Steps = oneOf(s, 0, 0, 7)
	q.EachSeries = s.random.IntN(4) == 0
	for range s.random.IntN(3) {
		names := []string{"host", "zone", "route", "vhost", "status", "origin"}
		s.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		q.Groupings = append(q.Groupings, by(names[:1+s.random.IntN(2)]...))
	}
	return q
}

// askAtRandom has a fresh answerer and one that keeps answer the same queries.
func (s *site) askAtRandom(o *siteOracle, keeping *Answerer, queries int) {
	fresh := s.answerer(false)
	for range queries {
		o.query = s.randomQuery()
		o.check(s.ask(fresh, o.query))
		o.check(s.ask(keeping, o.query))
	}
}

func TestAnyQueryOfAHealthyFleetIsCompleteAndRight(t *testing.T) {
	for seed := range uint64(2) {
		s := newSite(t, seed)
		for i := range minCohort + 3 {
			s.add([]string{"a", "b", "", "c"}[min(i, 3)], 1000)
		}
		o := &siteOracle{site: s}
		keeping := s.answerer(true)
		for round := range 16 {
			s.pass(oneOf[int64](s, 1, 30, 60), 3)
			switch round {
			case 6:
				s.hosts[4].history.Retire()
				s.publish(s.hosts[4])
			case 9:
				s.add("c", 1000)
				s.pass(5, 1)
			case 12: // a line that comes very late
				s.serve(s.hosts[5], s.now.Unix()-70)
				s.pass(1, 1)
			}
			if round > 2 {
				s.askAtRandom(o, keeping, 8)
			}
		}
		assert.Zero(t, o.marked)
		assert.Greater(t, o.complete, 1000)
	}
}

func TestAnyQueryOfAnAilingFleetIsRightOrMarked(t *testing.T) {
	for seed := range uint64(4) {
		s := newSite(t, seed)
		for i := range minCohort + 2 {
			s.add([]string{"a", "b", "c"}[min(i, 2)], oneOf(s, 3, 1000, 1000, 1000, 1000))
		}
		o := &siteOracle{site: s}
		keeping := s.answerer(true)
		for round := range 12 {
			// A host is mute for less than any window, or it would not be known to have served.
			oneOf(s, s.hosts...).mute = round%3 == 2
			s.pass(4, 1)
			s.store.Damage(func(value []byte) []byte {
				isPage := bytes.HasPrefix(value, []byte("tcP")) || bytes.HasPrefix(value, []byte("tcQ"))
				if isPage && s.random.IntN(400) == 0 {
					return value[:len(value)/2]
				}
				return value
			})
			if round > 0 {
				s.askAtRandom(o, keeping, 8)
			}
			for _, h := range s.hosts {
				h.mute = false
			}
			s.pass(oneOf[int64](s, 1, 30, 60), 3)
		}
		assert.Greater(t, o.marked, 100)
		assert.Greater(t, o.complete, 100)
	}
}

// busySite has served for some minutes in two zones.
func busySite(t *testing.T, hosts, minutes int, windows ...time.Duration) *site {
	s := newSite(t, 1, windows...)
	for i := range hosts {
		s.add([]string{"a", "b"}[min(i, 1)], 1000)
	}
	for range minutes {
		s.pass(60, 20)
	}
	return s
}

func TestWhatCannotBeFilteredIsOmitted(t *testing.T) {
	s := busySite(t, 2, 2)
	for where, want := range map[string][]string{
		"zone=a":          nil,
		"route=/checkout": {"distinct client"},
		"vhost=a.example": {"distinct client", "latency requests", "pairs route+client", "top client"},
		"status=5xx":      {"distinct client", "latency requests"},
		"status!=5xx":     {"distinct client", "latency requests", "pairs route+client", "top client"},
		"client=10.0.0.1": {"counts bytes", "counts requests", "distinct client", "latency requests"},
	} {
		a := s.ask(s.answerer(false), s.query(60, where))
		var omitted []string
		for _, o := range a.Omissions {
			require.Equal(t, sums.CannotFilter, o.Cause)
			omitted = append(omitted, fmt.Sprint(o.Kind, " ", o.Subject))
		}
		assert.ElementsMatch(t, want, omitted, where)
		assert.Equal(t, slices.Contains(want, "latency requests"), a.Counter("requests").Timing == nil, where)
		assert.Equal(t, slices.Contains(want, "counts requests"), a.Counter("requests").Count == nil, where)
		assert.Equal(t, slices.Contains(want, "distinct client"), a.Distincts == nil, where)
	}
	q := s.query(60)
	q.Groupings = []sums.Grouping{by("vhost")}
	a := s.ask(s.answerer(false), q)
	assert.Equal(t, []sums.Omission{{Kind: record.Latency, Subject: "requests", Cause: sums.CannotGroup, Names: []string{"vhost"}}}, a.Omissions)
	assert.Nil(t, a.Breakdowns[0].Rows[0].Figures["requests"].Timing)
}

func TestAPairIsListedByItsOtherHalf(t *testing.T) {
	s := busySite(t, 2, 2)
	for where, want := range map[string]string{
		"route=/users/{id}": "client", "client=10.0.0.1": "route", "route!=/": "route+client", "zone=a": "route+client",
	} {
		tops := s.ask(s.answerer(false), s.query(60, where)).Tops
		assert.Equal(t, want, tops[len(tops)-1].By, where)
	}
}

func TestAPatternThatIsARouteMeansOnlyThatRoute(t *testing.T) {
	s := newSite(t, 1)
	s.routes = []string{"/static/", "/static/img/", "/api/a", "/api/b"}
	s.add("", 1000)
	s.pass(60, 200)
	for _, where := range [][]string{{"route=/static/"}, {"route=/api/"}, {"route=/static/", "client!=10.0.0.1"}} {
		o := &siteOracle{site: s, query: s.query(60, where...)}
		o.check(s.ask(s.answerer(false), o.query))
		assert.Positive(t, o.complete)
		assert.Zero(t, o.marked)
	}
}

func TestBadQueriesAreRefused(t *testing.T) {
	s := busySite(t, 1, 1)
	a := s.answerer(false)
	require.NoError(t, a.Refresh(t.Context(), s.now))
	_, err := a.Ask(t.Context(), s.query(60, "status=503"))
	assert.True(t, question.IsBad(err))
	assert.ErrorContains(t, err, "--tags code")
}

func TestAWindowThatIsNotConfiguredStaysCompleteAfterAHostRetires(t *testing.T) {
	s := busySite(t, 3, 7)
	s.hosts[0].history.Retire()
	s.publish(s.hosts[0])
	for range 20 {
		s.pass(20, 5)
		o := &siteOracle{site: s, query: s.query(300)}
		a := s.ask(s.answerer(false), o.query)
		o.check(a)
		require.Zero(t, o.marked)
		require.Empty(t, a.Absences)
		require.Empty(t, a.Omissions)
		require.Zero(t, a.Counter("requests").Timing.End%60, "latency comes from whole minutes")

		a = s.ask(s.answerer(false), s.query(290))
		require.Empty(t, a.Absences)
		require.Nil(t, a.Counter("requests").Timing)
		require.Contains(t, a.Omissions, sums.Omission{Kind: record.Latency, Cause: sums.NotKept})
	}
}

func TestAQueryGoesBackAsFarAsWritersKeep(t *testing.T) {
	s := busySite(t, 2, 0, time.Minute, 3*time.Hour)
	for range 30 {
		s.pass(600, 30)
	}
	a := s.answerer(false)
	o := &siteOracle{site: s, query: s.query(600)}
	earliest := s.ask(a, o.query).Earliest
	assert.InDelta(t, s.now.Unix()-3*3600-1800, earliest, 1800)

	o.query.End = earliest
	answer := s.ask(a, o.query)
	o.check(answer)
	assert.Positive(t, answer.Counter("requests").Count.ByClass.Sum())
	assert.Zero(t, o.marked)

	o.query.End = earliest - 1
	answer = s.ask(a, o.query)
	assert.Empty(t, answer.Counters)
	assert.Contains(t, answer.Omissions, sums.Omission{Kind: record.Counts, Cause: sums.NotKept})
}

func TestExpectedHostsDoNotApplyToSomeOfThem(t *testing.T) {
	s := busySite(t, 2, 2)
	for where, missing := range map[string]int{"route=/": 3, "zone=a": 0, "host!=web-0": 0} {
		q := s.query(60, where)
		q.ExpectedHosts = 5
		q.Groupings = []sums.Grouping{by("zone")}
		a := s.ask(s.answerer(false), q)
		assert.Equal(t, missing, a.Counter("requests").Count.Missing, where)
		assert.Zero(t, a.Breakdowns[0].Rows[0].Figures["requests"].Count.Missing, where)
	}
}

func TestAWriterWhoseHeadIsGoneIsMissingWhereverItMayBelong(t *testing.T) {
	s := busySite(t, 2, 2)
	require.NoError(t, s.store.Set(t.Context(), record.HeadName(s.hosts[1].history.Writer()), nil, 0))
	assert.Equal(t, 1, s.ask(s.answerer(false), s.query(60, "zone=a")).Counter("requests").Count.Missing)
	assert.Zero(t, s.ask(s.answerer(false), s.query(60, "host=web-0")).Counter("requests").Count.Missing)
	q := s.query(60)
	q.Groupings = []sums.Grouping{by("zone"), by("host")}
	a := s.ask(s.answerer(false), q)
	assert.Equal(t, 1, a.Breakdowns[0].Rows[0].Figures["requests"].Count.Missing, "zone a")
	assert.Zero(t, a.Breakdowns[1].Rows[1].Figures["requests"].Count.Missing, "web-0")
}

func TestOnlyTheNeededPagesAreFetched(t *testing.T) {
	s := busySite(t, 10, 30)
	fetched := func(q sums.Query) int {
		clear(s.server.read)
		s.ask(s.answerer(false), q)
		return s.server.read['p']
	}
	hour := fetched(s.query(3600))
	assert.Less(t, fetched(s.query(60)), hour/8)
	assert.Less(t, fetched(s.query(3600, "host=web-1")), hour/8)
	assert.Zero(t, fetched(s.query(3600, "nothing=known")))
}

func TestAnAnswererThatKeepsFetchesOnlyWhatChanged(t *testing.T) {
	s := busySite(t, minCohort+1, 30)
	a := s.answerer(true)
	screen := s.query(60)
	screen.Groupings = []sums.Grouping{by("host")}
	lost := s.hosts[1].publisher.Latest().Pages[3]
	require.NoError(t, s.store.Set(t.Context(), record.PageName(lost.Writer, lost.ID), []byte("damaged"), time.Hour))
	s.hosts[1].mute = true
	fetched := func(queries ...sums.Query) int {
		clear(s.server.read)
		for _, q := range queries {
			q.End = s.windows.End(s.now)
			s.ask(a, q)
		}
		return s.server.read['p']
	}
	cold := fetched(screen, s.query(3600))
	assert.Zero(t, fetched(screen, s.query(3600), s.query(3600, "route=/"), s.query(600, "zone=b"), s.query(60, "host=web-2")))
	s.pass(2, 1)
	assert.Less(t, fetched(screen, s.query(3600)), cold/5)

	s.pass(2*keepSumsSeconds, 0)
	require.NoError(t, a.Refresh(t.Context(), s.now))
	assert.Empty(t, a.kept.pages)
	assert.Empty(t, a.cohorts.sums)
}

func TestAServicesCountersAreFilteredOnlyByTheirOwnTags(t *testing.T) {
	s := newSite(t, 1)
	h := &siteHost{publisher: NewPublisher(s.cache, s.windows)}
	h.history = history.New(history.FirstHead(record.App, "worker", s.now), s.windows, 1000)
	h.history.SetCounters([]record.Counter{{Name: "jobs"}, {Name: "orders"}})
	h.history.Add(series.Key("orders").With("coupon", "spring"), 0, s.now.Unix(), 1)
	for range 10 {
		s.now = s.now.Add(time.Minute)
		h.history.Add("jobs", 0, s.now.Unix()-10, 5)
		h.history.Add(series.Key("orders").With("country", "se"), 0, s.now.Unix()-10, 2)
		h.history.Add(series.Key("orders").With("country", "no"), 0, s.now.Unix()-10, 3)
		s.publish(h)
	}
	a := s.answerer(false)
	q := s.query(60, "country!=se")
	q.Origin = record.App
	answer := s.ask(a, q)
	require.Len(t, answer.Counters, 1)
	assert.EqualValues(t, 3, answer.Counter("orders").Count.ByClass.Sum())
	assert.Equal(t, []sums.Omission{{Subject: "jobs", Cause: sums.CannotFilter, Names: []string{"country"}}}, answer.Omissions)

	for wanted, want := range map[string][]string{"country": {"country"}, "Coupon": {"country", "coupon"}} {
		names, err := a.Names(t.Context(), a.End(), []string{wanted})
		require.NoError(t, err)
		assert.Equal(t, want, names.Tags[record.App]["orders"])
	}
}

func TestQueriesThatAreAskedTogetherListTheSameSeries(t *testing.T) {
	s := busySite(t, 1, 3)
	s.pass(30, 0)
	a := s.answerer(false)
	require.NoError(t, a.Refresh(t.Context(), s.now))
	idle, busy := s.query(10), s.query(3600)
	idle.EachSeries, busy.EachSeries = true, true
	answers, err := a.Ask(t.Context(), idle, busy)
	require.NoError(t, err)
	require.Greater(t, len(answers[1].Totals), 20)
	for i, total := range answers[1].Totals {
		assert.Equal(t, total.Series, answers[0].Totals[i].Series)
		assert.Zero(t, answers[0].Totals[i].Sum())
	}
}
