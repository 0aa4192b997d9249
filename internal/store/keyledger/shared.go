package keyledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

const (
	// maxHistories limits those that are looked at, the latest first.
	maxHistories = 32
	// A live writer may replace a page after its head was read. Both are then read again.
	maxTries, retryAfter = 4, 25 * time.Millisecond
)

// Shared reads the histories that reporters have published. It fetches only the
// pages that have changed, and is not safe for concurrent use.
type Shared struct {
	cache     *fleetcache.Cache
	answering *fleetcache.Cache // during a Read
	windows   window.Set
	maxSeries int
	copies    map[record.WriterID]*replica
	chosen    []*replica // by the last Totals
}

// replica is what has been fetched of one writer.
type replica struct {
	pages map[record.PageRef]*record.Page
	// History is the last that could be used, if any.
	History
	table *Table
}

// NewShared returns a reader that has read nothing.
func NewShared(cache *fleetcache.Cache, windows window.Set, maxSeries int) *Shared {
	return &Shared{cache: cache, windows: windows, maxSeries: maxSeries, copies: map[record.WriterID]*replica{}}
}

// Read passes on the histories that are wanted, the latest first. It looks at
// those that were written since a second, but for one writer's. The histories
// that it is asked about have no pages.
func (s *Shared) Read(ctx context.Context, now time.Time, since int64, but record.WriterID, wanted func(History) bool, use func(History)) error {
	brief, cancel := beat.Half(ctx)
	defer cancel()
	if s.answering = s.cache.Answering(brief); len(s.answering.Servers) == 0 && len(s.cache.Servers) > 0 {
		return fleetcache.ErrNoAnswer
	}
	defer func() { s.cache.Rejected.Add(s.answering.Rejected.Load()) }()
	heads, err := s.answering.HeadsOf(ctx, record.Key, since)
	if err != nil {
		return err
	}
	heads = slices.DeleteFunc(heads, func(h *record.Head) bool { return h.Writer == but || h.Through < since })
	heads = heads[:min(len(heads), maxHistories)]
	// What a flush took from the cache is kept, since its writer may not put it back.
	maps.DeleteFunc(s.copies, func(_ record.WriterID, c *replica) bool { return c.Snapshot == nil || c.Head.Through < since })
	for id, c := range s.copies {
		if !slices.ContainsFunc(heads, func(h *record.Head) bool { return h.Writer == id }) {
			heads = append(heads, &c.Head)
		}
	}
	for _, h := range heads {
		c := s.copies[h.Writer]
		if c == nil {
			c = &replica{pages: map[record.PageRef]*record.Page{}, table: NewTable(s.windows, s.maxSeries)}
			s.copies[h.Writer] = c
		}
		if s.update(ctx, c, h, now, wanted); c.Snapshot != nil && wanted(c.History) {
			use(c.History)
		}
	}
	return nil
}

// update leaves the replica as it is unless the head's ledger can be had and is wanted.
func (s *Shared) update(ctx context.Context, c *replica, h *record.Head, now time.Time, wanted func(History) bool) {
	for try := 1; c.Snapshot == nil || h.Version > c.Head.Version; try++ {
		last := try == maxTries || !fleetcache.Alive(h, now) || ctx.Err() != nil
		if notes, _ := s.fetch(ctx, c, h, record.Notes); len(notes) > 0 {
			ledger, err := unpack(notes[0])
			if err != nil {
				s.cache.Rejected.Add(1)
				s.cache.Log.Warn("ledger", fmt.Errorf("skipping the keys' history of host %s: %w", h.Host, err))
				return
			}
			if !wanted(History{&history.Snapshot{Head: *h}, ledger}) {
				return
			}
			if pages, lacking := s.fetch(ctx, c, h, record.Counts); len(lacking) == 0 || last {
				for _, track := range ledger.Tracks {
					for _, id := range lacking {
						track.Lose(id.Range().From, min(id.Range().To, h.Through+1))
					}
				}
				c.History = History{history.NewSnapshot(*h, pages), ledger}
				return
			}
		}
		if last {
			return
		}
		time.Sleep(retryAfter)
		if next := s.answering.Head(ctx, h.Writer); next.Version > h.Version {
			h = next
		}
	}
}

// fetch returns a head's pages of one kind.
func (s *Shared) fetch(ctx context.Context, c *replica, h *record.Head, kind record.Kind) (pages []*record.Page, lacking []record.PageID) {
	changed, held := *h, make(map[record.PageRef]*record.Page, len(h.Pages))
	changed.Pages = nil
	for _, ref := range h.Pages {
		if page := c.pages[ref]; page != nil {
			held[ref] = page
		} else if ref.ID.Kind == kind {
			changed.Pages = append(changed.Pages, ref)
		}
	}
	if c.pages = held; len(changed.Pages) > 0 {
		var got *history.Snapshot
		got, lacking = s.answering.Pages(ctx, &changed, func(record.Kind) bool { return true })
		for _, page := range got.Pages {
			held[record.PageRef{ID: page.ID, Version: page.Version}] = page
		}
	}
	for _, ref := range h.Pages {
		if page := held[ref]; page != nil && ref.ID.Kind == kind {
			pages = append(pages, page)
		}
	}
	return pages, lacking
}

// Totals returns those of every key that is shared, in order of prefix, series and
// window. Those of a key that nobody samples any more are missing.
func (s *Shared) Totals(ctx context.Context, now time.Time) ([]sums.Total, error) {
	var all [][]Total
	have := map[string]bool{}
	s.chosen = nil
	err := s.Read(ctx, now, s.windows.Start(now), 0, func(h History) bool {
		for name := range h.Tracks {
			if !have[name] {
				return true
			}
		}
		return h.Head.Through >= s.windows.End(now)
	}, func(h History) {
		for name := range h.Tracks {
			have[name] = true
		}
		c := s.copies[h.Head.Writer]
		all, s.chosen = append(all, c.table.Totals(h, now)), append(s.chosen, c)
	})
	return best(all), err
}

// Has reports whether the last Totals found the history of a key.
func (s *Shared) Has(prefix, name string) bool {
	return slices.ContainsFunc(s.chosen, func(c *replica) bool { return c.Tracks[prefix+" "+name] != nil })
}

// Pages returns the counts of each history that the last Totals looked at, the
// latest first. Their counters are named "prefix counter".
func (s *Shared) Pages() (pages [][]*record.Page) {
	for _, c := range s.chosen {
		pages = append(pages, c.Pages)
	}
	return pages
}
