package appkeys

import (
	"slices"

	"github.com/trailcount/trailcount/internal/source"
)

// Of returns the keys among a block's sources.
func Of(sources []source.Options) Options { return source.Find[Options](sources) }

// Empty makes the keys a [source.List].
func (o Options) Empty() bool { return len(o.Keys) == 0 }

// TagNames makes the keys [source.Tagged].
func (o Options) TagNames() []string {
	var names []string
	for _, key := range o.Keys {
		if key.Layout == Template {
			names = append(names, tagNames(key.Name)...)
		}
	}
	return names
}

// Conflict makes the keys [source.Conflicting].
func (o Options) Conflict(other []source.Options, shared source.Shared) error {
	if !shared.Window {
		return nil
	}
	return Distinct(slices.Concat(o.Keys, Of(other).Keys))
}
