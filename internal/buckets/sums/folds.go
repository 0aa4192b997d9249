package sums

import (
	"maps"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

// folds is what some writers have folded in a query's window. The zero value is nothing.
type folds struct {
	// totals are those of the columns in their pages of folds.
	totals map[record.Column]int64
	// hit has the counters that had any series folded.
	hit map[kindOfCounter]bool
	// folded has each counter's series whose every tag is "other", which is where folded ones go.
	folded map[kindOfCounter][]series.Key
}

// count adds to a column, if it is about the series of a kind.
func (f *folds) count(kind record.Kind, column record.Column, n int64) {
	isHit := column.Class == history.FoldClass(kind, history.Hit)
	isSpared := column.Class == history.FoldClass(kind, history.Spared)
	if n == 0 || (!isHit && !isSpared) {
		return
	}
	f.prepare()
	f.totals[column] = counter.Plus(f.totals[column], n)
	if isHit {
		f.hit[kindOfCounter{kind: kind, counter: column.Series.Counter()}] = true
	}
}

func (f *folds) noteFolded(of kindOfCounter, into series.Key) {
	f.prepare()
	f.folded[of] = appendNew(f.folded[of], into)
}

func (f *folds) prepare() {
	if f.totals == nil {
		f.totals = map[record.Column]int64{}
		f.hit = map[kindOfCounter]bool{}
		f.folded = map[kindOfCounter][]series.Key{}
	}
}

func (f *folds) absorb(other folds) {
	if other.totals == nil {
		return
	}
	f.prepare()
	for column, n := range other.totals {
		f.totals[column] = counter.Plus(f.totals[column], n)
	}
	maps.Copy(f.hit, other.hit)
	for of, keys := range other.folded {
		for _, key := range keys {
			f.noteFolded(of, key)
		}
	}
}

// folding returns the evidence on one series.
func (f *folds) folding(kind record.Kind, key series.Key) coverage.Folding {
	if len(f.totals) == 0 || key.IsFolded() {
		return coverage.Folding{Series: key}
	}
	return foldingOf(key, kind, func(column record.Column) int64 { return f.totals[column] })
}

// selection returns the evidence on the series of a counter whose tags have certain
// values. valueOf gives a tag's value if they all have the same, and "" if they lack it.
func (f *folds) selection(of kindOfCounter, valueOf func(tag string) (string, bool)) coverage.Selection {
	if !f.hit[of] {
		return coverage.Selection{}
	}
	targets := f.folded[of]
	s := coverage.Selection{Unlisted: len(targets) == 0}
	for _, target := range targets {
		key := series.Key(of.counter)
		isSelected := true
		for tag := range target.Tags {
			value, same := valueOf(tag)
			s.Unlisted = s.Unlisted || !same || value == series.Other
			isSelected = isSelected && value != ""
			key = key.With(tag, value)
		}
		if isSelected {
			s.Series = append(s.Series, f.folding(of.kind, key))
		}
	}
	return s
}
