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
	// maxCandidates limits the folded series whose weights are remembered.
	maxCandidates = 1 << 14
	// Only one name in so many goes to a heavier series at a time, which bounds a page's columns.
	namesPerChange = 50
	// A series' weight halves with each minute.
	secondsPerHalving = 60
)

// namedSeries decides which series of a kind keep their names. The rest are folded, but
// one that is more than twice as heavy as the lightest with a name takes its room.
type namedSeries struct {
	kind  record.Kind
	limit int
	table *series.Table[*activity]
	// candidates are series that have been folded lately.
	candidates map[series.Key]*activity
	heldBack   []addition
}

// activity is how busy a series has been.
type activity struct {
	key series.Key
	// weight is the number of events as of the second last, halved for each minute of their age.
	weight, last int64
	// total is the number of events, to decide between equal weights.
	total int64
	// evicted is set once the series has lost its name.
	evicted bool
}

func (a *activity) weightAt(second int64) int64 {
	halvings := max(0, second/secondsPerHalving-a.last/secondsPerHalving)
	return a.weight >> min(halvings, 63)
}

func (a *activity) see(second, events int64) {
	a.weight = counter.Plus(a.weightAt(second), events)
	a.total = counter.Plus(a.total, events)
	a.last = max(a.last, second)
}

// takeOver goes on from what a series did while it was folded.
func (a *activity) takeOver(candidate *activity) {
	a.weight = candidate.weight
	a.total = candidate.total
	a.last = candidate.last
}

func newNamedSeries(kind record.Kind, limit int) *namedSeries {
	return &namedSeries{
		kind:       kind,
		limit:      limit,
		table:      series.NewTable[*activity](limit),
		candidates: map[series.Key]*activity{},
	}
}

func (n *namedSeries) count() int { return len(n.table.Values) }

// admit reports whether a series has its name, or there is room for it. If so, it notes the events.
func (n *namedSeries) admit(s *Series, second, events int64) bool {
	if s.activity == nil || s.activity.evicted {
		s.activity = n.lookUp(s.Key)
	}
	if s.activity == nil {
		return false
	}
	s.activity.see(second, events)
	return true
}

// lookUp returns the activity of a series that has its name or can be given it, or nil.
func (n *namedSeries) lookUp(key series.Key) *activity {
	a := n.table.Values[key]
	if a == nil && !n.table.Full(key) {
		a = n.name(key)
	}
	if a == nil || a.key != key { // even the room for folded series has a limit
		return nil
	}
	return a
}

// name puts a series in the table. If there is no room, it returns the one that it is folded into.
func (n *namedSeries) name(key series.Key) *activity {
	_, a := n.table.Place(key, func(key series.Key) *activity { return &activity{key: key} })
	return a
}

func (n *namedSeries) evict(a *activity) {
	if !a.evicted {
		a.evicted = true
		n.table.Remove(a.key)
	}
}

// restore names the series in a page that an earlier process wrote.
func (n *namedSeries) restore(page *record.Page) {
	if page.ID.Kind != n.kind {
		return
	}
	columns, _ := page.Columns() // we wrote them
	for _, c := range columns {
		n.admit(&Series{Key: c.Series}, page.ID.Range().To-1, 1)
	}
}

// expire evicts the series with no count since a second.
func (n *namedSeries) expire(since, now int64) {
	for _, a := range n.table.Values {
		a.last = min(a.last, now) // the clock may have been set back
		if a.last < since {
			n.evict(a)
		}
	}
	maps.DeleteFunc(n.candidates, func(_ series.Key, a *activity) bool { return a.weightAt(now) == 0 })
}

func (n *namedSeries) forgetLightCandidates() {
	for limit := int64(1); len(n.candidates) > maxCandidates; limit = counter.Plus(limit, limit) {
		maps.DeleteFunc(n.candidates, func(_ series.Key, a *activity) bool { return a.weight <= limit })
	}
}

// promoteHeaviest weighs the series that have additions held back, and gives names to those that
// have earned one. Two series that are over windowSeconds apart are never in one window.
func (n *namedSeries) promoteHeaviest(windowSeconds int64) {
	candidates := n.weighHeldBack()
	named := map[string][]*activity{}
	for key, a := range n.table.Values {
		if candidates[key.Counter()] != nil && !key.IsFolded() {
			named[key.Counter()] = append(named[key.Counter()], a)
		}
	}
	for name := range candidates {
		n.promote(candidates[name], named[name], windowSeconds)
	}
}

