package logcount

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/source/logformat"
	"github.com/trailcount/trailcount/internal/source/route"
)

const (
	requests, sizes = "requests", "bytes"
	maxTop          = 8
)

// Counters are what every line adds to.
var Counters = []record.Counter{{Name: sizes, Web: true}, {Name: requests, Web: true}}

// Timing is the topic of a log's latency.
var Timing = record.Topic{Kind: record.Latency, Counter: requests}

// Options are those of an access_log table. A nil list means the default.
type Options struct {
	Format                 string
	Tags, LatencyTags, Top []string
	Routes, Exclude        []string
	NoLatency              bool
	Thresholds             []time.Duration
}

// Kind is how some logs are written, and what is taken from them.
type Kind struct {
	Format *logformat.Format
	Routes *route.Table
	// Tags and LatencyTags are in order of name.
	Tags, LatencyTags, Top []Tag
	// Thresholds may be replaced until a counter is made.
	Thresholds []time.Duration
	Latency    bool

	noTop bool
	// splits are the tags of either sort.
	splits []Tag
}

// NewKind checks the options.
func NewKind(o Options) (*Kind, error) {
	k := &Kind{Latency: !o.NoLatency, noTop: o.Top != nil && len(o.Top) == 0}
	need := logformat.Need{Duration: k.Latency}
	var routesErr, tagsErr, latencyErr, topErr, thresholdsErr error
	k.Routes, routesErr = route.New(o.Routes, o.Exclude)
	k.Thresholds, thresholdsErr = summary.CheckThresholds(o.Thresholds)
	k.Tags, tagsErr = parseTags("tags", o.Tags, splitting, nil, &need)
	if k.LatencyTags, latencyErr = parseTags("latency_tags", o.LatencyTags, splitting, k.Tags, &need); o.LatencyTags == nil {
		k.LatencyTags = slices.DeleteFunc(slices.Clone(k.Tags), func(t Tag) bool { return t.Name != series.Route })
	}
	k.Top, topErr = parseTags("top", o.Top, ranking, k.Tags, &need)
	if err := cmp.Or(routesErr, tagsErr, latencyErr, topErr, thresholdsErr); err != nil {
		return nil, err
	}
	if len(k.Top) > maxTop {
		return nil, fmt.Errorf("top: %d given, the limit is %d", len(k.Top), maxTop)
	}
	if !k.Latency {
		k.LatencyTags = nil
	}
	k.splits = slices.Clone(k.Tags)
	for _, t := range k.LatencyTags {
		if !slices.Contains(k.splits, t) {
			k.splits = append(k.splits, t)
		}
	}
	need.Path = need.Path || k.Routes.HasExclusions()
	var err error
	k.Format, err = logformat.New(o.Format, need)
	return k, err
}

// Parser returns a parser of this kind of line.
func (k *Kind) Parser() *logformat.Parser { return k.Format.NewParser() }

// Announce says in a head what is counted in some kinds of log. It gives them all
// the same thresholds, so that the host counts each for all of its requests.
func Announce(head *record.Head, kinds []*Kind) {
	var thresholds []time.Duration
	var routes []string
	can := func(t record.Topic, active bool) {
		if head.Ability(t) == nil {
			head.Abilities = append(head.Abilities, record.Ability{Topic: t})
		}
		head.Ability(t).Active = head.Ability(t).Active || active
	}
	by := func(kind record.Kind, tags []Tag) {
		if len(tags) > 0 {
			can(record.Topic{Kind: kind}.ByTags(names(tags)), false)
		}
	}
	head.Counters, head.Off = Counters, 1<<record.Latency|1<<record.Top
	can(record.Sizes, false)
	for _, k := range kinds {
		by(record.Counts, k.Tags)
		if by(record.Latency, k.LatencyTags); k.Latency {
			can(Timing, k.Format.Timed())
			thresholds, head.Off = append(thresholds, k.Thresholds...), head.Off&^(1<<record.Latency)
		}
		for _, t := range k.Top {
			can(record.Topic{Kind: record.Top, Detail: t.Name}, true)
		}
		if !k.noTop {
			head.Off &^= 1 << record.Top
		}
		if slices.ContainsFunc(slices.Concat(k.splits, k.Top), func(t Tag) bool { return t.source == fromRoute }) {
			routes = append(routes, strings.Join(slices.Sorted(slices.Values(k.Routes.Listed())), " "))
		}
	}
	if routes = slices.Compact(slices.Sorted(slices.Values(routes))); routes != nil {
		can(record.Routing(crc32.ChecksumIEEE([]byte(strings.Join(routes, "\n")))), true)
	}
	thresholds = slices.Compact(slices.Sorted(slices.Values(thresholds)))
	for _, t := range thresholds {
		can(Timing.Within(int64(t)), head.Ability(Timing).Active)
	}
	for _, k := range kinds {
		k.Thresholds = thresholds
	}
}
