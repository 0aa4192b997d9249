package screen

import (
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"
)

// Count returns a number in full: 1,204,518.
func Count(n int64) string { return humanize.Comma(n) }

// Bytes returns a size in decimal units: 83 MB.
func Bytes(n int64) string { return humanize.Bytes(uint64(max(n, 0))) }

// Percent returns a part of a whole, or "-" if there is no whole. Only none reads
// as 0%, and only all as 100%.
func Percent(part, whole int64) string {
	percent := 100 * float64(part) / float64(whole)
	switch {
	case whole <= 0:
		return "-"
	case part == 0 || part == whole:
		return fmt.Sprintf("%.0f%%", percent)
	case percent < 0.1:
		return "<0.1%"
	case percent > 99.9 && part < whole:
		return ">99.9%"
	default:
		return fmt.Sprintf("%.1f%%", percent)
	}
}

// Millis returns a latency to two or three figures: 0.25ms, 4.1ms, 502ms, 1.21s.
func Millis(ms float64) string {
	switch {
	case ms == 0:
		return "0ms"
	case ms < 0.095:
		return fmt.Sprintf("%.0fus", 1000*ms)
	case ms < 0.995:
		return fmt.Sprintf("%.2fms", ms)
	case ms < 9.95:
		return fmt.Sprintf("%.1fms", ms)
	case ms < 999.5:
		return fmt.Sprintf("%.0fms", ms)
	case ms < 9995:
		return fmt.Sprintf("%.2fs", ms/1000)
	case ms < 99950:
		return fmt.Sprintf("%.1fs", ms/1000)
	default:
		return fmt.Sprintf("%.0fs", ms/1000)
	}
}

// Rate returns a number a second, with a decimal if it is small: 0.4, 1,204.
func Rate(perSecond float64) string {
	if perSecond < 9.95 {
		return fmt.Sprintf("%.1f", perSecond)
	}
	return Count(int64(math.Round(perSecond)))
}

// Seconds returns a stretch of time in its two largest units: 41s, 5m, 3h12m, 2d4h.
func Seconds(n int64) string {
	const minute, hour, day = 60, 3600, 86400
	switch {
	case n >= day:
		return twoUnits(n/day, "d", n%day/hour, "h")
	case n >= hour:
		return twoUnits(n/hour, "h", n%hour/minute, "m")
	case n >= minute:
		return twoUnits(n/minute, "m", n%minute, "s")
	default:
		return fmt.Sprintf("%ds", n)
	}
}

func twoUnits(large int64, largeUnit string, small int64, smallUnit string) string {
	if small == 0 {
		return fmt.Sprintf("%d%s", large, largeUnit)
	}
	return fmt.Sprintf("%d%s%d%s", large, largeUnit, small, smallUnit)
}

var bars = []rune("▁▂▃▄▅▆▇█")

// Sparkline returns a bar for each step, none of which may be negative. It keeps
// its lowest bar for zero.
func Sparkline(steps []int64) string {
	if len(steps) == 0 {
		return ""
	}
	highest := max(slices.Max(steps), 1)
	line := make([]rune, len(steps))
	for i, n := range steps {
		height := float64(n) / float64(highest) * float64(len(bars)-1)
		line[i] = bars[int(math.Ceil(height))]
	}
	return string(line)
}
