package coverage

import (
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// outliveSeconds is how long a page is sure to stay in memcached after its writer would have dropped it.
const outliveSeconds = 30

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
	var best Stretch
	mostKeepers := 0
	for _, s := range candidates(kind, length, end) {
		keepers, lacking := f.keeping(s)
		if lacking == 0 {
			return s, true
		}
		if keepers > mostKeepers {
			best = s
			mostKeepers = keepers
		}
	}
	return best, mostKeepers > 0
}

// keeping counts the writers that keep buckets for all of a stretch, and those that
// lack some of what they counted in it. One that began late may be neither.
func (f *Fleet) keeping(s Stretch) (keepers, lacking int) {
	for _, w := range f.Writers {
		if !w.counts(s.Kind) || !w.Present(s.Span) {
			continue
		}
		from := w.keptFrom(s, f.Now)
		if from <= s.Span.From {
			keepers++
		} else if from > w.Head.Began {
			lacking++
		}
	}
	return keepers, lacking
}

// Earliest returns the first end of a window for which any writer keeps the counts.
func (f Fleet) Earliest(length window.Length) int64 {
	earliest := record.Never
	for _, s := range candidates(record.Counts, length, f.Now) {
		for _, w := range f.Writers {
			if w.counts(record.Counts) {
				earliest = min(earliest, w.earliestEnd(s, f.Now))
			}
		}
	}
	return earliest
}

// earliestEnd returns the first end of a stretch like s for which the writer keeps all that it counted.
func (w *Writer) earliestEnd(s Stretch, now int64) int64 {
	from := w.keptFrom(s, now)
	if from <= w.Head.Began { // a window may begin before the writer did
		return min(w.Head.Began+1, now)
	}
	return window.Floor(from+s.Width-1, s.Width) + int64(s.Length())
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
	lastWrote := w.Head.Beat()
	if w.BadClock {
		lastWrote = w.Heard
	}
	return from + max(0, now-lastWrote-outliveSeconds)
}
