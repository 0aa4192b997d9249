package coverage

import (
	"cmp"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Verdicts gives the coverage of any of a fleet's figures at one moment, and remembers
// which hosts were missing from them. It is not safe for concurrent use.
type Verdicts struct {
	fleet     Fleet
	standings map[Stretch]*standing
	decided   map[subject]Coverage
	lags      map[Absence]int64 // by absence, whose own Lag is 0
}

// Absence is a host that is missing from something in a window.
type Absence struct {
	Window window.Length
	Host   string
	Reason Reason
	// Lag is how many seconds its counts are behind the present.
	Lag int64
}

// Verdicts returns the verdicts on the fleet, whose writers must not change while they are in use.
func (f Fleet) Verdicts() *Verdicts {
	return &Verdicts{
		fleet:     f,
		standings: map[Stretch]*standing{},
		decided:   map[subject]Coverage{},
		lags:      map[Absence]int64{},
	}
}

// Of returns the coverage of a figure, as far as the writers and the fleet go. For
// tagged series, [Verdicts.OfSeries] and [Verdicts.OfSelections] take folding into account too.
func (v *Verdicts) Of(f Figure) Coverage {
	s := f.subject()
	verdict, known := v.decided[s]
	if !known {
		verdict = v.decide(&s)
		v.decided[s] = verdict
	}
	if f.Damaged {
		return verdict.missingAtLeast(1)
	}
	return verdict
}

func (v *Verdicts) decide(s *subject) Coverage {
	st := v.standing(s.stretch)
	if st.faulty == 0 && s.isPlainCount() && v.fleet.Origin != record.App {
		return st.best
	}
	evidence := writerFor{subject: s}
	if s.stretch.Kind == record.Latency {
		evidence.thresholds = v.Thresholds(s.stretch, s.counter)
	}
	if s.routed {
		evidence.routings = st.routings(s)
	}
	if v.fleet.Origin == record.App {
		evidence.listeners = st.listenersOf(s)
	}
	missing := 0
	for i, w := range st.present {
		evidence.Writer = w
		if reason, isMissing := evidence.verdict(st.faults[i]); isMissing {
			missing++
			v.name(w, s.stretch, reason)
		}
	}
	return st.best.missingAtLeast(missing)
}

func (v *Verdicts) standing(s Stretch) *standing {
	if v.standings[s] == nil {
		v.standings[s] = v.fleet.standingIn(s)
	}
	return v.standings[s]
}

// Thresholds returns the topics of a counter's latency thresholds in a stretch. It
// has those of its own writers, so one that has left takes its own with it.
func (v *Verdicts) Thresholds(s Stretch, counter string) []record.Topic {
	st := v.standing(s)
	topics, known := st.thresholds[counter]
	if known {
		return topics
	}
	for _, w := range st.present {
		for _, a := range w.Head.Abilities {
			if a.Kind != record.Latency || a.Counter != counter || slices.Contains(topics, a.Topic) {
				continue
			}
			_, isThreshold := a.Threshold()
			if isThreshold && (a.Active || v.fleet.anyActive(a.Topic)) {
				topics = append(topics, a.Topic)
			}
		}
	}
	if st.thresholds == nil {
		st.thresholds = map[string][]record.Topic{}
	}
	st.thresholds[counter] = topics
	return topics
}

// anyActive reports whether some writer has counted something of a topic.
func (f *Fleet) anyActive(t record.Topic) bool {
	return slices.ContainsFunc(f.Writers, func(w *Writer) bool {
		a := w.Head.Ability(t)
		return a != nil && a.Active
	})
}

// routings returns up to two lists of routes of the writers in a subject. No writer has both.
func (st *standing) routings(s *subject) []record.Topic {
	var topics []record.Topic
	for _, w := range st.present {
		for _, a := range w.Head.Abilities {
			if a.IsRouting() && !slices.Contains(topics, a.Topic) && s.concerns(&w.Head) {
				topics = append(topics, a.Topic)
			}
		}
		if len(topics) >= 2 {
			break
		}
	}
	return topics
}

// NameAbsent adds to the absences each writer whose counts do not cover a stretch,
// and each that went silent before it and is still awaited.
func (v *Verdicts) NameAbsent(s Stretch) {
	for _, w := range v.fleet.Writers {
		if v.fleet.hasPart(w, s) || w.Awaited() {
			v.name(w, s, w.Fault(s))
		}
	}
}

func (v *Verdicts) name(w *Writer, s Stretch, reason Reason) {
	if reason == "" {
		return
	}
	a := Absence{Window: s.Length(), Host: w.Host(), Reason: reason}
	v.lags[a] = max(v.lags[a], w.Lag(v.fleet.Now))
}

// Absences returns the hosts that were missing from any figure so far, by window and then by host.
func (v *Verdicts) Absences() []Absence {
	var list []Absence
	for a, lag := range v.lags {
		a.Lag = lag
		list = append(list, a)
	}
	slices.SortFunc(list, func(a, b Absence) int {
		return cmp.Or(cmp.Compare(a.Window, b.Window), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Reason, b.Reason))
	})
	return list
}
