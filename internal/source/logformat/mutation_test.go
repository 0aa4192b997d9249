package logformat

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// damaged returns a line with a few bytes taken out, put in, or repeated from elsewhere in it.
func damaged(random *rand.Rand, line string) string {
	const marks = "  \t\"\"\\[]{}:=,.-+/?0019ae<>|"
	text := []byte(line)
	for range 1 + random.IntN(3) {
		at := random.IntN(len(text) + 1)
		end := min(len(text), at+1+random.IntN(1+random.IntN(12)))
		switch random.IntN(5) {
		case 0:
			text = text[:at]
		case 1:
			text = slices.Delete(text, at, end)
		case 2:
			text = slices.Insert(text, random.IntN(len(text)+1), slices.Clone(text[at:end])...)
		default:
			text = slices.Insert(text, at, marks[random.IntN(len(marks))])
		}
	}
	return string(text)
}

// This reaches far more lines in a second than the fuzzers, which compile a format for each.
func TestDamagedLinesCountAlikeWhateverIsNeeded(t *testing.T) {
	inZone(t, time.UTC)
	random := rand.New(rand.NewPCG(1, 0))
	try := func(format, text string) {
		all := allThereIs()
		all.Proxies = behindProxies(t).Proxies
		least := newParser(t, format, Need{})
		most := newParser(t, format, all)
		for range 40 {
			compareParsers(t, least, most, text+"\n"+damaged(random, text))
			compareParsers(t, least, most, damaged(random, `<134>1 2025-03-10T12:00:00Z lb a 7 - [b c="d"] `+text))
		}
	}
	for _, c := range examples {
		try(c.format, c.text)
	}
	for _, c := range edges {
		try(c.format, c.line)
	}
	for _, c := range endings {
		try(c.format, c.line)
	}
	for _, c := range slices.Concat(layouts, forwardedLists) {
		try(c.format, strings.Replace(c.line, "LIST", "203.0.113.9, [2001:db8::5]:80", 1))
	}
}
