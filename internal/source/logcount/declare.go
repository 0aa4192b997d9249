package logcount

import (
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
)

// The counters that every line adds to.
const (
	requests = "requests"
	sizes    = "bytes"
)

// Counters are what every line adds to.
var Counters = []record.Counter{{Name: sizes, Web: true}, {Name: requests, Web: true}}

// sizelessCounters are those of a host none of whose lines has had a size.
var sizelessCounters = []record.Counter{{Name: requests, Web: true}}

// timing is the topic of a log's latency.
var timing = record.Topic{Kind: record.Latency, Counter: requests}

// optionalKinds are the kinds of page that options can switch off.
var optionalKinds = []record.Kind{record.Latency, record.Top, record.Pairs, record.Distinct}

// Declare tells a history what is counted in some kinds of log. It gives them all
// the same thresholds, so that the host counts each for all of its requests.
func Declare(h *history.History, kinds []*Kind) {
	h.SetCounters(Counters)
	h.Declare(record.Sizes)
	for _, k := range kinds {
		k.declare(h)
	}
	h.SetExclusion(Exclusion(kinds))

	for _, pageKind := range optionalKinds {
		wanted := slices.ContainsFunc(kinds, func(k *Kind) bool { return !slices.Contains(k.switchedOff, pageKind) })
		if !wanted {
			h.SwitchOff(pageKind)
		}
	}
	if checksum, routed := routesChecksum(kinds); routed {
		h.Activate(record.Routing(checksum))
	}
	latency, _ := h.Ability(timing)
	for _, threshold := range shareThresholds(kinds) {
		topic := timing.Within(int64(threshold))
		h.Declare(topic)
		if latency.Active {
			h.Activate(topic)
		}
	}
}

// Exclusion returns what a host with some kinds of log leaves out.
func Exclusion(kinds []*Kind) record.Exclusion {
	var patterns []string
	for _, k := range kinds {
		patterns = append(patterns, k.exclusions...)
	}
	return record.NewExclusion(patterns)
}

func (k *Kind) declare(h *history.History) {
	if len(k.Tags) > 0 {
		h.Declare(record.Topic{Kind: record.Counts}.ByTags(names(k.Tags)))
	}
	if len(k.LatencyTags) > 0 {
		h.Declare(record.Topic{Kind: record.Latency}.ByTags(names(k.LatencyTags)))
	}
	if k.Latency {
		h.Declare(timing)
	}
	if k.Latency && k.Format.Timed() {
		h.Activate(timing)
	}
	for _, tag := range k.Top {
		h.Activate(record.Topic{Kind: tag.rankedIn(), Detail: tag.Name})
	}
	for _, tag := range k.Distinct {
		h.Activate(record.Topic{Kind: record.Distinct, Detail: tag.Name})
	}
}

// routesChecksum stands for the lists of routes of those kinds that count anything by route.
// It is stored, and compared between hosts of any release, so it never changes.
func routesChecksum(kinds []*Kind) (checksum uint32, routed bool) {
	var lists []string
	for _, k := range kinds {
		if slices.ContainsFunc(k.AllTags(), func(t Tag) bool { return t.part == fromRoute }) {
			routes := slices.Sorted(slices.Values(k.Routes.Listed()))
			lists = append(lists, strings.Join(routes, " "))
		}
	}
	slices.Sort(lists)
	text := strings.Join(slices.Compact(lists), "\n")
	return crc32.ChecksumIEEE([]byte(text)), len(lists) > 0
}

// shareThresholds gives each kind the thresholds of all that count latency, and returns them.
func shareThresholds(kinds []*Kind) []time.Duration {
	var all []time.Duration
	for _, k := range kinds {
		if k.Latency {
			all = append(all, k.Thresholds...)
		}
	}
	slices.Sort(all)
	all = slices.Compact(all)
	for _, k := range kinds {
		k.Thresholds = all
	}
	return all
}

// Describe tells a history, which [Declare] has prepared, what the lines so far have had and lacked.
func (c *Counter) Describe(h *history.History) {
	c.sizes.describe(h, record.Sizes)
	if ability, _ := h.Ability(record.Sizes); ability.Since > 0 && !ability.Active {
		h.SetCounters(sizelessCounters)
	} else {
		h.SetCounters(Counters)
	}
	for _, ability := range h.Abilities() {
		if ability.Kind == record.Latency {
			c.durations.describe(h, ability.Topic)
		}
	}
	for i, tag := range c.kind.Distinct {
		c.items.distincts[i].values.describe(h, record.Topic{Kind: record.Distinct, Detail: tag.Name})
	}
}

func (p presence) describe(h *history.History, topic record.Topic) {
	h.LackedBefore(topic, p.since)
	if p.seen {
		h.Activate(topic)
	}
}
