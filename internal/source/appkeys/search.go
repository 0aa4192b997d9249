package appkeys

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/mempool"
)

const (
	// maxCandidates limits the small matching items whose values are looked at.
	maxCandidates = 100_000
	// maxOverheadBytes is more than memcached adds to a key that holds a number.
	maxOverheadBytes = 100

	// A server has one crawler, which also does its housekeeping. One that is busy is asked again.
	maxBusyRetries = 10
	busyPause      = 300 * time.Millisecond
)

// searchResult is what a walk through every server's keys has found.
type searchResult struct {
	matches []Match
	// listedBy has the addresses of the servers that listed all of their keys.
	listedBy []string
}

// Find walks each server's keys, and returns those that match a pattern or a
// template and hold a number, in order. With an error it returns what the others have.
func (c *Config) Find(ctx context.Context) ([]Match, error) {
	result, err := c.search(ctx, c.patterns())
	return result.matches, err
}

// Discover returns the keys of [Config.Find].
func (c *Config) Discover(ctx context.Context) ([]Key, error) {
	matches, err := c.Find(ctx)
	var keys []Key
	for _, m := range matches {
		keys = append(keys, m.Key)
	}
	return keys, err
}

func (c *Config) search(ctx context.Context, wanted patterns) (searchResult, error) {
	var result searchResult
	if len(wanted) == 0 {
		return result, nil
	}
	var failures []error
	found := map[Key]Match{}
	for _, server := range c.Servers {
		if err := searchServer(ctx, server, wanted, found); err != nil {
			failures = append(failures, err)
		} else {
			result.listedBy = append(result.listedBy, server.Addr())
		}
	}
	result.matches = slices.SortedFunc(maps.Values(found), compareMatches)
	return result, errors.Join(failures...)
}

// searchServer adds one server's matches to found.
func searchServer(ctx context.Context, server Server, wanted patterns, found map[Key]Match) error {
	candidates, err := listCandidates(ctx, server, wanted)
	if err != nil {
		return err
	}
	items, err := server.GetMulti(ctx, candidates)
	for stored, item := range items {
		if _, isNumber := parseNumber(item); !isNumber {
			continue
		}
		for _, m := range wanted.match(stored) {
			found[m.Key] = m
		}
	}
	if err == nil && len(candidates) == maxCandidates {
		return fmt.Errorf("memcached %s: only the first %d keys that match were looked at: use a narrower pattern",
			server.Addr(), maxCandidates)
	}
	return err
}

// listCandidates returns a server's keys that match, and are small enough to hold a number.
func listCandidates(ctx context.Context, server Server, wanted patterns) ([]string, error) {
	var candidates []string
	visit := func(key string, itemBytes int) {
		small := itemBytes <= len(key)+maxOverheadBytes
		if small && len(candidates) < maxCandidates && len(wanted.match(key)) > 0 {
			candidates = append(candidates, strings.Clone(key))
		}
	}
	err := server.EachKey(ctx, visit)
	for retries := 0; errors.Is(err, mempool.ErrBusy) && retries < maxBusyRetries; retries++ {
		select {
		case <-ctx.Done():
		case <-time.After(busyPause):
		}
		err = server.EachKey(ctx, visit)
	}
	if errors.Is(err, mempool.ErrRefused) && !errors.Is(err, mempool.ErrBusy) {
		return nil, fmt.Errorf("%w: patterns cannot be used on this server, so list the keys by name", err)
	}
	return candidates, err
}
