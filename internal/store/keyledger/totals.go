package keyledger

import (
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Total is a series' sum over one window.
type Total struct {
	sums.Total
	// ID is that of the key or the template that the counter is made of.
	ID string
	// Stale is set if no server has been read up to the window's end.
	Stale bool
}

// RunningTotals adds up one history as it grows. It is not safe for concurrent use.
type RunningTotals struct {
	windows window.Set
	// A template's windows end at its last search, since a key that is newer than
	// that would be lacking from them. So templates have sums of their own.
	plain, templates *sums.Table
	// unusableAt is the last second at which a page could not be added up.
	unusableAt int64
}

// NewRunningTotals returns totals that fold all but the largest series of a template.
func NewRunningTotals(windows window.Set, maxSeries int) *RunningTotals {
	return &RunningTotals{
		windows:   windows,
		plain:     sums.NewTable(windows.Lengths, maxSeries),
		templates: sums.NewTable(windows.Lengths, maxSeries),
	}
}

// Sum returns the totals of some counters, which are named "prefix counter", with no coverage yet.
func Sum(table *sums.Table, pages []*record.Page, names []string, end int64) ([]sums.Total, error) {
	err := table.Set(pages)
	table.Move(end)
	counters := make([]record.Counter, len(names))
	for i, name := range names {
		counters[i].Name = name
	}
	totals := table.Sums(counters)
	for i := range totals {
		t := &totals[i]
		prefix, rest, _ := strings.Cut(string(t.Series), " ")
		t.Origin = record.Key
		t.Prefix = prefix
		t.Series = series.Key(rest)
	}
	return totals, err
}

// Totals returns those of each counter that has been read: first of the plain keys, then of the templates.
func (r *RunningTotals) Totals(h History, now time.Time) []Total {
	end := r.windows.End(now)
	index := indexCounters(h.Ledger, r.windows.Start(now), end)
	rows := slices.Concat(
		r.sum(r.plain, h, index.plain, end, now),
		r.sum(r.templates, h, index.templates, index.templatesEnd, now),
	)
	servers := h.Distinct(h.Servers)
	keys := evidenceByID(h.Ledger, servers)
	totals := make([]Total, len(rows))
	for i, row := range rows {
		key := series.Key(row.Prefix+" ") + row.Series
		evidence := r.evidence(&h, len(servers), keys, index.entriesOf(key))
		evidence.Stretch = coverage.Window(record.Counts, row.Window, row.End)
		row.Coverage = evidence.Coverage()
		totals[i] = Total{Total: row, ID: index.counterID(key), Stale: evidence.Stale()}
	}
	return totals
}

// evidence returns that on the total of the keys with some ids. It has no stretch yet.
func (r *RunningTotals) evidence(
	h *History, servers int, keys map[string]*coverage.SampledKey, ids []string,
) coverage.Sampled {
	evidence := coverage.Sampled{Head: &h.Head, ClockAhead: h.ClockAhead, UnusableAt: r.unusableAt, Servers: servers}
	for _, id := range ids {
		evidence.Keys = append(evidence.Keys, keys[id])
	}
	return evidence
}

func (r *RunningTotals) sum(table *sums.Table, h History, counters []string, end int64, now time.Time) []sums.Total {
	var pages []*record.Page
	if len(counters) > 0 {
		pages = h.Of(record.Counts)
	}
	rows, err := Sum(table, pages, counters, end)
	if err != nil {
		r.unusableAt = now.Unix()
	}
	return rows
}

// evidenceByID returns what a ledger says of each of its entries, on some distinct servers.
func evidenceByID(ledger *Ledger, servers []map[string]Reading) map[string]*coverage.SampledKey {
	keys := make(map[string]*coverage.SampledKey, len(ledger.Entries))
	for id, entry := range ledger.Entries {
		readAt := make([]int64, len(servers))
		for i, readings := range servers {
			readAt[i] = readings[id].Second
		}
		keys[id] = &coverage.SampledKey{Began: entry.Began, ReadAt: readAt, Lost: entry.Lost, Spread: entry.Spread}
	}
	return keys
}

// counterIndex lists a ledger's counters, and the entries that make up each of their series.
type counterIndex struct {
	plain, templates []string
	// templatesEnd is where the templates' windows end: at the earliest of their last
	// searches. A template whose search is overdue is not waited for.
	templatesEnd int64
	// ids has, for a counter, the id of its key or template, and then those of the
	// template's keys. For a tagged series it has those of its keys.
	ids map[series.Key][]string
}

// indexCounters leaves out the counters that were never read, or gone before start.
func indexCounters(ledger *Ledger, start, end int64) counterIndex {
	index := counterIndex{templatesEnd: end, ids: map[series.Key][]string{}}
	for id, entry := range ledger.Entries {
		isCounter := entry.Series != "" && !entry.Series.Tagged()
		if !isCounter || entry.Began == 0 || entry.GoneSince(start) {
			continue
		}
		index.ids[entry.Series] = []string{id}
		if string(entry.Series) == id {
			index.plain = append(index.plain, id)
			continue
		}
		index.templates = append(index.templates, string(entry.Series))
		if end <= entry.Due {
			index.templatesEnd = min(index.templatesEnd, entry.Searched)
		}
	}
	for id, entry := range ledger.Entries {
		counter := series.Key(entry.Series.Counter())
		if entry.Series.Tagged() && index.ids[counter] != nil {
			index.ids[counter] = append(index.ids[counter], id)
			index.ids[entry.Series] = append(index.ids[entry.Series], id)
		}
	}
	slices.Sort(index.plain)
	slices.Sort(index.templates)
	return index
}

// counterID returns the id of the key or the template that a series is reported for.
func (c counterIndex) counterID(key series.Key) string {
	return c.ids[series.Key(key.Counter())][0]
}

// entriesOf returns the ids of the entries that a series' sum rests on. A series
// that is folded, or has no key any more, rests on all of its counter's.
func (c counterIndex) entriesOf(key series.Key) []string {
	if c.ids[key] == nil || key.IsFolded() {
		return c.ids[series.Key(key.Counter())]
	}
	return c.ids[key]
}
