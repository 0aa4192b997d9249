package window

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSet(t *testing.T) {
	s, err := NewSet([]time.Duration{24 * time.Hour, 90 * time.Second, time.Minute, 90 * time.Minute, time.Hour}, 2*time.Second)
	require.NoError(t, err)
	require.Equal(t, "[1m 90s 1h 90m 24h]", fmt.Sprint(s.Lengths))
	end := s.End(time.Unix(600_031, 999e6))
	require.Equal(t, Range{599_939, 600_029}, s.Lengths[1].Ending(end))
	require.Equal(t, Range{594_600, 600_000}, s.Lengths[3].Ending(end))
	require.EqualValues(t, 3902, s.Retention(Fine))
	require.EqualValues(t, 86702, s.Retention(Coarse))
}

func TestBadWindowsAreNamed(t *testing.T) {
	for want, windows := range map[string][]time.Duration{
		"windows: 0s is not between":      {0},
		"windows: 25h0m0s is not between": {25 * time.Hour},
		"whole number of seconds":         {1500 * time.Millisecond},
		"whole number of minutes":         {3601 * time.Second},
		"1m is listed twice":              {time.Minute, 60 * time.Second},
		"the limit is 32":                 make([]time.Duration, 33),
	} {
		_, err := NewSet(windows, 0)
		require.ErrorContains(t, err, want)
	}
	_, err := NewSet(nil, -time.Second)
	require.ErrorContains(t, err, "delay")
}
