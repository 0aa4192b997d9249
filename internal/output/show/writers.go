package show

import (
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

// writers returns those that pass the filter and matter to the windows that end at a second.
func (l *look) writers(end int64) []fleetcache.Status {
	isPresent := l.inquiry.IsPresent(end)
	reach := l.inquiry.Window
	if isPresent {
		reach = max(reach, l.block.Windows.Longest())
	}
	return slices.DeleteFunc(slices.Clone(l.answerer.Writers(end-int64(reach))), func(w fleetcache.Status) bool {
		cameLater := !isPresent && w.Head.Began >= end
		return cameLater || !l.inquiry.Passes(w)
	})
}

func (l *look) describeWriters(writers []fleetcache.Status, end int64) []Writer {
	list := []Writer{}
	for _, w := range writers {
		list = append(list, Writer{
			Host:       w.Host(),
			Origin:     w.Head.Origin.String(),
			Source:     w.Head.Source,
			Version:    w.Head.Software,
			LagSeconds: w.Lag(l.answerer.Now().Unix()),
			Reporter:   w.Head.Reporting && !w.Head.Stopped && w.Alive,
			Missing:    l.isMissing(w, end),
			Stopped:    w.Head.Stopped,
			Retired:    w.Head.Retired,
			Health:     healthOf(w),
		})
	}
	return list
}

// isMissing reports whether a writer's counts do not cover some window.
func (l *look) isMissing(w fleetcache.Status, end int64) bool {
	if w.Head.Origin == record.None {
		return false
	}
	return slices.ContainsFunc(l.windows(end), func(length window.Length) bool {
		return w.IsAbsent(coverage.Window(record.Counts, length, end))
	})
}

func healthOf(w fleetcache.Status) map[string]int64 {
	var health map[string]int64
	for _, field := range w.Head.Health {
		if field.Value == 0 {
			continue
		}
		if health == nil {
			health = map[string]int64{}
		}
		health[field.Name] = field.Value
	}
	return health
}

// addShares gives each writer of an origin its part of the trend.
func (l *look) addShares(f *Fleet, plan *originPlan) {
	if plan.trend == nil || len(plan.trend.answer.Breakdowns) == 0 {
		return
	}
	weights := map[string]float64{}
	var whole float64
	for _, row := range plan.trend.answer.Breakdowns[0].Rows {
		weights[row.Values[0]] = weightOf(row)
		whole += weightOf(row)
	}
	for i, w := range l.writers(plan.main.query.End) {
		if w.Head.Origin == plan.origin {
			f.Writers[i].Share = weights[w.Head.Writer.String()] / max(whole, 1)
		}
	}
}

// weightOf returns a writer's requests or, if it has none, all that it has counted.
func weightOf(row sums.Row) float64 {
	if requests := known(amountOf(row.Figures[requestsCounter].Count)); requests.Sum > 0 {
		return float64(requests.Sum)
	}
	var weight float64
	for _, figures := range row.Figures {
		weight += float64(known(amountOf(figures.Count)).Sum)
	}
	return weight
}
