package show

import (
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/output/points"
)

// trafficRow returns the row for the figures of the counters requests and bytes.
func (l *look) trafficRow(requests, bytes sums.Figures) Row {
	row := l.counterRow(requests)
	row.Bytes = amountOf(bytes.Count)
	return row
}

func (l *look) counterRow(figures sums.Figures) Row {
	row := Row{Requests: requestsOf(figures.Count)}
	if timing := figures.Timing; timing != nil {
		row.Latency = new(l.latencyOf(timing.Histogram, timing.Coverage))
	}
	return row
}

// trafficRows returns the requests' rows in a breakdown, in order.
func (l *look) trafficRows(breakdown sums.Breakdown) []Row {
	rows := []Row{}
	for _, answered := range breakdown.Rows {
		row := l.trafficRow(answered.Figures[requestsCounter], answered.Figures[bytesCounter])
		rows = appendNamed(rows, row, breakdown.By, answered.Values)
	}
	slices.SortFunc(rows, l.options.Order.compareRows)
	return rows
}

// appendNamed appends a row under its values of some names, unless nothing is known of it.
func appendNamed(rows []Row, row Row, names, values []string) []Row {
	if row.isUnknown() {
		return rows
	}
	row.Values = valuesByName(names, values)
	row.Name = rowName(names, row.Values)
	return append(rows, row)
}

func valuesByName(names, values []string) map[string]string {
	byName := make(map[string]string, len(names))
	for i, name := range names {
		if values[i] != "" {
			byName[name] = values[i]
		}
	}
	return byName
}

func rowName(names []string, values map[string]string) string {
	words := make([]string, len(names))
	for i, name := range names {
		words[i] = valueOrNone(values, name)
	}
	return strings.Join(words, " ")
}

func amountOf(count *sums.Count) *Amount {
	if count == nil {
		return nil
	}
	return &Amount{Sum: count.ByClass.Sum(), Missing: count.Missing}
}

func requestsOf(count *sums.Count) *Requests {
	if count == nil {
		return nil
	}
	return &Requests{
		Amount:     *amountOf(count),
		Sum1xx:     count.ByClass[1],
		Sum2xx:     count.ByClass[2],
		Sum3xx:     count.ByClass[3],
		Sum4xx:     count.ByClass[4],
		Sum5xx:     count.ByClass[5],
		ErrorRatio: count.ByClass.ErrorRatio(),
		Rate:       count.RateOf(count.ByClass.Sum()),
	}
}

func (l *look) latencyOf(histogram *summary.Histogram, covered coverage.Coverage) Latency {
	latency := Latency{
		Time:      l.time(covered.End),
		Durations: points.DurationsOf(histogram),
		Within:    map[string]int64{},
		Missing:   covered.Missing,
	}
	for _, within := range histogram.Within {
		latency.Within[points.Threshold(within.Threshold)] = within.N
	}
	return latency
}
