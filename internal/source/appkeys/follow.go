package appkeys

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/store/keyledger"
	"github.com/trailcount/trailcount/mempool"
)

const (
	// A template's windows wait for each search, so it is searched for as often as
	// leaves the servers' crawlers idle for so many times as long as they work.
	idlePerSearch = 50
	// maxLagSeconds is how long the windows wait, which is less than counts outlast a window.
	maxLagSeconds = 240
	// graceSeconds lets a search be a little late, or the next reporter make it.
	graceSeconds = 10
)

// pendingSearch is a search that waits for the next sample to take it in.
type pendingSearch struct {
	searchResult
	// began is the second at which it did, and due is when the next search is overdue.
	began, due int64
	// overflowed has the patterns that found more keys than there is room for.
	overflowed map[Key]bool
}

// Search finds keys for the next sample to follow, and returns when to search again.
func (s *Sampler) Search(ctx context.Context, now time.Time) (next time.Time, err error) {
	s.mu.Lock()
	s.watchClock(now)
	clockSteps := s.clockSteps
	s.mu.Unlock()

	began := time.Now()
	result, err := s.cfg.search(ctx, s.patterns)
	took := time.Since(began)

	pause := s.cfg.DiscoveryInterval
	if s.patterns.hasTemplate() && !errors.Is(err, mempool.ErrRefused) {
		pause = min(pause, idlePerSearch*took)
	}
	// The next search begins after the pause or after this one, and may take twice as long.
	untilNextEnds := max(pause, took) + 2*took
	lagSeconds := min(int64(untilNextEnds/time.Second)+graceSeconds, maxLagSeconds)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clockSteps != clockSteps {
		return now, err
	}
	s.pending = &pendingSearch{searchResult: result, began: now.Unix(), due: now.Unix() + lagSeconds}
	// Unlike Truncate, Add keeps the monotonic reading, so setting the clock does not put off the next search.
	return now.Add(pause - time.Duration(now.Nanosecond())), err
}

// noteNewNonce notes a loss for a pattern if a server was emptied since its last
// search, since keys may have come and gone unseen.
func (s *Sampler) noteNewNonce(p pattern, a answer, readings map[string]keyledger.Reading, second int64) {
	last := readings[p.id()]
	if last.OldNonce == "" {
		return
	}
	if last.OldNonce != a.nonce {
		s.ledger.Entries[p.id()].AddLost(min(last.Second, second), second)
	}
	last.OldNonce = ""
	readings[p.id()] = last
}

// noteSearch notes that a pattern was searched for and, if that succeeded on a
// server, that each of the server's matching keys is followed.
func (s *Sampler) noteSearch(
	p pattern, search *pendingSearch, a answer, readings map[string]keyledger.Reading, second int64,
) {
	entry := s.ledger.Entries[p.id()]
	if entry.Began == 0 {
		entry.Began = s.earliestKey(p.Key, second)
	}
	entry.Searched = search.began
	entry.Due = search.due
	if search.overflowed[p.Key] || !slices.Contains(search.listedBy, a.server.Addr()) {
		return
	}
	if _, searchedBefore := readings[p.id()]; !searchedBefore {
		noteBaseline(entry, second)
	}
	readings[p.id()] = keyledger.Reading{Second: search.began}
}

// earliestKey returns when the first of a template's keys began, if that was before a second.
func (s *Sampler) earliestKey(by Key, second int64) int64 {
	if by.Layout != Template {
		return second
	}
	for id, m := range s.followed {
		began := s.ledger.Entries[id].Began
		if m.By == by && began != 0 {
			second = min(second, began)
		}
	}
	return second
}

// Adopt follows those lines of [Key.String] that match our patterns. That way an
// agent has their history when it takes over, and only one walks the cache.
func (s *Sampler) Adopt(lines iter.Seq[string], now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var matches []Match
	for line := range lines {
		id, sampled := sampledID(line)
		if !sampled || s.follows(id) {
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

// sampledID returns the id in a line of [Key.String], and whether that is of a key that is sampled.
func sampledID(line string) (id string, sampled bool) {
	space := strings.LastIndexByte(line, ' ')
	if space < 0 {
		return "", false
	}
	layout := Layout(strings.TrimSpace(line[space:]))
	return line[:space], layout == Total || layout == templatePart
}

func (s *Sampler) follows(id string) bool {
	_, ok := s.followed[id]
	return ok
}

// follow starts to sample keys, and returns the patterns of those that there is no room for.
func (s *Sampler) follow(matches []Match, now time.Time) (overflowed map[Key]bool) {
	overflowed = map[Key]bool{}
	quota := s.newQuota(now)
	for _, m := range matches {
		if s.follows(m.Key.id()) {
			continue
		}
		if s.admit(m, quota) {
			s.followNew(m, now)
		} else {
			overflowed[m.By] = true
		}
	}
	for by := range overflowed {
		// A later search could not tell a key that was left out from a new one.
		s.ledger.RemoveReadings(by.id())
	}
	return overflowed
}

// followNew starts to sample a key. On each server where the last search did not
// find it, it was absent then, so all that it holds is new.
func (s *Sampler) followNew(m Match, now time.Time) {
	entry := &keyledger.Entry{Series: m.series, Seen: now.Unix()}
	by := s.ledger.Entries[m.By.id()]
	for _, readings := range s.ledger.ByNonce {
		if lastSearch, ok := readings[m.By.id()]; ok {
			readings[m.Key.id()] = lastSearch
			entry.Began = by.Began
			entry.Lost = by.Lost
		}
	}
	s.add(m, entry)
}

// counterQuota is what limits the counters that patterns make, one of each key.
type counterQuota struct {
	// used is the number that patterns have found, and that a window still reaches.
	used int
	// configured has the counters that the options name.
	configured map[series.Key]bool
}

func (s *Sampler) newQuota(now time.Time) *counterQuota {
	quota := &counterQuota{configured: map[series.Key]bool{}}
	for _, k := range s.cfg.Keys {
		quota.configured[k.series()] = true
	}
	start := s.cfg.Windows.Start(now)
	for id, m := range s.followed {
		if m.By.Layout != Template && s.ledger.Entries[id].Seen >= start {
			quota.used++
		}
	}
	return quota
}

// admit takes the room for one more key, or warns that there is none.
func (s *Sampler) admit(m Match, quota *counterQuota) bool {
	var why string
	switch {
	case len(s.followed) >= MaxKeys:
		why = fmt.Sprintf("%d keys are, which is the limit: use a narrower pattern or template", MaxKeys)
	case m.By.Layout == Template:
		return true
	case quota.configured[m.series]:
		why = "a template or a per_second key has a counter of that name"
	case quota.used >= s.cfg.MaxSeries:
		why = fmt.Sprintf("patterns have found %d keys, the limit (max_series)", quota.used)
	default:
		quota.used++
		return true
	}
	s.cfg.Log.Warn("patterns", fmt.Errorf("key %s is not counted: %s", m.Key.stored(), why))
	return false
}
