package coverage

import (
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
)

// Figure is what a number is about.
type Figure struct {
	Stretch
	// Series is the counter, with tags if the figure is about one tagged series.
	Series series.Key
	// Tags is set if it is about those of the counter's series that have certain values for these tags.
	Tags []string
	// Topic is set for a summary that has no series, such as the top clients.
	Topic record.Topic
	// Damaged is set if some of such a summary could not be read.
	Damaged bool
}

// subject is a figure without its tags' values, on which no writer's verdict depends.
type subject struct {
	stretch Stretch
	counter string
	topic   record.Topic
	// split is the topic of the names of one series' tags, or the zero one.
	split record.Topic
	// someTags is the figure's Tags, with tabs between them.
	someTags string
	routed   bool
}

func (f Figure) subject() subject {
	s := subject{stretch: f.Stretch, counter: f.Series.Counter(), topic: f.Topic, someTags: strings.Join(f.Tags, "\t")}
	s.routed = f.Series.Has(series.Route) || slices.Contains(f.Tags, series.Route) || isAboutRoutes(f.Topic)
	if f.Series.Tagged() {
		s.split = record.Topic{Kind: f.Kind}.ByTags(f.Series)
	}
	return s
}

func isAboutRoutes(t record.Topic) bool {
	first, second, _ := summary.PairNames(t.Detail)
	return first == series.Route || second == series.Route
}

func (s *subject) tagged() bool { return s.split != record.Topic{} || s.someTags != "" }

// isPlainCount reports whether none of figureRules can be about the subject.
func (s *subject) isPlainCount() bool {
	return s.stretch.Kind == record.Counts && !s.tagged() && s.counter != record.Sizes.Counter
}

// concerns reports whether a writer has, or should have, a part in the subject.
func (s *subject) concerns(h *record.Head) bool {
	kind := s.stretch.Kind
	switch {
	case h.IsOff(kind):
		return false
	case h.Origin != record.App || h.Version == 0:
		return true
	case kind == record.Latency:
		return h.Ability(record.Topic{Kind: kind, Counter: s.counter}) != nil
	}
	return slices.ContainsFunc(h.Counters, func(c record.Counter) bool { return c.Name == s.counter })
}

// figureRules are for a writer that breaks none of writerRules.
var figureRules = []rule[writerFor]{
	{name: "its log has no sizes", reason: Unsupported, broken: writerFor.lacksSizes},
	{name: "does not time the counter", reason: Unsupported, broken: writerFor.lacksLatency},
	{name: "lacks a threshold that another has", reason: Unsupported, broken: writerFor.lacksThreshold},
	{name: "does not keep the summary", reason: Unsupported, broken: writerFor.lacksSummary},
	{name: "splits by other tags", reason: Unsupported, broken: writerFor.lacksSplit},
	{name: "does not split by a tag", reason: Unsupported, broken: writerFor.lacksTags},
	{name: "keeps other tags of what it is sent", reason: Unsupported, broken: writerFor.keepsOtherTags},
	{name: "has other routes than another", reason: Unsupported, broken: writerFor.lacksRouting},
	{name: "folded series without saying which", broken: writerFor.foldedUnsaid},
}

// writerFor is a writer that has a part in a subject.
type writerFor struct {
	*Writer
	subject *subject
	// thresholds and routings are those that the writers in the subject have between them.
	thresholds, routings []record.Topic
	listeners            listeners
}

// verdict says whether the writer is missing from the subject, given the first of writerRules that it breaks.
func (w writerFor) verdict(fault Reason) (reason Reason, isMissing bool) {
	var rules []rule[writerFor]
	switch {
	case w.subject.concerns(&w.Head):
		rules = figureRules
	case w.mayHaveBeenSent():
		rules = unlistedRules
	default:
		return "", false
	}
	if fault != "" {
		return fault, true
	}
	if broken := firstBroken(rules, w); broken != nil {
		return broken.reason, true
	}
	return "", false
}

// lacks reports whether the writer counted some of the stretch without a topic.
func (w writerFor) lacks(t record.Topic) bool { return w.Head.Lacks(t, w.subject.stretch.Span.From) }

func (w writerFor) lacksSizes() bool {
	ofSizes := w.subject.counter == record.Sizes.Counter && w.subject.stretch.Kind != record.Latency
	return ofSizes && w.Head.Origin == record.Log && w.lacks(record.Sizes)
}

func (w writerFor) lacksLatency() bool {
	timing := record.Topic{Kind: record.Latency, Counter: w.subject.counter}
	return w.subject.stretch.Kind == record.Latency && w.lacks(timing)
}

func (w writerFor) lacksThreshold() bool { return slices.ContainsFunc(w.thresholds, w.lacks) }

func (w writerFor) lacksSummary() bool {
	return w.subject.topic != record.Topic{} && w.lacks(w.subject.topic)
}

// lacksSplit is only for logs, since Go services choose their tags in code, series by series.
func (w writerFor) lacksSplit() bool {
	return w.subject.split != record.Topic{} && w.Head.Origin == record.Log && w.lacks(w.subject.split)
}

// lacksTags is like lacksSplit, but content with any split that has the tags among its own.
func (w writerFor) lacksTags() bool {
	if w.subject.someTags == "" || w.Head.Origin != record.Log {
		return false
	}
	wanted := strings.Split(w.subject.someTags, "\t")
	return !slices.ContainsFunc(w.Head.Abilities, func(a record.Ability) bool {
		disproved := a.Assumed && len(w.Splits) > 0 && !slices.Contains(w.Splits, a.Topic)
		return a.Kind == w.subject.stretch.Kind && a.SplitsBy(wanted) && !w.lacks(a.Topic) && !disproved
	})
}

func (w writerFor) lacksRouting() bool { return slices.ContainsFunc(w.routings, w.lacks) }

func (w writerFor) foldedUnsaid() bool {
	return w.subject.tagged() && max(w.Head.FoldedBefore, w.FoldedBefore) > w.subject.stretch.Span.From
}
