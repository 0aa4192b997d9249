package sums

import (
	"cmp"
	"slices"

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
		slices.SortFunc(all, func(a, b weighted[T]) int {
			return cmp.Or(cmp.Compare(b.Weight, a.Weight), cmp.Compare(a.Key, b.Key))
		})
	}
	values := make([]T, len(all))
	lines := []line[T]{{Key: series.Key(name), Parts: values}}
	folded := map[series.Key][]T{}
	for i, s := range all {
		values[i] = s.Value
		switch {
		case !s.Key.Tagged():
		case len(lines) <= limit && !s.Key.IsFolded():
			lines = append(lines, line[T]{Key: s.Key, Parts: values[i : i+1]})
		default:
			key := s.Key.Folded()
			folded[key] = append(folded[key], s.Value)
		}
	}
	for key, parts := range folded {
		lines = append(lines, line[T]{Key: key, Parts: parts})
	}
	slices.SortFunc(lines, func(a, b line[T]) int { return cmp.Compare(a.Key, b.Key) })
	return lines
}
