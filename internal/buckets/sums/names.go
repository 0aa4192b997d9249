package sums

import (
	"maps"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/record"
)

// NameFinder collects the [Names] of a fleet from its heads and pages. It is not safe for concurrent use.
type NameFinder struct {
	labels, ranked, distinct map[string]bool
	tags                     map[record.Origin]map[string][]string
	seenColumns              map[originOfColumns]bool
}

type originOfColumns struct {
	origin record.Origin
	list   record.ColumnList
}

// NewNameFinder returns one that has found nothing.
func NewNameFinder() *NameFinder {
	return &NameFinder{
		labels:      map[string]bool{},
		ranked:      map[string]bool{},
		distinct:    map[string]bool{},
		tags:        map[record.Origin]map[string][]string{},
		seenColumns: map[originOfColumns]bool{},
	}
}

// ListsItsTags reports whether a head names the tags of its series. If not, only its pages do.
func ListsItsTags(h *record.Head) bool {
	isAssumed := func(a record.Ability) bool { return a.Assumed }
	return h.Origin == record.Log && !slices.ContainsFunc(h.Abilities, isAssumed)
}

// AddHead takes in the names that a head has.
func (f *NameFinder) AddHead(h *record.Head) {
	for _, label := range h.Labels {
		f.labels[label.Name] = true
	}
	var tags []string
	for _, a := range h.Abilities {
		switch {
		case a.Assumed:
		case a.Kind == record.Distinct:
			f.distinct[a.Detail] = true
		case isMergedAfresh(a.Kind):
			for _, name := range rankedNames(a.Topic) {
				f.ranked[name] = true
			}
		case a.Counter != "":
			f.addTags(h.Origin, a.Counter, nil)
		default:
			tags = append(tags, a.Tags()...)
		}
	}
	for _, c := range h.Counters {
		f.addTags(h.Origin, c.Name, tags)
	}
}

// AddPage takes in the tags of a page of counts or latency.
func (f *NameFinder) AddPage(origin record.Origin, page *record.Page) {
	list := originOfColumns{origin: origin, list: page.ColumnList()}
	if f.seenColumns[list] {
		return
	}
	f.seenColumns[list] = true
	columns, err := page.Columns()
	if err != nil {
		return // whoever adds the page up reports that
	}
	for _, c := range columns {
		for tag := range c.Series.Tags {
			f.addTags(origin, c.Series.Counter(), []string{tag})
		}
	}
}

func (f *NameFinder) addTags(origin record.Origin, name string, tags []string) {
	if f.tags[origin] == nil {
		f.tags[origin] = map[string][]string{}
	}
	known := f.tags[origin][name]
	for _, tag := range tags {
		known = appendNew(known, tag)
	}
	f.tags[origin][name] = known
}

// Names returns what has been found so far.
func (f *NameFinder) Names() Names {
	n := Names{
		Labels:   slices.Sorted(maps.Keys(f.labels)),
		Tags:     map[record.Origin]map[string][]string{},
		Ranked:   slices.Sorted(maps.Keys(f.ranked)),
		Distinct: slices.Sorted(maps.Keys(f.distinct)),
	}
	for origin, counters := range f.tags {
		n.Tags[origin] = map[string][]string{}
		for name, tags := range counters {
			n.Tags[origin][name] = sortedSet(tags)
		}
	}
	return n
}
