package summary

import (
	"fmt"
	"slices"
	"strings"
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

// ParseThresholds is [CheckThresholds] for the option as it was typed. A bare number is
// refused, since Telegraf would take it for seconds where a person means milliseconds.
func ParseThresholds(list []string) ([]time.Duration, error) {
	if list == nil {
		return CheckThresholds(nil)
	}
	parsed := make([]time.Duration, 0, len(list))
	for _, text := range list {
		threshold, err := time.ParseDuration(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf(
				`thresholds: %.80q is not a duration with a unit, as in thresholds = ["300ms"]`, text)
		}
		parsed = append(parsed, threshold)
	}
	checked, err := CheckThresholds(parsed)
	return append([]time.Duration{}, checked...), err // an empty list is not the default
}
