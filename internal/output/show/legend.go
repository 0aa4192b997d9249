package show

import (
	"github.com/trailcount/trailcount/internal/output/screen"
)

// The signs that a number can have, or stand in for one.
const (
	mayBeWrong = "*"
	atLeast    = "+"
	notKept    = "?"
)

// retiredAndMissing stands for a state such as "retired, lost".
const retiredAndMissing = "retired"

// laggingReasons are those for which it matters how far a host's counts are behind.
var laggingReasons = []string{"silent", "stopped", "behind"}

// explanations are in the order in which a legend gives them.
var explanations = []struct{ term, sentence string }{
	{term: mayBeWrong, sentence: `* may be wrong: a host is missing from it, or series were folded into "other".`},
	{term: atLeast, sentence: "+ means at least that many: hosts keep only their heaviest items. " +
		"--json has the upper bound."},
	{term: notKept, sentence: "? means that no host keeps counts for that window."},
	{term: "silent", sentence: `"silent" means that it has not written lately: ` +
		"it or its agent is down, or cannot reach memcached."},
	{term: "stopped", sentence: `"stopped" means that its agent was stopped, while the host may go on serving. ` +
		"If it is gone for good, run trailcount retire."},
	{term: "behind", sentence: `"behind" means that its agent runs, and has not yet counted up to the window's end.`},
	{term: "unreadable", sentence: `"unreadable" means that its agent cannot read a log. ` +
		"trailcount check on that host says why."},
	{term: "lost", sentence: `"lost" means that some of its counts in the window are gone. ` +
		"This passes once the window has moved past them."},
	{term: "unsupported", sentence: `"unsupported" means that it does not count all that the others do, ` +
		"such as latency, or began to within the window, as after an upgrade."},
	{term: "clock", sentence: `"clock" means that its clock differs from this machine's by more than the delay.`},
	{term: retiredAndMissing, sentence: `"retired" with a reason means that the host has left the fleet, ` +
		"and that the window still lacks some of what it served before."},
}

// Explain returns a sentence about a sign such as "*" or a reason such as "lost", or "" if it has none.
func Explain(term string) string {
	for _, explanation := range explanations {
		if explanation.term == term {
			return explanation.sentence
		}
	}
	return ""
}

// legend is the signs and words on a screen that need explaining.
type legend map[string]bool

func (l legend) add(term string) { l[term] = true }

func (l legend) sections() []section {
	var sections []section
	for _, explanation := range explanations {
		if !l[explanation.term] {
			continue
		}
		part := paragraph(screen.Dim, explanation.sentence)
		part.spare = true
		if explanation.term == mayBeWrong {
			part = paragraph(screen.Warning, explanation.sentence)
		}
		sections = append(sections, part)
	}
	return sections
}
