package replay

import (
	"cmp"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/output/logfile"
	"github.com/trailcount/trailcount/internal/output/points"
)

// windows moves the trailing windows over a history, as time moves them over an agent's.
type windows struct {
	cfg   *Config
	table *sums.Table
	// head says what the writer would have said at the present step.
	head record.Head

	// coming are the pages that the windows have yet to reach, and losses the same of the lost seconds.
	coming []*record.Page
	losses []window.Range
	// reached are the pages that they may still need, of which the latest starts at latestStart.
	reached     []*record.Page
	latestStart int64
}

// printWindows prints the fleet's points at each step, and returns how many quiet stretches it left out.
func printWindows(cfg *Config, counts counted, p *printer, progress *logfile.Progress) (gaps int) {
	w := newWindows(cfg, counts)
	first := w.stepAfter(counts.seconds.From)
	last := w.stepAfter(counts.seconds.To - 1)
	for end := first; end <= last && p.err == nil; {
		w.reach(end)
		isQuiet := w.print(end, p)
		progress.Set(end-first, last-first)
		if isQuiet && w.longGapFollows(end) {
			end = w.stepAfter(w.coming[0].ID.Start)
			gaps++
		} else {
			end += cfg.everySeconds()
		}
	}
	return gaps
}

func newWindows(cfg *Config, counts counted) *windows {
	w := &windows{
		cfg:         cfg,
		table:       sums.NewTable(cfg.Windows, cfg.MaxSeries),
		head:        counts.snapshot.Head,
		coming:      counts.snapshot.Only(record.Kind.Windowed).Pages,
		losses:      slices.Clone(counts.lost),
		latestStart: counts.seconds.From,
	}
	w.table.SlideTops()
	slices.SortStableFunc(w.coming, func(a, b *record.Page) int { return cmp.Compare(a.ID.Start, b.ID.Start) })
	slices.SortFunc(w.losses, func(a, b window.Range) int { return cmp.Compare(a.From, b.From) })
	return w
}

// stepAfter returns the first time after a second at which the windows end.
func (w *windows) stepAfter(second int64) int64 {
	every := w.cfg.everySeconds()
	return window.Floor(second, every) + every
}

// reach moves the windows' end on.
func (w *windows) reach(end int64) {
	for len(w.coming) > 0 && w.coming[0].ID.Start < end {
		w.reached = append(w.reached, w.coming[0])
		w.latestStart = w.coming[0].ID.Start
		w.coming = w.coming[1:]
	}
	var lostBefore int64
	for len(w.losses) > 0 && w.losses[0].From < end {
		lostBefore = max(lostBefore, w.losses[0].To)
		w.losses = w.losses[1:]
	}
	w.head = history.AsOf(w.head, end, lostBefore)

	isNeeded := sums.Needs(w.cfg.Windows, end)
	w.reached = slices.DeleteFunc(w.reached, func(page *record.Page) bool {
		// A window that ends at a whole minute has yet to reach a page of the present one.
		isRecent := page.ID.Range().To > end-window.Coarse
		return !isRecent && !isNeeded(page.ID)
	})
	_ = w.table.Set(w.reached) // the pages are our own, so they can be read
	w.table.Move(end)
}

// print prints the points of one step, and reports whether all the windows are empty.
func (w *windows) print(end int64, p *printer) (isQuiet bool) {
	report := w.table.Report(coverage.Alone(w.cfg.Prefix, &w.head, end))
	isQuiet = !slices.ContainsFunc(report.Totals, func(t sums.Total) bool { return t.Sum() > 0 })

	// A window that ends at a whole minute has one point for each, however short the steps are.
	previousEnd := end - w.cfg.everySeconds()
	report.Keep(func(_ record.Kind, s sums.Scope) bool { return s.End > previousEnd })
	report.Absences = nil
	points.Fleet(&report, p.print)
	return isQuiet
}

// longGapFollows reports whether the next page comes so long after the last that steps are left out.
func (w *windows) longGapFollows(end int64) bool {
	if len(w.coming) == 0 {
		return false
	}
	nextStart := w.coming[0].ID.Start
	return nextStart-w.latestStart > maxQuietSeconds && nextStart >= end+w.cfg.everySeconds()
}
