package show

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/mempool"
)

// maxTagged is how many of a counter's tagged series the text has room for.
const maxTagged = 10

// addCounters has every window of each counter. Requests and their bytes come last,
// and without their tags, since the tables above have them.
func (t *text) addCounters() {
	windows := t.windowNames()
	counters := screen.Table{Columns: t.counterColumns(windows)}
	var trafficRows [][]screen.Cell
	for _, family := range Families(t.fleet.Counters) {
		if family.Total.IsTraffic() {
			trafficRows = append(trafficRows, t.counterCells(family.Total, windows))
			continue
		}
		counters.Rows = append(counters.Rows, t.counterCells(family.Total, windows))
		for _, c := range family.Tagged[:min(len(family.Tagged), maxTagged)] {
			cells := t.counterCells(c, windows)
			cells[0].Text = seriesName(indent, c.Tags)
			counters.Rows = append(counters.Rows, cells)
		}
		if len(family.Tagged) > maxTagged {
			counters.Add(fmt.Sprintf("  and %d more", len(family.Tagged)-maxTagged))
		}
	}
	hasOnlyTraffic := len(counters.Rows) == 0
	counters.Rows = append(counters.Rows, trafficRows...)
	if len(counters.Rows) > 0 {
		part := table(counters, 0)
		part.spare = hasOnlyTraffic
		t.add(part)
	}
}

// Family is a counter's grand total and its tagged series, the largest first. Under a filter
// on their tags, keys have no grand total, and each series is the Total of a family of its own.
type Family struct {
	Total  Counter
	Tagged []Counter
}

// Families groups [Fleet.Counters].
func Families(counters []Counter) []Family {
	var families []Family
	for _, c := range counters {
		if len(families) == 0 || !families[len(families)-1].Total.isTotalOf(c) {
			families = append(families, Family{Total: c})
			continue
		}
		last := &families[len(families)-1]
		last.Tagged = append(last.Tagged, c)
	}
	for _, family := range families {
		slices.SortStableFunc(family.Tagged, func(a, b Counter) int {
			return cmp.Compare(b.longest().Sum, a.longest().Sum)
		})
	}
	return families
}

func (c Counter) isTotalOf(part Counter) bool {
	isSameCounter := c.Name == part.Name && c.Origin == part.Origin && c.Prefix == part.Prefix
	return isSameCounter && len(c.Tags) == 0
}

// IsTraffic reports whether the counter is of the requests or the bytes that a [Traffic] has too.
func (c Counter) IsTraffic() bool {
	return c.longest().Sum5xx != nil && (c.Name == requestsCounter || c.Name == bytesCounter)
}

func (c Counter) longest() Window { return c.Windows[len(c.Windows)-1] }

// In returns the counter's total in a window, if it has one.
func (c Counter) In(window string) (Window, bool) {
	i := slices.IndexFunc(c.Windows, func(w Window) bool { return w.Window == window })
	if i < 0 || c.Windows[i].Unsupported {
		return Window{}, false
	}
	return c.Windows[i], true
}

// windowNames returns those of the counter that has the most.
func (t *text) windowNames() []string {
	var names []string
	for _, c := range t.fleet.Counters {
		if len(c.Windows) <= len(names) {
			continue
		}
		names = nil
		for _, w := range c.Windows {
			names = append(names, w.Window)
		}
	}
	return names
}

func (t *text) counterColumns(windows []string) []screen.Column {
	columns := []screen.Column{{Title: "COUNTER"}, {Title: "ORIGIN"}}
	for _, window := range windows {
		columns = append(columns, screen.Column{Title: window, Number: true})
		if t.isCompared(window) {
			columns = append(columns, screen.Column{Title: "BEFORE", Number: true})
		}
	}
	return append(columns, screen.Column{Title: "TREND", Optional: true})
}

func (t *text) isCompared(window string) bool {
	return t.fleet.Before != nil && window == t.fleet.Window
}

