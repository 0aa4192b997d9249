package chart

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	// maxLevels limits the lines above zero, and maxTimes the labels that a phone has room for.
	maxLevels = 4
	maxTimes  = 5

	day = 24 * time.Hour
)

// Unit is what a chart's values are in.
type Unit struct {
	Name string
	// label returns a round value with its unit.
	label func(float64) string
}

// The units.
var (
	Percent        = Unit{Name: "% of requests", label: func(v float64) string { return short(v) + "%" }}
	Milliseconds   = Unit{Name: "duration", label: duration}
	PerSecond      = Unit{Name: "per second", label: func(v float64) string { return withPrefix(v, "") + "/s" }}
	BytesPerSecond = Unit{Name: "bytes per second", label: func(v float64) string { return withPrefix(v, "B") + "/s" }}
)

func short(v float64) string { return humanize.Ftoa(v) }

func withPrefix(v float64, unit string) string {
	if v < 1000 {
		return short(v) + unit
	}
	scaled, prefix := humanize.ComputeSI(v)
	return short(scaled) + prefix + unit
}

func duration(millis float64) string {
	if millis >= 1000 {
		return short(millis/1000) + "s"
	}
	return short(millis) + "ms"
}

// scale is a vertical axis from 0, with a line at each multiple of a round interval.
type scale struct {
	interval float64
	levels   int
}

func newScale(highest float64) scale {
	if highest <= 0 {
		return scale{interval: 1, levels: 1}
	}
	power := math.Pow(10, math.Floor(math.Log10(highest/maxLevels)))
	interval := 10 * power
	for _, factor := range []float64{5, 2.5, 2, 1} {
		if factor*power*maxLevels >= highest {
			interval = factor * power
		}
	}
	return scale{interval: interval, levels: int(math.Ceil(highest / interval))}
}

// plot places times and values.
type plot struct {
	Stretch
	values scale
}

func (p plot) x(t time.Time) float64 {
	seconds := func(to time.Time) float64 { return float64(to.Unix() - p.From.Unix()) }
	return Width * min(max(seconds(t)/seconds(p.To), 0), 1)
}

func (p plot) y(value float64) float64 {
	return Height * (1 - value/(p.values.interval*float64(p.values.levels)))
}

func (p plot) barHeight(value float64) float64 {
	if value == 0 {
		return 0
	}
	return max(Height-p.y(value), leastBar)
}

func percentage(x float64) string { return fmt.Sprintf("%.2f%%", 100*x/Width) }

func (p plot) band(s Stretch) Band {
	return Band{X: percentage(p.x(s.From)), Width: percentage(p.x(s.To) - p.x(s.From))}
}

// bands leaves out the stretches that lie outside the plot.
func (p plot) bands(stretches ...Stretch) []Band {
	var bands []Band
	for _, s := range stretches {
		if s.To.After(p.From) && s.From.Before(p.To) {
			bands = append(bands, p.band(s))
		}
	}
	return bands
}

// Level is a line across the plot, and its value.
type Level struct {
	Y     int
	Label string
}

func (p plot) levels(unit Unit) []Level {
	var levels []Level
	for i := range p.values.levels + 1 {
		value := float64(i) * p.values.interval
		levels = append(levels, Level{Y: int(math.Round(p.y(value))), Label: unit.label(value)})
	}
	return levels
}

// Time is a label under the plot.
type Time struct{ X, Label string }

var timeIntervals = []time.Duration{
	time.Second, 5 * time.Second, 15 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, day, 2 * day, 7 * day,
}

// times returns labels at round times of the zone that the plot's times are in.
func (p plot) times() []Time {
	least := p.To.Sub(p.From) / maxTimes
	interval := least.Truncate(day) + day
	if i := slices.IndexFunc(timeIntervals, func(d time.Duration) bool { return d > least }); i >= 0 {
		interval = timeIntervals[i]
	}
	var times []Time
	year, month, date := p.From.Date()
	for seconds := 0; ; seconds += int(interval / time.Second) {
		t := time.Date(year, month, date, 0, 0, seconds, 0, p.From.Location())
		if t.After(p.To) {
			return times
		}
		if !t.Before(p.From) {
			times = append(times, Time{X: percentage(p.x(t)), Label: t.Format(labelLayout(t, interval))})
		}
	}
}

func labelLayout(t time.Time, interval time.Duration) string {
	switch {
	case interval < time.Minute:
		return time.TimeOnly
	case interval > 60*day:
		return "Jan 2006"
	case interval >= time.Hour && t.Hour() == 0:
		return "Jan 2"
	}
	return "15:04"
}

func (p plot) readingLayout() string {
	if p.To.Sub(p.From) > day {
		return "Jan 2 15:04"
	}
	return time.TimeOnly
}
