package fleetcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/beat"
)

// membersPerSecond of a shard look at it, between them. Whoever finds it gone puts
// back all that it remembers, so each one's share of the cost is the same in a
// fleet of any size.
const membersPerSecond = 4

// mirror keeps one server's copy of a history. One goroutine syncs it.
type mirror struct {
	cache   *Cache
	server  Server
	windows window.Set

	stored map[record.PageID]*record.Page
	head   []byte // as last stored
	twinAt int64  // when another process was last seen using our id
	audits

	// shard is our part of the roster as it was at the second joined, and again
	// is when to look at it next.
	shard                []record.Member
	first, joined, again int64

	up, written      atomic.Bool
	lostAt, failedAt atomic.Int64
}

// sync brings the server up to a snapshot: roster, then pages, then the head
// that lists them.
func (m *mirror) sync(ctx context.Context, s *history.Snapshot) (err error) {
	now := s.Head.BeatMilli / 1000
	defer func() {
		if m.up.Store(err == nil); err != nil {
			m.failedAt.Store(now)
			m.cache.Log.Warn(m.server.Addr(), err)
		}
	}()
	if err := m.audit(ctx, s, now); err != nil {
		return err
	}
	// A writer that is listed, and only could not renew its entry, must still publish.
	joinErr := m.join(ctx, &s.Head, now)
	if joinErr != nil && !errors.Is(joinErr, errContended) {
		return joinErr
	}
	pagesErr := m.storePages(ctx, s, now)
	head := s.Head
	head.LostBefore, head.RefilledAt = max(head.LostBefore, m.twinAt), m.lostAt.Load()
	raw := head.Encode()
	if err := m.server.Set(ctx, record.HeadName(head.Writer), raw, listedFor); err != nil {
		return err
	}
	m.head = raw
	m.written.Store(true)
	return cmp.Or(pagesErr, joinErr)
}

// noteLoss marks the server as one that other writers must be refilling too,
// unless this is a new writer's first contact.
func (m *mirror) noteLoss(h *record.Head, now int64) {
	if m.written.Load() || m.failedAt.Load() != 0 || resumed(h) {
		m.lostAt.Store(now)
	}
}

// resumed reports whether an earlier process wrote under the head's id.
func resumed(h *record.Head) bool { return h.Joined < h.StartedNano/1e9 }

// join enters or renews the writer in its shard, and clears out the departed.
func (m *mirror) join(ctx context.Context, h *record.Head, now int64) error {
	if now < m.again && now >= m.joined {
		return nil
	}
	me := h.Member(now)
	renewed := now
	shard, err := m.cache.amend(ctx, m.server, h.Writer.Shard(), func(members []record.Member) []record.Member {
		i := slices.IndexFunc(members, func(o record.Member) bool { return o.Writer == me.Writer })
		if i < 0 {
			m.noteLoss(h, now)
		} else if o := members[i]; o.Origin == me.Origin && o.Rank == me.Rank && o.Seen <= now && now-o.Seen < renewSeconds {
			renewed = o.Seen
			return nil
		}
		if i < 0 || len(members) < maxMembers {
			members = including(members, m.shard)
		}
		return append(slices.DeleteFunc(members, func(o record.Member) bool { return o.Writer == me.Writer || departed(o, now) }), me)
	})
	if err != nil {
		return err
	}
	// A writer that has just come is not yet among those that the others remember.
	m.shard, m.first, m.joined = shard, cmp.Or(m.first, now), now
	m.again = min(now+min(m.pace(), 1+(now-m.first)/2), renewed+renewSeconds)
	return nil
}

// pace is how many seconds a writer leaves between two looks at what it has stored.
func (m *mirror) pace() int64 {
	live := 0
	for _, member := range m.shard {
		if lastAlive(member) >= m.joined {
			live++
		}
	}
	return int64(max(1, live/membersPerSecond))
}

var errBehind = errors.New("is still being given this host's counts")

// storePages writes the changed pages, newest first so that short windows are
// whole soonest. It leaves half of the time for the head.
func (m *mirror) storePages(ctx context.Context, s *history.Snapshot, now int64) error {
	var changed []*record.Page
	for _, page := range s.Pages {
		if m.stored[page.ID] != page {
			changed = append(changed, page)
		}
	}
	slices.SortFunc(changed, func(a, b *record.Page) int { return cmp.Compare(b.ID.Range().To, a.ID.Range().To) })
	half, cancel := beat.Half(ctx)
	defer cancel()
	for i, page := range changed {
		if i > 0 && half.Err() != nil {
			return fmt.Errorf("memcached %s %w", m.server.Addr(), errBehind)
		}
		expiry := listedFor
		if id := page.ID; id.Kind.Windowed() {
			// A minute more than the history keeps it, for the sake of memcached's clock.
			expiry = time.Duration(id.Range().To+id.Kind.Retention(m.windows, id.Width)+60-now) * time.Second
		}
		delete(m.stored, page.ID) // after a lost reply, either version may be there
		if err := m.server.Set(ctx, record.PageName(page.Writer, page.ID), page.Encode(), expiry); err != nil {
			return err
		}
		m.stored[page.ID] = page
	}
	if len(m.stored) > len(s.Pages) {
		clear(m.stored)
		for _, page := range s.Pages {
			m.stored[page.ID] = page
		}
	}
	return nil
}

// settled reports whether a reply from this server can be taken to list every
// live writer: ours is in it, and has not been missed lately.
func (m *mirror) settled(r reply, h *record.Head, now int64) bool {
	_, present := r.items[record.HeadName(h.Writer)]
	return r.items != nil && (present || !m.written.Load() && m.failedAt.Load() == 0 && !resumed(h)) && !recent(m.lostAt.Load(), now)
}

// recent allows for a clock that has stepped either way.
func recent(second, now int64) bool { return max(now-second, second-now) <= settleSeconds }