// weighHeldBack returns, by counter, the series that have additions held back.
func (n *namedSeries) weighHeldBack() map[string][]*activity {
	byCounter := map[string][]*activity{}
	listed := map[*activity]bool{}
	for _, a := range n.heldBack {
		candidate := n.candidates[a.key]
		if candidate == nil {
			candidate = &activity{key: a.key}
			n.candidates[a.key] = candidate
		}
		candidate.see(a.second, a.events)
		if !listed[candidate] {
			listed[candidate] = true
			byCounter[a.key.Counter()] = append(byCounter[a.key.Counter()], candidate)
		}
	}
	return byCounter
}

// promote gives a name to each of one counter's candidates for which room can be made, the heaviest first.
func (n *namedSeries) promote(candidates, named []*activity, windowSeconds int64) {
	slices.SortStableFunc(candidates, func(a, b *activity) int { return cmp.Compare(b.weight, a.weight) })
	now := slices.MaxFunc(candidates, byLastSeen).last
	queue := newEvictionQueue(named, now, windowSeconds, 1+n.limit/namesPerChange)
	for _, candidate := range candidates {
		if n.makeRoom(candidate, queue) {
			n.name(candidate.key).takeOver(candidate)
			delete(n.candidates, candidate.key)
		}
	}
}

// makeRoom evicts series until there is room for a candidate, and reports whether there is.
func (n *namedSeries) makeRoom(candidate *activity, queue *evictionQueue) bool {
	for n.table.Full(candidate.key) {
		loser := queue.nextFor(candidate)
		if loser == nil {
			return false
		}
		n.evict(loser)
	}
	return true
}

// evictionQueue is the named series of one counter, in the orders in which they may lose their names.
type evictionQueue struct {
	now, windowSeconds int64
	byTime, lightest   []*activity
}

func newEvictionQueue(named []*activity, now, windowSeconds int64, maxByWeight int) *evictionQueue {
	byTime := slices.SortedFunc(slices.Values(named), byLastSeen)
	byWeight := slices.SortedFunc(slices.Values(named), func(a, b *activity) int {
		return cmp.Or(
			cmp.Compare(a.weightAt(now), b.weightAt(now)),
			cmp.Compare(a.total, b.total),
			cmp.Compare(a.key, b.key),
		)
	})
	lightest := byWeight[:min(len(byWeight), maxByWeight)]
	return &evictionQueue{now: now, windowSeconds: windowSeconds, byTime: byTime, lightest: lightest}
}

func byLastSeen(a, b *activity) int {
	return cmp.Or(cmp.Compare(a.last, b.last), cmp.Compare(a.key, b.key))
}

// nextFor takes out a series that must give way to a candidate, or returns nil. First come those
// that are a whole window away from it in time, as in a replay, and then those that are much lighter.
func (q *evictionQueue) nextFor(candidate *activity) *activity {
	if len(q.byTime) > 0 {
		earliest := q.byTime[0]
		if earliest.last < candidate.last-q.windowSeconds {
			q.byTime = q.byTime[1:]
			return earliest
		}
		latest := q.byTime[len(q.byTime)-1]
		if latest.last > candidate.last+q.windowSeconds {
			q.byTime = q.byTime[:len(q.byTime)-1]
			return latest
		}
	}
	if len(q.lightest) > 0 && candidate.weightAt(q.now)/2 > q.lightest[0].weightAt(q.now) {
		lightest := q.lightest[0]
		q.lightest = q.lightest[1:]
		return lightest
	}
	return nil
}

// LimitSeries is for an empty history whose source takes counters' names from outside. It folds
// the tagged series past a limit for all counters together, and then none of them is sure.
func (h *History) LimitSeries() {
	const fullCounters, fullTimers = 20, 2
	h.counted.table.LimitTotal(fullCounters * max(h.maxSeries, series.DefaultMax))
	h.timed.table.LimitTotal(fullTimers * MaxTimed)
}

// withinTotalLimit returns the series to count under. Past the limit of LimitSeries it does not
// say which groups it folds, since those of a thousand counters would take more room than the counts.
func (h *History) withinTotalLimit(named *namedSeries, s *Series, second int64) *Series {
	if !named.table.Exhausted() || named.table.Values[s.Key] != nil || s.Key.IsFolded() {
		return s
	}
	h.Folded++
	h.FoldedBefore(second + 1)
	return &Series{Key: s.Key.Folded()}
}
