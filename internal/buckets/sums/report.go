package sums

import (
	"cmp"
	"maps"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Fleet is the writers of one origin, whose pages a table has.
type Fleet struct {
	Prefix  string
	Origin  record.Origin
	Writers []*Writer
	// Now is the present second, and Unsure the last at which a writer may have been overlooked.
	Now, Unsure   int64
	ExpectedHosts int
}

// Alone returns the fleet that has only one writer, all of whose pages are at hand.
func Alone(prefix string, head *record.Head, now int64) Fleet {
	return Fleet{Prefix: prefix, Origin: head.Origin, Writers: []*Writer{{Head: *head, Heard: now}}, Now: now, Unsure: -record.Never}
}

// Report is all that can be said of a fleet at one moment.
type Report struct {
	// Totals and Latencies have, for each counter in turn, its grand totals and then
	// those of its tagged series, each for the shortest window first.
	Totals    []Total
	Latencies []Latency
	Tops      []Top
	// Absences are by window, and then by host.
	Absences []Absence
}

// Append adds another report to this one.
func (r *Report) Append(o Report) {
	r.Totals, r.Latencies = append(r.Totals, o.Totals...), append(r.Latencies, o.Latencies...)
	r.Tops, r.Absences = append(r.Tops, o.Tops...), append(r.Absences, o.Absences...)
}

// Keep drops the totals, latencies and tops that are not wanted. Absences are of no kind, and stay.
func (r *Report) Keep(wanted func(record.Kind, Scope) bool) {
	r.Totals = slices.DeleteFunc(r.Totals, func(t Total) bool { return !wanted(record.Counts, t.Scope) })
	r.Latencies = slices.DeleteFunc(r.Latencies, func(l Latency) bool { return !wanted(record.Latency, l.Scope) })
	r.Tops = slices.DeleteFunc(r.Tops, func(t Top) bool { return !wanted(record.Top, t.Scope) })
}

// Scope is what every point is about.
type Scope struct {
	Prefix string
	Origin record.Origin
	Window window.Length
	Coverage
}

// Absence is a host that is missing from something in a window, or that went
// silent before it and is still awaited. Only End is set in its Coverage.
type Absence struct {
	Scope
	Host   string
	Reason Reason
	// Lag is how many seconds its counts are behind the present.
	Lag int64
}

// Report returns what the table has as of the last Move.
func (t *Table) Report(f Fleet) (r Report) {
	if len(f.Writers) == 0 {
		return r
	}
	j := &judge{Table: t, Fleet: f, views: map[viewKey]*view{}, verdicts: map[question]int{}, absent: map[Absence]int64{}}
	r.Totals, r.Latencies, r.Tops = j.totals(), j.latencies(), j.tops()
	for _, length := range t.lengths {
		span := length.Ending(t.end)
		for _, w := range f.Writers {
			if w.Present(span) || w.Awaited() {
				j.note(length, w, w.Fault(record.Counts, length, t.end))
			}
		}
	}
	for a, lag := range j.absent {
		a.Lag = lag
		r.Absences = append(r.Absences, a)
	}
	slices.SortFunc(r.Absences, func(a, b Absence) int {
		return cmp.Or(cmp.Compare(a.Window, b.Window), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Reason, b.Reason))
	})
	return r
}

// judge works out the coverage of each point in a report.
type judge struct {
	*Table
	Fleet
	views    map[viewKey]*view
	verdicts map[question]int
	absent   map[Absence]int64 // to the lag
}

type viewKey struct {
	kind   record.Kind
	length window.Length
}

// view is how the writers stand in one window of one kind.
type view struct {
	span window.Range
	// Coverage has every writer that is present, and least the missing that no writer accounts for.
	Coverage
	least   int
	present []*Writer
	faults  []Reason
}

// has reports whether a writer that is present counts a topic.
func (v *view) has(t record.Topic) bool {
	return slices.ContainsFunc(v.present, func(w *Writer) bool { return w.Head.Ability(t) != nil })
}

// question is all that the number of missing writers depends on.
type question struct {
	viewKey
	counter        string
	topic          record.Topic
	tagged, routed bool
}

func (j *judge) view(key viewKey) *view {
	if v := j.views[key]; v != nil {
		return v
	}
	v, hosts := &view{span: key.kind.Span(key.length, j.end)}, make(map[string]struct{}, len(j.Writers))
	v.End = v.span.To
	for _, w := range j.Writers {
		if w.Head.Through >= v.span.To && !w.Head.Retired {
			hosts[w.Head.Host] = struct{}{}
		}
		if v.Add(v.span, cmp.Or(w.Head.Began, record.Never), true); w.Present(v.span) {
			v.present, v.faults = append(v.present, w), append(v.faults, w.Fault(key.kind, key.length, j.end))
		}
	}
	if v.Hosts, v.least = len(hosts), j.ExpectedHosts-len(hosts); j.Unsure >= v.span.From {
		v.least = max(v.least, 1)
	}
	j.views[key] = v
	return v
}

