package summary

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// The buckets have few enough items between them that a merge drops none, so the two must be equal.
func TestASlidingTopIsTheMergeOfWhatIsInIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var sliding SlidingTop
	var buckets [][]byte
	for step := range 60 {
		var bucket Top
		for range random.IntN(600) {
			name := fmt.Sprint("item", step*20+random.IntN(1000))
			bucket.Add([]byte(name), Weights{1, random.Int64N(1000), random.Int64N(2)})
		}
		buckets = append(buckets, bucket.AppendTo(nil))
		sliding.Add(buckets[len(buckets)-1])
		if len(buckets) > 5 {
			sliding.Remove(buckets[0])
			buckets = buckets[1:]
		}

		var merged Top
		for _, encoded := range buckets {
			merged.Merge(encoded)
		}
		for c := range TopCounters {
			require.Equal(t, merged.Heaviest(c, 10), sliding.Leaders(10).Heaviest(c, 10), "step %d", step)
		}
	}
	for _, encoded := range buckets {
		sliding.Remove(encoded)
	}
	require.Empty(t, sliding.items)
	require.Empty(t, sliding.index)
}

func TestASlidingTopGivesNoSumThatMayHaveWrapped(t *testing.T) {
	var small, huge Top
	small.Add([]byte("a"), Weights{1, 5, 0})
	huge.Add([]byte("a"), Weights{1, math.MaxInt64, 0})
	var sliding SlidingTop
	sliding.Add(small.AppendTo(nil))
	sliding.Add(huge.AppendTo(nil))
	require.Nil(t, sliding.Leaders(1))
	sliding.Remove(huge.AppendTo(nil))
	require.Equal(t, []Ranked{{Item: "a", Sum: 5, SumMax: 5}}, sliding.Leaders(1).Heaviest(1, 1))
}
