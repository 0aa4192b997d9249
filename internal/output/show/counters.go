package show

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/mempool"
)

// maxTagged is how many of a counter's tagged series the text has room for.
const maxTagged = 10

// counters has every window of each counter. Requests and their bytes come last,
// and without their tags, since the tables above have them.
func (t *text) counters() {
	var windows []Window
	for _, c := range t.Counters {
		if len(c.Windows) > len(windows) {
			windows = c.Windows
		}
	}
	columns := []screen.Column{{Title: "COUNTER"}, {Title: "ORIGIN"}}
	for _, w := range windows {
		columns = append(columns, screen.Column{Title: w.Window, Number: true})
	}
	columns = append(columns, screen.Column{Title: "TREND", Optional: true})
	web, own := screen.Table{Columns: columns}, screen.Table{Columns: columns}
	for rest := t.Counters; len(rest) > 0; {
		end := 1
		for end < len(rest) && len(rest[end].Tags) > 0 {
			end++
		}
		first, tagged := rest[0], rest[1:end]
		if rest = rest[end:]; first.longest().Sum5xx != nil && (first.Name == requestsCounter || first.Name == bytesCounter) {
			web.Rows = append(web.Rows, t.counterCells(first, windows))
			continue
		}
		tagged = slices.SortedStableFunc(slices.Values(tagged), func(a, b Counter) int { return cmp.Compare(b.longest().Sum, a.longest().Sum) })
		for _, c := range append([]Counter{first}, tagged[:min(len(tagged), maxTagged)]...) {
			own.Rows = append(own.Rows, t.counterCells(c, windows))
		}
		if len(tagged) > maxTagged {
			own.Add(fmt.Sprintf("  and %d more", len(tagged)-maxTagged))
		}
	}
	both := screen.Table{Columns: columns, Rows: slices.Concat(own.Rows, web.Rows)}
	if len(both.Rows) > 0 {
		part := table(both, 0)
		part.spare = len(own.Rows) == 0
		t.parts = append(t.parts, part)
	}
}

func (c *Counter) longest() Window { return c.Windows[len(c.Windows)-1] }

func (t *text) counterCells(c Counter, windows []Window) []screen.Cell {
	name := c.Name
	if c.Prefix != t.Prefix {
		name = mempool.Key(c.Prefix, c.Name)
	}
	cells := []screen.Cell{{Text: label(name, c.Tags)}, {Text: c.Origin}}
	for _, column := range windows {
		i := slices.IndexFunc(c.Windows, func(w Window) bool { return w.Window == column.Window })
		if i < 0 || c.Windows[i].Unsupported {
			cells = append(cells, screen.Cell{Text: "?"})
			continue
		}
		w, format := c.Windows[i], screen.Count
		if strings.Contains(c.Name, "bytes") {
			format = screen.Bytes
		}
		if w.Missing > 0 && len(c.Tags) == 0 {
			cells = append(cells, screen.Cell{Text: fmt.Sprintf("%s (%d missing)", format(w.Sum), w.Missing), Style: screen.Warning})
		} else {
			cells = append(cells, t.mark(format(w.Sum), w.Missing))
		}
	}
	return append(cells, screen.Cell{Text: screen.Sparkline(c.Trend)})
}

// label sets a tagged series in, under its counter.
func label(name string, tags map[string]string) string {
	if len(tags) > 0 {
		name = " "
	}
	for _, tag := range slices.Sorted(maps.Keys(tags)) {
		name += " " + tag + "=" + tags[tag]
	}
	return name
}

func (t *text) timers() {
	timers := screen.Table{Columns: []screen.Column{{Title: "TIMER"}, {Title: "COUNT", Number: true}, {Title: "P50", Number: true}, {Title: "P99", Number: true}}}
	for _, l := range t.Timers {
		row := []screen.Cell{{Text: label(l.Name, l.Tags)}, t.mark(screen.Count(l.Count), l.Missing)}
		if l.Count > 0 {
			row = append(row, t.mark(screen.Millis(l.P50), l.Missing), t.mark(screen.Millis(l.P99), l.Missing))
		}
		if l.Count > 0 || len(l.Tags) == 0 {
			timers.Rows = append(timers.Rows, row)
		}
	}
	if len(timers.Rows) > 0 {
		t.parts = append(t.parts, table(timers, 0))
	}
}

func (t *text) keys() {
	keys := screen.Table{Columns: []screen.Column{{Title: "KEY"}, {Title: "VALUE NOW", Number: true}, {Title: "NOTE"}}}
	for _, k := range t.Keys {
		value := "-"
		if k.Value != nil {
			value = humanize.BigComma(new(big.Int).SetUint64(*k.Value))
		}
		keys.Add(mempool.Key(k.Prefix, k.Name), value, k.Note)
	}
	if len(keys.Rows) > 0 {
		t.parts = append(t.parts, table(keys, 0))
	}
}

// otherAgents names those that count no log, and so are in no table.
func (t *text) otherAgents() {
	var names []string
	for _, w := range t.Writers {
		if w.Origin != record.Log.String() && w.Origin != record.App.String() && !w.Stopped {
			names = append(names, w.Host)
		}
	}
	if len(names) > 0 {
		part := list(screen.Plain, "Agents without logs: ", slices.Compact(names))
		part.spare, part.joined = true, false
		t.parts = append(t.parts, part)
	}
}
