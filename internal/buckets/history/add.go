package history

import (
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

const (
	// MaxTimed limits the tagged series of a counter's latency, whatever max_series is.
	MaxTimed = 1000
	// A period has room for many more series than it reports, since it is not
	// known until its end which are the heaviest.
	minPeriodColumns, periodColumnsPerSeries = 100_000, 12
)

// Series is a key, and a memory of where its counts last went that spares a busy
// source every look-up. It serves one kind of data in one history.
type Series struct {
	Key series.Key

	place   *place
	windows [len(window.Widths)]cursor
	period  cursor
}

// cursor is a series' columns in one open page.
type cursor struct {
	sheet   *sheet
	columns [series.Classes]int32 // from 1
}

// Add counts n, if it is positive, at a second.
func (h *History) Add(key series.Key, class series.Class, second, n int64) {
	if n > 0 {
		h.Count(&Series{Key: key}, class, second, n, n)
	}
}

// Count is Add for the sum of so many events. They decide which series keep their
// names when there are too many, so that requests and bytes keep the same ones.
func (h *History) Count(s *Series, class series.Class, second, n, events int64) {
	h.additions++
	if h.counts.admit(s, second, events) {
		h.count(record.Counts, s, class, second, n)
		h.added(0)
	} else {
		h.wait(h.counts, addition{key: s.Key, class: class, second: second, n: n, events: events})
	}
}

// Summarize merges an encoded summary of so many events into a second's buckets.
func (h *History) Summarize(kind record.Kind, s *Series, second, events int64, encoded []byte) {
	if kind != record.Latency || h.timed.admit(s, second, events) {
		h.summarize(kind, s.Key, second, encoded)
		h.added(summaryCost)
	} else {
		h.wait(h.timed, addition{key: s.Key, second: second, events: events, summary: string(encoded)})
	}
}

// wait keeps an addition to a series with no place, since it may be about to win one.
func (h *History) wait(ps *places, a addition) {
	if ps.waiting = append(ps.waiting, a); len(ps.waiting) >= max(maxRivals, len(ps.table.Values)) {
		h.settle(ps)
		h.added(maxRivals)
	}
}

// CountPeriod counts n in the period of a length that holds a second.
func (h *History) CountPeriod(length int64, s *Series, class series.Class, second, n int64) {
	if n <= 0 {
		return
	}
	c := &s.period
	if h.seek(c, record.Period, length, second); c.columns[class] == 0 {
		// A series that has a column gets the others too, or it would be folded in part.
		if len(c.sheet.columns) >= max(minPeriodColumns, periodColumnsPerSeries*h.maxSeries) && !c.sheet.has(s.Key) {
			c.columns[class] = 1 + c.sheet.column(record.Column{Series: s.Key.Folded(), Class: class})
		}
	}
	h.added(c.add(s.Key, class, second, n))
}

func (h *History) added(cost int) {
	if h.pending += cost; h.pending >= max(minPending, pendingPerSeries*h.Series()+pendingPerTimed*len(h.timed.table.Values)) {
		h.absorb()
	}
}

func (h *History) count(kind record.Kind, s *Series, class series.Class, second, n int64) {
	for i, width := range window.Widths {
		if n > 0 && second >= h.Head.KeptFrom[i] {
			h.seek(&s.windows[i], kind, width, second)
			h.pending += s.windows[i].add(s.Key, class, second, n)
		}
	}
}

func (h *History) seek(c *cursor, kind record.Kind, width, second int64) {
	if c.sheet == nil || c.sheet.id.Width != width || second < c.sheet.seconds.From || second >= c.sheet.seconds.To {
		sp, expected := h.span(kind.PageAt(width, second)), 0
		// A page mostly has the columns of the one before.
		if sp.sheet == nil {
			if before := h.spans[kind.PageAt(width, sp.id.Start-1)]; before != nil && before.sheet != nil {
				expected = len(before.sheet.columns)
			}
		}
		*c = cursor{sheet: sp.open(expected)}
	}
}

func (c *cursor) add(key series.Key, class series.Class, second, n int64) (grown int) {
	if c.columns[class] == 0 {
		c.columns[class] = 1 + c.sheet.column(record.Column{Series: key, Class: class})
	}
	return c.sheet.add(c.columns[class]-1, second, n)
}

func (h *History) summarize(kind record.Kind, key series.Key, second int64, encoded []byte) {
	for i, width := range kind.Widths() {
		if second >= h.Head.SummariesFrom[i] {
			sh := h.span(kind.PageAt(width, second)).open(0)
			sh.merge(sh.column(record.Column{Series: key}), encoded)
		}
	}
}
