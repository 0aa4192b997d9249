package fleetcache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/process/beat"
)

// ErrUnknownHost is for a name that no writer has had in the last 26 hours.
var ErrUnknownHost = errors.New("no host is named")

// Heads returns those of the writers that a host has had, the latest first. It
// also returns when one whose head is gone may last have been writing, or 0.
func (c *Cache) Heads(ctx context.Context, host string) (heads []*record.Head, unreadable int64, err error) {
	heads, headless, err := c.listed(ctx, func(m record.Member) bool { return m.Host == record.HostHash(host) && m.Origin != record.None })
	for _, m := range headless {
		if m.Origin == record.Log {
			unreadable = max(unreadable, lastAlive(m))
		}
	}
	return slices.DeleteFunc(heads, func(h *record.Head) bool { return h.Host != host }), unreadable, err
}

// Pages returns those of a head's pages, of some kinds, that a server has at the listed version.
func (c *Cache) Pages(ctx context.Context, h *record.Head, wanted func(record.Kind) bool) (s *history.Snapshot, lacking []record.PageID) {
	var refs []record.PageRef
	var names []string
	for _, ref := range h.Pages {
		if wanted(ref.ID.Kind) {
			refs, names = append(refs, ref), append(names, record.PageName(h.Writer, ref.ID))
		}
	}
	pages, replies := make([]*record.Page, len(refs)), c.ask(ctx, names)
	for i, ref := range refs {
		for _, r := range replies {
			if item, ok := r.items[names[i]]; ok && pages[i] == nil {
				if page := c.page(r.server, item.Value, h.Writer, ref.ID); page != nil && page.Version == ref.Version {
					pages[i] = page
				}
			}
		}
		if pages[i] == nil {
			lacking = append(lacking, ref.ID)
		}
	}
	// A page's parts are numbered by their order, so one that is lacking takes the others with it.
	pages = slices.DeleteFunc(pages, func(p *record.Page) bool {
		return p == nil || slices.ContainsFunc(lacking, func(id record.PageID) bool { return id.First() == p.ID.First() })
	})
	return history.NewSnapshot(*h, pages), lacking
}

// Alive reports whether a head is that of a process that may still be running.
func Alive(h *record.Head, now time.Time) bool {
	return !h.Stopped && h.BeatMilli/1000 >= now.Unix()-settleSeconds
}

// Retire says that a host has served nothing since it was last heard, and returns
// when that was. It refuses a host that is alive, or that nobody knows.
func (c *Cache) Retire(ctx context.Context, host string, now time.Time, delay time.Duration) (heard time.Time, err error) {
	heads, unreadable, err := c.Heads(ctx, host)
	switch {
	case err != nil:
		return heard, err
	case len(heads) == 0 && unreadable > 0:
		return heard, fmt.Errorf("memcached has lost the record of host %q, so its counts cannot be vouched for", host)
	case len(heads) == 0:
		return heard, fmt.Errorf("%w %q under prefix %q: trailcount show lists them", ErrUnknownHost, host, c.Prefix)
	case slices.ContainsFunc(heads, func(h *record.Head) bool { return Alive(h, now) }):
		return heard, fmt.Errorf("host %q is alive: stop its agent first, and if it was killed, wait %d s", host, settleSeconds+1)
	}
	for _, h := range heads {
		if h.Retired {
			continue
		}
		// What it had not yet read when it was last heard is lost.
		if last := h.BeatMilli / 1000; h.Through < last-int64(delay/time.Second) {
			h.LostBefore = max(h.LostBefore, last+1)
		}
		err = errors.Join(err, c.rewrite(ctx, h))
	}
	return time.UnixMilli(heads[0].BeatMilli), err
}

// Withdraw takes a dead writer's counts out of the fleet, since another has them too.
func (c *Cache) Withdraw(ctx context.Context, h *record.Head) error {
	h.Pages, h.Abilities, h.LostBefore, h.Off = nil, nil, 0, ^uint64(0)
	return c.rewrite(ctx, h)
}

// rewrite stores a dead writer's head as retired. It fails if no server takes it.
func (c *Cache) rewrite(ctx context.Context, h *record.Head) error {
	h.Retired, h.Version = true, h.Version+1
	raw, errs := h.Encode(), make([]error, len(c.Servers))
	beat.Each(len(errs), func(i int) { errs[i] = c.Servers[i].Set(ctx, record.HeadName(h.Writer), raw, listedFor) })
	return unlessAny(errs)
}
