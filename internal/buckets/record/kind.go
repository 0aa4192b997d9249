package record

import (
	"cmp"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Kind is what a page holds.
type Kind uint8

// The kinds. Their numbers are stored.
const (
	// Counts has a row of counts for each of 60 buckets.
	Counts Kind = iota
	// Folds is laid out like Counts, and says which series may have been folded in each bucket.
	Folds
	// Latency has a histogram for each series, over one bucket.
	Latency
	// Top has a summary of the heaviest items for each thing that is ranked, over one bucket.
	Top
	// Period has one row of counts. It is kept in the state file alone.
	Period
	// Notes has a source's own text on how far it has counted.
	Notes

	kinds
)

const (
	// Rows is the most buckets that a page has.
	Rows = 60

	maxParts = 1 << 16
	// Summaries of short buckets are many, so they are kept with less slack than counts.
	shortSlackSeconds = 30
)

// Summarized reports whether the kind's columns hold summaries, and not numbers.
func (k Kind) Summarized() bool { return k == Latency || k == Top }

func (k Kind) rows() int64 {
	if k <= Folds {
		return Rows
	}
	return 1
}

// Widths returns the widths of a windowed kind's short and long buckets.
func (k Kind) Widths() [2]int64 {
	if k == Top {
		return [2]int64{10, window.Coarse}
	}
	return window.Widths
}

// Width returns the width of the buckets that make up a window.
func (k Kind) Width(l window.Length) int64 {
	switch {
	case !k.Summarized():
		return l.Width()
	case l <= window.Short:
		return k.Widths()[0]
	default:
		return window.Coarse
	}
}

// Serves reports whether a window is a whole number of the kind's buckets.
func (k Kind) Serves(l window.Length) bool { return int64(l)%k.Width(l) == 0 }

// Span returns the latest whole window that ends no later than end.
func (k Kind) Span(l window.Length, end int64) window.Range {
	to := window.Floor(end, k.Width(l))
	return window.Range{From: to - int64(l), To: to}
}

// Retention returns for how many seconds buckets of a width are kept, or 0 if no
// window needs them.
func (k Kind) Retention(s window.Set, width int64) int64 {
	switch {
	case !k.Summarized():
		return s.Retention(width)
	case width == window.Coarse:
		return max(s.Retention(window.Fine), s.Retention(window.Coarse))
	}
	longest := window.Length(60) // for readers with the default windows
	for _, l := range s.Lengths {
		if l <= window.Short {
			longest = max(longest, l)
		}
	}
	return int64(longest) + int64(s.Delay/time.Second) + shortSlackSeconds
}

// PageID places a page in time. Series that do not fit in one page go on in
// further parts.
type PageID struct {
	Width, Start int64
	Part         int32
	Kind         Kind
}

// PageAt returns the first part of the page of a width that holds a second.
func (k Kind) PageAt(width, second int64) PageID {
	return PageID{Kind: k, Width: width, Start: window.Floor(second, k.rows()*width)}
}

// First returns the page's first part.
func (id PageID) First() PageID {
	id.Part = 0
	return id
}

// Range returns the seconds that the page covers.
func (id PageID) Range() window.Range {
	return window.Range{From: id.Start, To: id.Start + id.Kind.rows()*id.Width}
}

// Compare orders pages by kind, then width, then time, then part.
func (id PageID) Compare(o PageID) int {
	switch {
	case id.Kind != o.Kind:
		return cmp.Compare(id.Kind, o.Kind)
	case id.Width != o.Width:
		return cmp.Compare(id.Width, o.Width)
	case id.Start != o.Start:
		return cmp.Compare(id.Start, o.Start)
	default:
		return cmp.Compare(id.Part, o.Part)
	}
}

func (id PageID) valid() bool {
	widths := id.Kind.Widths()
	known := id.Width == widths[0] || id.Width == widths[1] || id.Kind == Period && id.Width > 0 && id.Width <= 3600
	return id.Kind < kinds && known && id.Start%(id.Kind.rows()*id.Width) == 0 && id.Start > -Never && id.Start < Never && id.Part >= 0
}
