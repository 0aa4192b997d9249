package coverage

import (
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

const (
	// outliveSeconds is how long a page is sure to stay in memcached after its writer would have dropped it.
	outliveSeconds = 30
	// runningSeconds is the longest silence of a writer that is taken to run.
	runningSeconds = 5
)

// Stretch is the buckets that a figure is added up from.
type Stretch struct {
	Kind record.Kind
	Span window.Range
	// Width is that of the buckets, and FoldWidth that of the buckets that say what was folded.
	Width, FoldWidth int64
	// Whole is set on a step: it is the span that the step is part of.
	Whole window.Range
}

// Window returns the latest whole window of a kind that ends no later than end, in its usual buckets.
func Window(kind record.Kind, length window.Length, end int64) Stretch {
	return stretchOf(kind, length, end, kind.Width(length), length.Width())
}

func stretchOf(kind record.Kind, length window.Length, end, width, foldWidth int64) Stretch {
	to := window.Floor(end, width)
	return Stretch{Kind: kind, Span: window.Range{From: to - int64(length), To: to}, Width: width, FoldWidth: foldWidth}
}

// Length returns how long the stretch is.
func (s Stretch) Length() window.Length { return window.Length(s.Span.To - s.Span.From) }

// Step returns a part of the stretch.
func (s Stretch) Step(span window.Range) Stretch {
	s.Whole = s.Span
	s.Span = span
	return s
}

func (s Stretch) isStep() bool { return s.Whole != window.Range{} }

// hasSeries reports whether the stretch's pages are split by series, which may be folded.
func (s Stretch) hasSeries() bool { return s.Kind == record.Counts || s.Kind == record.Latency }

// candidates returns the ways to make up a window of whole buckets, the finest first.
func candidates(kind record.Kind, length window.Length, end int64) []Stretch {
	var all []Stretch
	if kind.Serves(length) {
		all = append(all, Window(kind, length, end))
	}
	if int64(length)%window.Coarse != 0 {
		return all
	}
	if kind.Summarized() {
		all = append(all, stretchOf(kind, length, end, window.Coarse, length.Width()))
	}
	all = append(all, stretchOf(kind, length, end, window.Coarse, window.Coarse))
	return slices.Compact(all)
}

// Choose returns the buckets in which to answer about a window that the writers need not have
// been told to keep: the finest that all of them have, or else those that most are set to keep.
// It reports false if none is.
func (f Fleet) Choose(kind record.Kind, length window.Length, end int64) (Stretch, bool) {
	all := candidates(kind, length, end)
	for _, s := range all {
		if !slices.ContainsFunc(f.Writers, func(w *Writer) bool { return w.hasDropped(s, f.Now) }) {
			return s, true
		}
	}
	var best Stretch
	mostKeepers := 0
	current := f.current(kind)
	for _, s := range all {
		keepers := 0
		for _, w := range current {
			if w.keptFrom(s, f.Now) <= s.Span.From {
				keepers++
			}
		}
		if keepers > mostKeepers {
			best = s
			mostKeepers = keepers
		}
	}
	return best, mostKeepers > 0
}

// Earliest returns the first end of a window for which any writer is set to keep the counts.
func (f Fleet) Earliest(length window.Length) int64 {
	earliest := record.Never
	current := f.current(record.Counts)
	for _, s := range candidates(record.Counts, length, f.Now) {
		firstBegan := record.Never
		anyDropped := false
		for _, w := range current {
			from := w.keptFrom(s, f.Now)
			earliest = min(earliest, window.Floor(from+s.Width-1, s.Width)+int64(length))
			firstBegan = min(firstBegan, w.Head.Began)
			anyDropped = anyDropped || from > w.Head.Began
		}
		if !anyDropped && len(current) > 0 { // a window may begin before a young fleet did
			earliest = min(earliest, firstBegan+1, f.Now)
		}
	}
	return earliest
}

// current returns the writers that say what the fleet is set to keep of a kind: those that run, or
// all if none does. One that has stopped lists older pages than the others only because it drops no more.
func (f *Fleet) current(kind record.Kind) []*Writer {
	var all, running []*Writer
	for _, w := range f.Writers {
		if !w.counts(kind) {
			continue
		}
		all = append(all, w)
		if !w.Head.Stopped && !w.Head.Retired && f.Now-w.lastWrote() <= runningSeconds {
			running = append(running, w)
		}
	}
	if len(running) == 0 {
		return all
	}
	return running
}

// hasDropped reports whether some of what the writer counted in a stretch is no longer kept in such buckets.
func (w *Writer) hasDropped(s Stretch, now int64) bool {
	return w.Present(s.Span) && w.keptFrom(s, now) > max(s.Span.From, w.Head.Began) && w.counts(s.Kind)
}

// counts reports whether the writer is known to have pages of a kind.
func (w *Writer) counts(kind record.Kind) bool {
	if w.Head.Version == 0 || w.Head.IsOff(kind) {
		return false
	}
	isOfKind := func(a record.Ability) bool { return a.Kind == kind && !a.Assumed }
	return kind == record.Counts || slices.ContainsFunc(w.Head.Abilities, isOfKind)
}

// keptFrom returns where the writer's pages for stretches like s begin now. Those of
// a writer that has stopped go on expiring, though its head still lists them.
func (w *Writer) keptFrom(s Stretch, now int64) int64 {
	from := w.Head.Kept(s.Kind, s.Width)
	if s.Kind == record.Latency {
		from = max(from, w.Head.Kept(record.Folds, s.FoldWidth))
	}
	return from + max(0, now-w.lastWrote()-outliveSeconds)
}

// lastWrote returns the second, by our clock, of the writer's head.
func (w *Writer) lastWrote() int64 {
	if w.BadClock {
		return w.Heard
	}
	return w.Head.Beat()
}
