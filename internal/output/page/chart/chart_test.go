package chart

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var noon = time.Date(2025, 3, 10, 12, 0, 0, 0, time.UTC)

// minutes gives each step a minute, from noon on.
func minutes(steps ...Step) []Step {
	for i := range steps {
		steps[i].From = noon.Add(time.Duration(i) * time.Minute)
		steps[i].To = steps[i].From.Add(time.Minute)
	}
	return steps
}

func TestALineHasAGapWhereNothingIsKnown(t *testing.T) {
	c := Chart{Kind: Lines, Unit: Milliseconds, Series: []Series{{Name: "p99"}}, Steps: minutes(
		Step{State: Uncounted, Values: []float64{0}},
		Step{Values: []float64{0}},
		Step{State: Incomplete, Values: []float64{0}},
		Step{State: Incomplete, Values: []float64{2000}},
		Step{Values: []float64{1000}},
	)}
	d := c.Draw()
	require.Equal(t, "M200.0 132.0L300.0 132.0H400.0M600.0 0.0L700.0 0.0L900.0 66.0H1000.0", d.Paths[0].Data)
	require.Equal(t, []Band{{X: "0.00%", Width: "20.00%"}}, d.Uncounted)
	require.Equal(t, []Band{{X: "40.00%", Width: "40.00%"}}, d.Incomplete)
	require.Equal(t, []Level{{132, "0ms"}, {99, "500ms"}, {66, "1s"}, {33, "1.5s"}, {0, "2s"}}, d.Levels)
	require.Len(t, d.Targets, 4)
	require.Contains(t, d.Targets[1].Reading, "(incomplete)")
}

func TestBarsStackAndASingleErrorCanBeSeen(t *testing.T) {
	c := Chart{Unit: PerSecond, Series: []Series{{Name: "5xx"}, {Name: "4xx"}, {Name: "2xx"}}, Steps: minutes(
		Step{Values: []float64{1, 0, 500_000}},
		Step{Values: []float64{0, 0, 1_000_000}},
	)}
	d := c.Draw()
	require.Equal(t, []Path{
		{Series: c.Series[0], Data: "M0.0 132.0H500.0v-1.0H0.0z"},
		{Series: c.Series[2], Data: "M0.0 131.0H500.0v-66.0H0.0zM500.0 132.0H1000.0v-132.0H500.0z"},
	}, d.Paths)
	require.Equal(t, "1M/s", d.Levels[len(d.Levels)-1].Label)
}

func TestAxesFitAnyValueAndSpan(t *testing.T) {
	for highest := 1e-5; highest < 1e19; highest *= 1.37 {
		s := newScale(highest)
		require.LessOrEqual(t, s.levels, maxLevels)
		require.GreaterOrEqual(t, s.interval*float64(s.levels), highest)
	}
	for span := time.Second; span < 20*365*day; span = span*3/2 + time.Second {
		times := plot{Stretch: Stretch{From: noon, To: noon.Add(span)}}.times()
		require.NotEmpty(t, times, span)
		require.LessOrEqual(t, len(times), maxTimes, span)
	}
}