func (t *text) counterCells(c Counter, windows []string) []screen.Cell {
	name := c.Name
	if c.Prefix != t.fleet.Prefix {
		name = mempool.Key(c.Prefix, c.Name)
	}
	cells := []screen.Cell{{Text: seriesName(name, c.Tags)}, {Text: c.Origin}}
	for _, window := range windows {
		cells = append(cells, t.windowCell(&c, window))
		if t.isCompared(window) {
			cells = append(cells, t.windowCell(t.fleet.CounterBefore(c), window))
		}
	}
	return append(cells, screen.Cell{Text: screen.Sparkline(c.Trend)})
}

func (t *text) windowCell(c *Counter, window string) screen.Cell {
	if c == nil {
		return screen.Cell{Text: "-"}
	}
	w, isKept := c.In(window)
	if !isKept {
		t.legend.add(notKept)
		return screen.Cell{Text: notKept}
	}
	hadNotBegun := w.Seconds == 0 && w.Sum == 0 && w.Missing == 0
	if hadNotBegun {
		return screen.Cell{Text: "-"}
	}
	amount := formatterOf(c.Name)(w.Sum)
	if w.Missing > 0 && len(c.Tags) == 0 {
		return screen.Cell{Text: fmt.Sprintf("%s (%d missing)", amount, w.Missing), Style: screen.Warning}
	}
	return t.number(amount, w.Missing)
}

func formatterOf(counter string) func(int64) string {
	if strings.Contains(counter, "bytes") {
		return screen.Bytes
	}
	return screen.Count
}

// indent stands for the name of a tagged series that is listed under its counter.
const indent = " "

func seriesName(name string, tags map[string]string) string {
	for _, tag := range slices.Sorted(maps.Keys(tags)) {
		name += " " + tag + "=" + tags[tag]
	}
	return name
}

func (t *text) addTimers() {
	figures := t.withBefore(timedFigure, p50Figure, p99Figure)
	timers := screen.Table{Columns: append([]screen.Column{{Title: "TIMER"}}, columnsOf(figures)...)}
	for _, timer := range t.fleet.Timers {
		pair := Pair{Now: Row{Latency: &timer.Latency}}
		if was := t.fleet.TimerBefore(timer); was != nil {
			pair.Before.Latency = &was.Latency
		}
		if pair.Now.isTimed() || pair.Before.isTimed() || len(timer.Tags) == 0 {
			name := screen.Cell{Text: timer.Name}
			if len(timer.Tags) > 0 {
				name.Text = seriesName(indent, timer.Tags)
			}
			timers.Rows = append(timers.Rows, append([]screen.Cell{name}, t.figureCells(figures, pair)...))
		}
	}
	t.addTable(timers)
}

func (t *text) addSplits() {
	for _, split := range t.fleet.Splits {
		pairs := t.pairs(split.Rows, t.fleet.SplitBefore(split))
		sumFigure := figure{title: split.Counter, isKnown: isCounted, read: func(r Row) (string, int) {
			return formatterOf(split.Counter)(r.Requests.Sum), r.Requests.Missing
		}}
		countFigure := timedFigure
		countFigure.title = split.Counter + " COUNT"
		figures := knownIn(pairs, t.withBefore(sumFigure, countFigure, p50Figure, p99Figure))
		t.addRows(split.By, pairs, figures)
	}
}

func (t *text) addKeys() {
	keys := screen.Table{Columns: []screen.Column{{Title: "KEY"}, {Title: "VALUE NOW", Number: true}, {Title: "NOTE"}}}
	for _, k := range t.fleet.Keys {
		value := "-"
		if k.Value != nil {
			value = humanize.BigComma(new(big.Int).SetUint64(*k.Value))
		}
		keys.Add(mempool.Key(k.Prefix, k.Name), value, k.Note)
	}
	t.addTable(keys)
}
