package inquiry

import (
	"fmt"
	"maps"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
)

// TagNames returns the names of the tags in some totals, for [Fleet.KeyTags].
func TagNames(totals []sums.Total) []string {
	tags := map[string]string{}
	for _, total := range totals {
		maps.Insert(tags, total.Series.Tags)
	}
	return slices.Sorted(maps.Keys(tags))
}

// KeyTagFilter returns the conditions that an application's key can pass only by its tags.
func (in *Inquiry) KeyTagFilter() question.Filter {
	return in.Where.Except(question.Origin, question.Counter)
}

// PassesKey reports whether a series of an application's key passes the filter. Under
// a condition on a tag, the key's grand total does not.
func (in *Inquiry) PassesKey(key series.Key) bool {
	tags := maps.Collect(key.Tags)
	for _, name := range in.KeyTagFilter().Names() {
		value, has := tags[name]
		if !has || !in.Where.Allows(name, value) {
			return false
		}
	}
	return in.asksAboutKey(key.Counter())
}

func (in *Inquiry) asksAboutKey(counter string) bool {
	return in.Where.Allows(question.Origin, record.Key.String()) && in.Where.Allows(question.Counter, counter)
}

// OmittedKeys returns a sentence on the keys that lack a name in the filter, or "".
func (in *Inquiry) OmittedKeys(totals []sums.Total) string {
	names := in.KeyTagFilter().Names()
	canFilter := map[string]bool{}
	for _, total := range totals {
		counter := total.Series.Counter()
		if in.asksAboutKey(counter) {
			lacksName := slices.ContainsFunc(names, func(name string) bool { return !total.Series.Has(name) })
			canFilter[counter] = canFilter[counter] || !lacksName
		}
	}
	maps.DeleteFunc(canFilter, func(_ string, can bool) bool { return can })
	if len(canFilter) == 0 {
		return ""
	}
	return fmt.Sprintf("Left out, as keys have only the tags of their --template, and not %s: %s.",
		question.List(names, "and"), Some(slices.Sorted(maps.Keys(canFilter))))
}
