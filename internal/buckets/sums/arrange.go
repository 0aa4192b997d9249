package sums

import (
	"cmp"
	"maps"
	"slices"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

// weighted is a series, its size and whatever goes with it.
type weighted[T any] struct {
	Key    series.Key
	Weight int64
	Value  T
}

// line is the series that add up to one point.
type line[T any] struct {
	Key   series.Key
	Parts []T
}

// arrange returns a counter's grand total, and then its tagged series in order of
// key. Past limit, the smallest are folded.
func arrange[T any](name string, all []weighted[T], limit int) []line[T] {
	if len(all) > limit {
		slices.SortFunc(all, func(a, b weighted[T]) int { return cmp.Or(cmp.Compare(b.Weight, a.Weight), cmp.Compare(a.Key, b.Key)) })
	}
	rows, folded := []line[T]{{series.Key(name), make([]T, len(all))}}, map[series.Key][]T{}
	for i, s := range all {
		switch rows[0].Parts[i] = s.Value; {
		case !s.Key.Tagged():
		case len(rows) <= limit && !s.Key.IsFolded():
			rows = append(rows, line[T]{s.Key, rows[0].Parts[i : i+1]})
		default:
			key := s.Key.Folded()
			folded[key] = append(folded[key], s.Value)
		}
	}
	for key := range maps.Keys(folded) {
		rows = append(rows, line[T]{key, folded[key]})
	}
	slices.SortFunc(rows, func(a, b line[T]) int { return cmp.Compare(a.Key, b.Key) })
	return rows
}

// weighed returns, by counter, the series that have anything in any window.
func (b *belt) weighed() map[string][]weighted[*running] {
	all := map[string][]weighted[*running]{}
	for key, s := range b.series.Values {
		runs, weight := []int{s.column}, int64(0)
		if b.kind == record.Latency {
			runs = s.octaves
		}
		for _, column := range runs {
			for i := 0; column != 0 && i < b.run*len(b.lanes); i++ {
				weight = counter.Plus(weight, b.lanes[i/b.run].Total(column+i%b.run))
			}
		}
		if weight > 0 {
			all[key.Counter()] = append(all[key.Counter()], weighted[*running]{key, weight, s})
		}
	}
	return all
}

// scopes returns each row's coverage in each window, by row first.
func (j *judge) scopes(kind record.Kind, rows []line[*running]) []Scope {
	scopes := make([]Scope, len(rows)*len(j.lengths))
	foldings := make([]coverage.Folding, len(rows))
	for w, length := range j.lengths {
		for i, row := range rows {
			foldings[i] = j.folding(kind, w, row)
		}
		for i, verdict := range j.verdicts.OfSeries(coverage.Window(kind, length, j.end), foldings) {
			scopes[i*len(j.lengths)+w] = j.scope(length, verdict)
		}
	}
	return scopes
}
