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
	first, cancel := beat.Half(ctx)
	defer cancel()
	replies, listed := c.ask(first, rosterNames), map[record.WriterID]bool{}
	for _, r := range replies {
		c.members(r, func(m record.Member) {
			if m.Origin == origin && lastAlive(m) >= since {
				listed[m.Writer] = true
			}
		})
	}
	writers := slices.Sorted(maps.Keys(listed))
	if len(writers) > 0 {
		replies = c.ask(ctx, headNames(writers), silent(replies)...)
	}
	if len(replies) > 0 && !slices.Contains(silent(replies), false) {
		return nil, ErrNoAnswer
	}
	for _, writer := range writers {
		if h := c.newest(replies, writer); h.Version > 0 {
			heads = append(heads, h)
		}
	}
	slices.SortFunc(heads, func(a, b *record.Head) int { return cmp.Compare(b.BeatMilli, a.BeatMilli) })
	return heads, nil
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
