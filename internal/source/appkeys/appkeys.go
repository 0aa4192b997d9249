// Package appkeys turns the keys that applications increment in memcached into
// trailing totals.
//
// Clients place keys differently, so every key is read from every server and
// added up. A [Sampler] follows keys that only grow, and has to watch them to
// know when each increase happened. Every agent that may report has one, the
// reporter shares its history, and the next inherits that if its own is shorter. A
// [SecondReader] reads keys that have the second in their name, so it needs no past
// of its own. A [Source] puts both to work in an agent.
package appkeys

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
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

// MaxKeys limits the keys that one agent samples, listed and found together.
const MaxKeys = series.MaxCounters

// historySeries is room for so many series that a history never folds. That is left
// to the totals, which know which series are the largest.
const historySeries = 10 * MaxKeys

// Config is what reading keys needs.
type Config struct {
	Servers []Server
	// Prefix is where the nonce that identifies each server is kept.
	Prefix record.Prefix
	// Hostname names the writer of a shared history.
	Hostname string
	// ReadOnly uses a nonce only if some agent has left one.
	ReadOnly          bool
	Keys              []Key
	Windows           window.Set
	MaxSeries         int
	DiscoveryInterval time.Duration
	Log               *warn.Log
	// Steady is nil, but in a simulation: there it gives a time by a clock that is never set.
	Steady func(time.Time) time.Time
	// Skipped counts the values that were not numbers.
	Skipped atomic.Int64

	// renewedHours has, for the address of each server that has had a nonce, the hour
	// since the epoch in which we last put off its expiry.
	renewedHours sync.Map
}

// Listed returns the keys of a layout that are given by name.
func (c *Config) Listed(layout Layout) []Key {
	return slices.DeleteFunc(slices.Clone(c.Keys), func(k Key) bool { return k.Layout != layout || k.IsPattern() })
}

// number reads a key's value in a server's answer, which is 0 if it is absent.
// It warns of a value that is not a number.
func (c *Config) number(items map[string]mempool.Item, key string, server Server) (n uint64, ok bool) {
	item, present := items[key]
	if !present {
		return 0, true
	}
	n, ok = parseNumber(item)
	if !ok {
		c.Skipped.Add(1)
		topic := strings.TrimRight(key, "0123456789") // one for all seconds of a per_second key
		err := fmt.Errorf("memcached %s: skipping key %s: its value is not a whole number", server.Addr(), key)
		c.Log.Warn(topic, err)
	}
	return n, ok
}

func parseNumber(item mempool.Item) (uint64, bool) {
	n, err := strconv.ParseUint(strings.TrimSpace(string(item.Value)), 10, 64)
	return n, err == nil
}

func (c *Config) newHistory(now time.Time) *history.History {
	head := history.FirstHead(record.Key, cmp.Or(c.Hostname, series.Unknown), now)
	return history.New(head, c.Windows, historySeries)
}

// Result is a total over one window, and the key or template that it is reported for.
type Result struct {
	Key   Key
	Total sums.Total
}
