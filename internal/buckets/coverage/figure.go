package coverage

import (
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

// Figure is what a number is about.
type Figure struct {
	Stretch
	// Series is the counter, with tags unless the figure is its grand total.
	Series series.Key
	// Topic is set for a summary that has no series, such as the top clients.
	Topic record.Topic
}

// subject is a figure without its tags' values, on which no writer's verdict depends.
type subject struct {
	stretch Stretch
	counter string
	topic   record.Topic
	// split is the topic of the names of the tags, or the zero one if there are none.
	split  record.Topic
	routed bool
}

func (f Figure) subject() subject {
	s := subject{stretch: f.Stretch, counter: f.Series.Counter(), topic: f.Topic}
	s.routed = f.Series.Has(series.Route) || f.Topic.Detail == series.Route
	if f.Series.Tagged() {
		s.split = record.Topic{Kind: f.Kind}.ByTags(f.Series)
	}
	return s
}

// concerns reports whether a writer has, or should have, a part in the subject.
func (s subject) concerns(h *record.Head) bool {
	kind := s.stretch.Kind
	switch {
	case h.Off&(1<<kind) != 0:
		return false
	case h.Origin != record.App || h.Version == 0:
		return true
	case kind == record.Latency:
		timed := h.Ability(record.Topic{Kind: kind, Counter: s.counter}) != nil
		// A handler of the first release counted requests, and did not time them.
		untimedHandler := !h.Annexed && slices.Contains(h.Counters, record.Counter{Name: s.counter, Web: true})
		return timed || untimedHandler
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
	{name: "has other routes than another", reason: Unsupported, broken: writerFor.lacksRouting},
	{name: "folded series without saying which", broken: writerFor.foldedUnsaid},
}

// writerFor is a writer that has a part in a subject.
type writerFor struct {
	*Writer
	subject *subject
	// thresholds and routings are those that the writers in the subject have between them.
	thresholds, routings []record.Topic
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
	return w.tagged() && w.Head.Origin == record.Log && w.lacks(w.subject.split)
}

func (w writerFor) lacksRouting() bool { return slices.ContainsFunc(w.routings, w.lacks) }

func (w writerFor) foldedUnsaid() bool {
	return w.tagged() && max(w.Head.BlurredBefore, w.Blurred) > w.subject.stretch.Span.From
}

func (w writerFor) tagged() bool { return w.subject.split != record.Topic{} }
