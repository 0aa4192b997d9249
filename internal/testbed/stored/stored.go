// Package stored gives a source's tests a history to count into, and adds up what it then holds.
package stored

import (
	"time"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Noon is the second at which a new history begins.
const Noon = 1741608000

// Windows are those of a new history.
var Windows = window.Set{Lengths: []window.Length{60, 3600}, Delay: window.DefaultDelay}

// NewHistory returns an empty one of origin App.
func NewHistory() *history.History {
	return history.New(history.FirstHead(record.App, "host", time.Unix(Noon, 0)), Windows, series.DefaultMax)
}

// Counts returns the sum of each series over all time.
func Counts(h *history.History) map[series.Key]int64 {
	counts := map[series.Key]int64{}
	for _, page := range h.Snapshot().Of(record.Counts) {
		columns, _ := page.Columns() // the history has just written them
		sums := make([]int64, len(columns))
		for row := range page.Height() {
			page.Row(row).AddTo(sums)
		}
		for i, column := range columns {
			counts[column.Series] = counter.Plus(counts[column.Series], sums[i])
		}
	}
	return counts
}

// Total returns the sum of all of a counter's series.
func Total(h *history.History, name string) (total int64) {
	for key, n := range Counts(h) {
		if key.Counter() == name {
			total = counter.Plus(total, n)
		}
	}
	return total
}

// Latency returns all of a timer's durations.
func Latency(h *history.History, name string) *summary.Histogram {
	all := new(summary.Histogram)
	for _, page := range h.Snapshot().Of(record.Latency) {
		if page.ID.Width != window.Coarse { // each duration is in a second's page too
			continue
		}
		columns, _ := page.Columns() // the history has just written them
		for i, encoded := range page.Summaries() {
			if columns[i].Series.Counter() == name {
				all.Merge(encoded)
			}
		}
	}
	return all
}
