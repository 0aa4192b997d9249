package keyledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

// maxHistories limits those that are looked at, the latest first.
const maxHistories = 32

// Shared reads the histories that reporters have published. It fetches only the
// pages that have changed, and is not safe for concurrent use.
type Shared struct {
	// Clock gives the present, which a simulation can replace. The time that a Read is for may be earlier.
	Clock func() time.Time

	cache     *fleetcache.Cache
	windows   window.Set
	maxSeries int
	replicas  map[record.WriterID]*replica
	chosen    []*replica // by the last Totals
}

// NewShared returns a reader that has read nothing.
func NewShared(cache *fleetcache.Cache, windows window.Set, maxSeries int) *Shared {
	return &Shared{
		Clock:     time.Now,
		cache:     cache,
		windows:   windows,
		maxSeries: maxSeries,
		replicas:  map[record.WriterID]*replica{},
	}
}

// Visitor says which histories [Shared.Read] fetches, and takes them.
type Visitor struct {
	// Except is a writer whose history is passed over, or 0.
	Except record.WriterID
	// Wants is asked about each history, also before its counts have been fetched.
	Wants func(History) bool
	// Take is given each history that is wanted, with its counts.
	Take func(History)
}

// Read shows a visitor the histories that reach into the longest window, the latest first.
func (s *Shared) Read(ctx context.Context, now time.Time, visitor Visitor) error {
	brief, cancel := beat.Half(ctx)
	defer cancel()
	answering := s.cache.Answering(brief)
	if len(answering.Servers) == 0 && len(s.cache.Servers) > 0 {
		return fleetcache.ErrNoAnswer
	}
	defer func() { s.cache.Rejected.Add(answering.Rejected.Load()) }()

	heads, err := s.heads(ctx, answering, s.windows.Start(now), visitor.Except)
	if err != nil {
		return err
	}
	for _, head := range heads {
		r := s.replicas[head.Writer]
		if r == nil {
			r = &replica{totals: NewRunningTotals(s.windows, s.maxSeries)}
			s.replicas[head.Writer] = r
		}
		r.update(ctx, answering, head, now, visitor.Wants)
		if !r.usable() {
			continue
		}
		if r.history.AheadOf(s.Clock(), s.windows) {
			r.history.ClockAhead = true
		}
		if visitor.Wants(r.history) {
			visitor.Take(r.history)
		}
	}
	return nil
}

// heads returns those of the histories that go on past a second, and forgets the others.
func (s *Shared) heads(
	ctx context.Context, cache *fleetcache.Cache, since int64, except record.WriterID,
) ([]*record.Head, error) {
	heads, err := cache.HeadsOf(ctx, record.Key, since)
	if err != nil {
		return nil, err
	}
	heads = slices.DeleteFunc(heads, func(h *record.Head) bool { return h.Writer == except || h.Through < since })
	heads = heads[:min(len(heads), maxHistories)]
	maps.DeleteFunc(s.replicas, func(_ record.WriterID, r *replica) bool {
		return !r.usable() || r.history.Head.Through < since
	})
	// What a flush took from the cache is kept, since its writer may not put it back.
	for writer, r := range s.replicas {
		listed := slices.ContainsFunc(heads, func(h *record.Head) bool { return h.Writer == writer })
		if !listed {
			heads = append(heads, &r.history.Head)
		}
	}
	return heads, nil
}

// Totals returns those of every key that is shared, in order of prefix, series and
// window. Those of a key that nobody samples any more are missing.
func (s *Shared) Totals(ctx context.Context, now time.Time) ([]sums.Total, error) {
	var histories [][]Total
	found := map[string]bool{}
	s.chosen = nil
	// A history is of use if it is up to date, or has a key that no later one has.
	wants := func(h History) bool {
		for id := range h.Entries {
			if !found[id] {
				return true
			}
		}
		return h.Head.Through >= s.windows.End(now)
	}
	take := func(h History) {
		for id := range h.Entries {
			found[id] = true
		}
		r := s.replicas[h.Head.Writer]
		s.chosen = append(s.chosen, r)
		histories = append(histories, r.totals.Totals(h, now))
	}
	err := s.Read(ctx, now, Visitor{Wants: wants, Take: take})
	return chooseTotals(histories), err
}

// Has reports whether the last Totals found the history of a key.
func (s *Shared) Has(prefix, name string) bool {
	return slices.ContainsFunc(s.chosen, func(r *replica) bool { return r.history.Entries[prefix+" "+name] != nil })
}

// Pages returns the counts of each history that the last Totals looked at, the
// latest first. Their counters are named "prefix counter".
func (s *Shared) Pages() [][]*record.Page {
	var pages [][]*record.Page
	for _, r := range s.chosen {
		pages = append(pages, r.history.Pages)
	}
	return pages
}
