package coverage

import (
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
