package show

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

// maxTagged is how many of a counter's tagged series the text has room for.
const maxTagged = 10

// Print writes the fleet as plain tables.
func (f *Fleet) Print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "%s, as of %s\n", f.Prefix, f.Time.Format(time.DateTime+" MST"))
	if len(f.Counters)+len(f.Keys)+len(f.Writers) == 0 {
		fmt.Fprintln(w, "\nNothing is counted under this prefix. Is it the one that the agents have, in the same letter case?")
	}
	f.printCounters(w)
	if len(f.Keys) > 0 {
		fmt.Fprintln(w, "\nKEY\tVALUE NOW\tNOTE")
	}
	for _, k := range f.Keys {
		value := "-"
		if k.Value != nil {
			value = humanize.BigComma(new(big.Int).SetUint64(*k.Value))
		}
		fmt.Fprintf(w, "%s_%s\t%s\t%s\n", k.Prefix, k.Name, value, k.Note)
	}
	if len(f.Writers) > 0 {
		fmt.Fprintln(w, "\nHOST\tORIGIN\tSHARE\tLAG\tVERSION\tSTATE")
	}
	for _, h := range f.Writers {
		fmt.Fprintf(w, "%s\t%s\t%.1f%%\t%v\t%s\t%s\n", h.Host, h.Origin, 100*h.Share, time.Duration(h.LagSeconds)*time.Second, h.Version, h.state())
	}
	return w.Flush()
}

func (f *Fleet) printCounters(w io.Writer) {
	if len(f.Counters) == 0 {
		return
	}
	fmt.Fprint(w, "\nCOUNTER\tORIGIN\t")
	columns := slices.MaxFunc(f.Counters, func(a, b Counter) int { return len(a.Windows) - len(b.Windows) }).Windows
	for _, window := range columns {
		fmt.Fprintf(w, "%s\t", window.Window)
	}
	fmt.Fprintf(w, "5XX (%s)\tTREND\n", columns[len(columns)-1].Window)
	for rest := f.Counters; len(rest) > 0; {
		end := 1
		for end < len(rest) && len(rest[end].Tags) > 0 {
			end++
		}
		tagged := slices.SortedStableFunc(slices.Values(rest[1:end]), func(a, b Counter) int { return cmp.Compare(b.longest().Sum, a.longest().Sum) })
		for _, c := range append(rest[:1:1], tagged[:min(len(tagged), maxTagged)]...) {
			c.print(w, f.Prefix, len(columns))
		}
		if len(tagged) > maxTagged {
			fmt.Fprintf(w, "  and %d more%s\n", len(tagged)-maxTagged, strings.Repeat("\t", len(columns)+3))
		}
		rest = rest[end:]
	}
}

func (c *Counter) longest() Window { return c.Windows[len(c.Windows)-1] }

func (c *Counter) print(w io.Writer, prefix string, columns int) {
	label := c.Name
	if c.Prefix != prefix {
		label = c.Prefix + "_" + c.Name
	}
	if len(c.Tags) > 0 {
		label = " "
		for _, name := range slices.Sorted(maps.Keys(c.Tags)) {
			label += " " + name + "=" + c.Tags[name]
		}
	}
	fmt.Fprintf(w, "%s\t%s\t", label, c.Origin)
	for _, window := range c.Windows {
		amount := humanize.Comma(window.Sum)
		if strings.Contains(c.Name, "bytes") {
			amount = humanize.Bytes(uint64(window.Sum))
		}
		if window.Missing > 0 && len(c.Tags) == 0 {
			amount += fmt.Sprintf(" (%d missing)", window.Missing)
		}
		fmt.Fprintf(w, "%s\t", amount)
	}
	errors := "-"
	if l := c.longest(); l.Sum5xx != nil && l.Sum > 0 {
		errors = fmt.Sprintf("%.2f%%", 100*float64(*l.Sum5xx)/float64(l.Sum))
	}
	fmt.Fprintf(w, "%s%s\t%s\n", strings.Repeat("?\t", columns-len(c.Windows)), errors, sparkline(c.Trend))
}

// sparkline keeps its lowest bar for zero.
func sparkline(steps []int64) string {
	bars, line := []rune("▁▂▃▄▅▆▇█"), make([]rune, len(steps))
	for i, n := range steps {
		line[i] = bars[int(math.Ceil(float64(n)/float64(max(slices.Max(steps), 1))*float64(len(bars)-1)))]
	}
	return string(line)
}

func (w *Writer) state() string {
	var words []string
	for word, applies := range map[string]bool{"reporter": w.Reporter, "missing": w.Missing, "stopped": w.Stopped} {
		if applies {
			words = append(words, word)
		}
	}
	slices.Sort(words)
	return cmp.Or(strings.Join(words, ", "), "ok")
}
