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

// expirySlackSeconds keeps a page a minute longer than the history does, for the sake of memcached's clock.
const expirySlackSeconds = 60

var errBehind = errors.New("is still being given this host's counts")

// mirror keeps one server's copy of a history. One goroutine syncs it, and any may read its atomic fields.
type mirror struct {
	cache   *Cache
	server  Server
	windows window.Set

	// pages and head are what the server is taken to have.
	pages map[record.PageID]*record.Page
	head  []byte
	// twinBefore is the second after another process was last seen to write under our id, or 0.
	twinBefore int64
	audits     audits
	listing    listing

	// up is set if the last sync succeeded, and written once the server has taken a head.
	up, written atomic.Bool
	// lostAt is when the server was last found to have lost our records, and failedAt when a sync last failed.
	lostAt, failedAt atomic.Int64
}

// sync brings the server up to a snapshot.
func (m *mirror) sync(ctx context.Context, s *history.Snapshot) error {
	err := m.store(ctx, s)
	m.up.Store(err == nil)
	if err != nil {
		m.failedAt.Store(s.Head.Beat())
		m.cache.Log.Warn(m.server.Addr(), err)
	}
	return err
}

// store writes the roster, then the pages, and then the head that lists them.
func (m *mirror) store(ctx context.Context, s *history.Snapshot) error {
	now := s.Head.Beat()
	if err := m.audit(ctx, s, now); err != nil {
		return err
	}
	// A writer that is listed, and only could not renew its entry, must still publish.
	joinErr := m.join(ctx, &s.Head, now)
	if joinErr != nil && !errors.Is(joinErr, errContended) {
		return joinErr
	}
	// The head goes out even if some pages did not, so that readers know what they lack.
	pagesErr := m.storePages(ctx, s, now)
	if err := m.storeHead(ctx, s); err != nil {
		return err
	}
	return cmp.Or(pagesErr, joinErr)
}

func (m *mirror) storeHead(ctx context.Context, s *history.Snapshot) error {
	head := history.OnServer(s.WithLoss(m.twinBefore).Head, m.lostAt.Load())
	raw := head.Encode()
	if len(raw) > record.MaxBytes {
		m.cache.Log.Warn("head", fmt.Errorf("host %q is missing: the list of its counters and pages takes %d bytes, "+
			"and a record can have %d: use fewer or shorter names, or lower max_series",
			head.Host, len(raw), record.MaxBytes))
		head = history.Unpublishable(head)
		raw = head.Encode()
	}
	if err := m.server.Set(ctx, record.HeadName(head.Writer), raw, listedFor); err != nil {
		return err
	}
	m.head = raw
	m.written.Store(true)
	return nil
}

// storePages writes the changed pages, newest first so that short windows are
// whole soonest. It leaves half of the time for the head.
func (m *mirror) storePages(ctx context.Context, s *history.Snapshot, now int64) error {
	var changed []*record.Page
	for _, page := range s.Pages {
		if m.pages[page.ID] != page {
			changed = append(changed, page)
		}
	}
	slices.SortFunc(changed, func(a, b *record.Page) int { return cmp.Compare(b.ID.Range().To, a.ID.Range().To) })
	firstHalf, cancel := beat.Half(ctx)
	defer cancel()
	for i, page := range changed {
		if i > 0 && firstHalf.Err() != nil {
			return fmt.Errorf("memcached %s %w", m.server.Addr(), errBehind)
		}
		delete(m.pages, page.ID) // after a lost reply, either version may be there
		err := m.server.Set(ctx, record.PageName(page.Writer, page.ID), page.Encode(), m.expiry(page.ID, now))
		if err != nil {
			return err
		}
		m.pages[page.ID] = page
	}
	m.forgetDroppedPages(s)
	return nil
}

func (m *mirror) expiry(id record.PageID, now int64) time.Duration {
	if !id.Kind.Windowed() {
		return listedFor
	}
	keptUntil := id.Range().To + id.Kind.Retention(m.windows, id.Width)
	return time.Duration(keptUntil+expirySlackSeconds-now) * time.Second
}

// forgetDroppedPages is for when the server has all of a snapshot's pages.
func (m *mirror) forgetDroppedPages(s *history.Snapshot) {
	if len(m.pages) == len(s.Pages) {
		return
	}
	clear(m.pages)
	for _, page := range s.Pages {
		m.pages[page.ID] = page
	}
}

// isFirstContact reports whether the server cannot be expected to have any record of the writer.
func (m *mirror) isFirstContact(h *record.Head) bool {
	resumed := h.Joined < h.StartedNano/int64(time.Second) // an earlier process wrote under its id
	return !resumed && !m.written.Load() && m.failedAt.Load() == 0
}

// noteLoss marks a server that lacks our records as one that other writers must be refilling too.
func (m *mirror) noteLoss(h *record.Head, now int64) {
	if !m.isFirstContact(h) {
		m.lostAt.Store(now)
	}
}

// settled reports whether a reply from this server can be taken to list every
// live writer: ours is in it, and has not been missed lately.
func (m *mirror) settled(r reply, h *record.Head, now int64) bool {
	if !r.answered() || recent(m.lostAt.Load(), now) {
		return false
	}
	_, hasOurHead := r.items[record.HeadName(h.Writer)]
	return hasOurHead || m.isFirstContact(h)
}

// recent allows for a clock that has been set either way.
func recent(second, now int64) bool { return secondsApart(second, now) <= settleSeconds }

func secondsApart(a, b int64) int64 { return max(a-b, b-a) }
