package fleet

import (
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
)

// Answer is about what passes a [Question]'s filter, in its window. What the stored counts
// cannot filter or split is left out, and Notes says so.
type Answer struct {
	// End is when the window ends. A figure that is kept by the minute has an End of its own.
	End time.Time
	// Totals and Latencies have each counter's grand total, and then one for each of its rows,
	// whose Tags are its values of the names in By. A key has its own tags instead.
	Totals    []Total
	Latencies []Latency
	Tops      []Top
	Distinct  []Distinct
	// Absences are the hosts that are missing from some figure, or have been silent since before the window.
	Absences []Absence
	Notes    []string
	// Checks has each condition of Require, for each origin or counter that it is about.
	Checks []Check
	// Before is nil unless the question has Compare.
	Before *Answer
}

// Holds reports whether the question has requirements, and all of them are known to hold.
func (a Answer) Holds() bool {
	return len(a.Checks) > 0 && !slices.ContainsFunc(a.Checks, func(c Check) bool { return !c.Holds })
}

// Top is the heaviest items of one kind, such as clients, in the logs.
type Top struct {
	// By is what is ranked, and Counter is "requests", "bytes" or "errors".
	By, Counter string
	End         time.Time
	Items       []Item
	Missing     int
}

// Item has a true total between Sum and SumMax.
type Item struct {
	Item        string
	Sum, SumMax int64
}

// Distinct is about how many different values, such as clients, the logs had.
type Distinct struct {
	By      string
	End     time.Time
	Count   int64
	Missing int
}

// Absence is a host that is missing, with a Reason such as "silent".
type Absence struct {
	Host, Origin, Reason string
	// Lag is how far its counts are behind the present.
	Lag time.Duration
}

// Check is what became of a requirement.
type Check struct {
	Condition string
	// Known is false if it cannot be told whether the condition holds, and Holds is then false too.
	Known, Holds bool
	// Text is a line for a person, with the figure's value.
	Text string
}

func newChecks(results []question.Result) []Check {
	checks := make([]Check, len(results))
	for i, result := range results {
		checks[i] = Check{
			Condition: result.Condition,
			Known:     result.Outcome != question.CannotTell,
			Holds:     result.Outcome == question.Holds,
			Text:      result.String(),
		}
	}
	return checks
}

func (a *Answer) note(notes ...string) {
	for _, note := range notes {
		if note != "" && !slices.Contains(a.Notes, note) {
			a.Notes = append(a.Notes, note)
		}
	}
}

// add takes in the answer about one origin.
func (a *Answer) add(scope sums.Scope, answered sums.Answer) {
	for _, counter := range answered.Counters {
		a.addFigures(scope, counter.Name, map[string]string{}, counter.Figures)
		for _, breakdown := range answered.Breakdowns {
			for _, row := range breakdown.Rows {
				a.addFigures(scope, counter.Name, rowTags(breakdown.By, row.Values), row.Figures[counter.Name])
			}
		}
	}
	for _, top := range answered.Tops {
		items := make([]Item, len(top.Items))
		for i, item := range top.Items {
			items[i] = Item(item)
		}
		end := time.Unix(top.End, 0)
		a.Tops = append(a.Tops, Top{By: top.By, Counter: top.Counter, End: end, Items: items, Missing: top.Missing})
	}
	for _, d := range answered.Distincts {
		end := time.Unix(d.End, 0)
		a.Distinct = append(a.Distinct, Distinct{By: d.By, End: end, Count: d.Count, Missing: d.Missing})
	}
	for _, absent := range answered.Absences {
		a.Absences = append(a.Absences, Absence{
			Host:   absent.Host,
			Origin: absent.Origin.String(),
			Reason: string(absent.Reason),
			Lag:    time.Duration(absent.Lag) * time.Second,
		})
	}
}

func (a *Answer) addFigures(scope sums.Scope, counter string, tags map[string]string, figures sums.Figures) {
	if count := figures.Count; count != nil {
		scope.Coverage = count.Coverage
		total := newTotal(sums.Total{Scope: scope, Series: series.Key(counter), ByClass: count.ByClass})
		total.Tags = tags
		a.Totals = append(a.Totals, total)
	}
	if timing := figures.Timing; timing != nil {
		scope.Coverage = timing.Coverage
		latency := newLatency(sums.Latency{Scope: scope, Series: series.Key(counter), Histogram: timing.Histogram})
		latency.Tags = tags
		a.Latencies = append(a.Latencies, latency)
	}
}

// rowTags has "" for a tag that the row's counts lack.
func rowTags(names, values []string) map[string]string {
	tags := make(map[string]string, len(names))
	for i, name := range names {
		tags[name] = values[i]
	}
	return tags
}
