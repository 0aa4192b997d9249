package coverage

import (
	"cmp"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Fleet is the evidence on the writers of one origin.
type Fleet struct {
	Prefix  string
	Origin  record.Origin
	Writers []*Writer
	// Now is the present second, and Unsure the last at which a writer may have been overlooked.
	Now, Unsure   int64
	ExpectedHosts int
	// Start is the first second of any window that is asked about, and End the second at
	// which the latest windows end. Both are 0 where only the latest windows are asked about.
	Start, End int64
	// RelabelledBefore is set if the writers were chosen by a label for which some host had another value before it.
	RelabelledBefore int64
}

// ChosenBy notes that the fleet's writers are picked out of some candidates by names, of which some may be labels.
func (f *Fleet) ChosenBy(names []string, candidates []*Writer) {
	for _, name := range names {
		for _, w := range candidates {
			f.RelabelledBefore = max(f.RelabelledBefore, w.Head.RelabelledBefore(name))
		}
	}
}

// Alone returns the fleet that has only one writer, all of whose pages are at hand.
func Alone(prefix string, head *record.Head, now int64) Fleet {
	writer := &Writer{Head: *head, Heard: now}
	return Fleet{Prefix: prefix, Origin: head.Origin, Writers: []*Writer{writer}, Now: now, Unsure: -record.Never}
}

// fleetRules each give the least that Missing is, whatever the writers say.
var fleetRules = []struct {
	name    string
	missing func(f *Fleet, span window.Range, hosts int) int
}{
	{name: "fewer hosts than expected", missing: fewerThanExpected},
	{name: "a writer may have been overlooked", missing: overlooked},
	{name: "a host had another label", missing: relabelled},
}

func fewerThanExpected(f *Fleet, _ window.Range, hosts int) int { return f.ExpectedHosts - hosts }

func overlooked(f *Fleet, span window.Range, _ int) int {
	if f.Unsure >= span.From {
		return 1
	}
	return 0
}

func relabelled(f *Fleet, span window.Range, _ int) int {
	if f.RelabelledBefore > span.From {
		return 1
	}
	return 0
}

// standing is how a fleet stands in one stretch, whatever the figure.
type standing struct {
	// best is the coverage of a figure from which no writer is missing.
	best    Coverage
	present []*Writer
	// faults go with present, and faulty counts those that are not empty.
	faults []Reason
	faulty int
	// thresholds has those of each counter that has been asked about.
	thresholds map[string][]record.Topic
}

func (f *Fleet) standingIn(s Stretch) *standing {
	st := &standing{best: Coverage{End: s.Span.To}}
	hosts := make(map[string]struct{}, len(f.Writers))
	for _, w := range f.Writers {
		if f.isUpToDate(w, s) {
			hosts[w.Head.Host] = struct{}{}
		}
		began := cmp.Or(w.Head.Began, record.Never)
		st.best.Seconds = max(st.best.Seconds, s.Span.After(began))
		if !f.hasPart(w, s) {
			continue
		}
		fault := w.Fault(s)
		st.present = append(st.present, w)
		st.faults = append(st.faults, fault)
		if fault != "" {
			st.faulty++
		}
	}
	st.best.Hosts = len(hosts)
	for _, rule := range fleetRules {
		st.best = st.best.missingAtLeast(rule.missing(f, s.Span, len(hosts)))
	}
	return st
}

// isPast reports whether there is a later stretch of the same length.
func (f *Fleet) isPast(s Stretch) bool { return f.End != 0 && s.Span.To+s.Width <= f.End }

// isUpToDate reports whether a writer makes its host one of the stretch's Hosts.
func (f *Fleet) isUpToDate(w *Writer, s Stretch) bool {
	if w.Head.Through < s.Span.To || !w.Head.Origin.Known() {
		return false
	}
	if f.isPast(s) {
		return w.Head.Began < s.Span.To // it may have retired since
	}
	return !w.Head.Retired
}

// hasPart reports whether a writer has, or may have, counts in a stretch.
func (f *Fleet) hasPart(w *Writer, s Stretch) bool {
	cameLater := f.isPast(s) && w.Head.Began >= s.Span.To && w.Fault(s) == ""
	if cameLater {
		return false
	}
	// A host that is missing from a window is not taken to have served nothing in its last steps.
	fellSilentInWhole := s.isStep() && w.Awaited() && w.Present(s.Whole)
	return w.Present(s.Span) || fellSilentInWhole
}
