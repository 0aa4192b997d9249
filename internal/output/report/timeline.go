package report

import (
	"maps"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/window"
)

const (
	// maxHours are 25 years, and take 60 MB.
	maxHours = 25 * 366 * 24
	// maxSteps are as many as fit beside the chart's scale in 80 columns.
	maxSteps = 64
)

// Step is the requests of a stretch of time.
type Step struct {
	Start    time.Time `json:"start"`
	Requests int64     `json:"requests"`
}

// Chart is the requests over time. Steps of whole days follow the calendar.
type Chart struct {
	StepSeconds int64  `json:"step_seconds"`
	Steps       []Step `json:"steps"`
}

// timeline has the requests of each minute, by hour of Unix time.
type timeline map[int64]*[60]uint32

func (t timeline) add(second, n int64) {
	minutes := t[second/hour]
	if minutes == nil {
		minutes = new([60]uint32)
		t[second/hour] = minutes
	}
	minutes[second%hour/minute] += uint32(n)
}

// minutes yields the start and the requests of each minute that has any, in order.
func (t timeline) minutes(yield func(second, n int64) bool) {
	for _, h := range slices.Sorted(maps.Keys(t)) {
		for m, n := range t[h] {
			if n > 0 && !yield(h*hour+int64(m)*minute, int64(n)) {
				return
			}
		}
	}
}

func (t timeline) merge(o timeline) {
	for second, n := range o.minutes {
		t.add(second, n)
	}
}

// busiest returns the clock's minute and hour with the most requests, or the first of several.
func (t timeline) busiest(c Calendar) (bestMinute, bestHour Step) {
	c.Per = Hour
	var current period
	var sum int64
	for second, n := range t.minutes {
		if n > bestMinute.Requests {
			bestMinute = Step{c.at(second), n}
		}
		if p := c.period(second); p != current {
			current, sum = p, 0
		}
		if sum += n; sum > bestHour.Requests {
			bestHour = Step{c.at(current.wall - current.offset), sum}
		}
	}
	return bestMinute, bestHour
}

// chart takes the shortest round step with which the seconds from first to last fit.
func (t timeline) chart(c Calendar, first, last int64) Chart {
	var step int64
	offset := c.offset(first)
	wall := func(second int64) int64 {
		if step >= day {
			return second + c.offset(second)
		}
		return second + offset // so that no step is skipped or doubled when the clocks change
	}
	index := func(second int64) int64 { return (wall(second) - window.Floor(wall(first), min(step, day))) / step }
	for _, minutes := range []int64{1, 2, 5, 10, 15, 30, 60, 2 * 60, 3 * 60, 6 * 60, 12 * 60, 24 * 60, 2 * 24 * 60, 7 * 24 * 60} {
		if step = minutes * minute; index(last) < maxSteps {
			break
		}
	}
	for index(last) >= maxSteps {
		step *= 2
	}

	chart := Chart{step, make([]Step, max(index(last), 0)+1)}
	for i := range chart.Steps {
		start := window.Floor(wall(first), min(step, day)) + int64(i)*step
		if chart.Steps[i].Start = c.at(start - offset); step >= day {
			chart.Steps[i].Start = c.at(c.instant(start))
		}
	}
	for second, n := range t.minutes {
		chart.Steps[min(max(index(second), 0), int64(len(chart.Steps)-1))].Requests += n // a few zones have turned their clocks back over midnight
	}
	return chart
}
