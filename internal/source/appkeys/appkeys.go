// Package appkeys turns the keys that applications increment in memcached into
// trailing totals.
//
// Clients place keys differently, so every key is read from every server and
// added up. A [Sampler] follows keys that only grow, and has to watch them to
// know when each increase happened. A [SecondReader] reads keys that have the
// second in their name, so it needs no past of its own.
package appkeys

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/mempool"
)

// Layout is how an application spreads a counter over keys.
type Layout string

// The layouts.
const (
	Total     Layout = "total"
	PerSecond Layout = "per_second"
)

// Key is a counter of an application's or, if Name has a "*", a pattern for some.
type Key struct {
	Prefix, Name string
	Layout       Layout
}

// NewKey checks a bucket's options. An empty layout means [Total].
func NewKey(prefix, name, layout string) (Key, error) {
	k := Key{prefix, name, Layout(strings.ToLower(cmp.Or(layout, string(Total))))}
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
		return k, fmt.Errorf("keys: %q must be printable text with no backslash, and not one of trailcount's own records", name)
	}
	return k, nil
}

// Distinct refuses keys that would make the same series, and too many keys.
func Distinct(keys []Key) error {
	if len(keys) > series.MaxCounters {
		return fmt.Errorf("keys: %d given, the limit is %d", len(keys), series.MaxCounters)
	}
	seen := map[series.Key]bool{}
	for _, k := range keys {
		if seen[k.series()] {
			return fmt.Errorf("keys: %q is listed twice under prefix %q, which makes the same series", k.Name, k.Prefix)
		}
		seen[k.series()] = true
	}
	return nil
}

// parseKey is the reverse of [Key.String].
func parseKey(line string) (Key, error) {
	fields := strings.Fields(line)
	if len(fields) != 3 {
		return Key{}, errors.New("not a key")
	}
	return NewKey(fields[0], fields[1], fields[2])
}

// String returns the line by which agents tell each other what they report.
func (k Key) String() string { return k.Prefix + " " + k.Name + " " + string(k.Layout) }

// IsPattern reports whether the key stands for all that match it.
func (k Key) IsPattern() bool { return strings.Contains(k.Name, "*") }

func (k Key) stored() string               { return mempool.Key(k.Prefix, k.Name) }
func (k Key) storedAt(second int64) string { return k.stored() + "_" + strconv.FormatInt(second, 10) }
func (k Key) series() series.Key           { return series.Key(k.Prefix + " " + k.Name) }

func (k Key) matcher() *regexp.Regexp {
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(k.stored()), `\*`, ".*") + "$")
}

func compareKeys(a, b Key) int {
	return cmp.Or(cmp.Compare(a.Prefix, b.Prefix), cmp.Compare(a.Name, b.Name))
}

// Config is what reading keys needs.
type Config struct {
	Servers []*mempool.Server
	// Prefix is where the nonce that identifies each server is kept.
	Prefix record.Prefix
	// ReadOnly uses a nonce only if some agent has left one.
	ReadOnly  bool
	Keys      []Key
	Windows   window.Set
	MaxSeries int
	Log       *warn.Log
	// Skipped counts the values that were not numbers.
	Skipped atomic.Int64
}

// Listed returns the keys of a layout that are given by name.
func (c *Config) Listed(layout Layout) []Key { return c.keys(layout, false) }

func (c *Config) keys(layout Layout, patterns bool) []Key {
	return slices.DeleteFunc(slices.Clone(c.Keys), func(k Key) bool { return k.Layout != layout || k.IsPattern() != patterns })
}

// number reads a key's value. An absent key is 0: whatever it comes back with is new.
func (c *Config) number(items map[string]mempool.Item, key string, server *mempool.Server) (n uint64, ok bool) {
	item, present := items[key]
	if !present {
		return 0, true
	}
	if n, ok = parse(item); !ok {
		c.Skipped.Add(1)
		c.Log.Warn(strings.TrimRight(key, "0123456789"), fmt.Errorf("memcached %s: skipping key %s: its value is not a whole number", server.Addr(), key))
	}
	return n, ok
}

func parse(item mempool.Item) (uint64, bool) {
	n, err := strconv.ParseUint(strings.TrimSpace(string(item.Value)), 10, 64)
	return n, err == nil
}

// increase returns what a key gained. One that fell has restarted from zero.
func increase(before, now uint64) int64 {
	if now >= before {
		now -= before
	}
	return int64(min(now, math.MaxInt64))
}

// history holds the increases of some keys.
type past struct {
	ledger *history.History
	tally  *sums.Table
}

func newHistory(windows window.Set) past {
	head := record.Head{Origin: record.Key, Host: series.Unknown, Software: series.Unknown}
	return past{history.New(head, windows, 1), sums.New(windows.Lengths, 1)}
}

// totals returns the keys' totals for which cover reports that anything is known.
func (h past) totals(pages []*record.Page, keys []Key, end int64, cover func(Key, window.Range, *sums.Coverage) bool) []Result {
	_ = h.tally.Set(pages) // our own pages are usable
	h.tally.Move(end)
	counters := make([]record.Counter, len(keys))
	for i, k := range keys {
		counters[i].Name = string(k.series())
	}
	var results []Result
	totals := h.tally.Report(sums.Alone("", &record.Head{Counters: counters}, end)).Totals
	byName := map[series.Key]Key{}
	for _, k := range keys {
		byName[k.series()] = k
	}
	for _, t := range totals {
		k := byName[t.Series]
		t.Coverage = sums.Coverage{}
		if cover(k, t.Window.Ending(end), &t.Coverage) {
			t.Prefix, t.Origin, t.Series = k.Prefix, record.Key, series.Key(k.Name)
			results = append(results, Result{k, t})
		}
	}
	return results
}

// Result is a key's total over one window.
type Result struct {
	Key   Key
	Total sums.Total
}
