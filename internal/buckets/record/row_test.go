package record

import (
	"math/rand/v2"
	"testing"
)

func BenchmarkRowAddTo(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	counts := make([]int64, 4000)
	for i := range counts {
		counts[i] = random.Int64N(1 << random.IntN(20))
	}
	row, sums := appendRow(nil, counts), make([]int64, len(counts))
	for b.Loop() {
		row.AddTo(sums)
	}
}
