package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/output/screen"
)

const (
	// maxRows is about what a spreadsheet takes.
	maxRows = 1_000_000
	// minRoom is how many groups a table holds while it counts, at least.
	minRoom = 10_000
)

// Row is the requests of one period that have the same tags.
type Row struct {
	Period string            `json:"period,omitempty"`
	Tags   map[string]string `json:"tags,omitempty"`
	Totals
	// PartlyFolded says that some of the row's requests may be in that of "other".
	PartlyFolded bool `json:"partly_folded"`

	key    string
	period period
}

// table has sums by group and period. When it is full, the lightest groups are
// folded into "other", so a flood of junk cannot keep a real one out.
type table struct {
	calendar   Calendar
	names      []string
	thresholds []time.Duration
	maxSeries  int

	// groups are by key, which is the values of the names with a [keySeparator] between each two.
	groups   map[string]*group
	otherKey string
	rowCount int
	// folded has the keys of the groups that have been folded.
	folded keySet
	// ranOutOfRows says that some were folded because of maxRows.
	ranOutOfRows bool
	// hasTooManyPeriods says that even that did not help, so the table is of no use.
	hasTooManyPeriods bool

	// lastPeriod is that of the last request's minute, which spares a look at the zone for each.
	lastMinute int64
	lastPeriod period
}

// group is the requests that have the same tags. It is a series, in a user's words.
type group struct {
	requests int64
	periods  map[period]*sums
	// last are the sums of lastPeriod, or nil.
	last       *sums
	lastPeriod period
	// partlyFolded says that some of its requests may have been folded before it was made.
	partlyFolded bool
}

func newTable(p *plan) *table {
	others := slices.Repeat([]string{series.Other}, len(p.Question.By))
	return &table{
		calendar:   p.calendar(),
		names:      p.Question.By,
		thresholds: p.thresholds,
		maxSeries:  p.MaxSeries,
		groups:     map[string]*group{},
		otherKey:   strings.Join(others, keySeparator),
		lastMinute: -1,
	}
}

func (t *table) add(s *selection) {
	for i := range s.requests {
		var key []byte
		if len(t.names) > 0 {
			key = s.keys.at(i)
		}
		if !t.hasTooManyPeriods {
			t.addRequest(key, &s.requests[i])
		}
	}
}

func (t *table) addRequest(key []byte, r *request) {
	if r.second/minute != t.lastMinute {
		t.lastMinute = r.second / minute
		t.lastPeriod = t.calendar.period(r.second)
	}
	t.makeRoom()
	g := t.groups[string(key)]
	if g == nil {
		g = t.newGroup(string(key))
	}
	g.requests++
	row := t.sumsOf(g, t.lastPeriod)
	row.add(r)
	// A histogram for each group and period would be most of the memory.
	if t.calendar.Per == "" {
		row.addDuration(r, t.thresholds)
	}
}

func (t *table) newGroup(key string) *group {
	g := &group{periods: map[period]*sums{}, partlyFolded: t.mayHaveFolded(key)}
	t.groups[key] = g
	return g
}

// mayHaveFolded reports whether some requests with a key may be in "other".
func (t *table) mayHaveFolded(key string) bool {
	return key != t.otherKey && t.folded.mayHave(key)
}

func (t *table) sumsOf(g *group, p period) *sums {
	if g.last != nil && g.lastPeriod == p {
		return g.last
	}
	if g.periods[p] == nil {
		g.periods[p] = new(sums)
		t.rowCount++
	}
	g.last = g.periods[p]
	g.lastPeriod = p
	return g.last
}

func (t *table) makeRoom() {
	room := max(minRoom, 2*t.maxSeries)
	switch {
	case len(t.groups) > room:
		t.foldDownTo(room/2, maxRows)
	case t.rowCount > maxRows:
		t.foldDownTo(room, maxRows*9/10)
		t.ranOutOfRows = true
		t.hasTooManyPeriods = t.rowCount > maxRows
	}
}

// finish leaves only the groups that are shown.
func (t *table) finish() { t.foldDownTo(t.maxSeries, maxRows) }