// scope returns that of a series. A writer must have the topic, which is the
// zero one if all do, and also any that more gives.
func (j *judge) scope(kind record.Kind, length window.Length, key series.Key, topic record.Topic, more ...record.Topic) Scope {
	q := question{viewKey{kind, length}, key.Counter(), topic, key.Tagged(), key.Has(series.Route) || kind == record.Top && topic.Detail == series.Route}
	v := j.view(q.viewKey)
	// Go services choose their tags in code, series by series.
	if q.tagged && j.Origin == record.Log {
		q.topic = record.Topic{Kind: kind}.ByTags(key)
	}
	missing, known := j.verdicts[q]
	if !known {
		missing = j.missing(q, v, append(slices.Clip(more), topic, q.topic))
		j.verdicts[q] = missing
	}
	s := Scope{j.Prefix, j.Origin, length, v.Coverage}
	s.Missing = max(missing, v.least)
	return s
}

func (j *judge) missing(q question, v *view, topics []record.Topic) (missing int) {
	topics = slices.DeleteFunc(topics, func(t record.Topic) bool { return t == record.Topic{} })
	if q.routed {
		topics = append(topics, j.routings(q, v)...)
	}
	for i, w := range v.present {
		h, reason := &w.Head, v.faults[i]
		if reason == "" && slices.ContainsFunc(topics, func(t record.Topic) bool { return h.Lacks(t, v.span.From) }) {
			reason = Unsupported
		}
		blurred := q.tagged && max(h.BlurredBefore, w.Blurred) > v.span.From
		if (reason != "" || blurred) && j.concerns(h, q) {
			missing++
			j.note(q.length, w, reason)
		}
	}
	return missing
}

// routings returns up to two lists of routes of the writers in a point. No writer has both.
func (j *judge) routings(q question, v *view) (topics []record.Topic) {
	for _, w := range v.present {
		for _, a := range w.Head.Abilities {
			if len(topics) < 2 && a.IsRouting() && !slices.Contains(topics, a.Topic) && j.concerns(&w.Head, q) {
				topics = append(topics, a.Topic)
			}
		}
	}
	return topics
}

// concerns reports whether a writer has, or should have, a part in a point.
func (j *judge) concerns(h *record.Head, q question) bool {
	switch {
	case h.Off&(1<<q.kind) != 0:
		return false
	case j.Origin != record.App || h.Version == 0:
		return true
	case q.kind == record.Latency: // a handler of the first release counted requests, and did not time them
		return h.Ability(record.Topic{Kind: q.kind, Counter: q.counter}) != nil || !h.Annexed && slices.Contains(h.Counters, record.Counter{Name: q.counter, Web: true})
	}
	return slices.ContainsFunc(h.Counters, func(c record.Counter) bool { return c.Name == q.counter })
}

func (j *judge) note(length window.Length, w *Writer, reason Reason) {
	if reason == "" {
		return
	}
	scope := Scope{j.Prefix, j.Origin, length, Coverage{End: length.Ending(j.end).To}}
	a, through := Absence{Scope: scope, Host: cmp.Or(w.Head.Host, series.Unknown), Reason: reason}, w.Head.Through
	if w.Head.Version == 0 {
		through = w.Heard
	}
	j.absent[a] = max(j.absent[a], j.Now-through, 0)
}

// active returns the topics of a kind that some writer has counted, in order.
func (j *judge) active(kind record.Kind) []record.Topic {
	topics, start := map[record.Topic]bool{}, j.lengths[len(j.lengths)-1].Ending(j.end).From
	for _, w := range j.Writers {
		for _, a := range w.Head.Abilities {
			if a.Kind == kind && a.Active && w.Heard >= start {
				topics[a.Topic] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(topics), func(a, b record.Topic) int {
		return cmp.Or(cmp.Compare(a.Counter, b.Counter), cmp.Compare(a.Detail, b.Detail))
	})
}

// folded reports whether some of a series' counts in window w may have gone to another.
func (j *judge) folded(kind record.Kind, w int, s *running) bool {
	from := kind.Span(j.lengths[w], j.end).From
	if max(s.doubtful, j.folds.crowded) > from {
		return true
	}
	if len(j.folds.series.Values) == 0 {
		return false
	}
	if kind == record.Latency {
		w += len(j.lengths)
	}
	total := func(key series.Key, class series.Class) int64 {
		if marks := j.folds.series.Values[key]; marks != nil {
			return j.folds.lanes[w].Total(marks.column + int(history.FoldClass(kind, class)))
		}
		return 0
	}
	return total(s.key.GroupKey(s.key.Group()), history.Hit) != total(s.key, history.Spared)
}
