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
	switch percent := 100 * float64(part) / float64(whole); {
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

// Seconds returns a stretch of time in its two largest units: 41s, 5m, 3h12m, 2d4h.
func Seconds(n int64) string {
	units := [...]struct {
		name    string
		seconds int64
	}{{"d", 86400}, {"h", 3600}, {"m", 60}, {"s", 1}}
	for i, unit := range units[:len(units)-1] {
		if n < unit.seconds {
			continue
		}
		if rest := n % unit.seconds / units[i+1].seconds; rest > 0 {
			return fmt.Sprintf("%d%s%d%s", n/unit.seconds, unit.name, rest, units[i+1].name)
		}
		return fmt.Sprintf("%d%s", n/unit.seconds, unit.name)
	}
	return fmt.Sprintf("%ds", n)
}

// Sparkline returns a bar for each step, none of which may be negative. It keeps
// its lowest bar for zero.
func Sparkline(steps []int64) string {
	bars, line := []rune("▁▂▃▄▅▆▇█"), make([]rune, len(steps))
	for i, n := range steps {
		line[i] = bars[int(math.Ceil(float64(n)/float64(max(slices.Max(steps), 1))*float64(len(bars)-1)))]
	}
	return string(line)
}
