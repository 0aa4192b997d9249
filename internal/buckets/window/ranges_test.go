package window

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRangesHoldTheSecondsThatWereAdded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var list Ranges
		var held [120]bool
		for range 12 {
			from := random.Int64N(100)
			r := Range{From: from, To: from + random.Int64N(10)}
			shared, before := list, slices.Clone(list)
			list = list.With(r)
			require.Equal(t, before, shared)
			for second := r.From; second < r.To; second++ {
				held[second] = true
			}
		}
		limited := list.Limit(3)
		require.LessOrEqual(t, len(limited), 3)
		for i, want := range held {
			second := Range{From: int64(i), To: int64(i) + 1}
			require.Equal(t, want, list.Overlaps(second))
			require.Equal(t, want, list.Since(second.From).Overlaps(second))
			require.True(t, !want || limited.Overlaps(second))
		}
	}
}

func TestRangesThatTouchCanStayApart(t *testing.T) {
	first, second := Ranges{{From: 0, To: 5}}, Range{From: 5, To: 9}
	require.Equal(t, Ranges{{From: 0, To: 9}}, first.With(second))
	require.False(t, first.WithApart(second).Splits(Range{From: 5, To: 20}))
	require.True(t, first.WithApart(second).Splits(Range{From: 6, To: 20}))
	require.EqualValues(t, 9, first.WithApart(second).End())
}
