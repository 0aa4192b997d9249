package accesslog

import (
	"fmt"
	"slices"

	"github.com/trailcount/trailcount/internal/source"
)

// Of returns the logs among a block's sources.
func Of(sources []source.Options) Options { return source.Find[Options](sources) }

// Empty makes the logs a [source.List].
func (o Options) Empty() bool { return len(o.Logs) == 0 }

// TagNames makes the logs [source.Tagged].
func (o Options) TagNames() []string {
	var names []string
	for _, log := range o.Logs {
		for _, tag := range slices.Concat(log.Kind.Tags, log.Kind.LatencyTags, log.Kind.Top, log.Kind.Distinct) {
			names = append(names, tag.Name)
		}
	}
	return names
}

// Conflict makes the logs [source.Conflicting].
func (o Options) Conflict(other []source.Options, shared source.Shared) error {
	if shared.Prefix == "" || len(o.Logs) == 0 || len(Of(other).Logs) == 0 {
		return nil
	}
	return fmt.Errorf("access_log: both count logs under prefix %q, which makes the same series: "+
		"put the tables in one block", shared.Prefix)
}
