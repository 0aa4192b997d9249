package clock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyAClockThatWasSetIsNoticed(t *testing.T) {
	var offset time.Duration
	steady := time.Unix(1741608000, 0)
	w := Watch{Steady: func(time.Time) time.Time { return steady }}
	require.Zero(t, w.Step(steady))
	for set, want := range map[time.Duration]time.Duration{
		0: 0, Tolerance: 0, -Tolerance: 0, time.Minute: time.Minute, -3 * time.Second: -3 * time.Second,
	} {
		steady = steady.Add(time.Hour) // a long pause is no step
		offset += set
		require.Equal(t, want, w.Step(steady.Add(offset)))
	}
	require.False(t, SetBack(steady.Unix()+2, steady))
	require.True(t, SetBack(steady.Unix()+3, steady))
}
