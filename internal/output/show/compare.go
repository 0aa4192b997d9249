package show

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// errorWeight is how many requests a 5xx counts for, in the size of a change.
const errorWeight = 10

// Pair is a row and the same row before. One that was not there has only its Name and Values.
type Pair struct {
	Now, Before Row
}

// Pairs puts each row beside its earlier self, and keeps the rows that are gone. With the
// order [Worst], the largest changes come first.
func Pairs(now, before []Row, order Order) []Pair {
	earlier := make(map[string]Row, len(before))
	for _, row := range before {
		earlier[row.identity()] = row
	}
	pairs := make([]Pair, 0, len(now))
	for _, row := range now {
		pair := Pair{Now: row, Before: Row{Name: row.Name, Values: row.Values}}
		if was, found := earlier[row.identity()]; found {
			pair.Before = was
			delete(earlier, row.identity())
		}
		pairs = append(pairs, pair)
	}
	for _, identity := range slices.Sorted(maps.Keys(earlier)) {
		gone := earlier[identity]
		pairs = append(pairs, Pair{Now: Row{Name: gone.Name, Values: gone.Values}, Before: gone})
	}
	if order.isWorst() {
		slices.SortStableFunc(pairs, func(a, b Pair) int { return cmp.Compare(b.change(), a.change()) })
	}
	return pairs
}

// identity tells apart rows whose names are alike because their values have spaces.
func (r Row) identity() string {
	identity := r.Name
	for _, name := range slices.Sorted(maps.Keys(r.Values)) {
		identity += "\x00" + r.Values[name]
	}
	return identity
}

// change returns the size of a change, in requests: those that came or went, those that
// began or ceased to fail, and all that are in a row that became slow or quick.
func (p Pair) change() float64 {
	size := distance(p.Now.requests(), p.Before.requests())
	size += errorWeight * distance(p.Now.errors(), p.Before.errors())
	if p.Now.isTimed() && p.Before.isTimed() {
		if isSlower(p.Now.p99(), p.Before.p99()) || isSlower(p.Before.p99(), p.Now.p99()) {
			size += float64(p.Now.Latency.Count)
		}
	}
	return size
}

func distance(a, b int64) float64 { return float64(max(a, b) - min(a, b)) }

// TrafficBefore returns an origin's traffic in [Fleet.Before]. It is empty if there was none.
func (f *Fleet) TrafficBefore(origin string) *Traffic {
	if f.Before != nil {
		for i := range f.Before.Traffic {
			if f.Before.Traffic[i].Origin == origin {
				return &f.Before.Traffic[i]
			}
		}
	}
	return &Traffic{Origin: origin}
}

// seriesID tells a fleet's counters apart, and its timers.
type seriesID struct{ prefix, origin, name, tags string }

func (c Counter) id() seriesID {
	return seriesID{prefix: c.Prefix, origin: c.Origin, name: c.Name, tags: fmt.Sprintf("%q", c.Tags)}
}

func (t Timer) id() seriesID { return seriesID{name: t.Name, tags: fmt.Sprintf("%q", t.Tags)} }

// setBefore makes another answer the one that the fleet is compared with.
func (f *Fleet) setBefore(before Fleet) {
	f.Before = &before
	f.countersBefore = map[seriesID]*Counter{}
	for i, c := range before.Counters {
		f.countersBefore[c.id()] = &before.Counters[i]
	}
	f.timersBefore = map[seriesID]*Timer{}
	for i, t := range before.Timers {
		f.timersBefore[t.id()] = &before.Timers[i]
	}
	if f.order.isWorst() {
		f.sortByChange()
	}
}

// CounterBefore returns the same series in [Fleet.Before], or nil.
func (f *Fleet) CounterBefore(c Counter) *Counter { return f.countersBefore[c.id()] }

// TimerBefore returns the same series in [Fleet.Before], or nil.
func (f *Fleet) TimerBefore(t Timer) *Timer { return f.timersBefore[t.id()] }

// SplitBefore returns the rows of the same counter in [Fleet.Before].
func (f *Fleet) SplitBefore(split Split) []Row {
	if f.Before == nil {
		return nil
	}
	for _, was := range f.Before.Splits {
		if was.Counter == split.Counter {
			return was.Rows
		}
	}
	return nil
}

// HostRows returns the hosts' rows, for [Pairs].
func (t *Traffic) HostRows() []Row {
	rows := make([]Row, len(t.Hosts))
	for i, h := range t.Hosts {
		rows[i] = h.Row
	}
	return rows
}

// sortByChange puts the largest changes first, in JSON as on the screen.
func (f *Fleet) sortByChange() {
	for i := range f.Traffic {
		traffic := &f.Traffic[i]
		before := f.TrafficBefore(traffic.Origin)
		sortLike(traffic.Rows, Pairs(traffic.Rows, before.Rows, Worst), func(r Row) Row { return r })
		sortLike(traffic.Hosts, Pairs(traffic.HostRows(), before.HostRows(), Worst), func(h Host) Row { return h.Row })
	}
}

func sortLike[T any](list []T, pairs []Pair, rowOf func(T) Row) {
	ranks := make(map[string]int, len(pairs))
	for rank, pair := range pairs {
		ranks[pair.Now.identity()] = rank
	}
	rankOf := func(entry T) int { return ranks[rowOf(entry).identity()] }
	slices.SortFunc(list, func(a, b T) int { return cmp.Compare(rankOf(a), rankOf(b)) })
}
