package sums

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Ranks is how many items a [Top] lists at most.
const Ranks = 10

// Scope is what every point is about.
type Scope struct {
	Prefix string
	Origin record.Origin
	Window window.Length
	coverage.Coverage
}

// Total is a series' sum over one window.
type Total struct {
	Scope
	// Series has no tags on a counter's grand total.
	Series  series.Key
	Web     bool
	ByClass [series.Classes]int64
}

// Sum returns the total of all classes.
func (t *Total) Sum() int64 { return ByClass(t.ByClass).Sum() }

// Latency is the durations of a series in one window.
type Latency struct {
	Scope
	// Series has no tags on a counter's grand total.
	Series series.Key
	// Histogram has the thresholds that any writer in the window has for the counter, in order.
	*summary.Histogram
}

// Top is the heaviest items in one window.
type Top struct {
	Scope
	// Kind is Top or Pairs.
	Kind record.Kind
	// Counter is one of [summary.TopCounters], and By says what the items are.
	Counter, By string
	Items       []summary.Ranked
}

// Distinct is the number of different values in one window.
type Distinct struct {
	Scope
	// By says what the values are.
	By    string
	Count int64
}

// Absence is a host that is missing from something in a window, or that went
// silent before it and is still awaited. Only End is set in its Coverage.
type Absence struct {
	Scope
	Host   string
	Reason coverage.Reason
	// Lag is how many seconds its counts are behind the present.
	Lag int64
}

// results turns sums into results, with the verdicts on one fleet.
type results struct {
	fleet    coverage.Fleet
	verdicts *coverage.Verdicts
}

func newResults(fleet coverage.Fleet) results {
	return results{fleet: fleet, verdicts: fleet.Verdicts()}
}

func (r results) scope(length window.Length, c coverage.Coverage) Scope {
	return Scope{Prefix: r.fleet.Prefix, Origin: r.fleet.Origin, Window: length, Coverage: c}
}

// tops returns a list for each counter that has any items.
func (r results) tops(s coverage.Stretch, topic record.Topic, merged *summary.Top) []Top {
	var tops []Top
	for c, name := range summary.TopCounters {
		items := merged.Heaviest(c, Ranks)
		if len(items) == 0 {
			continue
		}
		verdict := r.verdicts.Of(coverage.Figure{Stretch: s, Series: series.Key(name), Topic: topic})
		scope := r.scope(s.Length(), verdict)
		tops = append(tops, Top{Scope: scope, Kind: s.Kind, Counter: name, By: topic.Detail, Items: items})
	}
	return tops
}

func (r results) distinct(s coverage.Stretch, topic record.Topic, merged *summary.Distinct) Distinct {
	verdict := r.verdicts.Of(coverage.Figure{Stretch: s, Topic: topic, Damaged: merged.Damaged()})
	return Distinct{Scope: r.scope(s.Length(), verdict), By: topic.Detail, Count: merged.Count()}
}

// setThresholds leaves a histogram with the thresholds of a counter in a stretch, in order.
// One that there was no room to count is left out, not given as 0.
func (r results) setThresholds(h *summary.Histogram, s coverage.Stretch, name string) {
	counted := h.Within
	h.Within = []summary.Within{}
	for _, topic := range r.verdicts.Thresholds(s, name) {
		nanos, _ := topic.Threshold()
		threshold := time.Duration(nanos)
		i := slices.IndexFunc(counted, func(w summary.Within) bool { return w.Threshold == threshold })
		if i >= 0 {
			h.Within = append(h.Within, counted[i])
		} else if h.Count() == 0 {
			h.Within = append(h.Within, summary.Within{Threshold: threshold})
		}
	}
	slices.SortFunc(h.Within, func(a, b summary.Within) int { return cmp.Compare(a.Threshold, b.Threshold) })
}

// absences returns the hosts that were missing from any result so far, in windows that end at a second.
func (r results) absences(end int64) []Absence {
	var list []Absence
	for _, a := range r.verdicts.Absences() {
		scope := r.scope(a.Window, coverage.Coverage{End: a.Window.Ending(end).To})
		list = append(list, Absence{Scope: scope, Host: a.Host, Reason: a.Reason, Lag: a.Lag})
	}
	return list
}

// countersOf returns those that some writers name, in order.
func countersOf(writers []*coverage.Writer) []record.Counter {
	web := map[string]bool{}
	var previous []record.Counter // most writers have the same
	for _, w := range writers {
		if slices.Equal(w.Head.Counters, previous) {
			continue
		}
		previous = w.Head.Counters
		for _, c := range previous {
			web[c.Name] = web[c.Name] || c.Web
		}
	}
	var counters []record.Counter
	for _, name := range slices.Sorted(maps.Keys(web)) {
		counters = append(counters, record.Counter{Name: name, Web: web[name]})
	}
	return counters[:min(len(counters), series.MaxCounters)]
}

// activeTopics returns the topics of a kind that some of the writers have counted, in order.
func activeTopics(writers []*coverage.Writer, kind record.Kind) []record.Topic {
	topics := map[record.Topic]bool{}
	for _, w := range writers {
		for _, a := range w.Head.Abilities {
			if a.Kind == kind && a.Active {
				topics[a.Topic] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(topics), func(a, b record.Topic) int {
		return cmp.Or(cmp.Compare(a.Counter, b.Counter), cmp.Compare(a.Detail, b.Detail))
	})
}

// timersOf returns the counters that some of the writers have timed, in order.
func timersOf(writers []*coverage.Writer) []string {
	var names []string
	for _, topic := range activeTopics(writers, record.Latency) {
		if topic.Detail == "" {
			names = append(names, topic.Counter)
		}
	}
	return names
}
