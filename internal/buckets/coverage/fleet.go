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
}

func fewerThanExpected(f *Fleet, _ window.Range, hosts int) int { return f.ExpectedHosts - hosts }

func overlooked(f *Fleet, span window.Range, _ int) int {
	if f.Unsure >= span.From {
		return 1
	}
	return 0
}

// standing is how a fleet stands in one stretch, whatever the figure.
type standing struct {
	// best is the coverage of a figure from which no writer is missing.
	best    Coverage
	present []*Writer
	faults  []Reason // of those that are present
}

func (f *Fleet) standingIn(s Stretch) *standing {
	st := &standing{best: Coverage{End: s.Span.To}}
	hosts := make(map[string]struct{}, len(f.Writers))
	for _, w := range f.Writers {
		if w.Head.Through >= s.Span.To && !w.Head.Retired {
			hosts[w.Head.Host] = struct{}{}
		}
		began := cmp.Or(w.Head.Began, record.Never)
		st.best.Seconds = max(st.best.Seconds, s.Span.After(began))
		if w.Present(s.Span) {
			st.present = append(st.present, w)
			st.faults = append(st.faults, w.Fault(s))
		}
	}
	st.best.Hosts = len(hosts)
	for _, rule := range fleetRules {
		st.best = st.best.missingAtLeast(rule.missing(f, s.Span, len(hosts)))
	}
	return st
}
