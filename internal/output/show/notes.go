package show

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

var kindNames = map[record.Kind]string{record.Counts: "counts", record.Latency: "latency", record.Top: "top items"}

func (f *Fleet) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(f.Notes, note) {
		f.Notes = append(f.Notes, note)
	}
}

func (o *origin) addNotes(f *Fleet, t *Traffic) {
	switch {
	case o.Unsure == record.Never:
		f.note("The fleet has just started, or memcached has just lost its records. Hosts may not all have written yet, so every number is marked. This passes within 5 s.")
	case o.Unsure >= o.cfg.Windows.Longest().Ending(o.end).From:
		f.note("Some records in memcached are damaged, so a host may have been overlooked.")
	}
	for _, length := range o.cfg.Windows.Lengths {
		var names []string
		for _, kind := range o.unkept(length) {
			if length == o.Window || kind == record.Counts {
				names = append(names, kindNames[kind])
			}
		}
		if len(names) > 0 {
			f.note("No host keeps %s for a window of %v, so none are shown. The agents' --windows must reach that far%s.", strings.Join(names, " or "), length, o.hint(length))
		}
	}
	for _, kind := range []record.Kind{record.Latency, record.Top} {
		if o.counts(kind) && !kind.Serves(o.Window) {
			f.note("A window of %v has no %s: choose a --window that is a multiple of %v.", o.Window, kindNames[kind], window.Length(kind.Width(o.Window)))
		}
	}
	if l := t.Total.Latency; l != nil && l.Count == 0 && t.Total.requests() > 0 && o.Window > window.Short {
		f.note("In a window longer than %v, latency ends at the whole minute, and no request was timed by then. Try --window 1m.", window.Short)
	}
	if known(t.Total.Latency).Count > 0 && len(t.Rows) > 0 && !slices.ContainsFunc(t.Rows, func(r Row) bool { return r.Latency != nil }) && o.By != "" {
		f.note("Latency is not split by %s. The agents' --latency-tags say what it is split by.", t.By)
	}
	if o.Origin == record.Log && t.Total.isFailing() && !o.counts(record.Top) {
		f.note("To see who causes the errors, give the agents --top client,path.")
	}
}

// hint covers the case of a longer window that does not help, since its summaries are by the minute.
func (o *origin) hint(length window.Length) string {
	if length <= window.Short && o.keeps(record.Counts, length) {
		return fmt.Sprintf(" with a window of at most %v", window.Short)
	}
	return ""
}

// noteExpected explains the missing hosts that have no name.
func (f *Fleet) noteExpected(totals []sums.Total, length window.Length, expected int) {
	// The first origin is the one that the hosts are expected of.
	if i := slices.IndexFunc(totals, func(t sums.Total) bool { return t.Window == length }); i >= 0 && totals[i].Hosts < expected {
		f.note("%d hosts are expected, and %d are up to date.", expected, totals[i].Hosts)
	}
}

// NoSuchTag returns an error that lists the fleets' tags, unless one of them is
// that which was asked for. Hosts have a table of their own, so "host" is always there,
// and so do other counters, with their tags.
func NoSuchTag(fleets []Fleet, by string) error {
	var tags []string
	for _, f := range fleets {
		if slices.ContainsFunc(f.Counters, func(c Counter) bool { return c.Tags[by] != "" }) {
			return nil
		}
		for _, t := range f.Traffic {
			tags = append(tags, t.Tags...)
		}
	}
	switch slices.Sort(tags); {
	case by == "" || len(fleets) == 0 || choose(append(tags, "host"), by) != "":
		return nil
	case len(tags) == 0:
		return fmt.Errorf("--by %s: no request has any tag: the agents' --tags say which they get", by)
	}
	return fmt.Errorf("--by %s: no request has that tag, only %s", by, strings.Join(slices.Compact(tags), ", "))
}
