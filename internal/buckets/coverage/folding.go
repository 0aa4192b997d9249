package coverage

import (
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Folding is the evidence on whether some of a series' counts in a stretch went to the series "other".
//
// A writer cannot list the series that it folds, so it hashes them into groups. For each
// second in which it folds one, it counts a hit for the group, and counts each series
// of that group that it did keep as spared.
type Folding struct {
	Series       series.Key
	Hits, Spared int64
	// Crowded is the end of the last page in which the reader itself had no room for some series.
	Crowded int64
}

// foldingRules are for a tagged series.
var foldingRules = []rule[foldingIn]{
	{name: "a writer may have folded it", broken: foldingIn.notAlwaysSpared},
	{name: "the reader may have folded it", broken: foldingIn.readerCrowded},
}

// foldingIn is the evidence on a series in one span.
type foldingIn struct {
	Folding
	span window.Range
}

func (f foldingIn) notAlwaysSpared() bool { return f.Hits != f.Spared }

func (f foldingIn) readerCrowded() bool { return f.Crowded > f.span.From }

// partlyFolded reports whether the series may have counts both under its own name and under "other".
func (f Folding) partlyFolded(span window.Range) bool {
	return !f.Series.IsFolded() && firstBroken(foldingRules, foldingIn{Folding: f, span: span}) != nil
}

// OfSeries returns the coverage of each of the series that one counter is reported as. One that
// may have been folded in part is missing, and so then is the series that it was folded into.
func (v *Verdicts) OfSeries(s Stretch, all []Folding) []Coverage {
	verdicts := make([]Coverage, len(all))
	anyPartlyFolded := false
	for i, f := range all {
		verdicts[i] = v.Of(Figure{Stretch: s, Series: f.Series})
		if f.partlyFolded(s.Span) {
			verdicts[i] = verdicts[i].missingAtLeast(1)
			anyPartlyFolded = true
		}
	}
	for i, f := range all {
		if anyPartlyFolded && f.Series.Tagged() && f.Series.IsFolded() {
			verdicts[i] = verdicts[i].missingAtLeast(1)
		}
	}
	return verdicts
}

// Selection is the evidence on folding for a figure that adds up some of a counter's tagged series.
type Selection struct {
	// Series are the only ones of the selection that a writer can have folded.
	Series []Folding
	// Unlisted is set if series were folded, and it cannot be said which of them the selection would have.
	Unlisted bool
	// Rest is set if the selection is the series "other", and stands for all that the others lack.
	Rest bool
}

// selectionRules are for a selection that is not the rest.
var selectionRules = []rule[selectionIn]{
	{name: "any folded series may belong to it", broken: selectionIn.unlisted},
	{name: "one of its series may be folded", broken: selectionIn.partlyFolded},
}

// selectionIn is the evidence on a selection in one span.
type selectionIn struct {
	Selection
	span window.Range
}

func (s selectionIn) unlisted() bool { return s.Unlisted }

func (s selectionIn) partlyFolded() bool {
	return slices.ContainsFunc(s.Series, func(f Folding) bool { return f.partlyFolded(s.span) })
}

// OfSelections is [Verdicts.OfSeries] for the rows into which some tags split a figure.
func (v *Verdicts) OfSelections(f Figure, all []Selection) []Coverage {
	verdicts := slices.Repeat([]Coverage{v.Of(f)}, len(all))
	anyPartlyFolded := false
	for i, s := range all {
		if !s.Rest && firstBroken(selectionRules, selectionIn{Selection: s, span: f.Span}) != nil {
			verdicts[i] = verdicts[i].missingAtLeast(1)
			anyPartlyFolded = true
		}
	}
	for i, s := range all {
		if anyPartlyFolded && s.Rest {
			verdicts[i] = verdicts[i].missingAtLeast(1)
		}
	}
	return verdicts
}
