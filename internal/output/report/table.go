package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/output/screen"
)

const (
	// maxRows is about what a spreadsheet takes.
	maxRows = 1_000_000
	// minRoom is how many series a table holds while it counts, at least.
	minRoom    = 10_000
	foldedBits = 1 << 24
)

// Row is the requests of one period that have the same tags.
type Row struct {
	Period string            `json:"period,omitempty"`
	Tags   map[string]string `json:"tags,omitempty"`
	Totals
	// PartlyFolded says that some of the row's requests may be in that of "other".
	PartlyFolded bool `json:"partly_folded"`
}

// table has counts by series and period. When it is full, the lightest series are
// folded into "other", so a flood of junk cannot keep a real one out. Its keys have
// tags, and no counter's name.
type table struct {
	wanted    bool
	calendar  Calendar
	maxSeries int

	series map[series.Key]*column
	cells  int
	// folded has a bit for the hash of each key that has been folded. It is nil until one is.
	folded []uint64
	// crowded says that some were folded for want of rows.
	crowded bool

	minute int64
	period period // of that minute
}

// column is all that is known of one series.
type column struct {
	requests int64
	periods  map[period]*counts
	latency  summary.Histogram
	// partial says that some of the series may have been folded before.
	partial bool
}

func newTable(cfg *Config) table {
	return table{wanted: cfg.Calendar.Per != "" || len(cfg.Kind.Tags) > 0, calendar: cfg.Calendar, maxSeries: cfg.MaxSeries, series: map[series.Key]*column{}, minute: -1}
}

func (t *table) count(key series.Key, second int64, c *counts) {
	if !t.wanted {
		return
	}
	if second/minute != t.minute {
		t.minute, t.period = second/minute, t.calendar.period(second)
	}
	t.makeRoom()
	t.add(t.column(key), t.period, c)
}

func (t *table) time(key series.Key, encoded []byte) {
	t.makeRoom()
	t.column(key).latency.Merge(encoded)
}

func (t *table) column(key series.Key) *column {
	col := t.series[key]
	if col == nil {
		col = &column{periods: map[period]*counts{}, partial: t.mayHaveFolded(key)}
		t.series[key] = col
	}
	return col
}

func (t *table) add(col *column, p period, c *counts) {
	cell := col.periods[p]
	if cell == nil {
		cell = new(counts)
		col.periods[p], t.cells = cell, t.cells+1
	}
	cell.add(c)
	for _, n := range c.classes {
		col.requests += n
	}
}

func (t *table) absorb(key series.Key, from *column) {
	col := t.column(key)
	for p, c := range from.periods {
		t.add(col, p, c)
	}
	col.latency.Merge(from.latency.AppendTo(nil))
	col.partial = col.partial || from.partial
}

func (t *table) mayHaveFolded(key series.Key) bool {
	if t.folded == nil {
		return false
	}
	bit := xxhash.Sum64String(string(key)) % foldedBits
	return t.folded[bit/64]>>(bit%64)&1 != 0
}

func (t *table) makeRoom() {
	if room := max(minRoom, 2*t.maxSeries); len(t.series) > room {
		t.fold(room/2, maxRows)
	} else if t.cells > maxRows {
		t.fold(room, maxRows*9/10)
		t.crowded = true
	}
}

// heaviest returns the keys by falling requests.
func (t *table) heaviest() []series.Key {
	type weighed struct {
		key      series.Key
		requests int64
	}
	all, keys := make([]weighed, 0, len(t.series)), make([]series.Key, len(t.series))
	for key, col := range t.series {
		all = append(all, weighed{key, col.requests})
	}
	slices.SortFunc(all, func(a, b weighed) int {
		if a.requests != b.requests {
			return cmp.Compare(b.requests, a.requests)
		}
		return cmp.Compare(a.key, b.key)
	})
	for i := range all {
		keys[i] = all[i].key
	}
	return keys
}

// fold folds the lightest series until no more than so many series and cells are left.
func (t *table) fold(maxSeries, maxCells int) {
	keys := slices.DeleteFunc(t.heaviest(), series.Key.IsFolded)
	for i, key := range slices.Backward(keys) {
		if i < maxSeries && t.cells <= maxCells {
			return
		}
		col := t.series[key]
		delete(t.series, key)
		t.cells -= len(col.periods)
		t.absorb(key.Folded(), col)
		if t.folded == nil {
			t.folded = make([]uint64, foldedBits/64)
		}
		bit := xxhash.Sum64String(string(key)) % foldedBits
		t.folded[bit/64] |= 1 << (bit % 64)
	}
}

func (t *table) merge(o *table) {
	for key, col := range t.series {
		col.partial = col.partial || o.series[key] == nil && o.mayHaveFolded(key)
	}
	for key, col := range o.series {
		t.absorb(key, col)
	}
	if t.crowded = t.crowded || o.crowded; t.folded == nil {
		t.folded = o.folded
	}
	for i, bits := range o.folded {
		t.folded[i] |= bits
	}
	t.makeRoom()
}

func (t *table) rows(totals func(*counts, *summary.Histogram) Totals) (rows []Row, warnings []string) {
	t.fold(t.maxSeries, maxRows)
	keys, partial, byPeriod := t.heaviest(), int64(0), map[period][]Row{}
	for _, key := range keys {
		col, tags := t.series[key], maps.Collect(key.Tags)
		if col.partial = col.partial && !key.IsFolded(); col.partial {
			partial++
		}
		for p, c := range col.periods {
			byPeriod[p] = append(byPeriod[p], Row{Tags: tags, Totals: totals(c, &col.latency), PartlyFolded: col.partial})
		}
	}
	rows = make([]Row, 0, t.cells)
	for _, p := range slices.SortedFunc(maps.Keys(byPeriod), period.compare) {
		slices.SortStableFunc(byPeriod[p], func(a, b Row) int { return cmp.Compare(b.Requests, a.Requests) })
		label := t.calendar.label(p)
		for _, row := range byPeriod[p] {
			row.Period = label
			rows = append(rows, row)
		}
		delete(byPeriod, p)
	}

	switch {
	case t.crowded:
		warnings = append(warnings, fmt.Sprintf(`The table has at most %s rows, so the lightest series are folded into "other": take a shorter span or a longer --per.`, screen.Count(maxRows)))
	case t.folded != nil:
		warnings = append(warnings, fmt.Sprintf(`All but the %s heaviest series are folded into "other": raise --max-series to see more.`, screen.Count(int64(t.maxSeries))))
	}
	if partial > 0 {
		warnings = append(warnings, fmt.Sprintf(`%s of those shown may have requests in "other" too, and are marked with ≥ or partly_folded.`, screen.Count(partial)))
	}
	return rows, warnings
}
