package inquiry

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

const (
	// maxNamed limits the counters, hosts or values that one note lists.
	maxNamed = 8
	// recentSeconds is how long ago a window may end and still be called the last.
	recentSeconds = 30
)

var kindNouns = map[record.Kind]string{
	record.Counts:   "counts",
	record.Latency:  "latency",
	record.Top:      "top items",
	record.Pairs:    "top items",
	record.Distinct: "distinct values",
}

// Omitted returns sentences on what the answer to a query leaves out, and on how to get it.
func (in *Inquiry) Omitted(query sums.Query, answer sums.Answer) []string {
	var notes []string
	for _, group := range groupOmissions(answer.Omissions) {
		notes = append(notes, in.explain(query, group))
	}
	return notes
}

// omitted is omissions that have one explanation.
type omitted struct {
	cause    sums.Cause
	kind     record.Kind // of the first
	names    []string
	nouns    []string
	subjects []string
}

func groupOmissions(omissions []sums.Omission) []omitted {
	var groups []omitted
	for _, o := range omissions {
		isAboutTime := o.Cause == sums.NotKept || o.Cause == sums.NotWholeBuckets
		i := slices.IndexFunc(groups, func(g omitted) bool {
			sameKind := kindNouns[g.kind] == kindNouns[o.Kind]
			return g.cause == o.Cause && slices.Equal(g.names, o.Names) && (isAboutTime || sameKind)
		})
		if i < 0 {
			i = len(groups)
			groups = append(groups, omitted{cause: o.Cause, kind: o.Kind, names: o.Names})
		}
		groups[i].nouns = appendNew(groups[i].nouns, kindNouns[o.Kind])
		if o.Subject != "" {
			groups[i].subjects = appendNew(groups[i].subjects, o.Subject)
		}
	}
	return groups
}

func appendNew(list []string, word string) []string {
	if slices.Contains(list, word) {
		return list
	}
	return append(list, word)
}

func (in *Inquiry) explain(query sums.Query, o omitted) string {
	nouns := question.List(o.nouns, "or")
	names := question.List(o.names, "and")
	switch o.cause {
	case sums.NotKept, sums.NotWholeBuckets:
		// Short buckets of summaries are soon gone, while the counts and the whole minutes stay.
		if query.Window%60 != 0 && !slices.Contains(o.nouns, kindNouns[record.Counts]) {
			return fmt.Sprintf("A window of %v has no %s at this time: choose a --window of whole minutes.",
				query.Window, nouns)
		}
		return in.notKept(query, nouns)
	case sums.CannotFilter:
		return fmt.Sprintf("Left out, as it cannot be filtered by %s: %s. %s",
			names, o.what(query.Origin), o.remedy(query.Origin))
	case sums.CannotGroup:
		return fmt.Sprintf("Not split by %s: %s. %s", names, o.what(query.Origin), o.remedy(query.Origin))
	default:
		return fmt.Sprintf(`There are too many values of %s to list: some, however large, are under "other". `+
			"Narrow the question with --where.", names)
	}
}

func (in *Inquiry) notKept(query sums.Query, nouns string) string {
	ago := in.fleet.Answerer.Now().Unix() - query.End
	if ago <= recentSeconds {
		return fmt.Sprintf("No host keeps %s for a window of %v, so none are shown. "+
			"The agents' --windows must reach that far.", nouns, query.Window)
	}
	agoText := question.FormatDuration((time.Duration(ago) * time.Second).Round(10 * time.Second))
	return fmt.Sprintf("No host keeps %s for the %v that ended %s ago, so none are shown: "+
		"it begins further back than the agents' longest window.", nouns, query.Window, agoText)
}

// what names the figures: "the logs' latency", "the counts of jobs and orders".
func (o omitted) what(origin record.Origin) string {
	isOfSeries := o.kind == record.Counts || o.kind == record.Latency
	switch {
	case origin == record.Log && (isOfSeries || len(o.subjects) == 0):
		return "the logs' " + o.nouns[0]
	case len(o.subjects) == 0:
		return "the applications' " + o.nouns[0]
	}
	return "the " + o.nouns[0] + " of " + Some(o.subjects)
}

// remedy names the option that would store the figures by the names.
func (o omitted) remedy(origin record.Origin) string {
	isByStatus := slices.Contains(o.names, question.Status)
	switch {
	case origin == record.App && isByStatus:
		return "Only the counts of a Go service's handler have a status."
	case origin == record.App:
		return "An application must send it with such a tag, which --statsd-tags or feed's --tags must list."
	case o.kind == record.Counts:
		return fmt.Sprintf("The agents would need --tags %s.", asTags(o.names...))
	case o.kind == record.Latency && isByStatus:
		return "With the agents' --tags code and --latency-tags code, ask by code."
	case o.kind == record.Latency:
		names := strings.Join(o.names, ",")
		return fmt.Sprintf("The agents would need %s among their --tags and --latency-tags.", names)
	case o.kind == record.Distinct || len(o.names) != 1 || isByStatus || len(o.subjects) == 0:
		return "No option of the agents stores that, but trailcount report gives it from the logs."
	}
	for _, subject := range o.subjects {
		if !strings.Contains(subject, "+") {
			return fmt.Sprintf("The agents would need --top %s.", pair(o.names[0], subject))
		}
	}
	return fmt.Sprintf("The agents would need a pair with %s in --top.", o.names[0])
}

