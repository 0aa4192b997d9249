package coverage

import (
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/record"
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
	// Blurred is the end of its last page that has folded series and does not say which.
	Blurred int64
	// Lacking are the pages that are needed, and that could not be had.
	Lacking []record.PageID
}

// Present reports whether the writer has a part in a stretch of time. One that
// has been silent all through it is not known to have.
func (w *Writer) Present(span window.Range) bool {
	heard := w.Heard >= span.From
	// By a clock that is a little ahead, it may have begun to count in the stretch.
	aliveByOwnClock := !w.BadClock && w.lastBeat() >= span.From
	replacedUnfinished := w.Succeeded > span.From && !w.Head.Finished()
	return heard || aliveByOwnClock || replacedUnfinished
}

// Awaited reports whether the writer is a log host that nobody has said is gone.
func (w *Writer) Awaited() bool {
	return w.Head.Origin == record.Log && w.Head.Version > 0 && !w.Head.Retired && w.Succeeded == 0
}

// Fault says why the writer's pages do not cover a stretch, or nothing if they do.
func (w *Writer) Fault(s Stretch) Reason {
	if broken := firstBroken(writerRules, writerIn{Writer: w, stretch: s}); broken != nil {
		return broken.reason
	}
	return ""
}

// lastBeat returns the second, by the writer's own clock, at which it wrote its head.
func (w *Writer) lastBeat() int64 { return w.Head.BeatMilli / 1000 }

// writerRules are in order: the first that a writer breaks gives the reason.
var writerRules = []rule[writerIn]{
	{name: "its head is gone", reason: Lost, broken: writerIn.headless},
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

// short reports whether the writer has more to count in the stretch.
func (w writerIn) short() bool { return w.Head.Through < w.stretch.Span.To && !w.Head.Finished() }

func (w writerIn) replacedShort() bool { return w.Succeeded != 0 && w.short() }

// countedTwice reports whether the next writer of its host, which did not know of
// it, has read back over seconds that it has counted too.
func (w writerIn) countedTwice() bool {
	if w.Succeeded == 0 || len(w.Head.Pages) == 0 {
		return false
	}
	return w.stretch.Span.Overlaps(window.Range{From: w.Succeeded, To: w.lastBeat() + 1})
}

func (w writerIn) stoppedShort() bool { return w.Head.Stopped && w.short() }

// wrongClock spares a finished writer, unless its counts lie in our future.
func (w writerIn) wrongClock() bool {
	mayMatter := !w.Head.Finished() || w.lastBeat() > w.Heard
	return w.BadClock && mayMatter
}

func (w writerIn) silentShort() bool { return w.short() && w.lastBeat() < w.stretch.Span.To }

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
