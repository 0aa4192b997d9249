package summary

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestMergedHistogramsMatchASortedList(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		var fleet Histogram
		var all []time.Duration
		host := NewHistogram(DefaultThresholds)
		for range 1 + random.IntN(5) { // hosts of very unlike speed and load
			typical := math.Pow(10, 2+10*random.Float64())
			for range 1 + random.IntN(1<<random.IntN(13)) {
				d := time.Duration(typical * random.ExpFloat64())
				if random.IntN(20) == 0 {
					d = DefaultThresholds[1] + time.Duration(random.IntN(3)-1)
				}
				host.Add(d)
				all = append(all, d)
			}
			fleet.Merge(host.AppendTo(nil))
			host.Reset()
		}
		slices.Sort(all)
		require.EqualValues(t, len(all), fleet.Count())
		for _, permille := range []int64{1, 500, 900, 990, 999, 1000} {
			want := all[(int64(len(all))*permille+999)/1000-1].Seconds() * 1000
			require.InDelta(t, want, fleet.PercentileMillis(permille), max(want/100, 0.001))
		}
		var total float64
		for _, d := range all {
			total += float64(d)
		}
		require.InEpsilon(t, total/1e6/float64(len(all)), fleet.MeanMillis(), 1e-12)
		for _, w := range fleet.Within {
			within, _ := slices.BinarySearch(all, w.Threshold+1)
			require.EqualValues(t, within, w.N)
		}
	}
}

func TestTopKeepsItsBounds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	zipf := rand.NewZipf(random, 1.1, 1, 1e6)
	for name, pick := range map[string]func(host, slice int) string{
		"few":      func(int, int) string { return fmt.Sprint(random.IntN(kept)) },
		"skewed":   func(int, int) string { return fmt.Sprint(zipf.Uint64()) },
		"flat":     func(int, int) string { return fmt.Sprint(random.IntN(1e6)) },
		"shifting": func(_, slice int) string { return fmt.Sprint(zipf.Uint64() + uint64(slice)*3) },
		"first in the fleet and on no host": func(host, _ int) string {
			if n := random.IntN(100); n < 1 {
				return "everywhere"
			} else if n < 41 {
				return fmt.Sprint("local ", host, " ", n%20)
			}
			return fmt.Sprint(random.IntN(1e6))
		},
	} {
		var fleet, one Top
		var total Weights
		exact := map[string]Weights{}
		for slice := range 4 {
			for host := range 8 {
				for range 4000 {
					item, w := pick(host, slice), Weights{1, random.Int64N(1 << random.IntN(20)), int64(random.IntN(10) / 9)}
					one.Add([]byte(item), w)
					sum := exact[item]
					for c := range w {
						sum[c], total[c] = sum[c]+w[c], total[c]+w[c]
					}
					exact[item] = sum
				}
				fleet.Merge(one.AppendTo(nil))
				one.Reset()
			}
		}
		for c := range total {
			listed := map[string]bool{}
			for _, r := range fleet.Heaviest(c, maxItems) {
				listed[r.Item] = true
				require.True(t, r.Sum <= exact[r.Item][c] && exact[r.Item][c] <= r.SumMax, "%s: %v", name, r)
				require.LessOrEqual(t, r.SumMax-r.Sum, total[c]/200, name)
				require.True(t, name != "few" || r.Sum == r.SumMax)
			}
			for item, w := range exact {
				require.True(t, listed[item] || w[c] <= total[c]/200, "%s: %s is overlooked", name, item)
			}
		}
		if exact["everywhere"][0] > 0 {
			require.Equal(t, "everywhere", fleet.Heaviest(0, 1)[0].Item)
		}
	}
}

func TestItemsStayText(t *testing.T) {
	var top Top
	for _, item := range []string{"a\\\n", "a%5C%0A", ""} {
		top.Add([]byte(item), Weights{1})
	}
	require.Equal(t, []Ranked{{"a%5C%0A", 2, 2}, {"unknown", 1, 1}}, top.Heaviest(0, 10))
}

func TestNthMatchesSorting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		values := make([]int64, 1+random.IntN(50))
		for i := range values {
			values[i] = random.Int64N(1 << random.IntN(8))
		}
		index := random.IntN(len(values))
		require.Equal(t, slices.Sorted(slices.Values(values))[index], nth(values, index))
	}
}

// The bytes are stored, so they never change.
func TestEncodings(t *testing.T) {
	h := NewHistogram([]time.Duration{time.Millisecond})
	for _, d := range []time.Duration{1500, 1500, time.Second} {
		h.Add(d)
	}
	require.Equal(t, "c2843de80701e8070203"+"02f20e", fmt.Sprintf("%x", h.AppendTo(nil)))
	var top Top
	top.Add([]byte("a"), Weights{1, 300, 0})
	require.Equal(t, "000000016101ac0200", fmt.Sprintf("%x", top.AppendTo(nil)))
}

func FuzzMerge(f *testing.F) {
	f.Add([]byte{1, 2, 1, 3, 4, 3, 2, 8})
	f.Fuzz(func(t *testing.T, encoded []byte) {
		for _, pair := range [][2]Summary{{new(Histogram), new(Histogram)}, {new(Top), new(Top)}} {
			pair[0].Merge(encoded)
			once := pair[0].AppendTo(nil)
			pair[1].Merge(once)
			require.Equal(t, once, pair[1].AppendTo(nil))
		}
	})
}

func TestAddManyIsAddRepeated(t *testing.T) {
	many, repeated := NewHistogram(DefaultThresholds), NewHistogram(DefaultThresholds)
	for _, d := range []time.Duration{1500, 300 * time.Millisecond, time.Hour} {
		many.AddMany(d, 10)
		for range 10 {
			repeated.Add(d)
		}
	}
	require.Equal(t, repeated.AppendTo(nil), many.AppendTo(nil))
	many.AddMany(time.Hour, math.MaxInt64)
	require.EqualValues(t, math.MaxInt64, many.Micros)
	require.EqualValues(t, math.MaxInt64, many.Count())
}
