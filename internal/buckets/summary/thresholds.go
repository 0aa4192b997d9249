package summary

import (
	"fmt"
	"slices"
	"time"
)

const (
	// MaxThresholds limits the thresholds of a writer.
	MaxThresholds = 16
	// maxMergedThresholds limits those of a fleet, whose writers may differ.
	maxMergedThresholds = 4 * MaxThresholds
)

// DefaultThresholds is the default of the option thresholds.
var DefaultThresholds = []time.Duration{100 * time.Millisecond, 300 * time.Millisecond, time.Second}

// Within is how many durations were no longer than a threshold.
type Within struct {
	Threshold time.Duration
	N         int64
}

// CheckThresholds checks the option thresholds, and returns them in order. Nil means the default.
func CheckThresholds(thresholds []time.Duration) ([]time.Duration, error) {
	if thresholds == nil {
		return DefaultThresholds, nil
	}
	thresholds = slices.Compact(slices.Sorted(slices.Values(thresholds)))
	if len(thresholds) > MaxThresholds {
		return nil, fmt.Errorf("thresholds: %d given, the limit is %d", len(thresholds), MaxThresholds)
	}
	for _, t := range thresholds {
		if t < time.Microsecond || t > 24*time.Hour || t%time.Microsecond != 0 {
			return nil, fmt.Errorf("thresholds: %v is not a whole number of microseconds between 1us and 24h", t)
		}
	}
	return thresholds, nil
}
