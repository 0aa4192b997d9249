package logcount

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/source/logformat"
	"github.com/trailcount/trailcount/internal/source/proxies"
	"github.com/trailcount/trailcount/internal/source/route"
)

// maxTop limits the things that are ranked, and also those whose different values are counted.
const maxTop = 8

// Options are those of an access_log table. A nil list means the default.
type Options struct {
	Format                 string
	Tags, LatencyTags, Top []string
	Routes, Exclude        []string
	LatencyExclude         []string
	Distinct               []string
	TrustedProxies         []string
	NoLatency              bool
	Thresholds             []time.Duration
}

// switchedOff returns the kinds of page that the options rule out. An empty list does
// so, where leaving the option out may be an oversight that the fleet's points should show.
func (o Options) switchedOff() []record.Kind {
	var kinds []record.Kind
	if o.NoLatency {
		kinds = append(kinds, record.Latency)
	}
	if o.Top != nil && len(o.Top) == 0 {
		kinds = append(kinds, record.Top, record.Pairs)
	}
	if o.Distinct != nil && len(o.Distinct) == 0 {
		kinds = append(kinds, record.Distinct)
	}
	return kinds
}

// exclusions returns the patterns of exclude and latency_exclude.
func (o Options) exclusions() []string {
	patterns := slices.Clone(o.Exclude)
	for _, pattern := range o.LatencyExclude {
		patterns = append(patterns, pattern+" (from latency)")
	}
	return patterns
}

// Kind is how some logs are written, and what is taken from them.
type Kind struct {
	Format *logformat.Format
	Routes *route.Table
	// These are in order of name. Top has the pairs too.
	Tags, LatencyTags, Top, Distinct []Tag
	// Thresholds may be replaced until a counter is made.
	Thresholds []time.Duration
	Latency    bool

	// format and need are what Format was made from.
	format string
	need   logformat.Need
	// routeNames has the name of each number that Routes gives a path.
	routeNames []routeName
	// longLived excludes the paths that stay out of latency.
	longLived *route.Table
	// switchedOff are the kinds of page in which these logs are meant to have no part.
	switchedOff []record.Kind
	// exclusions describe what is left out, for comparing hosts.
	exclusions []string
	// splits are the Tags and the LatencyTags, each once.
	splits []Tag
}

// routeName is the name of a listed route, in the forms in which lines need it.
type routeName struct {
	alone []byte
	// inPair is how the item of a pair starts that has the route first.
	inPair []byte
}

func newRouteName(name string) routeName {
	return routeName{alone: []byte(name), inPair: summary.AppendPairFirst(nil, []byte(name))}
}

// NewKind checks the options.
func NewKind(o Options) (*Kind, error) {
	k := &Kind{Latency: !o.NoLatency, switchedOff: o.switchedOff(), exclusions: o.exclusions()}
	need := logformat.Need{Duration: k.Latency}

	var err error
	need.Proxies, err = proxies.New(o.TrustedProxies)
	if err != nil {
		return nil, err
	}
	k.Routes, err = route.New(o.Routes, o.Exclude)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Concat([]string{route.Unmatched}, k.Routes.Listed()) {
		k.routeNames = append(k.routeNames, newRouteName(name))
	}
	k.Tags, err = parseTags("tags", o.Tags, vocabulary{builtIn: series.LogTags}, &need)
	if err != nil {
		return nil, err
	}
	if err := k.parseLatency(o, &need); err != nil {
		return nil, err
	}
	if err := k.parseItems(o, &need); err != nil {
		return nil, err
	}

	k.splits = slices.Clone(k.Tags)
	for _, tag := range k.LatencyTags {
		if !slices.Contains(k.splits, tag) {
			k.splits = append(k.splits, tag)
		}
	}
	if k.Routes.HasExclusions() || k.longLived.HasExclusions() {
		need.Path = true
	}
	k.format = o.Format
	k.need = need
	k.Format, err = logformat.New(o.Format, need)
	if err != nil {
		return nil, err
	}
	return k, nil
}

// parseLatency checks the options latency_tags, latency_exclude and thresholds, even if latency is off.
func (k *Kind) parseLatency(o Options, need *logformat.Need) error {
	tags, err := parseTags("latency_tags", o.LatencyTags, vocabulary{builtIn: series.LogTags, earlier: k.Tags}, need)
	if err != nil {
		return err
	}
	if o.LatencyTags == nil {
		tags = slices.DeleteFunc(slices.Clone(k.Tags), func(t Tag) bool { return t.Name != series.Route })
	}
	if k.Latency {
		k.LatencyTags = tags
	}
	k.longLived, err = route.New(nil, o.LatencyExclude)
	if err != nil {
		return fmt.Errorf("latency_exclude: %s", strings.TrimPrefix(err.Error(), "exclude: "))
	}
	k.Thresholds, err = summary.CheckThresholds(o.Thresholds)
	return err
}

// parseItems checks the options top and distinct.
func (k *Kind) parseItems(o Options, need *logformat.Need) error {
	var err error
	k.Top, err = parseTags("top", o.Top, vocabulary{builtIn: ranking, earlier: k.Tags, pairs: true}, need)
	if err != nil {
		return err
	}
	if len(k.Top) > maxTop {
		return fmt.Errorf("top: %d given, the limit is %d", len(k.Top), maxTop)
	}
	named := slices.Concat(k.Tags, k.Top)
	k.Distinct, err = parseTags("distinct", o.Distinct, vocabulary{builtIn: ranking, earlier: named}, need)
	if err != nil {
		return err
	}
	if len(k.Distinct) > maxTop {
		return fmt.Errorf("distinct: %d given, the limit is %d", len(k.Distinct), maxTop)
	}
	return nil
}

// Parser returns a parser of this kind of line.
func (k *Kind) Parser() *logformat.Parser { return k.Format.NewParser() }

// AllTags returns all that the kind splits, ranks or tells apart, each once. A pair stands for its halves.
func (k *Kind) AllTags() []Tag {
	var all []Tag
	for _, listed := range slices.Concat(k.Tags, k.LatencyTags, k.Top, k.Distinct) {
		for _, tag := range listed.parts() {
			if !slices.Contains(all, tag) {
				all = append(all, tag)
			}
		}
	}
	return all
}

// LeavesOutOfLatency reports whether a request's duration is no wait for an answer. It is
// the lifetime of a connection that changed its protocol, or of a path in latency_exclude.
func (k *Kind) LeavesOutOfLatency(e *logformat.Entry) bool {
	if e.Status == http.StatusSwitchingProtocols {
		return true
	}
	return k.longLived.HasExclusions() && k.longLived.Excluded(e.Path)
}

// listsRoutes reports whether the routes are given, and not made from the paths.
func (k *Kind) listsRoutes() bool { return len(k.Routes.Listed()) > 0 }

// splitsOnlyBy reports whether there is one tag, and its value is that part of a line.
func (k *Kind) splitsOnlyBy(part linePart) bool {
	return len(k.splits) == 1 && k.splits[0].part == part
}
