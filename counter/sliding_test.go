package counter_test

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/counter"
)

// sale is a block of one count.
type sale struct {
	second int64
	shop   int
	amount int64
}

func (s sale) Counts(from, to int64, add func(int, int64)) {
	if s.second >= from && s.second < to {
		add(s.shop, s.amount)
	}
}

func ExampleSliding() {
	sales := []counter.Block{sale{10, 0, 5}, sale{50, 0, 2}, sale{65, 1, 9}}
	all := func(int64, int64) iter.Seq[counter.Block] { return slices.Values(sales) }

	var minute counter.Sliding
	minute.Move(0, 60, all)
	fmt.Println(minute.Total(0), minute.Total(1))
	minute.Move(20, 80, all)
	fmt.Println(minute.Total(0), minute.Total(1))
	// Output:
	// 7 0
	// 2 9
}

func TestSlidingMatchesAListOfEvents(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var s counter.Sliding
	var sales []counter.Block
	for range 2000 {
		sales = append(sales, sale{random.Int64N(200) - 100, random.IntN(3), random.Int64N(1000)})
		s.Add(sales[len(sales)-1])
		if i := random.IntN(2 * len(sales)); i < len(sales) {
			s.Remove(sales[i])
			sales = slices.Delete(sales, i, i+1)
		}
		from := random.Int64N(200) - 100
		to := from + random.Int64N(100)
		s.Move(from, to, func(int64, int64) iter.Seq[counter.Block] { return slices.Values(sales) })
		var want [3]int64
		for _, b := range sales {
			if e := b.(sale); e.second >= from && e.second < to {
				want[e.shop] += e.amount
			}
		}
		require.Equal(t, want, [3]int64{s.Total(0), s.Total(1), s.Total(2)})
	}
}
