package sums

import (
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Coverage says how far a total can be relied on.
type Coverage struct {
	// End is the Unix second at which the window ends.
	End int64
	// Seconds is how much of the window lies after counting began.
	Seconds        int64
	Hosts, Missing int
}

// Add takes in one more party to a total, which has counted since a second.
func (c *Coverage) Add(span window.Range, began int64, covers bool) {
	if c.End, c.Seconds = span.To, max(c.Seconds, span.After(began)); !covers {
		c.Missing++
	}
}

// Reason is why a writer is missing, or empty if it is not.
type Reason string

// The reasons. docs/points.md says what to do about each.
const (
	Silent      Reason = "silent"
	Stopped     Reason = "stopped"
	Behind      Reason = "behind"
	Unreadable  Reason = "unreadable"
	Lost        Reason = "lost"
	Unsupported Reason = "unsupported"
	Clock       Reason = "clock"
)

// Writer is what is known of one, beside its pages.
type Writer struct {
	// Head has only its Writer and Origin, and Version 0, if it could not be read.
	Head record.Head
	// Heard is the second, by our clock, at which it last wrote as far as we can tell.
	Heard int64
	// BadClock is set if its clock differs from ours by more than the delay.
	BadClock bool
	// Succeeded is when the next writer of its host began to count, or 0 if there is none.
	Succeeded int64
	// Blurred is the head's BlurredBefore, as worked out for the first release, which has none.
	Blurred int64
	// Lacking are the pages that the windows need, and that could not be had.
	Lacking []record.PageID
}

// Present reports whether the writer has a part in a stretch of time. One that
// has been silent all through it is not known to have.
func (w *Writer) Present(span window.Range) bool {
	// By a clock that is a little ahead, it may have begun to count in the stretch.
	return w.Heard >= span.From || !w.BadClock && w.Head.BeatMilli/1000 >= span.From || w.Succeeded > span.From && !w.Head.Finished()
}

// Awaited reports whether the writer is a log host that nobody has said is gone.
func (w *Writer) Awaited() bool {
	return w.Head.Origin == record.Log && w.Head.Version > 0 && !w.Head.Retired && w.Succeeded == 0
}

// Fault says why the pages of a kind that we have of a writer do not cover a window.
func (w *Writer) Fault(kind record.Kind, length window.Length, end int64) Reason {
	h, span, width := &w.Head, kind.Span(length, end), kind.Width(length)
	switch short := h.Through < span.To && !h.Finished(); {
	case h.Version == 0 || w.Succeeded != 0 && (short || w.doubles(span)):
		return Lost
	case short && h.Stopped:
		return Stopped
	case w.BadClock && (!h.Finished() || h.BeatMilli/1000 > w.Heard):
		return Clock
	case short && h.BeatMilli/1000 < span.To:
		return Silent
	case h.Unreadable && !h.Retired && (short || h.LostBefore > span.From):
		return Unreadable
	case short:
		return Behind
	case h.LostBefore > span.From || w.lacks(kind, width, span):
		return Lost
	case h.Kept(kind, width) > max(span.From, h.Began):
		return Unsupported
	case kind == record.Latency && h.Kept(record.Folds, length.Width()) > max(span.From, h.Began):
		return Unsupported // it does not say what it has folded
	}
	return ""
}

// doubles reports whether the next writer of its host, which did not know of it,
// has read back over seconds that it has counted too.
func (w *Writer) doubles(span window.Range) bool {
	return len(w.Head.Pages) > 0 && span.Overlaps(window.Range{From: w.Succeeded, To: w.Head.BeatMilli/1000 + 1})
}

// lacks takes in the pages that say what was folded, without which no series is sure.
func (w *Writer) lacks(kind record.Kind, width int64, span window.Range) bool {
	return slices.ContainsFunc(w.Lacking, func(id record.PageID) bool {
		return (id.Kind == kind && id.Width == width || id.Kind == record.Folds && kind != record.Top) && id.Range().Overlaps(span)
	})
}
