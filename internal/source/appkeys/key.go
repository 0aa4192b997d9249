package appkeys

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/mempool"
)

// Layout is how an application spreads a counter over keys.
type Layout string

// The layouts.
const (
	Total     Layout = "total"
	PerSecond Layout = "per_second"
	// Template is that of a [Key] from [NewTemplate].
	Template Layout = "template"
	// templatePart is that of the keys that a template finds.
	templatePart Layout = "part"
)

// Key is a counter of an application's or, if Name has a "*", a pattern for some, or a template.
type Key struct {
	Prefix, Name string
	Layout       Layout
}

// NewKey checks a bucket's options. An empty layout means [Total].
func NewKey(prefix, name, layout string) (Key, error) {
	k := Key{Prefix: prefix, Name: name, Layout: Total}
	if layout != "" {
		k.Layout = Layout(strings.ToLower(layout))
	}
	if err := record.Prefix(prefix).Validate(); err != nil {
		return k, err
	}
	longest := k.stored()
	switch {
	case k.Layout != Total && k.Layout != PerSecond:
		return k, fmt.Errorf("layout: %q is neither %q nor %q", layout, Total, PerSecond)
	case k.Layout == PerSecond && k.IsPattern():
		return k, fmt.Errorf("keys: the pattern %q needs layout %q; list %s keys by name", name, Total, PerSecond)
	case k.Layout == PerSecond:
		longest = k.storedAt(time.Now().Unix())
	}
	if err := mempool.ValidateKey(longest); err != nil {
		return k, fmt.Errorf("keys: %w", err)
	}
	if !series.IsClean(name) || record.IsOurs(longest) {
		return k, fmt.Errorf("keys: %q must be printable text with no backslash, "+
			"and not one of trailcount's own records", name)
	}
	return k, nil
}

// Distinct refuses keys that would make the same series, and too many keys.
func Distinct(keys []Key) error {
	if len(keys) > series.MaxCounters {
		return fmt.Errorf("keys: %d given, the limit is %d", len(keys), series.MaxCounters)
	}
	seen := map[series.Key]Key{}
	for _, k := range keys {
		if other, ok := seen[k.series()]; ok {
			return sameSeriesError(other, k)
		}
		seen[k.series()] = k
	}
	return nil
}

func sameSeriesError(first, second Key) error {
	if first.Layout == Template || second.Layout == Template {
		return fmt.Errorf("templates: %q and %q both make the counter %q, which makes the same series",
			first.Name, second.Name, second.Counter())
	}
	return fmt.Errorf("keys: %q is listed twice under prefix %q, which makes the same series",
		second.Name, second.Prefix)
}

// String returns the line by which agents tell each other what they report.
func (k Key) String() string { return k.Prefix + " " + k.Name + " " + string(k.Layout) }

// IsPattern reports whether the key stands for all that match it, as a template does too.
func (k Key) IsPattern() bool { return k.Layout == Template || strings.Contains(k.Name, "*") }

// Counter returns the name that the key is reported under.
func (k Key) Counter() string {
	if k.Layout == Template {
		return templateCounter(k.Name)
	}
	return k.Name
}

// stored returns the key's name in memcached.
func (k Key) stored() string { return mempool.Key(k.Prefix, k.Name) }

// storedAt returns the name in memcached of one second of a [PerSecond] key.
func (k Key) storedAt(second int64) string { return k.stored() + "_" + strconv.FormatInt(second, 10) }

// series returns the key's counter in a history, where all prefixes are together.
func (k Key) series() series.Key { return series.Key(k.Prefix + " " + k.Counter()) }

// id returns the key's name in a ledger.
func (k Key) id() string {
	if k.Layout == Template {
		return k.String()
	}
	return k.Prefix + " " + k.Name
}

// keyOf is the reverse of id, for a key of layout [Total].
func keyOf(id string) Key {
	prefix, name, _ := strings.Cut(id, " ")
	return Key{Prefix: prefix, Name: name, Layout: Total}
}
