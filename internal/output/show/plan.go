package show

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/store/inquiry"
)

const (
	requestsCounter = inquiry.RequestsCounter
	bytesCounter    = inquiry.BytesCounter

	trendSteps                  = 30
	longestTrend  window.Length = 3600
	timelineSteps               = 120
	// noGrouping is the place of a grouping that is not asked for.
	noGrouping = -1
)

// telling are the tags that most often say where an incident is, the best first.
var telling = []string{series.Route, "backend", "vhost"}

// originPlan is the queries about one origin at one time.
type originPlan struct {
	origin record.Origin
	// main is about the window that is shown.
	main exchange
	// by are the names that the requests' rows are split by.
	by []string
	// These are places among main's groupings.
	hosts, rows, failures, splits int
	tables                        []int

	// windows has the counts of each window, if there are others than main's.
	windows []*exchange
	// trend may be among the windows. It and timeline are nil if they are not asked for.
	trend, timeline *exchange
}

// addGrouping asks for none twice, since each costs a merge of every host's latency.
func (p *originPlan) addGrouping(grouping sums.Grouping) (place int) {
	isSame := func(other sums.Grouping) bool { return reflect.DeepEqual(other, grouping) }
	if place := slices.IndexFunc(p.main.query.Groupings, isSame); place >= 0 {
		return place
	}
	p.main.query.Groupings = append(p.main.query.Groupings, grouping)
	return len(p.main.query.Groupings) - 1
}

// breakdown returns the answer to the grouping at a place. It has no rows if there is none.
func (p *originPlan) breakdown(place int) sums.Breakdown {
	if place == noGrouping || place >= len(p.main.answer.Breakdowns) {
		return sums.Breakdown{}
	}
	return p.main.answer.Breakdowns[place]
}

// planWindow returns the plans for the window that ends at a second, one for each origin.
func (l *look) planWindow(end int64) []*originPlan {
	var plans []*originPlan
	for _, origin := range l.inquiry.Origins() {
		plan := &originPlan{origin: origin, rows: noGrouping, failures: noGrouping, splits: noGrouping}
		plan.main.query = l.inquiry.Query(origin, end)
		// Timers are only of applications, and counters come from other queries if there are several windows.
		plan.main.query.EachSeries = origin == record.App || !l.hasOtherCounts(end)
		l.planGroupings(plan)
		plans = append(plans, plan)
	}
	return plans
}

func (l *look) hasOtherCounts(end int64) bool {
	return !l.options.OneWindow && l.inquiry.IsPresent(end)
}

func (l *look) planGroupings(plan *originPlan) {
	trafficBy := func(names ...string) int {
		return plan.addGrouping(sums.Grouping{By: names, Counters: []string{requestsCounter, bytesCounter}})
	}
	tags := l.requestTags(plan.origin)
	plan.hosts = trafficBy(question.Host)

	plan.by = l.inquiry.GroupBy()
	if len(l.inquiry.By) == 0 {
		plan.by = mostTelling(tags)
	}
	if len(plan.by) > 0 {
		plan.rows = trafficBy(plan.by...)
	}

	if failureTags := tagsAmong(plan.by, tags); len(failureTags) > 0 {
		by := append([]string{question.Host}, failureTags...)
		plan.failures = plan.addGrouping(sums.Grouping{By: by, Counters: []string{requestsCounter}, FailingOnly: true})
	}
	if l.options.Tables {
		for _, name := range slices.Concat(l.inquiry.Names.Labels, tags) {
			plan.tables = append(plan.tables, trafficBy(name))
		}
	}
	if by := l.inquiry.GroupBy(); plan.origin == record.App && len(by) > 0 {
		plan.splits = plan.addGrouping(sums.Grouping{By: by, Counters: l.inquiry.Counters(record.App)})
	}
}

func (l *look) requestTags(origin record.Origin) []string {
	return append([]string{}, l.inquiry.Names.Tags[origin][requestsCounter]...)
}

// mostTelling returns the one tag to split by if none is asked for, or none if there is none.
func mostTelling(tags []string) []string {
	for _, name := range slices.Concat(telling, tags) {
		if spelled, found := question.Spell(name, tags); found {
			return []string{spelled}
		}
	}
	return nil
}

// tagsAmong returns those of some names that are tags or, if none is, the most telling tag.
func tagsAmong(names, tags []string) []string {
	among := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(tags, name) })
	if len(among) == 0 {
		return mostTelling(tags)
	}
	return among
}

// planLongerWindows adds the queries for the counters' other windows, their trends and the timeline.
func (l *look) planLongerWindows(plan *originPlan) {
	countsOver := func(length window.Length, end int64) *exchange {
		query := l.inquiry.Query(plan.origin, end)
		query.Window = length
		query.Kinds = []record.Kind{record.Counts}
		return &exchange{query: query}
	}
	if l.options.Timeline {
		plan.timeline = countsOver(l.timelineWindow(), l.answerer.End())
		plan.timeline.query.Kinds = []record.Kind{record.Counts, record.Latency}
		plan.timeline.query.Steps = timelineSteps
	}
	end := plan.main.query.End
	if !l.hasOtherCounts(end) {
		return
	}

	plan.trend = countsOver(l.trendWindow(), end)
	plan.trend.query.Steps = trendSteps
	if l.options.Shares {
		plan.trend.query.Groupings = []sums.Grouping{
			{By: []string{sums.ByWriter}, Counters: l.inquiry.Counters(plan.origin), CountsOnly: true},
		}
	}
	for _, length := range l.windows(end) {
		counts := plan.trend
		if length != l.trendWindow() {
			counts = countsOver(length, end)
		}
		counts.query.EachSeries = true
		plan.windows = append(plan.windows, counts)
	}
}

func (l *look) trendWindow() window.Length {
	return min(max(l.block.Windows.Longest(), l.inquiry.Window), longestTrend)
}

func (l *look) timelineWindow() window.Length {
	return cmp.Or(l.options.TimelineWindow, l.block.Windows.Longest())
}

func mainExchanges(plans []*originPlan) []*exchange {
	exchanges := make([]*exchange, len(plans))
	for i, plan := range plans {
		exchanges[i] = &plan.main
	}
	return exchanges
}

func laterExchanges(plans []*originPlan) []*exchange {
	var exchanges []*exchange
	for _, plan := range plans {
		exchanges = append(exchanges, plan.windows...)
		if plan.trend != nil && !slices.Contains(plan.windows, plan.trend) {
			exchanges = append(exchanges, plan.trend)
		}
		if plan.timeline != nil {
			exchanges = append(exchanges, plan.timeline)
		}
	}
	return exchanges
}

func mainAnswers(plans []*originPlan) []sums.Answer {
	answers := make([]sums.Answer, len(plans))
	for i, plan := range plans {
		answers[i] = plan.main.answer
	}
	return answers
}
