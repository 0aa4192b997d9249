package sums

import (
	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Bill is what a host has to say about its periods at one gather.
type Bill struct {
	// Totals are those of periods that have ended.
	Totals   []Total
	Unbilled []Unbilled
}

// Unbilled says how much of a period a host has yet to give totals for. It is said as the period opens,
// and again with no seconds as it is emitted, so one that is left standing shows where a dead host's bill ends.
type Unbilled struct {
	Prefix  string
	Span    window.Range
	Seconds int64
}

// Add appends another bill.
func (b *Bill) Add(other Bill) {
	b.Totals = append(b.Totals, other.Totals...)
	b.Unbilled = append(b.Unbilled, other.Unbilled...)
}

// Period returns a writer's totals of one period, as if it were a window, from the parts of its page.
func Period(prefix string, evidence *coverage.Period, parts []*record.Page, maxSeries int) []Total {
	byCounter := map[string][]weighted[*ByClass]{}
	for key, counts := range periodCounts(parts) {
		name := key.Counter()
		byCounter[name] = append(byCounter[name], weighted[*ByClass]{Key: key, Weight: counts.Sum(), Value: counts})
	}

	length := window.Length(evidence.Span.To - evidence.Span.From)
	var totals []Total
	for _, c := range evidence.Head.Counters {
		for _, row := range arrange(c.Name, byCounter[c.Name], maxSeries) {
			scope := Scope{Prefix: prefix, Origin: evidence.Head.Origin, Window: length, Coverage: evidence.Of(row.Key)}
			totals = append(totals, Total{Scope: scope, Series: row.Key, Web: c.Web, ByClass: addByClass(row.Parts)})
		}
	}
	return totals
}

// periodCounts returns the counts of each series in the parts of a period's page.
func periodCounts(parts []*record.Page) map[series.Key]*ByClass {
	counts := map[series.Key]*ByClass{}
	for _, page := range parts {
		columns, _ := page.Columns() // they are the writer's own
		row := make([]int64, len(columns))
		page.Row(0).AddTo(row)
		for i, column := range columns {
			if counts[column.Series] == nil {
				counts[column.Series] = new(ByClass)
			}
			counts[column.Series][column.Class] = row[i]
		}
	}
	return counts
}

func addByClass(parts []*ByClass) ByClass {
	var sum ByClass
	for _, part := range parts {
		sum.add(*part)
	}
	return sum
}
