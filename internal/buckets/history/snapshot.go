package history

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

// Snapshot is a history at one moment. It never changes, and a page that has not
// changed between two snapshots is the same pointer in both.
type Snapshot struct {
	Head  record.Head
	Pages []*record.Page // as Head.Pages lists them
}

// NewSnapshot lists some pages, which are in order, in a head.
func NewSnapshot(head record.Head, pages []*record.Page) *Snapshot {
	head.Abilities = slices.Clone(head.Abilities)
	head.Pages = make([]record.PageRef, len(pages))
	for i, page := range pages {
		head.Pages[i] = record.PageRef{ID: page.ID, Version: page.Version}
	}
	return &Snapshot{Head: head, Pages: pages}
}

// Of returns the pages of a kind.
func (s *Snapshot) Of(kind record.Kind) []*record.Page {
	first, _ := slices.BinarySearchFunc(s.Pages, kind, func(p *record.Page, k record.Kind) int {
		return cmp.Compare(p.ID.Kind, k)
	})
	end := first
	for end < len(s.Pages) && s.Pages[end].ID.Kind == kind {
		end++
	}
	return s.Pages[first:end:end]
}

// Notes returns the parts of the notes, or nil if the snapshot has none.
func (s *Snapshot) Notes() [][]byte {
	var parts [][]byte
	for _, page := range s.Of(record.Notes) {
		parts = append(parts, page.Row(0))
	}
	return parts
}

// Only returns the snapshot with the pages of some kinds, and no others.
func (s *Snapshot) Only(wanted func(record.Kind) bool) *Snapshot {
	pages := make([]*record.Page, 0, len(s.Pages))
	for _, page := range s.Pages {
		if wanted(page.ID.Kind) {
			pages = append(pages, page)
		}
	}
	return NewSnapshot(s.Head, pages)
}

// With returns the snapshot with some more pages.
func (s *Snapshot) With(more ...*record.Page) *Snapshot {
	if len(more) == 0 {
		return s
	}
	pages := slices.Concat(s.Pages, more)
	sortPages(pages)
	return NewSnapshot(s.Head, pages)
}

// WithLoss returns the snapshot with the admission that counts before a second may be wrong.
func (s *Snapshot) WithLoss(before int64) *Snapshot {
	changed := *s
	changed.Head.LostBefore = max(s.Head.LostBefore, before)
	return &changed
}

// AsStopped returns the snapshot as the last of its process.
func (s *Snapshot) AsStopped() *Snapshot {
	changed := *s
	changed.Head.Stopped = true
	return &changed
}

// shows reports whether the pages bear out a topic that the head only assumes.
func (s *Snapshot) shows(topic record.Topic) bool {
	if topic == record.Sizes || len(s.Pages) == 0 {
		return true
	}
	hasTopic := func(c record.Column) bool { return record.Topic{}.ByTags(c.Series) == topic }
	return slices.ContainsFunc(s.Pages, func(page *record.Page) bool {
		columns, _ := page.Columns() // whoever sums the page reports the error
		return slices.ContainsFunc(columns, hasTopic)
	})
}

// HasFolded reports whether a page has counts that may have been folded.
func HasFolded(page *record.Page) bool {
	if !strings.Contains(page.ColumnList().Value(), series.Other) {
		return false
	}
	columns, _ := page.Columns() // whoever sums the page reports the error
	return slices.ContainsFunc(columns, func(c record.Column) bool { return c.Series.Tagged() && c.Series.IsFolded() })
}

func sortPages(pages []*record.Page) {
	slices.SortFunc(pages, func(a, b *record.Page) int { return a.ID.Compare(b.ID) })
}
