package record

import (
	"cmp"

	"github.com/trailcount/trailcount/internal/buckets/window"
)

const (
	maxParts         = 1 << 16
	maxPeriodSeconds = 3600
)

// PageID places a page in time. Series that do not fit in one page go on in
// further parts.
type PageID struct {
	Width, Start int64
	Part         int32
	Kind         Kind
}

// PageRef names one version of a page.
type PageRef struct {
	ID      PageID
	Version int64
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

// valid reports whether a writer could have made a page with this id.
func (id PageID) valid() bool {
	if !id.Kind.Known() || !id.hasValidWidth() {
		return false
	}
	aligned := id.Start%(id.Kind.rows()*id.Width) == 0
	inRange := id.Start > -Never && id.Start < Never
	return aligned && inRange && id.Part >= 0
}

func (id PageID) hasValidWidth() bool {
	if id.Kind == Period {
		return id.Width > 0 && id.Width <= maxPeriodSeconds
	}
	widths := id.Kind.Widths()
	return id.Width == widths[0] || id.Width == widths[1]
}
