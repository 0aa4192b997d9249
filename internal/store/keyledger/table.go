package keyledger

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Total is a series' sum over one window.
type Total struct {
	sums.Total
	// Name is that of the counter's track.
	Name string
	// Stale is set if no server has been read up to the window's end.
	Stale bool
}

// Table makes totals of a history as it grows. It is not safe for concurrent use.
type Table struct {
	windows window.Set
	// A template's windows end at its last search, since a key that is newer than
	// that would be lacking from them. So templates have a table of their own.
	plain, templates *sums.Table
	// unusable is the last second at which a page could not be added up.
	unusable int64
}

// NewTable returns a table that folds all but the largest series of a template.
func NewTable(windows window.Set, maxSeries int) *Table {
	return &Table{windows: windows, plain: sums.New(windows.Lengths, maxSeries), templates: sums.New(windows.Lengths, maxSeries)}
}

// Sum returns the totals of some counters, which are named "prefix counter", with no coverage.
func Sum(table *sums.Table, pages []*record.Page, counters []string, end int64) ([]sums.Total, error) {
	err := table.Set(pages)
	table.Move(end)
	head := record.Head{Origin: record.Key}
	for _, name := range counters {
		head.Counters = append(head.Counters, record.Counter{Name: name})
	}
	totals := table.Report(sums.Alone("", &head, end)).Totals
	for i := range totals {
		t := &totals[i]
		prefix, rest, _ := strings.Cut(string(t.Series), " ")
		t.Prefix, t.Series, t.Coverage = prefix, series.Key(rest), sums.Coverage{End: t.End}
	}
	return totals, err
}

// Totals returns those of each counter that has been read, in the order of a [sums.Report].
func (t *Table) Totals(h History, now time.Time) (totals []Total) {
	end, start := t.windows.End(now), t.windows.Start(now)
	// Each series has its own track's name and, if it is a template's, then those of its keys.
	names, searched := map[series.Key][]string{}, end
	var plain, templates, parts []string
	for name, track := range h.Tracks {
		switch {
		case track.Series.Tagged():
			parts = append(parts, name)
			continue
		case track.Series == "" || track.Began == 0 || track.Seen != 0 && track.Seen < start:
			continue
		case string(track.Series) == name:
			plain = append(plain, name)
		default:
			if templates = append(templates, string(track.Series)); end <= track.Due {
				searched = min(searched, track.Searched)
			}
		}
		names[track.Series] = []string{name}
	}
	for _, name := range parts {
		key := h.Tracks[name].Series
		whole := series.Key(key.Counter())
		if names[whole] != nil {
			names[whole], names[key] = append(names[whole], name), append(names[key], name)
		}
	}
	books := h.Notebooks.Of(h.Servers)
	add := func(table *sums.Table, counters []string, end int64) {
		pages := h.Of(record.Counts)
		if len(counters) == 0 {
			pages = nil
		}
		rows, err := Sum(table, pages, counters, end)
		if err != nil {
			t.unusable = now.Unix()
		}
		for _, row := range rows {
			key := series.Key(row.Prefix+" ") + row.Series
			whole := names[series.Key(key.Counter())]
			if names[key] == nil || key.IsFolded() {
				key = series.Key(key.Counter())
			}
			total := Total{Total: row, Name: whole[0]}
			t.cover(&total, h, books, names[key])
			totals = append(totals, total)
		}
	}
	add(t.plain, plain, end)
	add(t.templates, templates, searched)
	return totals
}

// cover works out the coverage of a total that some tracks add up to.
func (t *Table) cover(total *Total, h History, books []map[string]Reading, names []string) {
	span, began := total.Window.Ending(total.End), h.Tracks[names[0]].Began
	kept := h.Head.Kept(record.Counts, total.Window.Width())
	for _, book := range books {
		total.Add(span, max(began, kept), !slices.ContainsFunc(names, func(name string) bool { return book[name].Second < span.To }))
	}
	total.Stale = !slices.ContainsFunc(books, func(book map[string]Reading) bool {
		return slices.ContainsFunc(names, func(name string) bool { return book[name].Second >= span.To })
	})
	from := max(span.From, began)
	doubted := func(name string) bool { return h.Tracks[name].Began > from || h.Tracks[name].Spoil(span) }
	if kept > from || max(h.Head.LostBefore, t.unusable) > span.From || slices.ContainsFunc(names, doubted) {
		total.Missing = max(total.Missing, 1)
	}
}

// best returns, of several histories' totals, those of one for each counter and window.
func best(all [][]Total) (totals []sums.Total) {
	type scope struct {
		prefix, counter string
		window          window.Length
	}
	chosen := map[scope][]Total{}
	for _, list := range all {
		offered := map[scope][]Total{}
		for _, t := range list {
			at := scope{t.Prefix, t.Series.Counter(), t.Window}
			offered[at] = append(offered[at], t)
		}
		for at, rows := range offered {
			if old := chosen[at]; old == nil || better(&rows[0], &old[0]) {
				chosen[at] = rows
			}
		}
	}
	for rows := range maps.Values(chosen) {
		for _, t := range rows {
			totals = append(totals, t.Total)
		}
	}
	slices.SortFunc(totals, func(a, b sums.Total) int {
		return cmp.Or(cmp.Compare(a.Prefix, b.Prefix), cmp.Compare(a.Series, b.Series), cmp.Compare(a.Window, b.Window))
	})
	return totals
}

func better(a, b *Total) bool {
	if a.Stale != b.Stale {
		return b.Stale
	}
	return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Missing, b.Missing)) < 0
}
