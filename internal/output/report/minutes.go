package report

import (
	"maps"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/window"
)

const (
	// maxYears of minutes take 60 MB.
	maxYears = 25
	maxHours = maxYears * 366 * 24
	// maxChartSteps are as many as fit beside the chart's scale in 80 columns.
	maxChartSteps = 64
)

// chartSteps are the round lengths that a chart's steps may have. Longer ones are doubles of the last.
var chartSteps = []int64{
	minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute,
	hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour, day, 2 * day, 7 * day,
}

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

// minutes has the requests of each minute. The zero value is empty.
type minutes struct {
	byHour map[int64]*[60]uint32
	// latest are the minutes of the hour that was last added to, which is latestHour.
	latest     *[60]uint32
	latestHour int64
}

// add counts a request, unless there is no more room.
func (m *minutes) add(second int64) {
	if m.latest == nil || second/hour != m.latestHour {
		if m.isFull() {
			return
		}
		m.open(second / hour)
	}
	m.latest[second%hour/minute]++
}

func (m *minutes) open(unixHour int64) {
	if m.byHour == nil {
		m.byHour = map[int64]*[60]uint32{}
	}
	if m.byHour[unixHour] == nil {
		m.byHour[unixHour] = new([60]uint32)
	}
	m.latest = m.byHour[unixHour]
	m.latestHour = unixHour
}

func (m *minutes) isFull() bool { return len(m.byHour) > maxHours }

// all yields the start and the requests of each minute that has any, in order.
func (m *minutes) all(yield func(start, requests int64) bool) {
	for _, unixHour := range slices.Sorted(maps.Keys(m.byHour)) {
		for i, requests := range m.byHour[unixHour] {
			if requests > 0 && !yield(unixHour*hour+int64(i)*minute, int64(requests)) {
				return
			}
		}
	}
}

// busiest returns the clock's minute and hour with the most requests, or the first of several.
func (m *minutes) busiest(c Calendar) (bestMinute, bestHour Step) {
	c.Per = Hour
	var thisHour period
	var inThisHour int64
	for start, requests := range m.all {
		if requests > bestMinute.Requests {
			bestMinute = Step{Start: c.at(start), Requests: requests}
		}
		if p := c.period(start); p != thisHour {
			thisHour = p
			inThisHour = 0
		}
		inThisHour += requests
		if inThisHour > bestHour.Requests {
			bestHour = Step{Start: c.at(thisHour.wall - thisHour.offset), Requests: inThisHour}
		}
	}
	return bestMinute, bestHour
}

// chart takes the shortest round step with which the seconds from first to last fit.
func (m *minutes) chart(c Calendar, first, last int64) Chart {
	axis := fitAxis(c, first, last)
	steps := make([]Step, max(axis.index(last), 0)+1)
	for i := range steps {
		steps[i].Start = c.at(axis.start(int64(i)))
	}
	for start, requests := range m.all {
		// A few zones have turned their clocks back over midnight.
		i := min(max(axis.index(start), 0), int64(len(steps)-1))
		steps[i].Requests += requests
	}
	return Chart{StepSeconds: axis.step, Steps: steps}
}

// axis divides the time from a first second on into a chart's steps.
type axis struct {
	calendar    Calendar
	first, step int64
}

func fitAxis(c Calendar, first, last int64) axis {
	a := axis{calendar: c, first: first}
	for _, step := range chartSteps {
		a.step = step
		if a.index(last) < maxChartSteps {
			return a
		}
	}
	for a.index(last) >= maxChartSteps {
		a.step *= 2
	}
	return a
}

// wall returns a second's wall time. Steps of less than a day keep the first
// second's offset, so that none is skipped or doubled when the clocks change.
func (a axis) wall(second int64) int64 {
	if a.step >= day {
		return second + a.calendar.offset(second)
	}
	return second + a.calendar.offset(a.first)
}

// origin returns the wall time at which the first step starts.
func (a axis) origin() int64 { return window.Floor(a.wall(a.first), min(a.step, day)) }

func (a axis) index(second int64) int64 { return (a.wall(second) - a.origin()) / a.step }

// start returns the second at which a step starts.
func (a axis) start(index int64) int64 {
	wall := a.origin() + index*a.step
	if a.step >= day {
		return a.calendar.firstShowing(wall)
	}
	return wall - a.calendar.offset(a.first)
}
