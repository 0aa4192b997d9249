package show

import (
	"maps"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
)

// addCounters adds each series of an origin, with its windows side by side.
func (l *look) addCounters(f *Fleet, plan *originPlan) {
	windows := plan.windows
	if len(windows) == 0 {
		windows = []*exchange{&plan.main}
	}
	var keys []series.Key
	counters := map[series.Key]*Counter{}
	for w, counts := range windows {
		for _, total := range counts.answer.Totals {
			if counters[total.Series] == nil {
				keys = append(keys, total.Series)
				counters[total.Series] = l.newCounter(plan, total, windows)
			}
			counters[total.Series].Windows[w] = windowOf(total)
		}
		if counts.query.Window != l.inquiry.Window {
			f.addAbsences(counts.answer.Absences)
			f.Note(l.otherWindowNotes(counts)...)
		}
	}
	slices.Sort(keys) // a counter's grand total, and then its tagged series
	for _, key := range keys {
		f.Counters = append(f.Counters, *counters[key])
	}
}

// newCounter returns a series that has no number in any window yet.
func (l *look) newCounter(plan *originPlan, total sums.Total, windows []*exchange) *Counter {
	c := counterOf(total)
	for _, counts := range windows {
		c.Windows = append(c.Windows, Window{
			Window:      counts.query.Window.String(),
			Missing:     coverage.Unkept(counts.answer.Writers).Missing,
			Unsupported: true,
		})
	}
	if total.Series.Tagged() {
		return &c
	}
	if plan.trend != nil {
		for _, step := range plan.trend.answer.Counter(c.Name).CountSteps {
			c.Trend = append(c.Trend, step.ByClass.Sum())
		}
	}
	if plan.timeline != nil {
		c.Timeline = l.counterSteps(plan.timeline.answer.Counter(c.Name).CountSteps)
	}
	return &c
}

func counterOf(total sums.Total) Counter {
	return Counter{
		Prefix: total.Prefix,
		Origin: total.Origin.String(),
		Name:   total.Series.Counter(),
		Tags:   maps.Collect(total.Series.Tags),
	}
}

func windowOf(total sums.Total) Window {
	w := Window{
		Window:  total.Window.String(),
		Sum:     total.Sum(),
		Seconds: total.Seconds,
		Hosts:   total.Hosts,
		Missing: total.Missing,
	}
	if total.Web {
		w.Sum5xx = new(sums.ByClass(total.ByClass).Errors())
	}
	return w
}

func (l *look) addTimers(f *Fleet, plan *originPlan) {
	for _, latency := range plan.main.answer.Latencies {
		name := latency.Series.Counter()
		if name == requestsCounter && hasTraffic(plan) {
			continue
		}
		timer := Timer{
			Name:    name,
			Tags:    maps.Collect(latency.Series.Tags),
			Latency: l.latencyOf(latency.Histogram, latency.Coverage),
		}
		if plan.timeline != nil && !latency.Series.Tagged() {
			timer.Timeline = l.timerSteps(plan.timeline.answer.Counter(name).TimingSteps)
		}
		f.Timers = append(f.Timers, timer)
	}
}

// addSplits adds the rows of each application's counter or timer that --by can split.
func (l *look) addSplits(f *Fleet, plan *originPlan) {
	breakdown := plan.breakdown(plan.splits)
	rows := map[string][]Row{}
	for _, answered := range breakdown.Rows {
		for counter, figures := range answered.Figures {
			rows[counter] = appendNamed(rows[counter], l.counterRow(figures), breakdown.By, answered.Values)
		}
	}
	for _, counter := range plan.main.answer.Counters {
		own := rows[counter.Name]
		if len(own) > 0 && !counter.Web {
			slices.SortFunc(own, l.options.Order.compareRows)
			f.Splits = append(f.Splits, Split{Counter: counter.Name, By: strings.Join(breakdown.By, ","), Rows: own})
		}
	}
}
