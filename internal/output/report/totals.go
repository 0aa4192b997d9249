package report

import (
	"time"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/output/points"
)

// Totals are those of all requests, or of a row's or a step's.
type Totals struct {
	Requests int64 `json:"requests"`
	// Bytes is nil if the logs have no sizes, and Latency if none of the requests has a duration.
	Bytes   *int64   `json:"bytes"`
	Status  Classes  `json:"status"`
	Latency *Latency `json:"latency,omitempty"`
}

// Classes are the requests of each class of status.
type Classes struct {
	Informational int64 `json:"1xx"`
	Successful    int64 `json:"2xx"`
	Redirected    int64 `json:"3xx"`
	ClientErrors  int64 `json:"4xx"`
	ServerErrors  int64 `json:"5xx"`
	Other         int64 `json:"other"`
}

// ClassNames names the values of [Classes.List].
var ClassNames = [series.Classes]string{"1xx", "2xx", "3xx", "4xx", "5xx", "other"}

// List returns the requests of each class.
func (c Classes) List() [series.Classes]int64 {
	return [...]int64{c.Informational, c.Successful, c.Redirected, c.ClientErrors, c.ServerErrors, c.Other}
}

// Latency is that of the requests that have a duration.
type Latency struct {
	points.Durations
	Within []Within `json:"within,omitempty"`
}

// Within is how many requests took no longer than a threshold.
type Within struct {
	Threshold string `json:"threshold"`
	Count     int64  `json:"count"`
}

// sums are those of some requests.
type sums struct {
	classes [series.Classes]int64
	bytes   int64
	// latency is nil until a duration is added.
	latency *summary.Histogram
}

func (s *sums) add(r *request) {
	s.classes[r.class]++
	s.bytes = counter.Plus(s.bytes, r.size)
}

// addDuration counts the request's, if it has one.
func (s *sums) addDuration(r *request, thresholds []time.Duration) {
	if r.duration == noDuration {
		return
	}
	if s.latency == nil {
		s.latency = summary.NewHistogram(thresholds)
	}
	s.latency.Add(r.duration)
}

// absorb adds other sums, which must not be used again.
func (s *sums) absorb(o *sums) {
	for class, n := range o.classes {
		s.classes[class] += n
	}
	s.bytes = counter.Plus(s.bytes, o.bytes)
	if s.latency == nil {
		s.latency = o.latency
	} else if o.latency != nil {
		s.latency.Merge(o.latency.AppendTo(nil))
	}
}

func (s *sums) requests() int64 {
	var all int64
	for _, n := range s.classes {
		all += n
	}
	return all
}

// totals returns the sums as a report has them.
func (s *sums) totals(hasSizes bool) Totals {
	totals := Totals{
		Requests: s.requests(),
		Status: Classes{
			Informational: s.classes[1],
			Successful:    s.classes[2],
			Redirected:    s.classes[3],
			ClientErrors:  s.classes[4],
			ServerErrors:  s.classes[5],
			Other:         s.classes[0],
		},
	}
	if hasSizes {
		totals.Bytes = &s.bytes
	}
	if s.latency != nil {
		totals.Latency = latencyOf(s.latency)
	}
	return totals
}

func latencyOf(h *summary.Histogram) *Latency {
	latency := &Latency{Durations: points.DurationsOf(h)}
	for _, w := range h.Within {
		latency.Within = append(latency.Within, Within{Threshold: points.Threshold(w.Threshold), Count: w.N})
	}
	return latency
}
