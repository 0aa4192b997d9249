package show

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

// telling are the tags that most often say where an incident is, the best first.
var telling = []string{series.Route, "backend", "vhost"}

// origin is the logs or the Go services, during one look.
type origin struct {
	*Viewer
	sums.Fleet
	end    int64
	report *sums.Report // of all origins and windows
	kept   map[keptKey]bool
}

type keptKey struct {
	kind   record.Kind
	length window.Length
}

// keeps reports whether any writer has buckets of a kind for all of a window.
func (o *origin) keeps(kind record.Kind, length window.Length) bool {
	kept, known := o.kept[keptKey{kind, length}]
	if !known {
		span := kind.Span(length, o.end)
		present := slices.DeleteFunc(slices.Clone(o.Writers), func(w *sums.Writer) bool { return w.Head.Version == 0 || !w.Present(span) })
		kept = kind.Serves(length) && (len(present) == 0 || slices.ContainsFunc(present, func(w *sums.Writer) bool {
			return w.Head.Kept(kind, kind.Width(length)) <= max(span.From, w.Head.Began)
		}))
		o.kept[keptKey{kind, length}] = kept
	}
	return kept
}

// counts reports whether any writer counts a kind of summary.
func (o *origin) counts(kind record.Kind) bool {
	return slices.ContainsFunc(o.Writers, func(w *sums.Writer) bool {
		return slices.ContainsFunc(w.Head.Abilities, func(a record.Ability) bool { return a.Kind == kind && a.Active })
	})
}

// within returns the part of a report that is about the origin and the window, and that means something.
func (o *origin) within(r sums.Report) (part sums.Report) {
	part.Append(r)
	part.Absences = nil
	part.Keep(func(kind record.Kind, s sums.Scope) bool {
		return s.Origin == o.Origin && s.Window == o.Window && o.keeps(kind, o.Window)
	})
	return part
}

// describe adds the origin's traffic, timers, missing hosts and notes to a fleet.
func (o *origin) describe(f *Fleet, writers []fleetcache.Status) {
	r, absences := o.within(*o.report), o.absences()
	t := Traffic{Origin: o.Origin.String(), Total: total(&r), Tags: o.tags(), Tops: []Top{}}
	t.By = choose(t.Tags, o.By)
	t.Rows, t.Hosts = split(&r, t.By), o.hosts(writers, t.By, absences)
	slices.SortFunc(t.Rows, o.Order.compareRows)
	slices.SortFunc(t.Hosts, o.Order.compareHosts)
	for _, top := range r.Tops {
		items := make([]Item, len(top.Items))
		for i, item := range top.Items {
			items[i] = Item(item)
		}
		t.Tops = append(t.Tops, Top{By: top.By, Counter: top.Counter, Time: time.Unix(top.End, 0), Items: items, Missing: top.Missing})
	}
	for _, l := range r.Latencies {
		if name := l.Series.Counter(); name != requestsCounter {
			f.Timers = append(f.Timers, Timer{Name: name, Tags: maps.Collect(l.Series.Tags), Latency: *newLatency(l.Histogram, l.Coverage)})
		}
	}
	f.Traffic, f.Missing = append(f.Traffic, t), append(f.Missing, absences...)
	o.addNotes(f, &t)
}

// tags returns the names of those that requests have in any window.
func (o *origin) tags() []string {
	names := map[string]bool{}
	add := func(s sums.Scope, key series.Key) {
		for name := range key.Tags {
			if s.Origin == o.Origin && key.Counter() == requestsCounter {
				names[name] = true
			}
		}
	}
	for _, t := range o.report.Totals {
		add(t.Scope, t.Series)
	}
	for _, l := range o.report.Latencies {
		add(l.Scope, l.Series)
	}
	return append([]string{}, slices.Sorted(maps.Keys(names))...)
}

// choose returns the tag to split by, or "" if there is none or the wanted one is not there.
func choose(tags []string, wanted string) string {
	candidates := []string{wanted}
	if wanted == "" {
		candidates = slices.Concat(telling, tags)
	}
	for _, name := range candidates {
		if slices.Contains(tags, name) {
			return name
		}
		if i := slices.IndexFunc(tags, func(tag string) bool { return strings.EqualFold(tag, name) }); i >= 0 {
			return tags[i]
		}
	}
	return ""
}

// absences returns each missing host and reason once, with its windows. It leaves
// out the hosts that only lack what no host keeps, which a note explains.
func (o *origin) absences() (list []Absence) {
	places := map[[2]string]int{}
	for _, a := range o.report.Absences {
		if a.Origin != o.Origin || a.Reason == sums.Unsupported && len(o.unkept(a.Window)) > 0 && !o.singledOut(a) {
			continue
		}
		key := [2]string{a.Host, string(a.Reason)}
		if _, known := places[key]; !known {
			places[key] = len(list)
			list = append(list, Absence{Host: a.Host, Origin: a.Origin.String(), Reason: string(a.Reason)})
		}
		found := &list[places[key]]
		found.LagSeconds, found.Windows = max(found.LagSeconds, a.Lag), append(found.Windows, a.Window.String())
	}
	return list
}

// singledOut reports whether a host is also missing, for the same reason, from a window that others keep.
func (o *origin) singledOut(a sums.Absence) bool {
	return slices.ContainsFunc(o.report.Absences, func(b sums.Absence) bool {
		return b.Host == a.Host && b.Origin == a.Origin && b.Reason == a.Reason && len(o.unkept(b.Window)) == 0
	})
}

// unkept returns the kinds that are counted, and that no writer has for a window that could have them.
func (o *origin) unkept(length window.Length) []record.Kind {
	return slices.DeleteFunc([]record.Kind{record.Counts, record.Latency, record.Top}, func(kind record.Kind) bool {
		return !kind.Serves(length) || o.keeps(kind, length) || kind != record.Counts && !o.counts(kind)
	})
}
