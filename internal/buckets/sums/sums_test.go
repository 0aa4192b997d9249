package sums

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

const noon = 1741608000

var counters = []record.Counter{{Name: "n"}}

func tagged(i int) series.Key { return series.Key("n").With("v", strconv.Itoa(i)) }

func totalsOf(t *Table) []Total {
	return t.Report(coverage.Alone("web", &record.Head{Version: 1, Through: t.end, Counters: counters}, t.end)).Totals
}

func sumsOf(t *Table) map[string]int64 {
	sums := map[string]int64{}
	for _, total := range totalsOf(t) {
		sums[fmt.Sprintf("%q %v", total.Series, total.Window)] = total.Sum()
	}
	return sums
}

func TestLedgersAndTallyMatchAListOfEvents(t *testing.T) {
	type event struct {
		key       series.Key
		class     series.Class
		second, n int64
	}
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 0))
		windows := window.Set{Lengths: []window.Length{7, 60, 3600, 7200}}
		tally := NewTable(windows.Lengths, 100)
		var ledgers []*history.History
		for id := range 3 {
			ledgers = append(ledgers, history.New(record.Head{Writer: record.WriterID(id)}, windows, 100))
		}
		var events []event
		now := int64(noon)
		for range 150 {
			now += []int64{0, 1, 1, 10, 61, 500}[rng.IntN(6)]
			var pages []*record.Page
			for id, l := range ledgers {
				for range rng.IntN(4) {
					e := event{tagged(rng.IntN(4)), series.Class(rng.IntN(series.Classes)), now - rng.Int64N(1<<rng.IntN(14)), 1 + rng.Int64N(1<<rng.IntN(50))}
					l.Add(e.key, e.class, e.second, e.n)
					events = append(events, e)
				}
				snapshot := l.Seal(time.Unix(now, 0))
				pages = append(pages, snapshot.Pages...)
				if rng.IntN(20) == 0 {
					ledgers[id] = history.New(record.Head{}, windows, 100)
					ledgers[id].Resume(snapshot)
				}
			}
			require.NoError(t, tally.Set(pages))
			end := now - rng.Int64N(100)
			tally.Move(end)
			for _, total := range totalsOf(tally) {
				var want [series.Classes]int64
				for _, e := range events {
					if r := total.Window.Ending(end); e.second >= r.From && e.second < r.To && (e.key == total.Series || total.Series == "n") {
						want[e.class] += e.n
					}
				}
				require.Equal(t, want, total.ByClass, "seed %d, %q over %v", seed, total.Series, total.Window)
			}
		}
		for _, l := range ledgers {
			require.NoError(t, tally.Set(l.Seal(time.Unix(now+20_000, 0)).Pages))
			require.Zero(t, l.Series())
		}
		require.Empty(t, tally.counts.series.Values)
		require.Empty(t, tally.counts.blocks)
	}
}

func TestSumsSaturateAndRecover(t *testing.T) {
	windows := window.Set{Lengths: []window.Length{3}}
	l, tally := history.New(record.Head{}, windows, 1), NewTable(windows.Lengths, 1)
	l.Add("n", 0, noon, math.MaxInt64)
	l.Add("n", 0, noon+1, math.MaxInt64)
	l.Add("n", 0, noon+2, 5)
	require.NoError(t, tally.Set(l.Seal(time.Unix(noon+3, 0)).Pages))
	for i, want := range []int64{math.MaxInt64, math.MaxInt64, 5, 0} {
		tally.Move(noon + 3 + int64(i))
		require.Equal(t, map[string]int64{`"n" 3s`: want}, sumsOf(tally))
	}
}

func TestSmallestSeriesAreFoldedAndEmptyOnesRetire(t *testing.T) {
	windows := window.Set{Lengths: []window.Length{10}}
	tally := NewTable(windows.Lengths, 2)
	for id := range 2 { // each writer folds its third series, and the tally two more
		l := history.New(record.Head{}, windows, 2)
		for i := range 3 {
			l.Add(tagged(10*id+i), 0, noon+int64(id), int64(10*id+i+1))
		}
		require.NoError(t, tally.Replace(nil, l.Seal(time.Unix(noon+2, 0)).Pages[0]))
		require.EqualValues(t, 1, l.Folded)
	}
	tally.Move(noon + 2)
	require.Equal(t, map[string]int64{
		`"n" 10s`: 42, `"n\x00v\x0010" 10s`: 11, `"n\x00v\x0011" 10s`: 12, `"n\x00v\x00other" 10s`: 19,
	}, sumsOf(tally))
	tally.Move(noon + 12)
	require.Equal(t, map[string]int64{`"n" 10s`: 0}, sumsOf(tally))
}

func TestManySeriesSpillIntoParts(t *testing.T) {
	windows := window.Set{Lengths: []window.Length{60}}
	l, tally := history.New(record.Head{}, windows, 5000), NewTable(windows.Lengths, 5000)
	for second := range int64(2) {
		for i := range 4000 {
			l.Add(tagged(i), 2, noon+second, int64(i+1))
		}
		pages := l.Seal(time.Unix(noon+100*second, 0)).Pages
		require.Len(t, pages, 3)
		require.NoError(t, tally.Set(pages))
	}
	tally.Move(noon + 2)
	sums := sumsOf(tally)
	require.Len(t, sums, 4001)
	require.EqualValues(t, 4000*4001, sums[`"n" 1m`])
	require.EqualValues(t, 8000, sums[`"n\x00v\x003999" 1m`])
}
