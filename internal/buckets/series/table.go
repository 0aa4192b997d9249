package series

import (
	"fmt"
	"math"
)

const (
	// DefaultMax is the default of the option max_series.
	DefaultMax = 1000
	// MaxCounters limits the names of counters under one prefix.
	MaxCounters = 10_000

	// maxMax is the most that max_series can be.
	maxMax = 100_000
	// maxFolded limits a counter's folded series, of which each set of tag
	// names has one.
	maxFolded = 64
)

// ValidateMax checks the option max_series.
func ValidateMax(n int) error {
	if n < 1 || n > maxMax {
		return fmt.Errorf("max_series: %d is not between 1 and %d", n, maxMax)
	}
	return nil
}

// Table holds a value for each of a limited number of series. It is not safe
// for concurrent use.
type Table[V any] struct {
	// Values may be read and its values replaced; only Table adds and removes.
	Values map[Key]V

	maxTagged int
	used      map[string]usage // by counter
	// spare is how many more tagged series there is room for, over all counters.
	spare int
}

// usage is how many series a counter has with values of their own, and how many that others were folded into.
type usage struct{ tagged, folded int }

// NewTable returns a table with room for so many tagged series of each counter.
func NewTable[V any](maxTagged int) *Table[V] {
	return &Table[V]{Values: map[Key]V{}, maxTagged: maxTagged, used: map[string]usage{}, spare: math.MaxInt}
}

// LimitTotal gives an empty table room for only so many tagged series of all counters together.
func (t *Table[V]) LimitTotal(n int) { t.spare = n }

// Exhausted reports whether the limit for all counters together is reached.
func (t *Table[V]) Exhausted() bool { return t.spare <= 0 }

// Full reports whether a key that is not in the table would be folded for want of room.
func (t *Table[V]) Full(key Key) bool {
	noRoom := t.Exhausted() || t.used[key.Counter()].tagged >= t.maxTagged
	return noRoom && !key.IsFolded()
}

// Place returns the series that key's counts go to: key itself if it is in the
// table or there is room for it, or else the one that it is folded into. If that
// series is new, its value comes from create.
func (t *Table[V]) Place(key Key, create func(Key) V) (Key, V) {
	if value, known := t.Values[key]; known {
		return key, value
	}
	if t.Full(key) {
		return t.Place(key.Folded(), create)
	}
	if key.Tagged() {
		if key.IsFolded() && t.used[key.Counter()].folded >= maxFolded {
			return t.Place(Key(key.Counter()), create)
		}
		t.count(key, 1)
	}
	value := create(key)
	t.Values[key] = value
	return key, value
}

// Remove frees the room of a series that is in the table.
func (t *Table[V]) Remove(key Key) {
	delete(t.Values, key)
	if key.Tagged() {
		t.count(key, -1)
	}
}

// count adds n to the room that a tagged key's counter uses.
func (t *Table[V]) count(key Key, n int) {
	counter := key.Counter()
	u := t.used[counter]
	if key.IsFolded() {
		u.folded += n
	} else {
		u.tagged += n
		t.spare -= n
	}
	if u == (usage{}) {
		delete(t.used, counter)
	} else {
		t.used[counter] = u
	}
}
