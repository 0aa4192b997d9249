package fleetcache

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/process/beat"
)

// HeadsOf returns those of the writers of an origin that may have written since a
// second, the latest first.
func (c *Cache) HeadsOf(ctx context.Context, origin record.Origin, since int64) (heads []*record.Head, err error) {
	heads, _, err = c.listed(ctx, func(m record.Member) bool { return m.Origin == origin && lastAlive(m) >= since })
	return heads, err
}

// listed returns the heads of the members that are wanted, the latest first, and the members that have none.
func (c *Cache) listed(ctx context.Context, wanted func(record.Member) bool) (heads []*record.Head, headless []record.Member, err error) {
	first, cancel := beat.Half(ctx)
	defer cancel()
	replies, members := c.ask(first, rosterNames), map[record.WriterID]record.Member{}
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

// Answering returns the cache without the servers that do not answer in time. It
// spares a task of many steps from waiting for one of them at each.
func (c *Cache) Answering(ctx context.Context) *Cache {
	answering := &Cache{Prefix: c.Prefix, Log: c.Log}
	for _, r := range c.ask(ctx, []string{record.NonceName}) {
		if r.items != nil {
			answering.Servers = append(answering.Servers, r.server)
		}
	}
	return answering
}
