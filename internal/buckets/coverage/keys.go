package coverage

import (
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// The total of an application's keys is read from memcached's servers, so its
// Missing is the number of servers that fall short. This file has the rules for
// keys that only grow, and secondkeys.go those for keys of one second each.

// Sampled is the evidence on a total of keys that only grow, from one sampler's history.
type Sampled struct {
	Stretch Stretch
	// Head is that of the history.
	Head *record.Head
	// ClockAhead is set if the history was written in what is still the future.
	ClockAhead bool
	// UnusableAt is the last second at which one of its pages could not be added up.
	UnusableAt int64
	// Servers is the number of distinct servers.
	Servers int
	// Keys are those that add up to the total. The first says when counting began.
	// For a template's total, that is the template itself, which is read by a search.
	Keys []*SampledKey
}

// SampledKey is the evidence on one key.
type SampledKey struct {
	// Began is the second of its first reading.
	Began int64
	// ReadAt has the second of its last reading on each server, or 0.
	ReadAt []int64
	// Lost are seconds whose counts may be wrong. Spread have the right sum, but it
	// is not known in which of their seconds it came.
	Lost, Spread window.Ranges
}

// Coverage counts each server that breaks a rule of sampledServerRules as missing,
// and at least one if the history breaks a rule of sampledRules.
func (s *Sampled) Coverage() Coverage {
	span := s.Stretch.Span
	c := Coverage{End: span.To, Seconds: span.After(max(s.began(), s.keptFrom()))}
	for server := range s.Servers {
		if firstBroken(sampledServerRules, sampledServer{total: s, server: server}) != nil {
			c.Missing++
		}
	}
	if firstBroken(sampledRules, s) != nil {
		return c.missingAtLeast(1)
	}
	return c
}

// Stale reports whether nothing has been read up to the end of the stretch. The
// total is then unknown, rather than short.
func (s *Sampled) Stale() bool {
	current := func(readAt int64) bool { return readAt >= s.Stretch.Span.To }
	return !s.anyKey(func(k *SampledKey) bool { return slices.ContainsFunc(k.ReadAt, current) })
}

var sampledServerRules = []rule[sampledServer]{
	{name: "a key has not been read up to the end", broken: sampledServer.behind},
}

// sampledServer is one server's part in a total.
type sampledServer struct {
	total  *Sampled
	server int
}

func (s sampledServer) behind() bool {
	return s.total.anyKey(func(k *SampledKey) bool { return k.ReadAt[s.server] < s.total.Stretch.Span.To })
}

var sampledRules = []rule[*Sampled]{
	{name: "the sampler's clock is ahead", broken: func(s *Sampled) bool { return s.ClockAhead }},
	{name: "the sampler's clock was set in the stretch", broken: (*Sampled).clockWasSet},
	{name: "the history keeps no buckets that far back", broken: (*Sampled).keepsTooLittle},
	{name: "a page could not be added up", broken: (*Sampled).hadUnusablePage},
	{name: "a key began later than its counter", broken: (*Sampled).keyBeganLate},
	{name: "a key lost counts in the stretch", broken: (*Sampled).keyLostCounts},
	{name: "an increase was spread across an edge", broken: (*Sampled).spreadAcrossEdge},
}

func (s *Sampled) began() int64 { return s.Keys[0].Began }

// countedFrom is the first second that the total claims to cover.
func (s *Sampled) countedFrom() int64 { return max(s.Stretch.Span.From, s.began()) }

func (s *Sampled) keptFrom() int64 { return s.Head.Kept(record.Counts, s.Stretch.Width) }

func (s *Sampled) anyKey(holds func(*SampledKey) bool) bool {
	return slices.ContainsFunc(s.Keys, holds)
}

// clockWasSet goes by the head, in which a sampler notes no other loss.
func (s *Sampled) clockWasSet() bool { return s.Head.LostBefore > s.Stretch.Span.From }

func (s *Sampled) keepsTooLittle() bool { return s.keptFrom() > s.countedFrom() }

func (s *Sampled) hadUnusablePage() bool { return s.UnusableAt > s.Stretch.Span.From }

func (s *Sampled) keyBeganLate() bool {
	return s.anyKey(func(k *SampledKey) bool { return k.Began > s.countedFrom() })
}

func (s *Sampled) keyLostCounts() bool {
	return s.anyKey(func(k *SampledKey) bool { return k.Lost.Overlaps(s.Stretch.Span) })
}

func (s *Sampled) spreadAcrossEdge() bool {
	return s.anyKey(func(k *SampledKey) bool { return k.Spread.Splits(s.Stretch.Span) })
}
