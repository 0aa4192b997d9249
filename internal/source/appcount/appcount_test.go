package appcount

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/testbed/stored"
)

const noon = stored.Noon

var one = Amount{Whole: 1}

func newBuffer() (*Buffer, *history.History) {
	h := stored.NewHistory()
	h.LimitSeries()
	h.Declare(record.AnyName)
	return New(Config{Windows: stored.Windows, Thresholds: []time.Duration{time.Second}, Tags: []string{"shop"}}), h
}

func named(name string) Series { return Series{Name: []byte(name)} }

func tagged(name, shop string) Series {
	return Series{Name: []byte(name), Tags: []Tag{{Name: "shop", Value: []byte(shop)}}}
}

func TestFractionsKeepEveryTotalWithinOne(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		buffer, h := newBuffer()
		shops := 1 + random.IntN(200)
		want := map[series.Key]float64{}
		var wantTotal float64
		for second := range int64(40) {
			for range random.IntN(60) {
				shop, value := fmt.Sprint(random.IntN(shops)), random.Float64()*float64(1+random.IntN(3))
				amount, _ := AmountOf(value)
				require.NoError(t, buffer.Add(tagged("cost", shop), amount, noon+second))
				want[series.Key("cost").With("shop", shop)] += value
				wantTotal += value
			}
			buffer.Drain(h, time.Unix(noon+second+1, 0))
			require.InDelta(t, wantTotal, stored.Total(h, "cost"), 1, "seed %d", seed)
		}
		got := stored.Counts(h)
		for key, sum := range want {
			require.InDelta(t, sum, got[key], 1, "seed %d, %q", seed, key)
		}
	}
}

func TestTenTenthsMakeOne(t *testing.T) {
	buffer, h := newBuffer()
	for second := range int64(10) {
		require.NoError(t, buffer.Add(named("cost"), Amount{Fraction: 0.1}, noon+second))
	}
	buffer.Drain(h, time.Unix(noon+10, 0))
	assert.EqualValues(t, 1, stored.Total(h, "cost"))
}

func TestTotalsSaturate(t *testing.T) {
	buffer, h := newBuffer()
	huge, ok := AmountOf(1e300)
	require.True(t, ok)
	for range 3 {
		require.NoError(t, buffer.Add(named("n"), huge, noon))
		require.NoError(t, buffer.Time(named("t"), time.Hour, huge, noon))
	}
	buffer.Drain(h, time.Unix(noon+1, 0))
	assert.EqualValues(t, math.MaxInt64, stored.Total(h, "n"))
	assert.EqualValues(t, math.MaxInt64, stored.Latency(h, "t").Count())
}

func TestNamesStayTextOrAreRefused(t *testing.T) {
	buffer, h := newBuffer()
	require.NoError(t, buffer.Add(tagged("a\x00shop\x00b\\", "x\ny"), one, noon))
	require.NoError(t, buffer.Add(named(strings.Repeat("n", 255)), one, noon))
	require.ErrorIs(t, buffer.Add(named(strings.Repeat("n", 256)), one, noon), ErrLongName)
	require.ErrorIs(t, buffer.Add(named(strings.Repeat("%\x01", 100)), one, noon), ErrLongName)
	buffer.Drain(h, time.Unix(noon+1, 0))
	assert.Equal(t, map[series.Key]int64{
		series.Key("a%00shop%00b%5C").With("shop", "x%0Ay"): 1,
		series.Key(strings.Repeat("n", 255)):                1,
	}, stored.Counts(h))
	assert.Zero(t, h.LostBefore(), "a refusal marks nothing")
}

