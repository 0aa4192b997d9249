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
	minPeriodColumns       = 100_000
	periodColumnsPerSeries = 12

	// A backlog is encoded in steps, to bound its memory. Each step copies whole
	// pages, so the steps grow with the number of series.
	minPending       = 1 << 16
	pendingPerSeries = 32
	pendingPerTimed  = 8 * summaryCost
	// summaryCost is how many counts an open summary is taken to be worth.
	summaryCost = 32
)

// Series is a key, and a memory of where its counts last went that spares a busy
// source every look-up. It serves one kind of data in one history.
type Series struct {
	Key series.Key

	activity *activity
	windows  [len(window.Widths)]cursor
	period   cursor
}

// cursor is a series' columns in one open page.
type cursor struct {
	page    *openPage
	columns [series.Classes]int32 // from 1, and 0 for a class that has none yet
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
	s = h.withinTotalLimit(h.counted, s, second)
	if !h.counted.admit(s, second, events) {
		h.holdBack(h.counted, addition{key: s.Key, second: second, events: events, class: class, n: n})
		return
	}
	h.count(record.Counts, s, class, second, n)
	h.added(0)
}

// Summarize merges an encoded summary of so many events into a second's buckets.
func (h *History) Summarize(kind record.Kind, s *Series, second, events int64, encoded []byte) {
	h.additions++
	canBeFolded := kind == h.timed.kind // other summaries have a column for each option, not for each series
	if canBeFolded {
		s = h.withinTotalLimit(h.timed, s, second)
	}
	if canBeFolded && !h.timed.admit(s, second, events) {
		h.holdBack(h.timed, addition{key: s.Key, second: second, events: events, summary: string(encoded)})
		return
	}
	h.summarize(kind, s.Key, second, encoded)
	h.added(summaryCost)
}

// CountPeriod counts n in the period of a length that holds a second.
func (h *History) CountPeriod(length int64, s *Series, class series.Class, second, n int64) {
	if n <= 0 {
		return
	}
	c := &s.period
	h.seek(c, record.Period, length, second)
	if c.columns[class] == 0 && !h.periodHasRoom(c.page, s.Key) {
		c.bind(s.Key.Folded(), class)
	}
	h.added(c.add(s.Key, class, second, n))
}

// periodHasRoom is always true of a series that has some column, or it would be folded in part.
func (h *History) periodHasRoom(page *openPage, key series.Key) bool {
	return len(page.columns) < max(minPeriodColumns, periodColumnsPerSeries*h.maxSeries) || page.has(key)
}

// added encodes the pages once enough amounts are pending.
func (h *History) added(cost int) {
	h.pending += cost
	if h.pending >= max(minPending, pendingPerSeries*h.counted.count()+pendingPerTimed*h.timed.count()) {
		h.encodePending()
	}
}

func (h *History) count(kind record.Kind, s *Series, class series.Class, second, n int64) {
	for i, width := range window.Widths {
		if n > 0 && second >= h.head.KeptFrom[i] {
			h.seek(&s.windows[i], kind, width, second)
			h.pending += s.windows[i].add(s.Key, class, second, n)
		}
	}
}

func (h *History) summarize(kind record.Kind, key series.Key, second int64, encoded []byte) {
	for i, width := range kind.Widths() {
		if second >= h.head.SummariesFrom[i] {
			page := h.page(kind.PageAt(width, second)).open(0)
			page.merge(page.column(record.Column{Series: key}), encoded)
		}
	}
}

// seek points a cursor at the page that holds a second, unless it is there.
func (h *History) seek(c *cursor, kind record.Kind, width, second int64) {
	if c.page != nil && c.page.id.Width == width && c.page.seconds.Contains(second) {
		return
	}
	page := h.page(kind.PageAt(width, second))
	if page.adding == nil {
		page.open(h.columnsBefore(page.id))
	}
	*c = cursor{page: page.adding}
}

// columnsBefore returns how many columns a page will most likely have: those of the one before it.
func (h *History) columnsBefore(id record.PageID) int {
	before := h.pages[id.Kind.PageAt(id.Width, id.Start-1)]
	if before == nil || before.adding == nil {
		return 0
	}
	return len(before.adding.columns)
}

// bind sends the counts of a class to a series' column.
func (c *cursor) bind(key series.Key, class series.Class) {
	c.columns[class] = 1 + c.page.column(record.Column{Series: key, Class: class})
}

// add returns how many more amounts the page now holds.
func (c *cursor) add(key series.Key, class series.Class, second, n int64) (grown int) {
	if c.columns[class] == 0 {
		c.bind(key, class)
	}
	return c.page.add(c.columns[class]-1, second, n)
}