// asTags spells names as --tags takes them: all but the built-in ones need a field of the log.
func asTags(names ...string) string {
	var tags []string
	for _, name := range names {
		switch {
		case name == question.Status: // counts always have it
		case slices.Contains(series.LogTags, name):
			tags = append(tags, name)
		default:
			tags = append(tags, name+"=FIELD")
		}
	}
	return strings.Join(tags, ",")
}

// pair spells two names as the manual does, with the route first.
func pair(a, b string) string {
	if b == question.Route {
		return b + "+" + a
	}
	return a + "+" + b
}

// Some lists the first few of some words, and says how many more there are.
func Some(words []string) string {
	if len(words) <= maxNamed {
		return question.List(words, "and")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(words[:maxNamed], ", "), len(words)-maxNamed)
}

// Notes returns sentences on the question itself: values that no host has, and names that give no rows.
func (in *Inquiry) Notes() []string {
	var notes []string
	if in.Unknown != nil {
		notes = append(notes, in.Unknown.Error()+".")
	}
	for _, condition := range in.HostFilter() {
		values := in.valuesOf(condition.Name)
		if len(values) > 0 && !slices.Contains(values, condition.Value) {
			note := fmt.Sprintf("No host has %s=%s, only %s.", condition.Name, condition.Value, Some(values))
			notes = append(notes, note)
		}
	}
	for _, name := range in.By {
		if in.isOnlySummarized(name) {
			note := fmt.Sprintf("There are no rows by %s, since the agents keep only its top items "+
				"or its number of values. For a row each, they would need --tags %s.", name, asTags(name))
			notes = append(notes, note)
		}
	}
	return append(notes, in.relabelledNotes()...)
}

// valuesOf returns the hosts' names, or their values of a label.
func (in *Inquiry) valuesOf(name string) []string {
	values := map[string]bool{}
	for _, w := range in.writers {
		switch {
		case w.Head.Origin != record.Log && w.Head.Origin != record.App:
		case name == question.Host:
			values[w.Host()] = true
		default:
			values[w.Head.Labels.Value(name)] = true
		}
	}
	return slices.Sorted(maps.Keys(values))
}

// Unsure returns a sentence on why every figure of an origin in a stretch of time is marked, or "".
func (in *Inquiry) Unsure(origin record.Origin, span window.Range) string {
	unsure := in.fleet.Answerer.Fleet(origin).Unsure
	switch {
	case unsure == record.Never:
		return "The fleet has just started, or memcached has just lost its records. " +
			"Hosts may not all have written yet, so every number is marked. This passes within 5 s."
	case unsure >= span.From:
		return "Some records in memcached are damaged, so a host may have been overlooked."
	}
	return ""
}

// Partial returns a sentence on a past or compared window in which counting began, or "". Its
// totals are right, but those of a whole window would seem to have grown beside them.
func (in *Inquiry) Partial(answer sums.Answer) string {
	if in.Compare == 0 && in.IsPresent(in.End) {
		return ""
	}
	for _, counter := range answer.Counters {
		count := counter.Count
		if count != nil && count.Seconds > 0 && count.Seconds < int64(in.Window) {
			counted := question.FormatDuration(time.Duration(count.Seconds) * time.Second)
			return fmt.Sprintf("Counting began in this window, so its totals cover only %s of %v. "+
				"Compare rates, and not totals.", counted, in.Window)
		}
	}
	return ""
}

// Exclusions returns a sentence on hosts that leave out different requests, or "" if all agree.
func Exclusions(byHost map[string]record.Exclusion) string {
	var kinds []record.Exclusion
	hosts := map[uint32][]string{}
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		exclusion := byHost[host]
		if !exclusion.Stated {
			continue
		}
		if hosts[exclusion.Checksum] == nil {
			kinds = append(kinds, exclusion)
		}
		hosts[exclusion.Checksum] = append(hosts[exclusion.Checksum], host)
	}
	if len(kinds) < 2 {
		return ""
	}
	var clauses []string
	for _, exclusion := range kinds[:min(len(kinds), maxNamed)] {
		patterns := exclusion.Text
		if patterns == "" {
			patterns = "nothing"
		}
		clauses = append(clauses, patterns+" on "+Some(hosts[exclusion.Checksum]))
	}
	return "The hosts differ in their option exclude, and their counts are added up all the same: " +
		strings.Join(clauses, "; ") + "."
}

// relabelledNotes explain the marks on figures by a label that has changed since the window began.
func (in *Inquiry) relabelledNotes() []string {
	var notes []string
	for _, label := range slices.Concat(in.Where.Names(), in.By) {
		var hosts []string
		for _, w := range in.writers {
			if w.Head.RelabelledBefore(label) > in.End-int64(in.Window) {
				hosts = appendNew(hosts, w.Head.Host)
			}
		}
		if len(hosts) > 0 {
			notes = appendNew(notes, fmt.Sprintf("The label %s of %s has changed since this window began. "+
				"Earlier counts are under its new value, so figures by %[1]s are marked.", label, Some(hosts)))
		}
	}
	return notes
}
