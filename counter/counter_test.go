package counter

import (
	"math"
	"math/big"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var noon = time.Date(2025, 3, 10, 12, 0, 0, 0, time.UTC)

func TestSumAndPlusMatchBigIntegers(t *testing.T) {
	clamp := func(n *big.Int) int64 {
		if n.IsInt64() {
			return n.Int64()
		}
		if n.Sign() < 0 {
			return math.MinInt64
		}
		return math.MaxInt64
	}
	edges := []int64{0, 1, -1, 12345, math.MaxInt64, math.MinInt64, math.MaxInt64 - 1, 1 << 62}
	rng := rand.New(rand.NewPCG(1, 1))
	var sum Sum
	want := new(big.Int)
	for range 10_000 {
		a, b := edges[rng.IntN(len(edges))], edges[rng.IntN(len(edges))]
		require.Equal(t, clamp(new(big.Int).Add(big.NewInt(a), big.NewInt(b))), Plus(a, b))
		sum.Add(a)
		sum.Sub(b)
		want.Add(want, big.NewInt(a)).Sub(want, big.NewInt(b))
		require.Equal(t, clamp(want), sum.Int64())
		if rng.IntN(4) == 0 {
			sum, want = Sum{}, new(big.Int)
		}
	}
}

func TestTrailingMatchesAListOfEvents(t *testing.T) {
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		buckets, width := 1+rng.IntN(70), time.Duration([]int{1, 2, 5, 60}[rng.IntN(4)])*time.Second
		span := time.Duration(buckets) * width
		c := NewTrailing(buckets, width)
		var list eventList
		now := []time.Time{noon, time.Unix(-600, 0)}[seed%2]
		latest := now
		c.Count(now)
		for range 300 {
			switch rng.IntN(30) {
			case 0:
				now = now.Add(3 * span)
			case 1:
				now = now.Add(-time.Duration(rng.Int64N(int64(span))))
			default:
				now = now.Add(time.Duration(rng.Int64N(int64(2 * width))))
			}
			if now.After(latest) {
				latest = now
			}
			end := latest.Truncate(width).Add(width)
			n := rng.Int64N(1<<40) - 1<<38
			if at := now.Add(width - time.Duration(rng.Int64N(int64(2*span)))); rng.IntN(3) == 0 {
				inside := !at.Before(end.Add(-span)) && at.Before(end)
				require.Equal(t, inside, c.AddAt(now, at, n), "seed %d", seed)
				if inside {
					list.add(at, n)
				}
			} else {
				c.Add(now, n)
				list.add(latest, n)
			}
			require.Equal(t, list.since(end.Add(-span)), c.Count(now), "seed %d", seed)
		}
	}
}

func TestMinuteHourCoversTheDocumentedIntervals(t *testing.T) {
	c := NewMinuteHour()
	c.Add(noon.Add(-59*time.Minute-time.Millisecond), 1000)
	c.Add(noon.Add(-59*time.Minute), 100)
	c.Add(noon.Add(-29*time.Second-time.Millisecond), 10)
	c.Add(noon.Add(-29*time.Second), 1)
	now := noon.Add(30400 * time.Millisecond)
	require.EqualValues(t, 1, c.MinuteCount(now))
	require.EqualValues(t, 111, c.HourCount(now))
}

func TestTotalSaturatesAndRecovers(t *testing.T) {
	c := NewTrailing(3, time.Second)
	c.Add(noon, math.MaxInt64)
	c.Add(noon, math.MaxInt64)
	c.Add(noon.Add(time.Second), 7)
	require.EqualValues(t, int64(math.MaxInt64), c.Count(noon.Add(2*time.Second)))
	require.EqualValues(t, 7, c.Count(noon.Add(3*time.Second)))
	require.Zero(t, c.Count(noon.AddDate(5000, 0, 0)))
}

func TestBadShapesPanic(t *testing.T) {
	require.Panics(t, func() { NewTrailing(0, time.Second) })
	require.Panics(t, func() { NewTrailing(1, 1500*time.Millisecond) })
}

func TestMinuteHourIsSafeForConcurrentUse(t *testing.T) {
	c := NewMinuteHour()
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for i := range 1000 {
				c.Add(noon.Add(time.Duration(i)*time.Millisecond), 1)
				c.MinuteCount(noon)
			}
		})
	}
	wg.Wait()
	require.EqualValues(t, 8000, c.HourCount(noon))
}

func TestAddAndReadAllocateNothing(t *testing.T) {
	c, now := NewMinuteHour(), noon
	require.Zero(t, testing.AllocsPerRun(200, func() {
		now = now.Add(time.Second)
		c.Add(now, c.MinuteCount(now)%2+c.HourCount(now)%2)
	}))
}
