package page

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/output/page/document"
	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/output/show"
)

// maxNamed is how many hosts a sentence names.
const maxNamed = 3

// codeTag has the status of each request.
const codeTag = "code"

// verdict says whether anything is wrong and who is missing, by the states that the hosts have been given.
func (p *fleetPart) verdict() (document.Tone, string) {
	failing := p.failingSentence()
	missing := missingSentence(p.fleet)
	slow := slowSentence(p.hostsIn(show.Slow))
	unmet := unmetSentence(p.fleet.Require)
	switch {
	case p.hasMarkedTotal():
		missing = strings.TrimSpace(missing + " Numbers with * are incomplete, and may be wrong.")
	case slices.ContainsFunc(p.hostsIn(show.Missing), isUnheard):
		missing += " The totals are those of the hosts that report."
	}
	troubles := slices.DeleteFunc([]string{failing, slow, unmet, missing}, func(s string) bool { return s == "" })
	switch {
	case len(troubles) == 0:
		return p.quietVerdict()
	case missing == "":
		troubles = append(troubles, "No host is missing.")
	}
	if failing != "" || len(p.fleet.Missing) > 0 {
		return document.Bad, strings.Join(troubles, " ")
	}
	return document.Warning, strings.Join(troubles, " ")
}

// quietVerdict is for a fleet in which no trouble was found. That is good news only if it could have been.
func (p *fleetPart) quietVerdict() (document.Tone, string) {
	hosts := len(p.hostsIn(show.OK, show.Errors, show.Idle))
	switch {
	case p.isAboutStatus():
		return document.Plain, "No host is missing. Only the requests with some statuses are shown."
	case p.view.Where.Has(question.Counter):
		return document.Plain, "No host is missing from this counter or timer."
	case len(p.hostsIn(show.Unknown)) > 0:
		return document.Plain, "No host is missing. Only a part of this question can be answered, as the notes say."
	case hosts == 0:
		return document.Plain, "No host is missing, and no requests are counted here."
	case hosts == len(p.hostsIn(show.Idle)):
		return document.Plain, "No host is missing, and there was no request in this window."
	case hosts == 1:
		return document.Good, "Nothing is wrong: the one host reports, and is not failing."
	}
	sentence := "Nothing is wrong: all " + screen.Count(int64(hosts)) + " hosts report, and none is failing"
	if slices.ContainsFunc(p.fleet.Traffic, func(t show.Traffic) bool { return t.Total.Latency != nil }) {
		sentence += " or slower than the rest"
	}
	return document.Good, sentence + "."
}

// unmetSentence is about the question's requirements, each of which has a note.
func unmetSentence(results []question.Result) string {
	if len(results) == 0 || question.Overall(results) == question.Holds {
		return ""
	}
	return "Not all that is required is known to hold."
}

// isAboutStatus reports whether the filter picks requests by their status, so that an error ratio says little.
func (p *fleetPart) isAboutStatus() bool {
	return slices.ContainsFunc(p.view.Where, func(c question.Condition) bool {
		isStatus := strings.EqualFold(c.Name, question.Status) || strings.EqualFold(c.Name, codeTag)
		return isStatus && !c.Negated
	})
}

// hostsIn returns those in some states, each name once.
func (p *fleetPart) hostsIn(states ...show.State) []show.Host {
	var hosts []show.Host
	seen := map[string]bool{}
	for _, t := range p.fleet.Traffic {
		for _, h := range t.Hosts {
			if slices.Contains(states, h.State) && !seen[h.Name] {
				seen[h.Name] = true
				hosts = append(hosts, h)
			}
		}
	}
	return hosts
}

func (p *fleetPart) failingSentence() string {
	hosts := p.hostsIn(show.Failing)
	switch {
	case p.isAboutStatus():
		return ""
	case len(hosts) == 0:
		return p.failingRowSentence()
	case len(hosts) > 1:
		return someNames(namesOf(hosts)) + " are failing, with 1% or more of 5xx each."
	}
	h := hosts[0]
	sentence := fmt.Sprintf("%s is failing: %s of its requests are 5xx", h.Name, errorRatio(h.Requests))
	if h.MostErrors != "" {
		sentence += ", most of all on " + h.MostErrors
	}
	return sentence + "."
}

// failingRowSentence is about a value, such as a route, that fails and is too small to make a host fail.
func (p *fleetPart) failingRowSentence() string {
	for _, t := range p.fleet.Traffic {
		for _, table := range t.Tables {
			i := slices.IndexFunc(table.Rows, show.Row.IsFailing)
			if i >= 0 && table.By != codeTag {
				row := table.Rows[i]
				return fmt.Sprintf("The %s %s is failing: %s of its %s are 5xx.",
					table.By, row.Name, errorRatio(row.Requests), counted(row.Requests.Sum, "request"))
			}
		}
	}
	return ""
}

func slowSentence(hosts []show.Host) string {
	switch len(hosts) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("%s is slow, with a p99 of %s.", hosts[0].Name, screen.Millis(hosts[0].Latency.P99))
	}
	return someNames(namesOf(hosts)) + " are slow."
}

func missingSentence(f *show.Fleet) string {
	var names []string
	for _, a := range f.Missing {
		reason := a.Reason
		if a.Origin == record.App.String() {
			reason = f.ApplicationNoun() + ", " + reason
		}
		names = append(names, a.Host+" ("+reason+")")
	}
	if len(names) == 0 {
		return ""
	}
	return "Missing: " + someNames(names) + "."
}

// hasMarkedTotal reports whether a grand total may be wrong, as when a host that is expected has never written.
func (p *fleetPart) hasMarkedTotal() bool {
	isMarked := func(c show.Counter) bool {
		w, _ := c.In(p.fleet.Window) // a window that is not kept has no number to mark, and a note
		return len(c.Tags) == 0 && w.Missing > 0
	}
	hasMarkedLatency := func(t show.Traffic) bool { return t.Total.Latency != nil && t.Total.Latency.Missing > 0 }
	return slices.ContainsFunc(p.fleet.Counters, isMarked) || slices.ContainsFunc(p.fleet.Traffic, hasMarkedLatency)
}

// isUnheard reports whether nothing is known of a host in the window, which is not to say that it served nothing.
func isUnheard(h show.Host) bool {
	return h.State == show.Missing && h.Requests != nil && h.Requests.Sum == 0
}

func namesOf(hosts []show.Host) []string {
	names := make([]string, len(hosts))
	for i, h := range hosts {
		names[i] = h.Name
	}
	return names
}

func someNames(names []string) string {
	if len(names) > maxNamed+1 {
		names = append(names[:maxNamed:maxNamed], screen.Count(int64(len(names)-maxNamed))+" more")
	}
	return question.List(names, "and")
}

func counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return screen.Count(n) + " " + noun + "s"
}
