package coverage

import (
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Period is the evidence on one billing period of one writer.
type Period struct {
	Head *record.Head
	Span window.Range
	// Counted is the seconds in which the writer has counted lines into periods of this length.
	Counted window.Range
	// Lost are the seconds in which it may have lost lines.
	Lost window.Ranges
	// Reopened is set if a part of the period has been emitted, as the host retired, and the host has since returned.
	Reopened bool
}

// Of returns the coverage of one series' total in the period.
func (p *Period) Of(key series.Key) Coverage {
	counted := window.Range{From: p.Span.From, To: min(p.Span.To, p.Counted.To)}
	c := Coverage{End: p.Span.To, Seconds: counted.After(p.Counted.From)}
	if firstBroken(periodRules, periodFor{period: p, key: key}) != nil {
		return c.missingAtLeast(1)
	}
	return c
}

// periodRules say when a period's total is not one to bill by. That it was counted only in part shows in Seconds.
var periodRules = []rule[periodFor]{
	{name: "lost lines in the period", reason: Lost, broken: periodFor.lostLines},
	{name: "some lines had no size", reason: Unsupported, broken: periodFor.lacksSizes},
	{name: "the tags changed in the period", reason: Unsupported, broken: periodFor.changedTags},
	{name: "the routes changed in the period", reason: Unsupported, broken: periodFor.changedRoutes},
	{name: "other may hold a series that was emitted by name", broken: periodFor.foldedAfterEmitting},
}

// periodFor is one series in a period.
type periodFor struct {
	period *Period
	key    series.Key
}

func (p periodFor) lacks(t record.Topic) bool { return p.period.Head.Lacks(t, p.period.Span.From) }

func (p periodFor) lostLines() bool { return p.period.Lost.Overlaps(p.period.Span) }

func (p periodFor) lacksSizes() bool {
	return p.key.Counter() == record.Sizes.Counter && p.lacks(record.Sizes)
}

func (p periodFor) changedTags() bool {
	return p.key.Tagged() && p.lacks(record.Topic{Kind: record.Counts}.ByTags(p.key))
}

func (p periodFor) changedRoutes() bool {
	isNewRouting := func(a record.Ability) bool { return a.IsRouting() && a.Since > p.period.Span.From }
	return p.key.Has(series.Route) && slices.ContainsFunc(p.period.Head.Abilities, isNewRouting)
}

// foldedAfterEmitting is about a series that would be billed twice, since its earlier point stays in the database.
func (p periodFor) foldedAfterEmitting() bool {
	return p.period.Reopened && p.key.Tagged() && p.key.IsFolded()
}
