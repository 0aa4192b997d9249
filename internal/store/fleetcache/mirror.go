package fleetcache

import (
	"bytes"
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
	"github.com/trailcount/trailcount/mempool"
)

const (
	// Each sync reads some pages back. That keeps them warm, and shows up
	// eviction, which takes cold pages and leaves the head.
	auditPages, auditColumns = 8, 32
	// maxMembers keeps a shard well inside an item.
	maxMembers = 10_000
)

// mirror keeps one server's copy of a ledger. One goroutine syncs it.
type mirror struct {
	cache   *Cache
	server  Server
	windows window.Set

	stored  map[record.PageID]*record.Page
	head    []byte // as last stored
	audited record.PageID
	twinAt  int64 // when another process was last seen using our id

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
	roster, err := m.audit(ctx, s, now)
	if err != nil {
		return err
	}
	if err := m.join(ctx, roster, &s.Head, now); err != nil {
		return err
	}
	pagesErr := m.storePages(ctx, s, now)
	head := s.Head
	head.LostBefore = max(head.LostBefore, m.twinAt)
	raw := head.Encode()
	if err := m.server.Set(ctx, record.HeadName(head.Writer), raw, listedFor); err != nil {
		return err
	}
	m.head = raw
	m.written.Store(true)
	return pagesErr
}

// audit reads back the head and a few pages. If any is gone, so may the others
// be, and all are written again. It returns the writer's shard of the roster.
func (m *mirror) audit(ctx context.Context, s *history.Snapshot, now int64) (mempool.Item, error) {
	writer := s.Head.Writer
	keys := []string{record.RosterName(writer.Shard()), record.HeadName(writer)}
	pages := m.nextAudit(s)
	for _, page := range pages {
		keys = append(keys, record.PageName(writer, page.ID))
	}
	items, err := m.server.GetMulti(ctx, keys)
	if err != nil {
		return mempool.Item{}, err
	}
	if item := items[keys[1]]; !bytes.Equal(item.Value, m.head) || m.head == nil {
		var found record.Head
		switch {
		case found.Decode(item.Value) != nil:
			m.noteLoss(now)
			clear(m.stored)
		case m.head != nil && found.StartedNano != s.Head.StartedNano:
			m.twinAt = now + 1
			clear(m.stored)
			m.cache.Log.Warn("twin", fmt.Errorf("two agents write as host %q from copies of one state file: give each its own host name", s.Head.Host))
		}
	}
	for i, page := range pages {
		if !bytes.Equal(items[keys[2+i]].Value, page.Bytes) {
			clear(m.stored)
		}
	}
	return items[keys[0]], nil
}

// nextAudit takes the stored pages in turn. It waits while pages are being put
// back, or a server that is short of memory would never get the older ones.
func (m *mirror) nextAudit(s *history.Snapshot) (pages []*record.Page) {
	if len(s.Pages) == 0 || m.stored[s.Pages[0].ID] == nil {
		return nil
	}
	next, found := slices.BinarySearchFunc(s.Pages, m.audited, func(p *record.Page, id record.PageID) int { return p.ID.Compare(id) })
	if found {
		next++
	}
	columns := 0
	for i := 0; i < min(len(s.Pages), auditPages) && columns < auditColumns; i++ {
		m.audited = s.Pages[(next+i)%len(s.Pages)].ID
		if page := m.stored[m.audited]; page != nil {
			pages, columns = append(pages, page), columns+page.Width()
		}
	}
	return pages
}

// noteLoss marks the server as one that other writers must be refilling too,
// unless this is a new writer's first contact.
func (m *mirror) noteLoss(now int64) {
	if m.written.Load() || m.failedAt.Load() != 0 {
		m.lostAt.Store(now)
	}
}

// join enters or renews the writer in its shard, and clears out the departed.
func (m *mirror) join(ctx context.Context, shard mempool.Item, h *record.Head, now int64) error {
	key := record.RosterName(h.Writer.Shard())
	me := record.Member{Writer: h.Writer, Origin: h.Origin, Host: record.HostHash(h.Host), Rank: h.Rank, Seen: now}
	for {
		members, _ := record.DecodeRoster(shard.Value) // a damaged shard is replaced
		i := slices.IndexFunc(members, func(o record.Member) bool { return o.Writer == me.Writer })
		if i < 0 {
			m.noteLoss(now)
		} else if o := members[i]; o.Origin == me.Origin && o.Rank == me.Rank && o.Seen <= now && now-o.Seen < renewSeconds {
			return nil
		}
		members = append(slices.DeleteFunc(members, func(o record.Member) bool {
			return o.Writer == me.Writer || now-o.Seen > int64(listedFor/time.Second)
		}), me)
		shard.Value = record.EncodeRoster(members[max(0, len(members)-maxMembers):])
		if err := m.server.CompareAndSwap(ctx, key, shard, listedFor); !errors.Is(err, mempool.ErrConflict) {
			return err
		}
		items, err := m.server.GetMulti(ctx, []string{key})
		if err != nil {
			return err
		}
		shard = items[key]
	}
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
		// A minute more than the ledger keeps it, for the sake of memcached's clock.
		seconds := page.ID.Range().To + m.windows.Retention(page.ID.Width) + 60 - now
		delete(m.stored, page.ID) // after a lost reply, either version may be there
		if err := m.server.Set(ctx, record.PageName(page.Writer, page.ID), page.Bytes, time.Duration(seconds)*time.Second); err != nil {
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
func (m *mirror) settled(r reply, headKey string, now int64) bool {
	_, present := r.items[headKey]
	return r.items != nil && (present || !m.written.Load() && m.failedAt.Load() == 0) && !recent(m.lostAt.Load(), now)
}

// recent allows for a clock that has stepped either way.
func recent(second, now int64) bool { return max(now-second, second-now) <= settleSeconds }
