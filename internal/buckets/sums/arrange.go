package sums

import (
	"cmp"
	"maps"
	"slices"

	"github.com/trailcount/trailcount/counter"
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

// scopes returns that of each row in each window, for which more has further topics. A series
// that may have been folded in part is marked, and so then is the series that it was folded into.
func (j *judge) scopes(kind record.Kind, rows []line[*running], topic record.Topic, more [][]record.Topic) []Scope {
	scopes := make([]Scope, 0, len(rows)*len(j.lengths))
	spilled := make([]bool, len(j.lengths))
	for _, row := range rows {
		for w, length := range j.lengths {
			s := j.scope(kind, length, row.Key, topic, more[w]...)
			if !row.Key.IsFolded() && j.folded(kind, w, row.Parts[0]) {
				s.Missing, spilled[w] = max(s.Missing, 1), true
			}
			scopes = append(scopes, s)
		}
	}
	for i := range scopes {
		if key := rows[i/len(j.lengths)].Key; spilled[i%len(j.lengths)] && key.Tagged() && key.IsFolded() {
			scopes[i].Missing = max(scopes[i].Missing, 1)
		}
	}
	return scopes
}
