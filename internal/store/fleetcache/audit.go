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
const (
	calmPages, calmBytes       = 8, 8 << 10
	hurriedPages, hurriedBytes = 128, 1 << 20
)

// audits is how far a mirror has come with reading back.
type audits struct {
	audited   record.PageID
	auditedAt int64
	suspect   int    // pages left to read in a hurry
	nudge     []byte // the reporter's last
}

// audit reads back the head and some pages, and forgets having stored what is gone.
func (m *mirror) audit(ctx context.Context, s *history.Snapshot, now int64) error {
	writer := s.Head.Writer
	names := []string{record.HeadName(writer), record.NudgeName(writer)}
	pages := m.nextAudit(s, now)
	for _, page := range pages {
		names = append(names, record.PageName(writer, page.ID))
	}
	items, err := m.server.GetMulti(ctx, names)
	if err != nil {
		return err
	}
	if raw := items[names[0]].Value; !bytes.Equal(raw, m.head) || m.head == nil {
		var found record.Head
		switch {
		case found.Decode(raw) != nil:
			m.noteLoss(&s.Head, now)
			m.again = 0
			clear(m.stored)
		case m.head != nil && found.StartedNano != s.Head.StartedNano:
			m.twinAt = now + 1
			clear(m.stored)
			m.cache.Log.Warn("twin", fmt.Errorf("two agents write as host %q from copies of one state file: give each its own host name", s.Head.Host))
		case m.head != nil: // the reporter has put it back for us, or a reply was lost
			m.suspect, m.again = len(s.Pages), 0
		}
	}
	if nudge := items[names[1]].Value; nudge != nil && !bytes.Equal(nudge, m.nudge) {
		m.suspect, m.nudge = len(s.Pages), nudge
	}
	for i, page := range pages {
		if !bytes.Equal(items[names[2+i]].Value, page.Encode()) {
			delete(m.stored, page.ID)
			m.suspect = len(s.Pages)
		}
	}
	return nil
}

// nextAudit waits while pages are being put back, or a server that is short of
// memory would never get the older ones.
func (m *mirror) nextAudit(s *history.Snapshot, now int64) (pages []*record.Page) {
	limit, room := calmPages, calmBytes
	switch {
	case len(s.Pages) == 0 || m.stored[s.Pages[0].ID] == nil:
		return nil
	case m.suspect > 0:
		limit, room = hurriedPages, hurriedBytes
	case max(now-m.auditedAt, m.auditedAt-now) < m.pace():
		return nil
	}
	next, found := slices.BinarySearchFunc(s.Pages, m.audited, func(p *record.Page, id record.PageID) int { return p.ID.Compare(id) })
	if m.auditedAt = now; found {
		next++
	}
	for i := 0; i < min(len(s.Pages), limit) && room > 0; i++ {
		m.audited, m.suspect = s.Pages[(next+i)%len(s.Pages)].ID, max(0, m.suspect-1)
		if page := m.stored[m.audited]; page != nil {
			pages, room = append(pages, page), room-page.Size()
		}
	}
	return pages
}
