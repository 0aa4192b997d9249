package sums

import (
	"math"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/summary"
)

// The columns in the first range of a series' latency.
const (
	microsColumn = iota
	nanosColumn
	firstThresholdColumn
)

// block is a page among some running totals, from one of its rows on.
type block struct {
	totals   *runningTotals
	page     *record.Page
	layout   *pageLayout
	firstRow int
}

// Counts makes a block a [counter.Block].
func (b *block) Counts(from, to int64, add func(column int, n int64)) {
	id := b.page.ID
	first := max(b.firstRow, int((from-id.Start)/id.Width))
	end := min(b.page.Height(), int((to-id.Start)/id.Width))
	switch {
	case first >= end:
	case id.Kind == record.Latency:
		for i, encoded := range b.page.Summaries() {
			b.totals.addHistogram(b.layout.series[i], encoded, add)
		}
	default:
		b.addRows(first, end, add)
	}
}

func (b *block) addRows(first, end int, add func(column int, n int64)) {
	amounts := sumRows(b.page, first, end, &b.totals.scratch)
	if end-first > 1 && slices.Contains(amounts, math.MaxInt64) {
		// A column saturated, which taking out single rows would not undo.
		for row := first; row < end; row++ {
			b.addRows(row, row+1, add)
		}
		return
	}
	for column, n := range amounts {
		add(b.layout.columns[column], n)
	}
}

// sumRows returns each column's sum over a page's rows from first up to end, in scratch.
func sumRows(page *record.Page, first, end int, scratch *[]int64) []int64 {
	amounts := slices.Grow((*scratch)[:0], page.Width())[:page.Width()]
	clear(amounts)
	for row := first; row < end; row++ {
		page.Row(row).AddTo(amounts)
	}
	*scratch = amounts
	return amounts
}

// addHistogram passes on an encoded histogram as amounts for a series' columns.
func (r *runningTotals) addHistogram(s *seriesColumns, encoded []byte, add func(column int, n int64)) {
	addTotal := func(micros, nanos int64) {
		add(s.first+microsColumn, micros)
		add(s.first+nanosColumn, nanos)
	}
	addWithin := func(w summary.Within) {
		column, hasRoom := r.thresholdColumn(w.Threshold)
		if hasRoom {
			add(s.first+column, w.N)
		}
	}
	if s.octaves == nil {
		s.octaves = make([]int, summary.Bins/summary.Octave)
	}
	bins := summary.ReadHistogram(encoded, addTotal, addWithin)
	for bins.More() {
		bin, n := bins.Next()
		octave := &s.octaves[bin/summary.Octave]
		if *octave == noRange {
			*octave = r.newRange()
		}
		add(*octave+bin%summary.Octave, n)
	}
}

// thresholdColumn returns a threshold's place in the first range of any series.
func (r *runningTotals) thresholdColumn(threshold time.Duration) (column int, hasRoom bool) {
	if i := slices.Index(r.thresholds, threshold); i >= 0 {
		return firstThresholdColumn + i, true
	}
	column = firstThresholdColumn + len(r.thresholds)
	if column >= r.rangeSize {
		return 0, false
	}
	r.thresholds = append(r.thresholds, threshold)
	return column, true
}
