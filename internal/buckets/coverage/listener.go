package coverage

import (
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/record"
)

// listeners is the evidence on the StatsD and feed writers that list a subject's counter.
type listeners struct {
	// takeAnyName is set if one of them counts whatever name it is sent. So this one is sent to such writers.
	takeAnyName bool
	// tagsDiffer is set if they do not all keep the same tags.
	tagsDiffer bool
}

func (st *standing) listenersOf(s *subject) listeners {
	var all listeners
	var first record.Topic
	for _, w := range st.present {
		if w.Head.Source == "" || !s.concerns(&w.Head) {
			continue
		}
		all.takeAnyName = all.takeAnyName || w.Head.Ability(record.AnyName) != nil
		kept := keptTags(&w.Head)
		if first == (record.Topic{}) {
			first = kept
		}
		all.tagsDiffer = all.tagsDiffer || kept != first
	}
	return all
}

// keptTags returns the zero topic for a writer that is no listener.
func keptTags(h *record.Head) record.Topic {
	for _, a := range h.Abilities {
		if a.IsKeptTags() {
			return a.Topic
		}
	}
	return record.Topic{}
}

// mayHaveBeenSent is for a writer that does not list the counter. It would list it if it
// had counted any, so it is missing only if it may have lost some.
func (w writerFor) mayHaveBeenSent() bool {
	return w.listeners.takeAnyName && w.Head.Ability(record.AnyName) != nil
}

// unlistedRules are in the place of figureRules for such a writer.
var unlistedRules = []rule[writerFor]{
	{name: "had no room for more names", reason: Lost, broken: writerFor.hadNoRoom},
}

func (w writerFor) hadNoRoom() bool { return w.lacks(record.AnyName) }

// keepsOtherTags reports whether a listener may have counted some of a tagged series under another.
func (w writerFor) keepsOtherTags() bool {
	if w.Head.Source == "" || !w.subject.tagged() {
		return false
	}
	kept := keptTags(&w.Head).KeptNames()
	isDropped := func(name string) bool { return !slices.Contains(kept, name) }
	if w.subject.someTags != "" {
		return slices.ContainsFunc(strings.Split(w.subject.someTags, "\t"), isDropped)
	}
	return w.listeners.tagsDiffer || slices.ContainsFunc(w.subject.split.Tags(), isDropped)
}
