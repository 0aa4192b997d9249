package summary

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// BenchmarkHistogramMerge merges what a busy route has in each second of some minutes.
func BenchmarkHistogramMerge(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	seconds := make([][]byte, 1000)
	for i := range seconds {
		h := NewHistogram(DefaultThresholds)
		for range 100 {
			h.Add(time.Duration(float64(25*time.Millisecond) * math.Exp(random.NormFloat64())))
		}
		seconds[i] = h.AppendTo(nil)
	}
	var sum Histogram
	for b.Loop() {
		for _, encoded := range seconds {
			sum.Merge(encoded)
		}
	}
}
