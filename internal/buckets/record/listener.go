package record

import "strings"

// These topics are those of writers that count whatever is sent to them, such as StatsD's.

// AnyName is the topic of a writer that takes its counters' names from what it is sent. So it may
// have lost values of a counter that it does not list. It lacks the topic while it has no room for more names.
var AnyName = Topic{Detail: "any name"}

const keptTagsLead = "keeps"

// KeptTags returns the topic of a writer that keeps only some of the tags that it is sent. The names are in order.
func KeptTags(names []string) Topic {
	return Topic{Detail: strings.Join(append([]string{keptTagsLead}, names...), "\t")}
}

// IsKeptTags reports whether the topic is one of [KeptTags].
func (t Topic) IsKeptTags() bool {
	lead, _, _ := strings.Cut(t.Detail, "\t")
	return t.Kind == Counts && lead == keptTagsLead
}

// KeptNames is the reverse of [KeptTags].
func (t Topic) KeptNames() []string { return strings.Split(t.Detail, "\t")[1:] }
