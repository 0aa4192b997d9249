package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/question"
)

// Changes sets the table and the rankings of a span beside those of the earlier one, the largest changes first.
type Changes struct {
	// Rows are in order of time, and then of the change in requests.
	Rows []RowChange     `json:"rows,omitempty"`
	Top  []RankingChange `json:"top,omitempty"`
}

// RowChange is the rows of both spans that have the same tags. One that a span lacks has no
// requests, and is PartlyFolded if they may be in "other".
type RowChange struct {
	Now    Row `json:"now"`
	Before Row `json:"before"`
}

// RankingChange has the values of one thing whose totals changed most, by each counter.
type RankingChange struct {
	By       string       `json:"by"`
	Requests []ItemChange `json:"requests"`
	Bytes    []ItemChange `json:"bytes"`
	Errors   []ItemChange `json:"errors"`
}

// Of returns the items of one of summary.TopCounters.
func (r *RankingChange) Of(counter int) []ItemChange {
	return [...][]ItemChange{byRequests: r.Requests, byBytes: r.Bytes, byErrors: r.Errors}[counter]
}

// ItemChange is one value in both spans.
type ItemChange struct {
	Now    Item `json:"now"`
	Before Item `json:"before"`
}

// Least returns the smallest change that the bounds allow: above 0 for a rise, below 0
// for a fall, and 0 if there may be none.
func (c ItemChange) Least() int64 {
	rise := c.Now.Sum - c.Before.SumMax
	fall := c.Before.Sum - c.Now.SumMax
	return max(rise, 0) - max(fall, 0)
}

// compare returns the report of one span, with that of the earlier one.
func compare(now, before *tally, found *findings) (*Report, error) {
	p := now.plan
	seconds := int64(p.Question.Compare / time.Second)
	wasCutShort := now.span.Until == 0 && before.span.Until == now.span.Since && !now.span.EndsNow
	if wasCutShort && now.last >= before.span.Until+seconds {
		return nil, question.Errorf("--compare %s: the logs go on for longer than that after --since, "+
			"so say where the span ends with --until", question.FormatDuration(p.Question.Compare))
	}
	if p.WithTimeline {
		matchSteps(now.timeline, before.timeline)
	}

	r := now.answer(found)
	r.Before = before.report(found)
	if before.span.beginsWellBefore(found.earliest) {
		begin := p.calendar().at(found.earliest).Format(time.DateTime)
		r.Before.Warnings = append(r.Before.Warnings, "The logs begin only at "+begin+". Is a rotated file left out?")
	}
	r.Changes = &Changes{}
	if p.hasTable() {
		r.Changes.Rows = rowChanges(now, before, r.Rows, r.Before.Rows, seconds)
	}
	for i, name := range p.top {
		r.Changes.Top = append(r.Changes.Top, RankingChange{
			By:       name,
			Requests: itemChanges(&now.rankings[i], &before.rankings[i], byRequests, p.Items),
			Bytes:    itemChanges(&now.rankings[i], &before.rankings[i], byBytes, p.Items),
			Errors:   itemChanges(&now.rankings[i], &before.rankings[i], byErrors, p.Items),
		})
	}
	return r, nil
}

// rowChanges pairs each earlier row with the later one that has its tags, and whose
// period holds the middle of its own, so many seconds on.
func rowChanges(now, before *tally, nowRows, beforeRows []Row, seconds int64) []RowChange {
	type place struct {
		key    string
		period period
	}
	calendar := now.plan.calendar()
	moved := func(p period, by int64) period { return calendar.period(calendar.middle(p) + by) }

	var changes []RowChange
	unpaired := map[place]int{}
	for i, row := range nowRows {
		unpaired[place{key: row.key, period: row.period}] = i
		changes = append(changes, RowChange{Now: row, Before: before.rowAt(&row, moved(row.period, -seconds))})
	}
	for _, row := range beforeRows {
		later := place{key: row.key, period: moved(row.period, seconds)}
		if i, found := unpaired[later]; found {
			changes[i].Before = row
			delete(unpaired, later)
		} else {
			changes = append(changes, RowChange{Now: now.rowAt(&row, later.period), Before: row})
		}
	}
	slices.SortStableFunc(changes, func(a, b RowChange) int {
		return cmp.Or(a.Now.period.compare(b.Now.period), cmp.Compare(b.size(), a.size()))
	})
	return changes
}

// rowAt returns the row with another's tags, in a period. It may have no requests.
func (t *tally) rowAt(like *Row, p period) Row {
	row := Row{
		Period:       t.table.calendar.label(p),
		Tags:         like.Tags,
		Totals:       new(sums).totals(t.hasSizes()),
		PartlyFolded: t.table.mayHaveFolded(like.key),
		key:          like.key,
		period:       p,
	}
	if g := t.table.groups[like.key]; g != nil {
		row.PartlyFolded = g.partlyFolded
		if g.periods[p] != nil {
			row.Totals = g.periods[p].totals(t.hasSizes())
		}
	}
	return row
}

func (c *RowChange) size() int64 { return abs(c.Now.Requests - c.Before.Requests) }

// candidateItems is how many of each span's heaviest items are looked at for changes. It is all that a ranking holds.
const candidateItems = 1 << 16

// itemChanges returns up to n items that have surely changed, the largest changes first.
func itemChanges(now, before *ranking, counter, n int) []ItemChange {
	changes := []ItemChange{}
	for _, item := range now.heaviestBy(counter, candidateItems) {
		change := ItemChange{Now: item, Before: before.find(counter, item.Item)}
		if change.Least() > 0 {
			changes = append(changes, change)
		}
	}
	for _, item := range before.heaviestBy(counter, candidateItems) {
		change := ItemChange{Now: now.find(counter, item.Item), Before: item}
		if change.Least() < 0 {
			changes = append(changes, change)
		}
	}
	slices.SortFunc(changes, func(a, b ItemChange) int {
		return cmp.Or(cmp.Compare(abs(b.Least()), abs(a.Least())), cmp.Compare(a.Now.Item, b.Now.Item))
	})
	return changes[:min(n, len(changes))]
}

func abs(n int64) int64 { return max(n, -n) }