// foldDownTo folds the lightest groups until no more than so many groups and rows are left.
func (t *table) foldDownTo(groups, rows int) {
	keys := slices.DeleteFunc(t.heaviestFirst(), func(key string) bool { return key == t.otherKey })
	for rank, key := range slices.Backward(keys) {
		if rank < groups && t.rowCount <= rows {
			return
		}
		t.fold(key)
	}
}

func (t *table) fold(key string) {
	g := t.groups[key]
	delete(t.groups, key)
	t.rowCount -= len(g.periods)
	t.folded.add(key)

	other := t.groups[t.otherKey]
	if other == nil {
		other = t.newGroup(t.otherKey)
	}
	other.requests += g.requests
	for p, row := range g.periods {
		t.sumsOf(other, p).absorb(row)
	}
}

// heaviestFirst returns the keys by falling requests.
func (t *table) heaviestFirst() []string {
	type weighed struct {
		key      string
		requests int64
	}
	all := make([]weighed, 0, len(t.groups))
	for key, g := range t.groups {
		all = append(all, weighed{key: key, requests: g.requests})
	}
	slices.SortFunc(all, func(a, b weighed) int {
		if a.requests != b.requests {
			return cmp.Compare(b.requests, a.requests)
		}
		return cmp.Compare(a.key, b.key)
	})
	keys := make([]string, len(all))
	for i := range all {
		keys[i] = all[i].key
	}
	return keys
}

// rows returns them in order of time, and then of falling requests.
func (t *table) rows(hasSizes bool) []Row {
	byPeriod := map[period][]Row{}
	for _, key := range t.heaviestFirst() {
		g := t.groups[key]
		tags := t.tagsOf(key)
		for p, sums := range g.periods {
			row := Row{Tags: tags, Totals: sums.totals(hasSizes), PartlyFolded: g.partlyFolded, key: key, period: p}
			byPeriod[p] = append(byPeriod[p], row)
		}
	}

	rows := make([]Row, 0, t.rowCount)
	for _, p := range slices.SortedFunc(maps.Keys(byPeriod), period.compare) {
		slices.SortStableFunc(byPeriod[p], func(a, b Row) int { return cmp.Compare(b.Requests, a.Requests) })
		label := t.calendar.label(p)
		for _, row := range byPeriod[p] {
			row.Period = label
			rows = append(rows, row)
		}
		delete(byPeriod, p)
	}
	return rows
}

func (t *table) tagsOf(key string) map[string]string {
	values := strings.Split(key, keySeparator)
	tags := map[string]string{}
	for i, name := range t.names {
		tags[name] = values[i]
	}
	return tags
}

func (t *table) warnings() []string {
	const (
		tooManyRows = `The table has at most %s rows, so the lightest series are folded into "other": ` +
			`take a shorter span or a longer --per.`
		tooManySeries = `All but the %s heaviest series are folded into "other": raise --max-series to see more.`
		partlyFolded  = `%s of those shown may have requests in "other" too, and are marked with ≥ or partly_folded.`
	)
	var warnings []string
	if t.ranOutOfRows {
		warnings = append(warnings, fmt.Sprintf(tooManyRows, screen.Count(maxRows)))
	} else if !t.folded.isEmpty() {
		warnings = append(warnings, fmt.Sprintf(tooManySeries, screen.Count(int64(t.maxSeries))))
	}
	var marked int64
	for _, g := range t.groups {
		if g.partlyFolded {
			marked++
		}
	}
	if marked > 0 {
		warnings = append(warnings, fmt.Sprintf(partlyFolded, screen.Count(marked)))
	}
	return warnings
}

// keySet remembers any number of keys in 2 MB, as a bit for each one's hash. So it
// may seem to have a key that it was never given. The zero value is empty.
type keySet struct {
	words []uint64
}

const keySetBits = 1 << 24

func (s *keySet) isEmpty() bool { return s.words == nil }

func (s *keySet) add(key string) {
	if s.isEmpty() {
		s.words = make([]uint64, keySetBits/64)
	}
	word, bit := s.locate(key)
	*word |= bit
}

func (s *keySet) mayHave(key string) bool {
	if s.isEmpty() {
		return false
	}
	word, bit := s.locate(key)
	return *word&bit != 0
}

func (s *keySet) locate(key string) (word *uint64, bit uint64) {
	place := xxhash.Sum64String(key) % keySetBits
	return &s.words[place/64], 1 << (place % 64)
}
