package show

import (
	"context"
	"maps"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/source/appkeys"
	"github.com/trailcount/trailcount/internal/store/keyledger"
)

// addKeys adds the applications' keys that pass the filter, and returns their totals in the window that is shown.
func (l *look) addKeys(ctx context.Context, f *Fleet, end int64, plans []*originPlan) []sums.Total {
	if !l.inquiry.Where.Allows(question.Origin, record.Key.String()) {
		return nil
	}
	id := keyViewID{length: l.inquiry.Window}
	if !l.inquiry.IsPresent(end) {
		id.pastEnd = end
	}
	view := l.keys.view(ctx, l.answerer.Now(), id)

	totals := slices.DeleteFunc(slices.Clone(view.totals), func(total sums.Total) bool {
		return !slices.Contains(l.windows(end), total.Window) || !l.inquiry.PassesKey(total.Series)
	})
	l.addKeyCounters(f, totals, l.keyTrends(view, end), unkeptWindows(plans))
	if l.options.Timeline && len(totals) > 0 {
		l.addKeyTimelines(ctx, f)
	}
	f.Note(l.inquiry.OmittedKeys(view.totals))

	switch {
	case id.pastEnd == 0:
		l.addKeyValues(ctx, f, view)
	case len(l.keys.keys.Listed(appkeys.PerSecond)) > 0:
		f.Note("Keys of the layout per_second are left out, since only their latest windows can be read.")
	}
	return slices.DeleteFunc(totals, func(total sums.Total) bool { return total.Window != l.inquiry.Window })
}

// addKeyTimelines covers no more than a trend does, since keys' older counts are not kept by the second.
func (l *look) addKeyTimelines(ctx context.Context, f *Fleet) {
	span := min(l.timelineWindow(), longestTrend).Ending(l.answerer.End())
	timelines := l.keys.timelines(ctx, l.answerer.Now(), keyledger.Timeline{Span: span, Steps: timelineSteps})
	for i := range f.Counters {
		c := &f.Counters[i]
		if c.Origin != record.Key.String() || len(c.Tags) > 0 {
			continue
		}
		for _, step := range timelines[c.Prefix+" "+c.Name] {
			amount := Amount{Sum: step.Sum, Missing: step.Missing}
			c.Timeline = append(c.Timeline, CounterStep{Span: l.span(step.From, step.Coverage), Amount: amount})
		}
	}
}

// keyTrends returns the steps of each key, by "prefix name".
func (l *look) keyTrends(view *keyView, end int64) map[string][]int64 {
	if !l.hasOtherCounts(end) {
		return nil
	}
	trends := map[string][]int64{}
	for _, pages := range slices.Backward(view.pages) {
		maps.Copy(trends, sums.Trend(pages, l.trendWindow().Ending(end), window.Fine, trendSteps))
	}
	return trends
}

// unkeptWindows returns those that no log's agent keeps. Those agents sample the keys too.
func unkeptWindows(plans []*originPlan) []window.Length {
	var unkept []window.Length
	for _, plan := range plans {
		for _, counts := range append([]*exchange{&plan.main}, plan.windows...) {
			if plan.origin == record.Log && !keepsCounts(counts.answer) {
				unkept = append(unkept, counts.query.Window)
			}
		}
	}
	return unkept
}

// addKeyCounters takes totals that are in order of series, and then of window.
func (l *look) addKeyCounters(f *Fleet, totals []sums.Total, trends map[string][]int64, unkept []window.Length) {
	for i, total := range totals {
		continuesLast := i > 0 && total.Series == totals[i-1].Series && total.Prefix == totals[i-1].Prefix
		if !continuesLast {
			c := counterOf(total)
			if trends != nil && !total.Series.Tagged() {
				c.Trend = make([]int64, min(trendSteps, l.trendWindow()))
				copy(c.Trend, trends[total.Prefix+" "+c.Name])
			}
			f.Counters = append(f.Counters, c)
		}
		w := windowOf(total)
		w.Unsupported = total.Missing > 0 && slices.Contains(unkept, total.Window)
		last := &f.Counters[len(f.Counters)-1]
		last.Windows = append(last.Windows, w)
	}
}

// addKeyValues adds the present values of the keys that only grow.
func (l *look) addKeyValues(ctx context.Context, f *Fleet, view *keyView) {
	if len(l.inquiry.KeyTagFilter()) > 0 {
		return
	}
	for _, value := range l.keys.peek(ctx, l.answerer.Now()) {
		key := Key{Prefix: value.Key.Prefix, Name: value.Key.Name}
		switch {
		case value.NotNumber != "":
			key.Note = "not a number on " + value.NotNumber
		case value.Servers == 0:
			key.Note = "on no server"
		case !view.shared.Has(key.Prefix, key.Name):
			key.Note = "windows unknown: no agent shares this key's history"
		}
		if value.Servers > 0 {
			key.Value = new(value.Sum)
		}
		if l.inquiry.Where.Allows(question.Counter, key.Name) {
			f.Keys = append(f.Keys, key)
		}
	}
}
