package report

import (
	"time"

	"github.com/trailcount/trailcount/internal/buckets/window"
)

// MaxTimelineSteps limits the steps of a [Timeline].
const MaxTimelineSteps = 300

// timelineSteps are the lengths that a timeline's steps may have. Each is a multiple
// of the one before, so that steps can be joined. Longer ones are doubles of the last.
var timelineSteps = []int64{
	1, 5, 10, 30, minute, 5 * minute, 10 * minute, 30 * minute, hour, 3 * hour, 6 * hour, 12 * hour, day,
}

// Timeline is the totals over time, from the first request to the last, in steps of one length.
type Timeline struct {
	StepSeconds int64          `json:"step_seconds"`
	Steps       []TimelineStep `json:"steps"`
}

// TimelineStep is the requests of a stretch of time. There may be none.
type TimelineStep struct {
	Start time.Time `json:"start"`
	Totals
}

// timeline has sums by step. It cannot know how long the logs are, so it
// begins with short steps, and joins them whenever there would be too many.
type timeline struct {
	calendar   Calendar
	thresholds []time.Duration

	step int64
	// offset is the zone's at the first request that was added. Steps start at round wall times by it.
	offset int64
	// byStart has the sums by the second at which their step starts, from first to last.
	byStart     map[int64]*sums
	first, last int64
}

func newTimeline(p *plan) *timeline {
	return &timeline{calendar: p.calendar(), thresholds: p.thresholds, step: 1, byStart: map[int64]*sums{}}
}

func (t *timeline) add(s *selection) {
	for i := range s.requests {
		r := &s.requests[i]
		step := t.byStart[t.start(r.second)]
		if step == nil {
			step = t.open(r.second)
		}
		step.add(r)
		step.addDuration(r, t.thresholds)
	}
}

// start returns that of the step that holds a second.
func (t *timeline) start(second int64) int64 {
	return window.Floor(second+t.offset, t.step) - t.offset
}

// open makes room for a second that is in no step yet, and returns its sums.
func (t *timeline) open(second int64) *sums {
	if len(t.byStart) == 0 {
		t.offset = t.calendar.offset(second)
		t.first = second
		t.last = second
	}
	t.first = t.start(min(t.first, second))
	t.last = t.start(max(t.last, second))
	for (t.last-t.first)/t.step >= MaxTimelineSteps {
		t.lengthen()
	}
	start := t.start(second)
	if t.byStart[start] == nil {
		t.byStart[start] = new(sums)
	}
	return t.byStart[start]
}

// lengthen joins the steps into those of the next length.
func (t *timeline) lengthen() {
	t.step = nextStep(t.step)
	t.first = t.start(t.first)
	t.last = t.start(t.last)
	joined := map[int64]*sums{}
	for start, step := range t.byStart {
		start = t.start(start)
		if joined[start] == nil {
			joined[start] = new(sums)
		}
		joined[start].absorb(step)
	}
	t.byStart = joined
}

func nextStep(step int64) int64 {
	for _, longer := range timelineSteps {
		if longer > step {
			return longer
		}
	}
	return 2 * step
}

// matchSteps gives two timelines steps of the same length.
func matchSteps(a, b *timeline) {
	for a.step < b.step {
		a.lengthen()
	}
	for b.step < a.step {
		b.lengthen()
	}
}

// result must not be called for a timeline with no request.
func (t *timeline) result(hasSizes bool) Timeline {
	result := Timeline{StepSeconds: t.step}
	for start := t.first; start <= t.last; start += t.step {
		step := t.byStart[start]
		if step == nil {
			step = new(sums)
		}
		result.Steps = append(result.Steps, TimelineStep{Start: t.calendar.at(start), Totals: step.totals(hasSizes)})
	}
	return result
}
