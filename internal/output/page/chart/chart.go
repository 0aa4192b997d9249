// Package chart turns values over time into the shapes and labels of an SVG picture.
//
// A picture has a fixed height and any width. So [Chart.Draw] gives what is horizontal as a
// share of the width, and what is vertical in pixels. Text then keeps its size on any screen.
package chart

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// Height is that of the plot, in pixels.
	Height = 132
	// Width is the number of horizontal units in a path.
	Width = 1000

	// leastBar keeps a single error in sight among a million requests.
	leastBar = 1.0
)

// Kind says how the series are drawn.
type Kind int

// The kinds.
const (
	// Bars stacks the series, the first at the bottom.
	Bars Kind = iota
	Lines
)

// Chart is some series over time.
type Chart struct {
	Title  string
	Kind   Kind
	Unit   Unit
	Series []Series
	// Steps are in order of time, with no gaps between them.
	Steps []Step
	// Asked and Compared are stretches to point out. They may be zero.
	Asked, Compared Stretch
	// Reach is a value that the axis has room for, so that two charts can have the same.
	Reach float64
}

// Series is one kind of bar or line. Its Style is a class of the style sheet.
type Series struct{ Name, Style string }

// Stretch is the time from From up to To.
type Stretch struct{ From, To time.Time }

// State says how far a step's values can be trusted.
type State int

// The states.
const (
	Complete State = iota
	// Incomplete values may be wrong. They are hatched, and a 0 among them is not drawn.
	Incomplete
	// Uncounted is the time before counting began.
	Uncounted
)

// Step is a stretch of time and its values.
type Step struct {
	Stretch
	State State
	// Values has one for each series. It is nil if there are none, such as the latency of no request.
	Values []float64
	// Reading is the values in words.
	Reading string
	// Link is where a click leads, or "".
	Link string
}

// isDrawn reports whether a series has a value in the step that may be drawn.
func (s *Step) isDrawn(series int) bool {
	if s.Values == nil || s.State == Uncounted {
		return false
	}
	return s.State == Complete || s.Values[series] > 0
}

// Drawing is a chart, laid out.
type Drawing struct {
	Title, Unit string
	IsLines     bool
	Paths       []Path
	Levels      []Level
	Times       []Time
	// Each of these has the stretches in one state, or those that are pointed out.
	Incomplete, Uncounted, Asked, Compared []Band
	Targets                                []Target
}

// Path is all the bars or the line of a series, as SVG's path data.
type Path struct {
	Series
	Data string
}

// Band is a stretch of the plot's width, in percentages such as "12.5%".
type Band struct{ X, Width string }

// Target is where a step can be read and clicked.
type Target struct {
	Band
	Reading, Link string
	// IsEntry is set on the one at which the keyboard enters the chart.
	IsEntry bool
}

// Draw lays out a chart, which must have a step.
func (c *Chart) Draw() Drawing {
	p := plot{
		Stretch: Stretch{From: c.Steps[0].From, To: c.Steps[len(c.Steps)-1].To},
		values:  newScale(max(c.Highest(), c.Reach)),
	}
	d := Drawing{
		Title:      c.Title,
		Unit:       c.Unit.Name,
		IsLines:    c.Kind == Lines,
		Levels:     p.levels(c.Unit),
		Times:      p.times(),
		Incomplete: p.bands(c.stretchesIn(Incomplete)...),
		Uncounted:  p.bands(c.stretchesIn(Uncounted)...),
		Asked:      p.bands(c.Asked),
		Compared:   p.bands(c.Compared),
		Targets:    c.targets(p),
	}
	for i, series := range c.Series {
		data := c.bars(p, i)
		if c.Kind == Lines {
			data = c.line(p, i)
		}
		if data != "" {
			d.Paths = append(d.Paths, Path{Series: series, Data: data})
		}
	}
	return d
}

// Highest returns the top of the highest bar or line.
func (c *Chart) Highest() float64 {
	var highest float64
	for _, step := range c.Steps {
		switch {
		case step.Values == nil || step.State == Uncounted:
		case c.Kind == Lines:
			highest = max(highest, slices.Max(step.Values))
		default:
			highest = max(highest, sum(step.Values))
		}
	}
	return highest
}

func sum(values []float64) float64 {
	var total float64
	for _, value := range values {
		total += value
	}
	return total
}

// stretchesIn joins neighbouring steps that are in a state.
func (c *Chart) stretchesIn(state State) []Stretch {
	var stretches []Stretch
	for i, step := range c.Steps {
		switch {
		case step.State != state:
		case i > 0 && c.Steps[i-1].State == state:
			stretches[len(stretches)-1].To = step.To
		default:
			stretches = append(stretches, step.Stretch)
		}
	}
	return stretches
}

func (c *Chart) bars(p plot, series int) string {
	var data strings.Builder
	for _, step := range c.Steps {
		if !step.isDrawn(series) || step.Values[series] == 0 {
			continue
		}
		bottom := float64(Height)
		for _, below := range step.Values[:series] {
			bottom -= p.barHeight(below)
		}
		left := p.x(step.From)
		height := p.barHeight(step.Values[series])
		fmt.Fprintf(&data, "M%.1f %.1fH%.1fv%.1fH%.1fz", left, bottom, p.x(step.To), -height, left)
	}
	return data.String()
}

// line leaves a gap wherever a step has no value. A value between two gaps is as wide as its step.
func (c *Chart) line(p plot, series int) string {
	var data strings.Builder
	for i, step := range c.Steps {
		if !step.isDrawn(series) {
			continue
		}
		x := (p.x(step.From) + p.x(step.To)) / 2
		y := p.y(step.Values[series])
		followsGap := i == 0 || !c.Steps[i-1].isDrawn(series)
		if followsGap {
			fmt.Fprintf(&data, "M%.1f %.1f", p.x(step.From), y)
		}
		fmt.Fprintf(&data, "L%.1f %.1f", x, y)
		precedesGap := i == len(c.Steps)-1 || !c.Steps[i+1].isDrawn(series)
		if precedesGap {
			fmt.Fprintf(&data, "H%.1f", p.x(step.To))
		}
	}
	return data.String()
}

func (c *Chart) targets(p plot) []Target {
	layout := p.readingLayout()
	var targets []Target
	entry := 0
	for _, step := range c.Steps {
		if step.State == Uncounted {
			continue
		}
		if c.Asked.To.IsZero() || step.From.Before(c.Asked.To) {
			entry = len(targets)
		}
		reading := step.From.Format(layout) + "–" + step.To.Format(layout) + " · " + step.Reading
		if step.State == Incomplete {
			reading += " (incomplete)"
		}
		targets = append(targets, Target{Band: p.band(step.Stretch), Reading: reading, Link: step.Link})
	}
	if len(targets) > 0 {
		targets[entry].IsEntry = true
	}
	return targets
}
