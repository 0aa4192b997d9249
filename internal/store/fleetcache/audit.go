package fleetcache

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
)

// A writer reads its pages back in turn. That keeps them warm, and shows up
// eviction, which takes cold pages and leaves the head. It reads few at a time
// until it finds one gone, or the reporter tells it so.
var (
	calmAudit    = auditSize{pages: 8, bytes: 8 << 10}
	hurriedAudit = auditSize{pages: 128, bytes: 1 << 20}
)

type auditSize struct{ pages, bytes int }

// audits is how far a mirror has come with reading back.
type audits struct {
	// lastPage was read back in the second lastAt.
	lastPage record.PageID
	lastAt   int64
	// suspects is how many pages are left to read in a hurry.
	suspects int
	// nudge is the reporter's last.
	nudge []byte
}

// audit reads back the head and some pages, and forgets having stored what is gone.
func (m *mirror) audit(ctx context.Context, s *history.Snapshot, now int64) error {
	headName := record.HeadName(s.Head.Writer)
	nudgeName := record.NudgeName(s.Head.Writer)
	names := []string{headName, nudgeName}
	pages := m.nextToAudit(s, now)
	for _, page := range pages {
		names = append(names, record.PageName(page.Writer, page.ID))
	}
	items, err := m.server.GetMulti(ctx, names)
	if err != nil {
		return err
	}

	m.auditHead(items[headName].Value, s, now)
	if nudge := items[nudgeName].Value; nudge != nil && !bytes.Equal(nudge, m.audits.nudge) {
		m.audits.nudge = nudge
		m.audits.suspects = len(s.Pages)
	}
	for _, page := range pages {
		found := items[record.PageName(page.Writer, page.ID)].Value
		if !bytes.Equal(found, page.Encode()) {
			delete(m.pages, page.ID)
			m.audits.suspects = len(s.Pages)
		}
	}
	return nil
}

// auditHead works out what has happened if the server does not have the head that we last gave it.
func (m *mirror) auditHead(raw []byte, s *history.Snapshot, now int64) {
	if m.head != nil && bytes.Equal(raw, m.head) {
		return
	}
	var found record.Head
	switch err := found.Decode(raw); {
	case err != nil: // it is gone, and so most likely is all else
		m.noteLoss(&s.Head, now)
		m.listing.nextLook = now
		clear(m.pages)
	case m.head == nil: // it is that of the process which we go on from
	case found.StartedNano != s.Head.StartedNano:
		m.twinBefore = now + 1
		clear(m.pages)
		m.cache.Log.Warn("twin", fmt.Errorf(
			"two agents write as host %q from copies of one state file: give each its own host name", s.Head.Host))
	default: // the reporter has put it back for us, or a reply was lost
		m.listing.nextLook = now
		m.audits.suspects = len(s.Pages)
	}
}

// nextToAudit returns the pages whose turn it is to be read back.
func (m *mirror) nextToAudit(s *history.Snapshot, now int64) []*record.Page {
	// While pages are being put back we wait, or a server that is short of memory would never get the older ones.
	puttingBack := len(s.Pages) == 0 || m.pages[s.Pages[0].ID] == nil
	hurried := m.audits.suspects > 0
	due := hurried || secondsApart(m.audits.lastAt, now) >= m.listing.pace()
	if puttingBack || !due {
		return nil
	}
	room := calmAudit
	if hurried {
		room = hurriedAudit
	}

	var pages []*record.Page
	first := indexAfter(s.Pages, m.audits.lastPage)
	for i := 0; i < min(len(s.Pages), room.pages) && room.bytes > 0; i++ {
		id := s.Pages[(first+i)%len(s.Pages)].ID
		m.audits.lastPage = id
		m.audits.suspects = max(0, m.audits.suspects-1)
		if page := m.pages[id]; page != nil {
			pages = append(pages, page)
			room.bytes -= page.Size()
		}
	}
	m.audits.lastAt = now
	return pages
}

// indexAfter returns that of the first page which comes after an id.
func indexAfter(pages []*record.Page, id record.PageID) int {
	compare := func(p *record.Page, id record.PageID) int { return p.ID.Compare(id) }
	i, found := slices.BinarySearchFunc(pages, id, compare)
	if found {
		return i + 1
	}
	return i
}
