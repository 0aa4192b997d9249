package sums

import (
	"cmp"
	"maps"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Query asks about the writers of one origin in one window.
type Query struct {
	// Origin is Log or App. They are never added up, since both may have seen the same request.
	Origin record.Origin
	// End is the second at which the window ends. A figure that is kept in wider
	// buckets ends at the last whole one before that, and its coverage says when.
	End    int64
	Window window.Length
	// Kinds are what is wanted, of Counts, Latency, Top, Pairs and Distinct. Only their pages are read.
	Kinds []record.Kind

	// Where may name host, origin, counter, status, a label, a tag or something that is ranked.
	Where question.Filter
	// Names tells the fleet's labels from its tags.
	Names Names
	// ExpectedHosts does not apply under a filter or grouping by host or label.
	ExpectedHosts int

	// Groupings each give a [Breakdown].
	Groupings []Grouping
	// EachSeries asks for the answer's Totals and Latencies. Queries of one origin that
	// are answered together list the same series, so that their windows can stand side by side.
	EachSeries bool
	// Steps asks for each counter's total in so many parts of the window, or in one for each bucket if those are fewer.
	Steps int
}

// ByWriter is a name to group by, whose values are the writers' ids. No tag or label can have it.
const ByWriter = "_writer"

// Grouping splits some counters by the values of some names.
type Grouping struct {
	// By may name host, origin, status, a label, a tag or [ByWriter].
	By       []string
	Counters []string
	// CountsOnly leaves out latency, which takes much more memory for each row.
	CountsOnly bool
	// FailingOnly leaves out latency, and every count but those of the class 5xx.
	FailingOnly bool
}

// Answer shares no memory with the reader that gave it.
type Answer struct {
	Origin record.Origin
	// Writers is how many pass the filter. With none, there are no figures.
	Writers int
	// Earliest is the first End for which any writer keeps the counts of such a window.
	// It is later than the present if the window is longer than any keeps.
	Earliest int64

	// Counters has each counter and timer that passes the filter, by name.
	Counters []Counter
	// Breakdowns has one for each of the query's groupings.
	Breakdowns []Breakdown
	// Totals and Latencies are as in a [Report].
	Totals    []Total
	Latencies []Latency
	// Tops has pairs too. Under a filter on one half of a pair, they are by the other half.
	Tops      []Top
	Distincts []Distinct

	// Absences are the hosts that pass the filter and are missing from some figure, or are still awaited.
	Absences []Absence
	// Omissions are what the writers count and was asked for, and is not in the answer.
	Omissions []Omission
}

// Counter returns the one of a name, which has no figures if the answer lacks it.
func (a Answer) Counter(name string) Counter {
	i, found := slices.BinarySearchFunc(a.Counters, name, func(c Counter, name string) int {
		return cmp.Compare(c.Name, name)
	})
	if found {
		return a.Counters[i]
	}
	return Counter{Name: name}
}

// Counter is a counter or a timer, or both, as requests are.
type Counter struct {
	Name string
	// Web is set if its counts have status classes.
	Web bool
	Figures
	// The steps are in order of time. Those of latency may be wider, and end earlier.
	CountSteps  []Count
	TimingSteps []Timing
}

// Figures is what is known of one counter. A part that is not known is nil.
type Figures struct {
	Count  *Count
	Timing *Timing
}

// Count is a sum over the seconds from From up to End.
type Count struct {
	From int64
	coverage.Coverage
	ByClass ByClass
}

// Timing is the durations in the seconds from From up to End.
type Timing struct {
	From int64
	coverage.Coverage
	// Histogram has the thresholds that any of its writers has, in order.
	Histogram *summary.Histogram
}

// Breakdown is the answer to a grouping.
type Breakdown struct {
	By []string
	// Rows are in order of their values. Each host and label has one even if it is
	// idle, but a value of a tag or of status only if something was counted under it.
	Rows []Row
}

// Row is what was counted under one value of each name.
type Row struct {
	// Values go with the breakdown's By. A series that lacks a tag has "" for it, one that
	// was folded has "other", and a host that lacks a label has "unknown".
	Values []string
	// Figures are by counter.
	Figures map[string]Figures
}

// Omission is something that is left out of an answer, because no number would be the one asked for.
type Omission struct {
	Kind record.Kind
	// Subject is the counter, or what is ranked or counted as distinct. It is empty for all of the kind.
	Subject string
	Cause   Cause
	// Names are those that the cause is about.
	Names []string
}

// Cause is why something is omitted.
type Cause int

const (
	// NotKept means that no writer keeps the kind for all of the window.
	NotKept Cause = iota + 1
	// NotWholeBuckets means that the kind is kept, but only in buckets of which the window is no multiple.
	NotWholeBuckets
	// CannotFilter means that the subject is not stored by Names, which the filter has.
	CannotFilter
	// CannotGroup means that the subject is not stored by Names, which a grouping and the
	// filter have between them. It is left out of that breakdown only.
	CannotGroup
	// TooManyRows means that a grouping by Names has reached [MaxRows] or [MaxTimedRows].
	// Its rows are right, but further ones are under "other", however large.
	TooManyRows
)

// The limits on the rows that tags give a breakdown, without latency and with it.
const (
	MaxRows      = 250_000
	MaxTimedRows = 20_000
)

// Names are what a fleet can be asked about, beside host, origin, counter and status. Each list is in order.
type Names struct {
	Labels []string
	// Tags has the names of each counter's tags, in counts or latency. A counter with none is there too.
	Tags map[record.Origin]map[string][]string
	// Ranked are the things that have top items, alone or as half of a pair.
	Ranked []string
	// Distinct are the things whose different values are counted.
	Distinct []string
}

// AllTags returns the names of the tags of any counter.
func (n Names) AllTags() []string {
	var all []string
	for _, counters := range n.Tags {
		for tags := range maps.Values(counters) {
			all = append(all, tags...)
		}
	}
	return sortedSet(all)
}

// All returns every name that a filter may have.
func (n Names) All() []string {
	builtIn := []string{question.Host, question.Origin, question.Counter, question.Status}
	return sortedSet(slices.Concat(builtIn, n.Labels, n.AllTags(), n.Ranked, n.Distinct))
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
