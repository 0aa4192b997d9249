package sums

import (
	"cmp"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
)

// Latency is the durations of a series in one window.
type Latency struct {
	Scope
	// Series has no tags on a counter's grand total.
	Series series.Key
	// Histogram has the thresholds that any writer in the window has for the counter, in order.
	*summary.Histogram
}

func (j *judge) latencies() (latencies []Latency) {
	topics, weighed := j.active(record.Latency), j.latency.weighed()
	for _, topic := range topics {
		if topic.Detail != "" {
			continue
		}
		thresholds := make([][]time.Duration, len(j.lengths))
		for w, length := range j.lengths {
			for _, t := range j.verdicts.Thresholds(coverage.Window(record.Latency, length, j.end), topic.Counter) {
				nanos, _ := t.Threshold()
				thresholds[w] = append(thresholds[w], time.Duration(nanos))
			}
		}
		rows := arrange(topic.Counter, weighed[topic.Counter], min(j.maxSeries, history.MaxTimed))
		for i, scope := range j.scopes(record.Latency, rows) {
			if !record.Latency.Serves(scope.Window) {
				continue
			}
			row, w := rows[i/len(j.lengths)], i%len(j.lengths)
			h := summary.NewHistogram(thresholds[w])
			for _, s := range row.Parts {
				j.latency.histogram(&j.latency.lanes[w], s, h)
			}
			// One that the belt has no column for is left out, not given as 0.
			h.Within = slices.DeleteFunc(h.Within[:len(thresholds[w])], func(w summary.Within) bool {
				return !slices.Contains(j.latency.thresholds, w.Threshold) && h.Count() > 0
			})
			slices.SortFunc(h.Within, func(a, b summary.Within) int { return cmp.Compare(a.Threshold, b.Threshold) })
			latencies = append(latencies, Latency{scope, row.Key, h})
		}
	}
	return latencies
}
