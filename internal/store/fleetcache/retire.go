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

// Alive reports whether a head is that of a process that may still be running.
func Alive(h *record.Head, now time.Time) bool {
	return !h.Stopped && h.Beat() >= now.Unix()-settleSeconds
}

// Retire says that a host has served nothing since it was last heard, and returns when
// that was. It refuses a host that nobody knows, and one that is alive. But where such a
// host has listeners that are dead, such as a feed that was taken out, it retires only those.
func (c *Cache) Retire(ctx context.Context, host string, now time.Time, delay time.Duration) (Retirement, error) {
	heads, headless, err := c.headsOfHost(ctx, host, func(m record.Member) bool { return m.Origin != record.None })
	switch {
	case err != nil:
		return Retirement{}, err
	case len(heads) == 0 && headless > 0:
		return Retirement{}, fmt.Errorf(
			"memcached has lost the record of host %q, so its counts cannot be vouched for", host)
	case len(heads) == 0:
		return Retirement{}, fmt.Errorf(
			"%w %q under prefix %q: trailcount show lists them", ErrUnknownHost, host, c.Prefix)
	}

	var r Retirement
	if slices.ContainsFunc(heads, func(h *record.Head) bool { return Alive(h, now) }) {
		heads = deadListeners(heads, now)
		for _, h := range heads {
			r.Only = append(r.Only, h.Source)
		}
	}
	if len(heads) == 0 {
		return Retirement{}, fmt.Errorf("host %q is alive: stop its agent first, and if it was killed, wait %d s",
			host, settleSeconds+1)
	}
	r.Heard = time.UnixMilli(heads[0].BeatMilli)
	for _, h := range heads {
		if !h.Retired {
			err = errors.Join(err, c.rewrite(ctx, history.Retired(*h, delay)))
		}
	}
	return r, err
}

// Retirement is what [Cache.Retire] has done.
type Retirement struct {
	// Heard is when the last of the retired writers was heard.
	Heard time.Time
	// Only names the listeners that were retired, if the rest of their host is alive.
	Only []string
}

// deadListeners returns the named writers that are still awaited, and that no live one has followed.
func deadListeners(heads []*record.Head, now time.Time) []*record.Head {
	var dead []*record.Head
	for _, h := range heads {
		followed := slices.ContainsFunc(heads, func(next *record.Head) bool {
			return next.Source == h.Source && Alive(next, now) && next.StartedNano/1e6 >= h.BeatMilli
		})
		if h.Source != "" && !h.Retired && !Alive(h, now) && !followed {
			dead = append(dead, h)
		}
	}
	return dead
}

// Withdraw takes a dead writer's counts out of the fleet, since another has them too.
func (c *Cache) Withdraw(ctx context.Context, h *record.Head) error {
	return c.rewrite(ctx, history.Withdrawn(*h))
}

// rewrite stores the next head of a dead writer. It fails if no server takes it.
func (c *Cache) rewrite(ctx context.Context, h record.Head) error {
	raw := h.Encode()
	errs := make([]error, len(c.Servers))
	beat.Each(len(c.Servers), func(i int) {
		errs[i] = c.Servers[i].Set(ctx, record.HeadName(h.Writer), raw, listedFor)
	})
	return unlessAny(errs)
}