func TestFloodOfNamesLeavesKnownCountersWhole(t *testing.T) {
	buffer, h := newBuffer()
	require.NoError(t, buffer.Add(named("orders"), one, noon))
	refused := 0
	for i := range 5000 {
		if buffer.Add(named(fmt.Sprint("junk", i)), one, noon) != nil {
			refused++
		}
	}
	require.NoError(t, buffer.Add(named("orders"), one, noon))
	buffer.Drain(h, time.Unix(noon+1, 0))
	assert.Equal(t, 5000-(MaxCounters-1), refused)
	assert.Len(t, h.Counters(), MaxCounters)
	assert.EqualValues(t, 2, stored.Total(h, "orders"))
	assert.Zero(t, h.LostBefore())
	anyName, _ := h.Ability(record.AnyName)
	assert.EqualValues(t, noon+1, anyName.Since)

	// Idle names make room. One that then comes may be among those that were turned away.
	const later = noon + 5000
	buffer.Drain(h, time.Unix(later, 0))
	require.NoError(t, buffer.Add(named("junk4999"), one, later))
	buffer.Drain(h, time.Unix(later+1, 0))
	assert.Equal(t, []record.Counter{{Name: "junk4999"}}, h.Counters())
	assert.EqualValues(t, noon+1, h.LostBefore())
}

func TestFloodOfTagValuesKeepsTheTotalsAndBoundsTheSeries(t *testing.T) {
	buffer, h := newBuffer()
	const names, values = 100, 1000
	for i := range names * values {
		require.NoError(t, buffer.Add(tagged(fmt.Sprint("n", i%names), fmt.Sprint(i)), one, noon))
	}
	assert.Less(t, buffer.cells.bytes+buffer.readyBytes, maxCellBytes+dropFromBytes)
	buffer.Drain(h, time.Unix(noon+1, 0))
	assert.EqualValues(t, values, stored.Total(h, "n7"))
	assert.LessOrEqual(t, h.Series(), 20*series.DefaultMax+names)
	assert.EqualValues(t, noon+1, h.Snapshot().Head.FoldedBefore)
	assert.Zero(t, h.LostBefore())
}

func TestSeriesPastTheLimitForAllCountersAreFoldedAndMarked(t *testing.T) {
	buffer, h := newBuffer()
	const names, values = 30, 900
	for name := range names {
		for value := range values {
			require.NoError(t, buffer.Add(tagged(fmt.Sprint("n", name), fmt.Sprint(value)), one, noon))
		}
		buffer.Drain(h, time.Unix(noon+1, 0))
		isPastLimit := (name+1)*values > 20*series.DefaultMax
		assert.Equal(t, isPastLimit, h.Snapshot().Head.FoldedBefore > 0, name)
	}
	assert.EqualValues(t, values, stored.Counts(h)[series.Key("n29").With("shop", series.Other)])
}

func TestValuesThatNoWriterTakesAreDroppedAndMarked(t *testing.T) {
	buffer, h := newBuffer()
	second := int64(noon)
	for buffer.Add(named("orders"), one, second) == nil {
		second++
	}
	buffer.take(h, second)
	assert.Equal(t, second+1, h.LostBefore())
}

func TestLaterRunKeepsTheNamesButNotTheOldOptions(t *testing.T) {
	first, h := newBuffer()
	require.NoError(t, first.Add(named("orders"), one, noon))
	require.NoError(t, first.Time(named("pay"), time.Second, one, noon))
	first.Drain(h, time.Unix(noon+1, 0))

	second := New(Config{Windows: stored.Windows, Thresholds: []time.Duration{time.Minute}})
	second.Inherit(h, time.Unix(noon+2, 0))
	second.Drain(h, time.Unix(noon+2, 0))
	assert.Equal(t, []record.Counter{{Name: "orders"}}, h.Counters())
	var topics []record.Topic
	for _, ability := range h.Abilities() {
		topics = append(topics, ability.Topic)
	}
	pay := record.Topic{Kind: record.Latency, Counter: "pay"}
	assert.ElementsMatch(t, []record.Topic{record.AnyName, record.KeptTags(nil), pay, pay.Within(int64(time.Minute))}, topics)
}
