package show

import (
	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/sums"
)

func (l *look) addTrafficTimeline(f *Fleet, plan *originPlan) {
	if plan.timeline == nil || !hasTraffic(plan) {
		return
	}
	requests := plan.timeline.answer.Counter(requestsCounter)
	sizes := plan.timeline.answer.Counter(bytesCounter).CountSteps
	var steps []Step
	for i, count := range requests.CountSteps {
		step := Step{Span: l.span(count.From, count.Coverage), Requests: requestsOf(&count)}
		if i < len(sizes) {
			step.Bytes = amountOf(&sizes[i])
		}
		steps = append(steps, step)
	}
	for i := range f.Traffic {
		if f.Traffic[i].Origin == plan.origin.String() {
			f.Traffic[i].Timeline = steps
			f.Traffic[i].LatencyTimeline = l.timerSteps(requests.TimingSteps)
		}
	}
}

func (l *look) counterSteps(counts []sums.Count) []CounterStep {
	var steps []CounterStep
	for _, count := range counts {
		steps = append(steps, CounterStep{Span: l.span(count.From, count.Coverage), Amount: *amountOf(&count)})
	}
	return steps
}

func (l *look) timerSteps(timings []sums.Timing) []TimerStep {
	var steps []TimerStep
	for _, timing := range timings {
		latency := l.latencyOf(timing.Histogram, timing.Coverage)
		steps = append(steps, TimerStep{Span: l.span(timing.From, timing.Coverage), Latency: latency})
	}
	return steps
}

func (l *look) span(from int64, covered coverage.Coverage) Span {
	return Span{From: l.time(from), To: l.time(covered.End), Seconds: covered.Seconds}
}
