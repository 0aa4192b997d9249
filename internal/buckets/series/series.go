// Package series names what is counted: a counter, its tags and a status class.
// It keeps names safe to print, and limits how many there can be.
package series

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const (
	// Other is the value of every tag on a series that others were folded into.
	Other = "other"
	// Unknown stands in for an empty tag value.
	Unknown = "unknown"

	// Route is the name of the tag for a request's route.
	Route = "route"

	// MaxTags limits the tags of a series.
	MaxTags = 16

	separator = "\x00"
)

// LogTags are the tags that a log has by name alone. Any other is given with its field.
var LogTags = []string{"vhost", Route, "code", "method", "file"}

// Key is a counter's name followed by its tags' names and values, in order of
// name, with a zero byte between each two.
type Key string

// New returns the key of a counter with tags. Values may be any text, and are
// cleaned. Names come from code, so a bad one is an error.
func New(counter string, tags map[string]string) (Key, error) {
	if !IsClean(counter) {
		return "", fmt.Errorf("counter name %.80q must be 1 to %d bytes of printable text, with no backslash",
			counter, maxTextBytes)
	}
	if len(tags) > MaxTags {
		return "", fmt.Errorf("counter %q has %d tags, the limit is %d", counter, len(tags), MaxTags)
	}
	key := Key(counter)
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		if !isTagName(name) {
			return "", fmt.Errorf(
				"counter %q: tag name %.80q must be printable text, and not _…, sum_… or one of %v",
				counter, name, reserved)
		}
		key = key.With(name, tags[name])
	}
	return key, nil
}

// With appends a tag, whose name must sort after those that the key has.
func (k Key) With(name, value string) Key {
	return k + Key(separator+name+separator+Clean(value))
}

// Counter returns the counter's name.
func (k Key) Counter() string {
	name, _, _ := strings.Cut(string(k), separator)
	return name
}

// Tagged reports whether the key has tags.
func (k Key) Tagged() bool { return strings.Contains(string(k), separator) }

// Tags yields each tag's name and value.
func (k Key) Tags(yield func(name, value string) bool) {
	_, rest, more := strings.Cut(string(k), separator)
	for more {
		var name, value string
		name, rest, _ = strings.Cut(rest, separator)
		value, rest, more = strings.Cut(rest, separator)
		if !yield(name, value) {
			return
		}
	}
}

// Has reports whether the key has a tag.
func (k Key) Has(tag string) bool {
	for name := range k.Tags {
		if name == tag {
			return true
		}
	}
	return false
}

// Folded returns the key with [Other] as the value of each tag.
func (k Key) Folded() Key {
	folded := Key(k.Counter())
	for name := range k.Tags {
		folded = folded.With(name, Other)
	}
	return folded
}

// Groups is the number of groups by which a writer says what it has folded. It
// cannot name the series themselves, which may be without number.
const Groups = 256

// Group returns the series' group. It is stored, so it never changes.
func (k Key) Group() int { return int(crc32.ChecksumIEEE([]byte(k)) % Groups) }

// GroupKey returns the key that stands for a group of the counter's series.
func (k Key) GroupKey(group int) Key { return Key(k.Counter()).With("group", strconv.Itoa(group)) }

// IsFolded reports whether no tag has a value but [Other].
func (k Key) IsFolded() bool {
	for _, value := range k.Tags {
		if value != Other {
			return false
		}
	}
	return true
}

// Valid reports whether [New] could have returned the key.
func (k Key) Valid() bool {
	previous := ""
	tags := 0
	for name, value := range k.Tags {
		inOrder := name > previous
		if !inOrder || !isTagName(name) || !IsClean(value) {
			return false
		}
		previous = name
		tags++
	}
	return tags <= MaxTags && IsClean(k.Counter())
}
