package appkeys

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/mempool"
)

const (
	// maxCandidates limits the small matching items whose values are looked at.
	maxCandidates = 100_000
	// maxOverheadBytes is more than memcached adds to a key that holds a number.
	maxOverheadBytes = 100
)

// perSecondKey tells the keys of the other layout, which are no counters by themselves.
var perSecondKey = regexp.MustCompile(`_\d{10}$`)

// patterns finds the pattern that a stored key matches.
type patterns map[Key]*regexp.Regexp

func (c *Config) patterns() patterns {
	p := patterns{}
	for _, k := range c.keys(Total, true) {
		p[k] = k.matcher()
	}
	return p
}

// match yields the keys that a stored key is, under the patterns' prefixes.
func (p patterns) match(stored string) (keys []Key) {
	for pattern, matcher := range p {
		if name, ok := strings.CutPrefix(stored, mempool.Key(pattern.Prefix, "")); ok && matcher.MatchString(stored) {
			if k, err := NewKey(pattern.Prefix, name, ""); err == nil && !k.IsPattern() && !perSecondKey.MatchString(stored) {
				keys = append(keys, k)
			}
		}
	}
	return keys
}

// Discover walks each server's keys, and returns those that match a pattern and
// hold a number, in order. With an error it returns what the others have.
func (c *Config) Discover(ctx context.Context) (keys []Key, err error) {
	patterns := c.patterns()
	if len(patterns) == 0 {
		return nil, nil
	}
	found := map[Key]bool{}
	for _, server := range c.Servers {
		err = errors.Join(err, discoverOn(ctx, server, patterns, found))
	}
	return slices.SortedFunc(maps.Keys(found), compareKeys), err
}

func discoverOn(ctx context.Context, server *mempool.Server, p patterns, found map[Key]bool) error {
	var candidates []string
	walk := func() error {
		return server.EachKey(ctx, func(key string, itemBytes int) {
			if len(candidates) < maxCandidates && itemBytes <= len(key)+maxOverheadBytes && len(p.match(key)) > 0 {
				candidates = append(candidates, strings.Clone(key))
			}
		})
	}
	// A server has one crawler, which also does its housekeeping.
	busy := func(err error) bool { return errors.Is(err, mempool.ErrBusy) }
	err := walk()
	for tries := 0; busy(err) && tries < 10; tries++ {
		select {
		case <-ctx.Done():
		case <-time.After(300 * time.Millisecond):
		}
		err = walk()
	}
	if errors.Is(err, mempool.ErrRefused) && !busy(err) {
		return fmt.Errorf("%w: patterns cannot be used on this server, so list the keys by name", err)
	} else if err != nil {
		return err
	}
	items, err := server.GetMulti(ctx, candidates)
	for stored, item := range items {
		if _, ok := parse(item); ok {
			for _, k := range p.match(stored) {
				found[k] = true
			}
		}
	}
	if err == nil && len(candidates) == maxCandidates {
		err = fmt.Errorf("memcached %s: only the first %d keys that match were looked at: use a narrower pattern", server.Addr(), maxCandidates)
	}
	return err
}

// Follow starts to sample keys that were discovered, up to max_series of them.
func (s *Sampler) Follow(keys []Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	listed := len(s.cfg.Listed(Total))
	for _, k := range keys {
		if s.followed[k] != nil || slices.Contains(s.cfg.Keys, Key{k.Prefix, k.Name, PerSecond}) {
			continue
		}
		if len(s.followed) >= min(listed+s.cfg.MaxSeries, series.MaxCounters) {
			s.cfg.Log.Warn("patterns", fmt.Errorf("key %s is not counted: patterns have found %d keys, the limit (max_series)", k.stored(), len(s.followed)-listed))
			return
		}
		s.followed[k], s.sorted = &followed{found: true, lastSeen: time.Now().Unix()}, nil
	}
}

// Adopt follows those lines of [Key.String] that match our patterns. That way an
// agent has their history when it takes over, and only one walks the cache.
func (s *Sampler) Adopt(lines iter.Seq[string]) {
	patterns := s.cfg.patterns()
	if len(patterns) == 0 {
		return
	}
	var keys []Key
	for line := range lines {
		if k, err := parseKey(line); err == nil && slices.Contains(patterns.match(k.stored()), k) {
			keys = append(keys, k)
		}
	}
	s.Follow(keys)
}

// Value is what the servers hold for a key at one moment.
type Value struct {
	Key Key
	// Sum is over the distinct Servers that have a number.
	Sum     uint64
	Servers int
	// NotNumber names a server that has something else.
	NotNumber string
}

// Peek reads keys of layout [Total] once. It returns nothing if no server answers.
func (c *Config) Peek(ctx context.Context, keys []Key) []Value {
	values, stored := make([]Value, len(keys)), make([]string, len(keys))
	for i, k := range keys {
		values[i].Key, stored[i] = k, k.stored()
	}
	answers := c.askAll(ctx, stored)
	if len(answers) == 0 {
		return nil
	}
	newNotebooks[bool]().open(answers, nil, func(a answer, _ map[string]bool) {
		for i := range values {
			item, present := a.items[stored[i]]
			if n, ok := parse(item); ok {
				values[i].Sum += n
				values[i].Servers++
			} else if present {
				values[i].NotNumber = a.server.Addr()
			}
		}
	})
	return values
}
