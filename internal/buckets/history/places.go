package history

import (
	"cmp"
	"maps"
	"slices"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

const (
	// maxRivals limits the folded series whose weights are remembered.
	maxRivals = 1 << 14
	// Only one place in so many changes hands at a time, which bounds a page's columns.
	placesPerChange = 50
)

// The classes of the columns in a page of [record.Folds]. Each time that a group of
// series has some folded, its Hit column gains 1, and so does the Spared column of each
// of them that has a place. A series is whole where the two are equal.
const (
	Hit series.Class = iota
	Spared
)

// FoldClass returns Hit or Spared for the series of a kind.
func FoldClass(kind record.Kind, class series.Class) series.Class { return series.Class(kind) + class }

// places decides which series keep their names. The rest are folded, but one that
// is more than twice as heavy as the lightest with a place takes it.
type places struct {
	kind    record.Kind
	limit   int
	table   *series.Table[*place]
	rivals  map[series.Key]*place
	waiting []addition // of series with no place, until they are settled
}

type place struct {
	key series.Key
	// weight is the number of events, halved for each minute before last.
	weight, total, last int64
	gone                bool
}

type addition struct {
	key               series.Key
	class             series.Class
	second, n, events int64
	summary           string
}

func newPlaces(kind record.Kind, limit int) *places {
	return &places{kind: kind, limit: limit, table: series.NewTable[*place](limit), rivals: map[series.Key]*place{}}
}

func (p *place) weightAt(second int64) int64 { return p.weight >> min(63, max(0, second/60-p.last/60)) }

func (p *place) see(second, events int64) {
	p.weight, p.total, p.last = counter.Plus(p.weightAt(second), events), counter.Plus(p.total, events), max(p.last, second)
}

// admit reports whether a series has a place, or could be given a free one.
func (ps *places) admit(s *Series, second, events int64) bool {
	if s.place == nil || s.place.gone {
		if s.place = ps.table.Values[s.Key]; s.place == nil && !ps.table.Full(s.Key) {
			s.place = ps.take(s.Key)
		}
		if s.place == nil || s.place.key != s.Key {
			s.place = nil
			return false
		}
	}
	s.place.see(second, events)
	return true
}

func (ps *places) take(key series.Key) *place {
	_, p := ps.table.Place(key, func(key series.Key) *place { return &place{key: key} })
	return p
}

func (ps *places) free(p *place) {
	p.gone = true
	ps.table.Remove(p.key)
}

func (ps *places) restore(page *record.Page) {
	if page.ID.Kind == ps.kind {
		columns, _ := page.Columns() // we wrote them
		for _, c := range columns {
			ps.admit(&Series{Key: c.Series}, page.ID.Range().To-1, 1)
		}
	}
}

// expire frees the places of series with no count since a second.
func (ps *places) expire(since, now int64) {
	for _, p := range ps.table.Values {
		if p.last = min(p.last, now); p.last < since {
			ps.free(p)
		}
	}
	maps.DeleteFunc(ps.rivals, func(_ series.Key, p *place) bool { return p.weightAt(now) == 0 })
}

// settle gives places to the waiting series that have earned one, folds the
// others, and records which series that may have changed.
func (h *History) settle(ps *places) {
	if len(ps.waiting) == 0 {
		return
	}
	byCounter := map[string][]*place{}
	for _, a := range ps.waiting {
		rival := ps.rivals[a.key]
		if rival == nil {
			rival = &place{key: a.key}
			ps.rivals[a.key] = rival
		}
		if rival.see(a.second, a.events); !rival.gone {
			rival.gone = true // for now, listed
			byCounter[a.key.Counter()] = append(byCounter[a.key.Counter()], rival)
		}
	}
	holders := map[string][]*place{}
	for key, p := range ps.table.Values {
		if byCounter[key.Counter()] != nil && !key.IsFolded() {
			holders[key.Counter()] = append(holders[key.Counter()], p)
		}
	}
	for name, rivals := range byCounter {
		ps.contest(rivals, holders[name], int64(h.windows.Longest())+60)
	}

	hits := map[hit]bool{}
	for _, a := range ps.waiting {
		p := ps.table.Values[a.key]
		if p == nil {
			p = ps.take(a.key.Folded())
			p.see(a.second, a.events)
			hits[hit{group{a.key.Counter(), a.key.Group()}, a.second}] = true
			h.Folded++
		}
		if ps.kind.Summarized() {
			h.summarize(ps.kind, p.key, a.second, []byte(a.summary))
		} else {
			h.count(ps.kind, &Series{Key: p.key}, a.class, a.second, a.n)
		}
	}
	h.mark(ps, hits)
	ps.waiting = nil
	for cut := int64(1); len(ps.rivals) > maxRivals; cut = counter.Plus(cut, cut) {
		maps.DeleteFunc(ps.rivals, func(_ series.Key, p *place) bool { return p.weight <= cut })
	}
}

// contest hands places to rivals: those of series that are a whole window away
// in time, as in a replay, and then those of much lighter ones.
func (ps *places) contest(rivals, holders []*place, windowSeconds int64) {
	slices.SortStableFunc(rivals, func(a, b *place) int { return cmp.Compare(b.weight, a.weight) })
	byTime := slices.SortedFunc(slices.Values(holders), func(a, b *place) int { return cmp.Or(cmp.Compare(a.last, b.last), cmp.Compare(a.key, b.key)) })
	now := slices.MaxFunc(rivals, func(a, b *place) int { return cmp.Compare(a.last, b.last) }).last
	slices.SortFunc(holders, func(a, b *place) int {
		return cmp.Or(cmp.Compare(a.weightAt(now), b.weightAt(now)), cmp.Compare(a.total, b.total), cmp.Compare(a.key, b.key))
	})
	holders = holders[:min(len(holders), 1+ps.limit/placesPerChange)]
	for _, rival := range rivals {
		rival.gone = false
		for loser := rival; loser != nil && ps.table.Full(rival.key); {
			switch n := len(byTime); {
			case n > 0 && byTime[0].last < rival.last-windowSeconds:
				loser, byTime = byTime[0], byTime[1:]
			case n > 0 && byTime[n-1].last > rival.last+windowSeconds:
				loser, byTime = byTime[n-1], byTime[:n-1]
			case len(holders) > 0 && rival.weightAt(now)/2 > holders[0].weightAt(now):
				loser, holders = holders[0], holders[1:]
			default:
				loser = nil
			}
			if loser != nil && !loser.gone {
				ps.free(loser)
			}
		}
		if !ps.table.Full(rival.key) {
			p := ps.take(rival.key)
			p.weight, p.total, p.last = rival.weight, rival.total, rival.last
			delete(ps.rivals, rival.key)
		}
	}
}

type group struct {
	counter string
	number  int
}

type hit struct {
	group
	second int64
}

func (h *History) mark(ps *places, hits map[hit]bool) {
	// The first of a group's series stands for the group itself.
	groups := map[group][]*Series{}
	for at := range hits {
		if groups[at.group] == nil {
			groups[at.group] = []*Series{{Key: series.Key(at.counter).GroupKey(at.number)}}
		}
	}
	for key := range ps.table.Values {
		if g := (group{key.Counter(), key.Group()}); groups[g] != nil && !key.IsFolded() {
			groups[g] = append(groups[g], &Series{Key: key})
		}
	}
	for at := range hits {
		for i, s := range groups[at.group] {
			h.count(record.Folds, s, FoldClass(ps.kind, series.Class(min(i, int(Spared)))), at.second, 1)
		}
	}
}
