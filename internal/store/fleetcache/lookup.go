package fleetcache

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/process/beat"
)

// HeadsOf returns those of the writers of an origin that may have written since a
// second, the latest first.
func (c *Cache) HeadsOf(ctx context.Context, origin record.Origin, since int64) ([]*record.Head, error) {
	heads, _, err := c.listed(ctx, func(m record.Member) bool { return m.Origin == origin && lastAlive(m) >= since })
	return heads, err
}

// HeadsOfLineage returns those of the writers of a lineage, the latest first. It also returns
// when a writer that may be of it, and whose head is gone, may last have been writing, or 0.
func (c *Cache) HeadsOfLineage(ctx context.Context, l record.Lineage) ([]*record.Head, int64, error) {
	mayBeOfIt := func(m record.Member) bool { return m.Origin == l.Origin && m.Returns() }
	heads, headless, err := c.headsOfHost(ctx, l.Host, mayBeOfIt)
	heads = slices.DeleteFunc(heads, func(h *record.Head) bool { return h.Lineage() != l })
	return heads, headless, err
}

// HeadsOfListeners returns those of a host's StatsD and feed writers, the latest first.
func (c *Cache) HeadsOfListeners(ctx context.Context, host string) ([]*record.Head, error) {
	isListener := func(m record.Member) bool { return m.Origin == record.App && m.Returns() }
	heads, _, err := c.headsOfHost(ctx, host, isListener)
	return heads, err
}

// headsOfHost is like HeadsOfLineage, for some of the writers that a host has had.
func (c *Cache) headsOfHost(
	ctx context.Context, host string, wanted func(record.Member) bool,
) (heads []*record.Head, headless int64, err error) {
	hash := record.HostHash(host)
	heads, members, err := c.listed(ctx, func(m record.Member) bool { return m.Host == hash && wanted(m) })
	heads = slices.DeleteFunc(heads, func(h *record.Head) bool { return h.Host != host }) // it only has the same hash
	for _, m := range members {
		if m.Returns() {
			headless = max(headless, lastAlive(m))
		}
	}
	return heads, headless, err
}

// listed returns the heads of the members that are wanted, the latest first, and the members that have none.
func (c *Cache) listed(
	ctx context.Context, wanted func(record.Member) bool,
) (heads []*record.Head, headless []record.Member, err error) {
	firstHalf, cancel := beat.Half(ctx)
	defer cancel()
	replies := c.ask(firstHalf, rosterNames)
	members := map[record.WriterID]record.Member{}
	for _, r := range replies {
		c.members(r, func(m record.Member) {
			if wanted(m) && m.Seen > members[m.Writer].Seen {
				members[m.Writer] = m
			}
		})
	}
	writers := slices.Sorted(maps.Keys(members))
	if len(writers) > 0 {
		replies = c.ask(ctx, headNames(writers), silent(replies)...)
	}
	if len(replies) > 0 && !slices.Contains(silent(replies), false) {
		return nil, nil, ErrNoAnswer
	}
	for _, writer := range writers {
		if h := c.newest(replies, writer); h.Version > 0 {
			heads = append(heads, h)
		} else {
			headless = append(headless, members[writer])
		}
	}
	slices.SortFunc(heads, func(a, b *record.Head) int { return cmp.Compare(b.BeatMilli, a.BeatMilli) })
	return heads, headless, nil
}

// Head returns a writer's newest head, which has Version 0 if no server gave one.
func (c *Cache) Head(ctx context.Context, writer record.WriterID) *record.Head {
	return c.newest(c.ask(ctx, []string{record.HeadName(writer)}), writer)
}

// Pages returns those of a head's pages, of some kinds, that a server has at the listed version.
func (c *Cache) Pages(
	ctx context.Context, h *record.Head, wanted func(record.Kind) bool,
) (s *history.Snapshot, lacking []record.PageID) {
	refs := slices.DeleteFunc(slices.Clone(h.Pages), func(ref record.PageRef) bool { return !wanted(ref.ID.Kind) })
	var pages []*record.Page
	incomplete := map[record.PageID]bool{}
	for i, page := range c.fetchExact(ctx, h, refs) {
		if page != nil {
			pages = append(pages, page)
		} else {
			lacking = append(lacking, refs[i].ID)
			incomplete[refs[i].ID.First()] = true
		}
	}
	// A page's parts are numbered by their order, so one that is lacking takes the others with it.
	pages = slices.DeleteFunc(pages, func(p *record.Page) bool { return incomplete[p.ID.First()] })
	return history.NewSnapshot(*h, pages), lacking
}

// Answering returns the cache without the servers that do not answer in time. It
// spares a task of many steps from waiting for one of them at each.
func (c *Cache) Answering(ctx context.Context) *Cache {
	answering := &Cache{Prefix: c.Prefix, Log: c.Log}
	for _, r := range c.ask(ctx, []string{record.NonceName}) {
		if r.answered() {
			answering.Servers = append(answering.Servers, r.server)
		}
	}
	return answering
}
