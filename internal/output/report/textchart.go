package report

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/output/screen"
)

const (
	chartRows = 4
	// widestBar is in columns.
	widestBar = 8
)

// eighthBlocks fill a cell from the bottom, by so many eighths.
var eighthBlocks = []rune(" ▁▂▃▄▅▆▇█")

// draw returns a bar for each step, with the peak to the left and the first and the last step's start below.
func (c Chart) draw(s screen.Screen) section {
	var peak int64
	for _, step := range c.Steps {
		peak = max(peak, step.Requests)
	}
	scale := screen.Count(peak)
	margin := strings.Repeat(" ", len(scale))
	barWidth := min(maxChartSteps/len(c.Steps), widestBar)

	lines := section{s.Line(screen.Bold, "REQUESTS PER "+screen.Seconds(c.StepSeconds))}
	for row := range chartRows {
		left := margin + " │"
		if row == 0 {
			left = scale + " ┤"
		}
		bars := c.barsAbove(chartRows-1-row, peak, barWidth)
		lines = append(lines, s.Line(screen.Plain, strings.TrimRight(left+bars, " ")))
	}
	return append(lines, s.Line(screen.Dim, margin+"  "+c.timeLabels(barWidth*len(c.Steps))))
}

// barsAbove returns the row of the bars that has so many rows below it.
func (c Chart) barsAbove(rowsBelow int, peak int64, barWidth int) string {
	var row strings.Builder
	for _, step := range c.Steps {
		height := int(math.Ceil(float64(step.Requests) / float64(peak) * 8 * chartRows))
		eighths := min(max(height-8*rowsBelow, 0), 8)
		row.WriteString(strings.Repeat(string(eighthBlocks[eighths]), barWidth))
	}
	return row.String()
}

func (c Chart) timeLabels(width int) string {
	layout := minuteStamp
	if c.StepSeconds >= day {
		layout = time.DateOnly
	}
	first := c.Steps[0].Start.Format(layout)
	last := c.Steps[len(c.Steps)-1].Start.Format(layout)
	return fmt.Sprintf("%s %*s", first, max(0, width-len(first)-1), last)
}
