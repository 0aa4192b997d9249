package logcount

import (
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
)

// The counters that every line adds to.
const (
	requests = "requests"
	sizes    = "bytes"
)

// Counters are what every line adds to.
var Counters = []record.Counter{{Name: sizes, Web: true}, {Name: requests, Web: true}}

// timing is the topic of a log's latency.
var timing = record.Topic{Kind: record.Latency, Counter: requests}

// Announce says in a head what is counted in some kinds of log. It gives them all
// the same thresholds, so that the host counts each for all of its requests.
func Announce(head *record.Head, kinds []*Kind) {
	can := func(t record.Topic, active bool) {
		if head.Ability(t) == nil {
			head.Abilities = append(head.Abilities, record.Ability{Topic: t})
		}
		head.Ability(t).Active = head.Ability(t).Active || active
	}
	head.Counters = Counters
	head.Off = 1<<record.Latency | 1<<record.Top
	can(record.Sizes, false)
	for _, k := range kinds {
		if len(k.Tags) > 0 {
			can(record.Topic{Kind: record.Counts}.ByTags(names(k.Tags)), false)
		}
		if len(k.LatencyTags) > 0 {
			can(record.Topic{Kind: record.Latency}.ByTags(names(k.LatencyTags)), false)
		}
		if k.Latency {
			can(timing, k.Format.Timed())
			head.Off &^= 1 << record.Latency
		}
		for _, tag := range k.Top {
			can(record.Topic{Kind: record.Top, Detail: tag.Name}, true)
		}
		if !k.topOff {
			head.Off &^= 1 << record.Top
		}
	}
	if checksum, routed := routesChecksum(kinds); routed {
		can(record.Routing(checksum), true)
	}
	for _, threshold := range shareThresholds(kinds) {
		can(timing.Within(int64(threshold)), head.Ability(timing).Active)
	}
}

// routesChecksum stands for the lists of routes of those kinds that count anything by route.
// It is stored, and compared between hosts of any release, so it never changes.
func routesChecksum(kinds []*Kind) (checksum uint32, routed bool) {
	var lists []string
	for _, k := range kinds {
		if slices.ContainsFunc(slices.Concat(k.splits, k.Top), Tag.isRouted) {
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

// Witness notes in a head, which [Announce] has prepared, what the lines so far have had and lacked.
func (c *Counter) Witness(head *record.Head) {
	for i := range head.Abilities {
		a := &head.Abilities[i]
		switch {
		case a.Topic == record.Sizes:
			a.Since = max(a.Since, c.sizes.since)
			a.Active = a.Active || c.sizes.seen
			head.Counters = Counters
			if a.Since > 0 && !a.Active {
				head.Counters = []record.Counter{{Name: requests, Web: true}}
			}
		case a.Kind == record.Latency && c.kind.Latency:
			a.Since = max(a.Since, c.durations.since)
			a.Active = a.Active || c.durations.seen
		}
	}
}
