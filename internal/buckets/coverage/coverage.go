// Package coverage decides how far a figure can be relied on. Other packages gather
// evidence and hand it over. Only this one sets seconds, hosts, missing and the reason.
//
// A figure that writers add up to is complete, with Missing 0, when all of this holds:
//
//   - No writer that has a part in it breaks a rule of writerRules (writer.go). So each
//     has counted to the end of the stretch by a sound clock, has lost nothing in it,
//     keeps buckets that far back, and all of its pages are at hand.
//   - No such writer breaks a rule of figureRules (figure.go). So each has counted what
//     the figure is about, such as a tag or a threshold, all through the stretch.
//   - If it is about a StatsD counter, no listener that does not list that counter may
//     have been sent it and lost it (listener.go).
//   - The fleet breaks no rule of fleetRules (fleet.go). So no writer can have been
//     overlooked, and as many hosts are up to date as are expected.
//   - If it is about tagged series, none of them breaks a rule of foldingRules
//     (folding.go). So no count that belongs in it has gone to the series "other".
//
// Missing is the number of writers that break a rule, or what the other rules ask for
// if that is more. Application keys and billing periods have evidence and rules of
// their own, each in a file of that name.
package coverage

// Coverage says how far a figure can be relied on.
type Coverage struct {
	// End is the Unix second at which the window ends.
	End int64
	// Seconds is how much of the window lies after counting began.
	Seconds int64
	// Hosts is how many have counted up to End, and are not retired.
	Hosts int
	// Missing is 0 if the figure is right.
	Missing int
}

// Unkept returns the coverage of a figure whose buckets none of some writers keeps: all are missing.
func Unkept(writers int) Coverage { return Coverage{Missing: writers}.missingAtLeast(1) }

// RateOf returns the rate of a total over the seconds that were counted.
func (c Coverage) RateOf(total int64) float64 { return float64(total) / float64(max(c.Seconds, 1)) }

// missingAtLeast returns the coverage with a Missing of n or more.
func (c Coverage) missingAtLeast(n int) Coverage {
	c.Missing = max(c.Missing, n)
	return c
}

// Reason is why a writer is missing, or empty if it is not.
type Reason string

// The reasons. The manual says what to do about each.
const (
	Silent      Reason = "silent"
	Stopped     Reason = "stopped"
	Behind      Reason = "behind"
	Unreadable  Reason = "unreadable"
	Lost        Reason = "lost"
	Unsupported Reason = "unsupported"
	Clock       Reason = "clock"
)

// rule is one way in which a figure can fall short, given evidence of type E.
type rule[E any] struct {
	name string
	// reason is empty if no host is to blame.
	reason Reason
	broken func(E) bool
}

// firstBroken returns the first of some rules that the evidence breaks, or nil.
func firstBroken[E any](rules []rule[E], evidence E) *rule[E] {
	for i := range rules {
		if rules[i].broken(evidence) {
			return &rules[i]
		}
	}
	return nil
}
