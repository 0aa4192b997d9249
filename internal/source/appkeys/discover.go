package appkeys

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/store/keyledger"
	"github.com/trailcount/trailcount/mempool"
)

const (
	// maxCandidates limits the small matching items whose values are looked at.
	maxCandidates = 100_000
	// maxOverheadBytes is more than memcached adds to a key that holds a number.
	maxOverheadBytes = 100

	// A template's windows wait for each search, so it is searched for as often as
	// leaves the servers' crawlers idle for so many times as long as they work.
	idlePerSearch = 50
	// maxLagSeconds is how long they wait, which is less than counts outlast a window.
	maxLagSeconds = 240
	// graceSeconds lets a search be a little late, or the next reporter make it.
	graceSeconds = 10
)

// search is the outcome of one.
type search struct {
	matches []Match
	// whole has the servers that listed all of their keys.
	whole []string
	// began is the second at which it did, and due is when the next is overdue.
	began, due int64
	// unfollowed has the patterns that found more than there is room for.
	unfollowed map[Key]bool
}

// Find walks each server's keys, and returns those that match a pattern or a
// template and hold a number, in order. With an error it returns what the others have.
func (c *Config) Find(ctx context.Context) ([]Match, error) {
	found, err := c.search(ctx, c.patterns())
	return found.matches, err
}

// Discover returns the keys of [Config.Find].
func (c *Config) Discover(ctx context.Context) (keys []Key, err error) {
	matches, err := c.Find(ctx)
	for _, m := range matches {
		keys = append(keys, m.Key)
	}
	return keys, err
}

func (c *Config) search(ctx context.Context, p patterns) (s search, err error) {
	if len(p) == 0 {
		return s, nil
	}
	found := map[Key]Match{}
	for _, server := range c.Servers {
		failure := discoverOn(ctx, server, p, found)
		if err = errors.Join(err, failure); failure == nil {
			s.whole = append(s.whole, server.Addr())
		}
	}
	s.matches = slices.SortedFunc(maps.Values(found), func(a, b Match) int { return compareKeys(a.Key, b.Key) })
	return s, err
}

func discoverOn(ctx context.Context, server Server, p patterns, found map[Key]Match) error {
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
			for _, m := range p.match(stored) {
				found[m.Key] = m
			}
		}
	}
	if err == nil && len(candidates) == maxCandidates {
		err = fmt.Errorf("memcached %s: only the first %d keys that match were looked at: use a narrower pattern", server.Addr(), maxCandidates)
	}
	return err
}

// Search finds keys for the next sample to follow, and returns when to search again.
func (s *Sampler) Search(ctx context.Context, now time.Time) (next time.Time, err error) {
	began := time.Now()
	found, err := s.cfg.search(ctx, s.patterns)
	took, pause := time.Since(began), s.cfg.DiscoveryInterval
	if len(s.patterns) > 0 && s.patterns[0].Layout == Template && !errors.Is(err, mempool.ErrRefused) {
		pause = min(pause, idlePerSearch*took)
	}
	found.began = now.Unix()
	found.due = found.began + min(int64((max(pause, took)+2*took)/time.Second)+graceSeconds, maxLagSeconds)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = &found
	return now.Truncate(time.Second).Add(pause), err
}

// takeSearch notes, of one server, that every key which matched at a search has a
// track. The search may be nil.
func (s *Sampler) takeSearch(a answer, book map[string]keyledger.Reading, found *search, second int64) {
	for _, p := range s.patterns {
		id := p.id()
		track := s.ledger.Tracks[id]
		before, known := book[id]
		if known && before.Under != "" { // keys may have come and gone unseen
			if before.Under != a.nonce {
				track.Lose(min(before.Second, second), second)
			}
			before.Under = ""
			book[id] = before
		}
		if found == nil {
			continue
		}
		if track.Began == 0 {
			track.Began = s.earliest(p.Key, second)
		}
		track.Searched, track.Due = found.began, found.due
		if !found.unfollowed[p.Key] && slices.Contains(found.whole, a.server.Addr()) {
			if book[id] = (keyledger.Reading{Second: found.began}); !known {
				begin(track, second)
			}
		}
	}
}

// earliest returns when the first of a template's keys began, if that was before a second.
func (s *Sampler) earliest(by Key, second int64) int64 {
	for id, m := range s.followed {
		if began := s.ledger.Tracks[id].Began; m.By == by && by.Layout == Template && began != 0 {
			second = min(second, began)
		}
	}
	return second
}

// follow starts to sample keys, and returns the patterns of those that there is no room for.
func (s *Sampler) follow(matches []Match, now time.Time) map[Key]bool {
	unfollowed, room := map[Key]bool{}, s.room(now)
	for _, m := range matches {
		id := m.Key.id()
		if _, ok := s.followed[id]; ok {
			continue
		}
		if !room(m) {
			unfollowed[m.By] = true
			continue
		}
		// Wherever the last search did not find it, all that it holds is new.
		by, track := s.ledger.Tracks[m.By.id()], &keyledger.Track{Series: m.series, Seen: now.Unix()}
		for _, book := range s.ledger.Books {
			if searched, ok := book[m.By.id()]; ok {
				book[id], track.Began, track.Lost = searched, by.Began, slices.Clone(by.Lost)
			}
		}
		s.followed[id], s.ledger.Tracks[id], s.sorted = m, track, nil
	}
	for by := range unfollowed { // a key that is not followed may no longer be taken for a new one
		for _, book := range s.ledger.Books {
			delete(book, by.id())
		}
	}
	return unfollowed
}

// room returns a function that takes the room for one more key, or warns that there is none.
func (s *Sampler) room(now time.Time) func(Match) bool {
	taken, counters, start := map[series.Key]bool{}, 0, s.cfg.Windows.Start(now)
	for _, k := range s.cfg.Keys {
		taken[k.series()] = true
	}
	for id, m := range s.followed {
		if m.By.Layout != Template && s.ledger.Tracks[id].Seen >= start {
			counters++
		}
	}
	return func(m Match) bool {
		var why string
		switch {
		case len(s.followed) >= MaxKeys:
			why = fmt.Sprintf("%d keys are, which is the limit: use a narrower pattern or template", MaxKeys)
		case m.By.Layout == Template:
			return true
		case taken[m.series]:
			why = "a template or a per_second key has a counter of that name"
		case counters >= s.cfg.MaxSeries:
			why = fmt.Sprintf("patterns have found %d keys, the limit (max_series)", counters)
		default:
			counters++
			return true
		}
		s.cfg.Log.Warn("patterns", fmt.Errorf("key %s is not counted: %s", m.Key.stored(), why))
		return false
	}
}

// Adopt follows those lines of [Key.String] that match our patterns. That way an
// agent has their history when it takes over, and only one walks the cache.
func (s *Sampler) Adopt(lines iter.Seq[string], now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var matches []Match
	for line := range lines {
		cut := max(0, strings.LastIndexByte(line, ' '))
		id, layout := line[:cut], Layout(strings.TrimSpace(line[cut:]))
		if _, ok := s.followed[id]; ok || layout != Total && layout != part {
			continue
		}
		if m, ok := s.patterns.claim(keyOf(id)); ok {
			matches = append(matches, m)
		}
	}
	if len(matches) > 0 {
		s.follow(matches, now)
	}
}
