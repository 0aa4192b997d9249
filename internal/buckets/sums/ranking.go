package sums

import (
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
)

// requestsCounter is the one whose values are told apart, and of which errors are a part.
const requestsCounter, errorsCounter = "requests", "errors"

// canFilterSummary reports whether top items or a distinct count can be narrowed as the filter asks.
// Items can be chosen by their own names, and the ranking of errors is that of the status 5xx.
func (t *Tally) canFilterSummary(topic record.Topic) bool {
	f := &t.filter
	if topic.Kind == record.Distinct {
		return len(f.tags) == 0 && !f.byStatus
	}
	if f.byStatus && !f.allowsOnlyErrors() {
		return false
	}
	return containsAll(rankedNames(topic), f.tags)
}

// rankedNames returns the name of a topic's items, or the names of their two halves.
func rankedNames(topic record.Topic) []string {
	first, second, isPair := summary.PairNames(topic.Detail)
	if isPair && topic.Kind == record.Pairs {
		return []string{first, second}
	}
	return []string{topic.Detail}
}

// halvesOf returns an item's value for each of one or two names.
func halvesOf(item string, names int) [2]string {
	if names == 1 {
		return [2]string{item}
	}
	first, second := summary.SplitPair(item)
	return [2]string{first, second}
}

// omitSummary notes that a topic cannot be filtered, unless some pair stands in for it.
func (t *Tally) omitSummary(topic record.Topic) {
	standsIn := func(pair record.Topic) bool {
		return t.canFilterSummary(pair) && slices.Contains(rankedNames(pair), topic.Detail)
	}
	hasStandIn := topic.Kind == record.Top && slices.Contains(t.query.Kinds, record.Pairs) &&
		slices.ContainsFunc(activeTopics(t.everyone.heard, record.Pairs), standsIn)
	if !hasStandIn {
		t.omit(Omission{Kind: topic.Kind, Subject: topic.Detail, Cause: CannotFilter, Names: t.filter.seriesNames()})
	}
}

// addSummaries adds the top items and distinct counts to an answer.
func (t *Tally) addSummaries(a *Answer, r results) {
	for _, s := range t.stretches {
		if s == nil || !isMergedAfresh(s.Kind) {
			continue
		}
		for _, topic := range activeTopics(t.everyone.heard, s.Kind) {
			switch {
			case !t.canFilterSummary(topic):
				t.omitSummary(topic)
			case s.Kind != record.Distinct:
				a.Tops = append(a.Tops, t.tops(r, *s, topic)...)
			case t.filter.allowsCounter(requestsCounter):
				a.Distincts = append(a.Distincts, r.distinct(*s, topic, t.mergedDistinct(topic)))
			}
		}
	}
}

// noteRankedRoutes adds the routes among the top items to those that were seen, if the filter has any.
func (t *Tally) noteRankedRoutes() {
	if !slices.Contains(t.filter.tags, series.Route) {
		return
	}
	for _, a := range t.adders {
		for topic, merged := range a.summaries {
			names := rankedNames(topic)
			half := slices.Index(names, series.Route)
			top, isTop := merged.(*summary.Top)
			if !isTop || half < 0 {
				continue
			}
			top.Select(func(item string) (string, bool) {
				t.routes[halvesOf(item, len(names))[half]] = true
				return item, false
			})
		}
	}
}

func (t *Tally) mergedDistinct(topic record.Topic) *summary.Distinct {
	merged := new(summary.Distinct)
	for _, a := range t.adders {
		if part, ok := a.summaries[topic].(*summary.Distinct); ok {
			merged.Absorb(part)
		}
	}
	return merged
}

func (t *Tally) tops(r results, s coverage.Stretch, topic record.Topic) []Top {
	by, choose := t.narrowing(topic)
	merged := new(summary.Top)
	for _, a := range t.adders {
		if part, ok := a.summaries[topic].(*summary.Top); ok {
			merged.Absorb(part.Select(choose))
		}
	}
	var tops []Top
	for _, top := range r.tops(s, topic, merged) {
		top.By = by
		if t.allowsRanking(top.Counter) {
			tops = append(tops, top)
		}
	}
	return tops
}

func (t *Tally) allowsRanking(name string) bool {
	if name == errorsCounter {
		return t.filter.allowsCounter(requestsCounter)
	}
	return !t.filter.byStatus && t.filter.allowsCounter(name)
}

// narrowing returns how to choose the items that pass the filter, and what they then are. Pairs
// of which the filter leaves one value for one half are named by the other half alone.
func (t *Tally) narrowing(topic record.Topic) (by string, choose func(item string) (string, bool)) {
	names := rankedNames(topic)
	where := t.filter.where.Only(t.filter.tags...)
	if len(names) == 1 {
		return topic.Detail, func(item string) (string, bool) { return item, where.Allows(topic.Detail, item) }
	}
	for i, c := range where {
		if c.Name == names[0] {
			where[i].Value = summary.PairFirst(c.Value)
		}
	}
	_, oneFirst := t.filter.onlyValue(names[0])
	_, oneSecond := t.filter.onlyValue(names[1])
	by = topic.Detail
	rename := func(item, _, _ string) string { return item }
	switch {
	case oneFirst:
		by = names[1]
		rename = func(_, _, second string) string { return second }
	case oneSecond:
		by = names[0]
		rename = func(_, first, _ string) string { return first }
	}
	return by, func(item string) (string, bool) {
		first, second := summary.SplitPair(item)
		return rename(item, first, second), where.Allows(names[0], first) && where.Allows(names[1], second)
	}
}
