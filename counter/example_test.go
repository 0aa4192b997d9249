package counter_test

import (
	"fmt"
	"math"
	"time"

	"github.com/trailcount/trailcount/counter"
)

func ExampleMinuteHour() {
	noon := time.Date(2025, 3, 10, 12, 0, 0, 0, time.UTC)
	bytes := counter.NewMinuteHour()
	bytes.Add(noon, 500)
	bytes.Add(noon.Add(90*time.Second), 20)

	now := noon.Add(2 * time.Minute)
	fmt.Println(bytes.MinuteCount(now), bytes.HourCount(now))
	// Output: 20 520
}

func ExampleTrailing() {
	noon := time.Date(2025, 3, 10, 12, 0, 0, 0, time.UTC)
	day := counter.NewTrailing(1440, time.Minute)
	day.Add(noon, 1)
	day.AddAt(noon, noon.Add(-23*time.Hour), 10)

	fmt.Println(day.Count(noon), day.Count(noon.Add(time.Hour)))
	// Output: 11 1
}

func ExampleQueue() {
	q := counter.NewQueue(2)
	q.Add(0, 5)
	q.Shift(1)
	q.Add(0, 7)
	fmt.Println(q.Total())
	q.Shift(1)
	fmt.Println(q.Total())
	// Output:
	// 12
	// 7
}

func ExampleSum() {
	var s counter.Sum
	s.Add(math.MaxInt64)
	s.Add(3)
	fmt.Println(s.Int64() == math.MaxInt64)
	s.Sub(math.MaxInt64)
	fmt.Println(s.Int64())
	// Output:
	// true
	// 3
}
