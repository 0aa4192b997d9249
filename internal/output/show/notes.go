package show

import (
	"fmt"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/inquiry"
)

// Note adds the sentences that are not empty, and that the fleet does not have yet.
func (f *Fleet) Note(notes ...string) {
	for _, note := range notes {
		if note != "" && !slices.Contains(f.Notes, note) {
			f.Notes = append(f.Notes, note)
		}
	}
}

// trafficNotes returns what there is to say about an origin in the window that is shown. Some are empty.
func (l *look) trafficNotes(plan *originPlan, t Traffic) []string {
	query := plan.main.query
	notes := []string{l.inquiry.Unsure(plan.origin, slices.Max(l.windows(query.End)).Ending(query.End))}
	notes = append(notes, l.inquiry.Omitted(query, l.withoutUnasked(plan))...)
	notes = append(notes, l.latencyNote(t.Total, query.End), l.expectedNote(plan), l.noTrafficNote(plan))
	notes = append(notes, l.inquiry.Partial(plan.main.answer))
	if plan.origin == record.Log && t.Total.IsFailing() && len(l.inquiry.Names.Ranked) == 0 {
		notes = append(notes, "To see who causes the errors, give the agents --top client,path.")
	}
	return notes
}

// withoutUnasked returns the main answer without the omissions from groupings that nobody asked for by name.
func (l *look) withoutUnasked(plan *originPlan) sums.Answer {
	answer := plan.main.answer
	answer.Omissions = slices.DeleteFunc(slices.Clone(answer.Omissions), func(o sums.Omission) bool {
		isAsked := slices.ContainsFunc(o.Names, func(name string) bool { return slices.Contains(l.inquiry.By, name) })
		return o.Cause == sums.CannotGroup && !isAsked
	})
	return answer
}

// otherWindowNotes are about a window that only the counters have.
func (l *look) otherWindowNotes(counts *exchange) []string {
	answer := counts.answer
	answer.Omissions = slices.DeleteFunc(slices.Clone(answer.Omissions), func(o sums.Omission) bool {
		return o.Cause != sums.NotKept
	})
	return l.inquiry.Omitted(counts.query, answer)
}

func keepsCounts(answer sums.Answer) bool {
	return !slices.ContainsFunc(answer.Omissions, func(o sums.Omission) bool {
		return o.Kind == record.Counts && o.Cause == sums.NotKept
	})
}

// latencyNote says so if latency ends before the counts do.
func (l *look) latencyNote(total Row, end int64) string {
	if total.Latency == nil || total.Latency.Time.Unix() >= end {
		return ""
	}
	note := "In this window, latency ends at the whole minute, " + total.Latency.Time.Format("15:04:05")
	if !total.isTimed() && total.requests() > 0 {
		return note + ", and no request was timed by then. Try --window 1m, or a later time."
	}
	return note + "."
}

// expectedNote explains the missing hosts that have no name.
func (l *look) expectedNote(plan *originPlan) string {
	expected := plan.main.query.ExpectedHosts
	if len(l.inquiry.HostFilter()) > 0 {
		return ""
	}
	for _, counter := range plan.main.answer.Counters {
		if counter.Count != nil && counter.Count.Hosts < expected {
			return fmt.Sprintf("%d hosts are expected, and %d are up to date.", expected, counter.Count.Hosts)
		}
	}
	return ""
}

// noTrafficNote is for a question that finds nothing, which is often a value mistyped.
func (l *look) noTrafficNote(plan *originPlan) string {
	requests := plan.main.answer.Counter(requestsCounter).Count
	switch {
	case requests == nil || requests.ByClass.Sum() > 0:
		return ""
	case requests.Seconds == 0 && !l.inquiry.IsPresent(plan.main.query.End):
		return "None of these hosts had begun to count by then."
	}
	onRequests := l.inquiry.Where.Only(l.requestTags(plan.origin)...)
	if len(onRequests) == 0 {
		return ""
	}
	return fmt.Sprintf("No request in the window has %s. Ask with --by %s, and without that, to see the values.",
		onRequests.Sentence(), onRequests[0].Name)
}

func (l *look) emptyNote(f *Fleet) string {
	hasNumbers := len(f.Counters)+len(f.Timers)+len(f.Keys) > 0
	switch {
	case f.IsEmpty() && len(l.answerer.Writers(0)) == 0:
		return inquiry.EmptyNote(f.Prefix)
	case f.IsEmpty() && len(f.Notes) == 0 && len(l.inquiry.Where) > 0:
		return "No host passes the filter in this window."
	case f.IsEmpty() && len(f.Notes) == 0:
		return inquiry.EmptyNote(f.Prefix)
	case !hasNumbers && l.inquiry.Where.Has(question.Counter):
		counters := slices.Concat(l.inquiry.Counters(record.Log), l.inquiry.Counters(record.App))
		return fmt.Sprintf("No counter or timer passes the filter. Those of logs and applications are %s.",
			inquiry.Some(counters))
	}
	return ""
}

// exclusionNote is about the latest writer of each host that has logs, and is not retired.
func exclusionNote(writers []fleetcache.Status) string {
	byHost := map[string]record.Exclusion{}
	for _, w := range writers {
		if w.Head.Origin == record.Log && !w.Head.Retired {
			byHost[w.Host()] = w.Head.Exclusion
		}
	}
	return inquiry.Exclusions(byHost)
}
