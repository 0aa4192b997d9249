package sums

import (
	"math"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/summary"
)

// The columns in the first run of a series' latency.
const (
	microsColumn = iota
	nanosColumn
	firstThresholdColumn
)

// block is a page on a belt, from one of its rows on.
type block struct {
	belt   *belt
	page   *record.Page
	layout *layout
	first  int
}

// Counts makes a block a [counter.Block].
func (b *block) Counts(from, to int64, add func(column int, n int64)) {
	id := b.page.ID
	first, end := max(b.first, int((from-id.Start)/id.Width)), min(b.page.Height(), int((to-id.Start)/id.Width))
	switch {
	case first >= end:
	case id.Kind == record.Latency:
		b.histograms(add)
	default:
		b.rows(first, end, add)
	}
}

func (b *block) rows(first, end int, add func(column int, n int64)) {
	b.belt.scratch = append(b.belt.scratch[:0], make([]int64, len(b.layout.columns))...)
	sums := b.belt.scratch
	for row := first; row < end; row++ {
		b.page.Row(row).AddTo(sums)
	}
	if end-first > 1 && slices.Contains(sums, math.MaxInt64) {
		// A column saturated, which taking out single rows would not undo.
		for row := first; row < end; row++ {
			b.rows(row, row+1, add)
		}
		return
	}
	for column, n := range sums {
		add(b.layout.columns[column], n)
	}
}

func (b *block) histograms(add func(column int, n int64)) {
	belt := b.belt
	for i, encoded := range b.page.Summaries() {
		s := b.layout.series[i]
		bins := summary.ReadHistogram(encoded, func(micros, nanos int64) {
			add(s.column+microsColumn, micros)
			add(s.column+nanosColumn, nanos)
		}, func(w summary.Within) {
			if !slices.Contains(belt.thresholds, w.Threshold) && firstThresholdColumn+len(belt.thresholds) < belt.run {
				belt.thresholds = append(belt.thresholds, w.Threshold)
			}
			if t := slices.Index(belt.thresholds, w.Threshold); t >= 0 {
				add(s.column+firstThresholdColumn+t, w.N)
			}
		})
		if s.octaves == nil {
			s.octaves = make([]int, summary.Bins/summary.Octave)
		}
		for bins.More() {
			bin, n := bins.Next()
			octave := &s.octaves[bin/summary.Octave]
			if *octave == 0 {
				*octave = belt.newRun()
			}
			add(*octave+bin%summary.Octave, n)
		}
	}
}

// histogram adds a series' totals in a lane to a histogram.
func (b *belt) histogram(l *lane, s *running, h *summary.Histogram) {
	h.AddTotal(l.Total(s.column+microsColumn), l.Total(s.column+nanosColumn))
	for t, threshold := range b.thresholds {
		h.AddWithin(summary.Within{Threshold: threshold, N: l.Total(s.column + firstThresholdColumn + t)})
	}
	for octave, column := range s.octaves {
		for i := 0; column != 0 && i < summary.Octave; i++ {
			if n := l.Total(column + i); n > 0 {
				h.AddBin(octave*summary.Octave+i, n)
			}
		}
	}
}
