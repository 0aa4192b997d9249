package logcount

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/source/logformat"
	"github.com/trailcount/trailcount/internal/source/route"
)

// maxTop limits the things that are ranked.
const maxTop = 8

// Options are those of an access_log table. A nil list means the default.
type Options struct {
	Format                 string
	Tags, LatencyTags, Top []string
	Routes, Exclude        []string
	LatencyExclude         []string
	NoLatency              bool
	Thresholds             []time.Duration
}

// Kind is how some logs are written, and what is taken from them.
type Kind struct {
	Format *logformat.Format
	Routes *route.Table
	// Tags, LatencyTags and Top are in order of name.
	Tags, LatencyTags, Top []Tag
	// Thresholds may be replaced until a counter is made.
	Thresholds []time.Duration
	Latency    bool

	// format and need are what Format was made from.
	format string
	need   logformat.Need
	// longLived excludes the paths that stay out of latency.
	longLived *route.Table
	// topOff is set if top is an empty list, which says that this host has no part in the fleet's.
	topOff bool
	// splits are the Tags and the LatencyTags, each once.
	splits []Tag
}

// NewKind checks the options.
func NewKind(o Options) (*Kind, error) {
	k := &Kind{Latency: !o.NoLatency, topOff: isEmptyList(o.Top)}
	need := logformat.Need{Duration: k.Latency}

	var err error
	k.Routes, err = route.New(o.Routes, o.Exclude)
	if err != nil {
		return nil, err
	}
	k.Tags, err = parseTags("tags", o.Tags, splitting, nil, &need)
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

func isEmptyList(list []string) bool { return list != nil && len(list) == 0 }

// parseLatency checks the options latency_tags, latency_exclude and thresholds, even if latency is off.
func (k *Kind) parseLatency(o Options, need *logformat.Need) error {
	tags, err := parseTags("latency_tags", o.LatencyTags, splitting, k.Tags, need)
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

// parseItems checks the option top.
func (k *Kind) parseItems(o Options, need *logformat.Need) error {
	var err error
	k.Top, err = parseTags("top", o.Top, ranking, k.Tags, need)
	if err != nil {
		return err
	}
	if len(k.Top) > maxTop {
		return fmt.Errorf("top: %d given, the limit is %d", len(k.Top), maxTop)
	}
	return nil
}

// Parser returns a parser of this kind of line.
func (k *Kind) Parser() *logformat.Parser { return k.Format.NewParser() }

// LeavesOutOfLatency reports whether a request's duration is no wait for an answer. It is
// the lifetime of a connection that changed its protocol, or of a path in latency_exclude.
func (k *Kind) LeavesOutOfLatency(e *logformat.Entry) bool {
	if e.Status == http.StatusSwitchingProtocols {
		return true
	}
	return k.longLived.HasExclusions() && k.longLived.Excluded(e.Path)
}

// splitsOnlyBy reports whether there is one tag, and it has a source.
func (k *Kind) splitsOnlyBy(s source) bool {
	return len(k.splits) == 1 && k.splits[0].source == s
}
