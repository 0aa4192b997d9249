package points

import (
	"fmt"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Durations are the fields that describe a histogram, in a point or in JSON.
type Durations struct {
	Count int64   `json:"count"`
	Mean  float64 `json:"mean_ms"`
	P50   float64 `json:"p50_ms"`
	P90   float64 `json:"p90_ms"`
	P95   float64 `json:"p95_ms"`
	P99   float64 `json:"p99_ms"`
	P999  float64 `json:"p999_ms"`
}

// DurationsOf returns zeros for a histogram that is empty.
func DurationsOf(h *summary.Histogram) Durations {
	count := h.Count()
	if count == 0 {
		return Durations{}
	}
	return Durations{
		Count: count,
		Mean:  h.MeanMillis(),
		P50:   h.PercentileMillis(500),
		P90:   h.PercentileMillis(900),
		P95:   h.PercentileMillis(950),
		P99:   h.PercentileMillis(990),
		P999:  h.PercentileMillis(999),
	}
}

// DurationFields names the values of [Durations.Millis].
var DurationFields = [...]string{"mean_ms", "p50_ms", "p90_ms", "p95_ms", "p99_ms", "p999_ms"}

// Millis returns the mean and the percentiles.
func (d Durations) Millis() [len(DurationFields)]float64 {
	return [...]float64{d.Mean, d.P50, d.P90, d.P95, d.P99, d.P999}
}

// Threshold returns a duration as a whole number of its largest unit: 1s, 2500ms, 250us.
func Threshold(d time.Duration) string {
	switch {
	case d%time.Second == 0:
		return window.Length(d / time.Second).String()
	case d%time.Millisecond == 0:
		return fmt.Sprintf("%dms", d.Milliseconds())
	default:
		return fmt.Sprintf("%dus", d.Microseconds())
	}
}
