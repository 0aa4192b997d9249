package screen_test

import (
	"strings"
	"testing"

	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/mattn/go-runewidth"
	"github.com/stretchr/testify/assert"

	"github.com/trailcount/trailcount/internal/output/screen"
)

func sample() screen.Table {
	t := screen.Table{Columns: []screen.Column{{Title: "PATH"}, {Title: "N", Number: true}, {Title: "EMPTY"}, {Title: "NOTE", Optional: true}}}
	t.Add("/東京", "1,200", "", "wide")
	t.Add("/plain", "7")
	return t
}

func TestWideCharactersKeepColumnsInLine(t *testing.T) {
	assert.Equal(t, []string{
		"PATH        N  NOTE",
		"/東京   1,200  wide",
		"/plain      7",
	}, screen.Screen{}.Table(sample()))
}

func TestNoLineIsWiderThanTheScreen(t *testing.T) {
	table := sample()
	table.Add(strings.Repeat("/長い", 30), "3", "", "\x1b[2J\r\n")
	for width := 1; width < 170; width++ {
		s := screen.Screen{Width: width, Colour: true}
		lines := append(s.Table(table), s.Paragraph(screen.Bad, strings.Repeat("some 言葉 \x1b[2J", 40))...)
		for _, line := range lines {
			assert.NotContains(t, line, "\x1b[2J")
			assert.LessOrEqual(t, runewidth.StringWidth(text.StripEscape(line)), width, line)
		}
		if width >= 15 {
			assert.Contains(t, lines[1], "1,200", "a number is not cut")
		}
	}
}

func TestNumbers(t *testing.T) {
	for want, got := range map[string]string{
		"-": screen.Percent(0, 0), "0%": screen.Percent(0, 9), "<0.1%": screen.Percent(1, 1e6), "12.5%": screen.Percent(1, 8),
		">99.9%": screen.Percent(1e6-1, 1e6), "100%": screen.Percent(9, 9),
		"12us": screen.Millis(0.012), "0.25ms": screen.Millis(0.25), "10ms": screen.Millis(9.96), "1.00s": screen.Millis(999.7),
		"41s": screen.Seconds(41), "5m": screen.Seconds(300), "3h12m": screen.Seconds(11530), "1d2h": screen.Seconds(26 * 3600),
		"▁▂█": screen.Sparkline([]int64{0, 1, 1000}),
	} {
		assert.Equal(t, want, got)
	}
}
