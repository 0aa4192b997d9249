package coverage

import (
	"cmp"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Writer is the evidence on one writer: what it says of itself, and what a reader has seen of it.
type Writer struct {
	// Head has only its Writer and Origin, and Version 0, if it could not be read.
	Head record.Head
	// Heard is the second, by our clock, at which it last wrote as far as we can tell.
	Heard int64
	// BadClock is set if its clock differs from ours by more than the delay.
	BadClock bool
	// Succeeded is when the next writer of its host began to count, or 0 if there is none.
	Succeeded int64
	// HostHash is the roster's word on its host, which is there even if its head is gone.
	HostHash uint32
	// FoldedBefore is the end of its last page that has folded series and does not say which.
	FoldedBefore int64
	// Splits are the topics of the tags that its pages were seen to have, if they were looked at for that.
	Splits []record.Topic
	// Lacking are the pages that are needed, and that could not be had.
	Lacking []record.PageID
}

// Present reports whether the writer has a part in a stretch of time. One that
// has been silent all through it is not known to have.
func (w *Writer) Present(span window.Range) bool {
	heard := w.Heard >= span.From
	// By a clock that is a little ahead, it may have begun to count in the stretch.
	aliveByOwnClock := !w.BadClock && w.Head.Beat() >= span.From
	replacedUnfinished := w.Succeeded > span.From && !w.Head.Finished()
	return heard || aliveByOwnClock || replacedUnfinished
}

// Awaited reports whether the writer is expected back, and nobody has said that it is gone.
func (w *Writer) Awaited() bool {
	return w.Head.Returns() && w.Head.Version > 0 && !w.Head.Retired && w.Succeeded == 0
}

// HasSay reports whether the writer's counters and topics are among the fleet's, in windows since a second.
func (w *Writer) HasSay(since int64) bool { return w.Heard >= since && w.Head.Origin.Known() }

// Fault says why the writer's pages do not cover a stretch, or nothing if they do.
func (w *Writer) Fault(s Stretch) Reason {
	if broken := firstBroken(writerRules, writerIn{Writer: w, stretch: s}); broken != nil {
		return broken.reason
	}
	return ""
}

// IsAbsent reports whether the writer is expected in a stretch, and its pages do not cover it.
func (w *Writer) IsAbsent(s Stretch) bool {
	isExpected := w.Present(s.Span) || w.Awaited()
	return isExpected && w.Fault(s) != ""
}

// Host returns the writer's host name, which is "unknown" if its head is gone.
func (w *Writer) Host() string { return cmp.Or(w.Head.Host, series.Unknown) }

// Lag returns how many seconds the writer's counts are behind a second.
func (w *Writer) Lag(now int64) int64 {
	if w.Head.Version == 0 {
		return max(now-w.Heard, 0)
	}
	return max(now-w.Head.Through, 0)
}

// writerRules are in order: the first that a writer breaks gives the reason.
var writerRules = []rule[writerIn]{
	{name: "its head is gone", reason: Lost, broken: writerIn.headless},
	{name: "its origin is a later release's", reason: Unsupported, broken: writerIn.unknownOrigin},
	{name: "replaced before it had finished", reason: Lost, broken: writerIn.replacedShort},
	{name: "its successor counted the same seconds", reason: Lost, broken: writerIn.countedTwice},
	{name: "stopped before the end", reason: Stopped, broken: writerIn.stoppedShort},
	{name: "its clock is wrong", reason: Clock, broken: writerIn.wrongClock},
	{name: "silent since before the end", reason: Silent, broken: writerIn.silentShort},
	{name: "cannot read its source", reason: Unreadable, broken: writerIn.cannotRead},
	{name: "has not counted to the end", reason: Behind, broken: writerIn.short},
	{name: "lost counts in the stretch", reason: Lost, broken: writerIn.lostCounts},
	{name: "a page is not at hand", reason: Lost, broken: writerIn.lacksPage},
	{name: "keeps no buckets that far back", reason: Unsupported, broken: writerIn.keepsTooLittle},
	{name: "does not say what latency it folded", reason: Unsupported, broken: writerIn.keepsTooFewFolds},
}

// writerIn is a writer in one stretch.
type writerIn struct {
	*Writer
	stretch Stretch
}

func (w writerIn) headless() bool { return w.Head.Version == 0 }

func (w writerIn) unknownOrigin() bool { return !w.Head.Origin.Known() }

// short reports whether the writer has more to count in the stretch.
func (w writerIn) short() bool { return w.Head.Through < w.stretch.Span.To && !w.Head.Finished() }

func (w writerIn) replacedShort() bool { return w.Succeeded != 0 && w.short() }

// countedTwice reports whether the next writer of its host, which did not know of
// it, has read back over seconds that it has counted too.
func (w writerIn) countedTwice() bool {
	if w.Succeeded == 0 || len(w.Head.Pages) == 0 {
		return false
	}
	return w.stretch.Span.Overlaps(window.Range{From: w.Succeeded, To: w.Head.Beat() + 1})
}

func (w writerIn) stoppedShort() bool { return w.Head.Stopped && w.short() }

// wrongClock spares a finished writer, unless its counts lie in our future.
func (w writerIn) wrongClock() bool {
	mayMatter := !w.Head.Finished() || w.Head.Beat() > w.Heard
	return w.BadClock && mayMatter
}

func (w writerIn) silentShort() bool { return w.short() && w.Head.Beat() < w.stretch.Span.To }

func (w writerIn) cannotRead() bool {
	fallsShort := w.short() || w.lostCounts()
	return w.Head.Unreadable && !w.Head.Retired && fallsShort
}

func (w writerIn) lostCounts() bool { return w.Head.LostBefore > w.stretch.Span.From }

// lacksPage takes in the pages that say what was folded, without which no series is sure.
func (w writerIn) lacksPage() bool {
	s := w.stretch
	return slices.ContainsFunc(w.Lacking, func(id record.PageID) bool {
		ofStretch := id.Kind == s.Kind && id.Width == s.Width
		ofFolds := id.Kind == record.Folds && s.hasSeries()
		return (ofStretch || ofFolds) && id.Range().Overlaps(s.Span)
	})
}

func (w writerIn) keepsTooLittle() bool { return !w.keeps(w.stretch.Kind, w.stretch.Width) }

func (w writerIn) keepsTooFewFolds() bool {
	return w.stretch.Kind == record.Latency && !w.keeps(record.Folds, w.stretch.FoldWidth)
}

// keeps reports whether the writer has the buckets of a kind and width for all that it counted in the stretch.
func (w writerIn) keeps(kind record.Kind, width int64) bool {
	return w.Head.Kept(kind, width) <= max(w.stretch.Span.From, w.Head.Began)
}
