package history

import (
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

// The classes of the columns in a page of [record.Folds]. Each time that a group of series has
// some folded, its Hit column gains 1, and so does the Spared column of each of them that has
// kept its name. A series is whole where the two are equal.
const (
	Hit series.Class = iota
	Spared

	// latencyClasses is added to both for the series of latency.
	latencyClasses = 2
)

// FoldClass returns Hit or Spared for the series of a kind.
func FoldClass(kind record.Kind, class series.Class) series.Class {
	if kind == record.Latency {
		return latencyClasses + class
	}
	return class
}

// addition is a count or a summary for a series that has no name of its own, until it
// is known whether that series gets one.
type addition struct {
	key            series.Key
	second, events int64

	// For a count.
	class series.Class
	n     int64
	// For a summary.
	summary string
}

// foldGroup is one of the groups that a counter's series are hashed into.
type foldGroup struct {
	counter string
	number  int
}

func groupOf(key series.Key) foldGroup { return foldGroup{counter: key.Counter(), number: key.Group()} }

// fold is a second in which some series of a group was folded.
type fold struct {
	group  foldGroup
	second int64
}

// holdBack keeps an addition to a series that has no name, since it may be about to win one.
func (h *History) holdBack(named *namedSeries, a addition) {
	named.heldBack = append(named.heldBack, a)
	if len(named.heldBack) >= max(maxCandidates, named.count()) {
		h.placeHeldBack(named)
		h.added(maxCandidates)
	}
}

// placeHeldBack gives names to the series that have earned one, and then adds all that was
// held back: to its own series if that now has a name, and otherwise to the folded one.
func (h *History) placeHeldBack(named *namedSeries) {
	if len(named.heldBack) == 0 {
		return
	}
	named.promoteHeaviest(int64(h.windows.Longest()) + secondsPerHalving)

	folds := map[fold]bool{}
	for _, a := range named.heldBack {
		target := named.table.Values[a.key]
		if target == nil {
			target = named.name(a.key.Folded())
			target.see(a.second, a.events)
			folds[fold{group: groupOf(a.key), second: a.second}] = true
			h.Folded++
		}
		if named.kind.Summarized() {
			h.summarize(named.kind, target.key, a.second, []byte(a.summary))
		} else {
			h.count(named.kind, &Series{Key: target.key}, a.class, a.second, a.n)
		}
	}
	named.heldBack = nil
	h.recordFolds(named, folds)
	named.forgetLightCandidates()
}

// recordFolds adds to the pages of [record.Folds], by which a reader tells which series are whole.
func (h *History) recordFolds(named *namedSeries, folds map[fold]bool) {
	type columns struct {
		group  Series
		spared []*Series
	}
	groups := map[foldGroup]*columns{}
	for f := range folds {
		if groups[f.group] == nil {
			groups[f.group] = &columns{group: Series{Key: series.Key(f.group.counter).GroupKey(f.group.number)}}
		}
	}
	for key := range named.table.Values {
		if c := groups[groupOf(key)]; c != nil && !key.IsFolded() {
			c.spared = append(c.spared, &Series{Key: key})
		}
	}
	for f := range folds {
		c := groups[f.group]
		h.count(record.Folds, &c.group, FoldClass(named.kind, Hit), f.second, 1)
		for _, s := range c.spared {
			h.count(record.Folds, s, FoldClass(named.kind, Spared), f.second, 1)
		}
	}
}
