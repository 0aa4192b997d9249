package logcount

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

const visitFormat = `$msec $remote_addr $host $uri $status $bytes_sent $remote_user`

const visits = `1741608000 192.0.2.1 Shop.example:443 /users/1 200 1 ann
1741608001 192.0.2.1 shop.example /users/2 200 1 ann
1741608030 192.0.2.2 shop.example /users/3 200 1 -
1741608031 192.0.2.1 api.example /other 200 1 bob
`

func declared(kinds ...*Kind) *history.History {
	h := history.New(record.Head{Origin: record.Log}, window.Set{Lengths: []window.Length{60}}, 10)
	Declare(h, kinds)
	return h
}

func TestPairsAreRankedInPagesOfTheirOwn(t *testing.T) {
	options := Options{
		Format: visitFormat,
		Routes: []string{"/users/{id}"},
		Top:    []string{"user=$remote_user", " Route + client", "route+client", "vhost+user"},
	}
	_, counted := countAll(t, options, visits, Bounds{Latest: noon + 60})

	require.Nil(t, counted.of(record.Top, "route+client"))
	require.Equal(t, []summary.Ranked{
		{Item: "/users/{id} 192.0.2.1", Sum: 2, SumMax: 2},
		{Item: "/users/{id} 192.0.2.2", Sum: 1, SumMax: 1},
		{Item: "unmatched 192.0.2.1", Sum: 1, SumMax: 1},
	}, counted.of(record.Pairs, "route+client").(*summary.Top).Heaviest(0, 10))
	require.Equal(t, "shop.example ann", counted.of(record.Pairs, "vhost+user").(*summary.Top).Heaviest(0, 1)[0].Item)
}

func TestDistinctValuesAreCountedOnce(t *testing.T) {
	options := Options{Format: visitFormat, Distinct: []string{"client", "vhost", "path", "route", "user=$remote_user"}}
	_, counted := countAll(t, options, visits, Bounds{Latest: noon + 60})
	for name, want := range map[string]int64{"client": 2, "vhost": 2, "path": 4, "route": 2, "user": 2} {
		require.Equal(t, want, counted.of(record.Distinct, name).(*summary.Distinct).Count(), name)
	}
}

func TestALogWithoutClientsHasNoCountOfThem(t *testing.T) {
	c, _ := countAll(t, Options{Distinct: []string{"client", "referer"}}, jsonLine(noon, "/", 200, ""), Bounds{Latest: noon})
	h := declared(c.kind)
	c.Describe(h)
	head := h.Seal(time.Unix(noon, 0)).Head
	require.True(t, head.Lacks(record.Topic{Kind: record.Distinct, Detail: "client"}, noon))
	require.False(t, head.Lacks(record.Topic{Kind: record.Distinct, Detail: "referer"}, noon), "a request need not have one")
}

func TestOnlyAnEmptyListSwitchesAKindOff(t *testing.T) {
	silent, err := NewKind(Options{Top: []string{}, Distinct: []string{}})
	require.NoError(t, err)
	usual, err := NewKind(Options{})
	require.NoError(t, err)
	for _, kind := range []record.Kind{record.Top, record.Pairs, record.Distinct} {
		require.True(t, declared(silent).Snapshot().Head.IsOff(kind), kind)
		require.False(t, declared(silent, usual).Snapshot().Head.IsOff(kind), kind)
	}
}

func TestBadPairsAndDistinctsAreNamed(t *testing.T) {
	for want, o := range map[string]Options{
		`top: "route+" is not a pair`:            {Top: []string{"route+"}},
		`top: "route+code" is not a pair`:        {Top: []string{"route+code"}},
		`top: "client+client" is not a pair`:     {Top: []string{"client+client"}},
		`top: "route+path+client" is not a pair`: {Top: []string{"route+path+client"}},
		`tags: "route+vhost" is not one of`:      {Tags: []string{"route+vhost"}},
		`distinct: "clients" is not one of`:      {Distinct: []string{"clients"}},
	} {
		_, err := NewKind(o)
		require.ErrorContains(t, err, want)
	}
}

// secondsOfSummaries notes when, after noon, the summaries of each kind count.
type secondsOfSummaries map[record.Kind][]int64

func (secondsOfSummaries) Count(*history.Series, series.Class, int64, int64, int64) {}

func (s secondsOfSummaries) Summarize(kind record.Kind, _ *history.Series, second, _ int64, _ []byte) {
	s[kind] = append(s[kind], second-noon)
}

func TestABacklogIsSummarizedByTheWholeMinute(t *testing.T) {
	kind, err := NewKind(Options{Top: []string{"path"}})
	require.NoError(t, err)
	passedOn := secondsOfSummaries{}
	c := kind.NewCounter(passedOn, nil)
	c.WholeMinutesBefore = noon + 90
	file := c.File("access.log")
	for _, second := range []int64{0, 59, 30, 60, 61, 70} {
		file.Count([]byte(jsonLine(noon+second, "/", 200, `,"request_time":0.1`)), Bounds{Latest: noon + 70})
	}
	c.Flush()
	require.Equal(t, secondsOfSummaries{record.Latency: {59, 60, 61, 70}, record.Top: {59, 61, 70}}, passedOn)
}
