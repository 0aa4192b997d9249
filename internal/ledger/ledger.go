// Package ledger keeps one writer's counts, as the pages that it publishes.
// Counts are added at any second, and each [Ledger.Seal] turns them into a
// [Snapshot] that other goroutines can store, publish and total.
package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/record"
	"github.com/trailcount/trailcount/internal/series"
	"github.com/trailcount/trailcount/internal/version"
	"github.com/trailcount/trailcount/internal/window"
)

const (
	// stepBackSeconds is how far the clock may step back and simply be waited for.
	stepBackSeconds = 2
	// maxPending bounds the memory that a backlog takes before it is encoded.
	maxPending = 1 << 15
)

// Snapshot is a ledger at one moment. It never changes, and a page that has not
// changed between two snapshots is the same pointer in both.
type Snapshot struct {
	Head  record.Head
	Pages []*record.Page // as Head.Pages lists them
}

// Ledger is not safe for concurrent use.
type Ledger struct {
	// Head goes into the next snapshot. The owner says who the writer is and
	// what it has counted; Seal sets what concerns the clock and the pages.
	Head record.Head
	// Folded counts the additions that went to another series than their own.
	Folded int64

	windows  window.Set
	lastSeen *series.Table[*int64] // the latest second with a count
	pending  map[cell]int64
	spans    map[record.PageID]*span // by first part
	order    []*span
}

type cell struct {
	record.Column
	second int64
}

// span is the parts of one page. Only spans in use have drafts and an index.
type span struct {
	id     record.PageID
	parts  []*record.Page
	drafts []*record.Draft
	index  map[record.Column]place
}

type place struct{ part, column int }

// NewHead returns the head of a new writer that begins to count now. An empty
// host means this machine.
func NewHead(origin record.Origin, host string, now time.Time) (record.Head, error) {
	if host == "" {
		host, _ = os.Hostname() // a failure leaves it empty, which is refused below
	}
	if !series.IsClean(host) {
		return record.Head{}, fmt.Errorf("hostname: %.80q must be 1 to 255 bytes of printable text, with no backslash", host)
	}
	return record.Head{
		Writer: record.WriterID(rand.Uint64()), Origin: origin, Host: host, Software: version.Number,
		StartedNano: now.UnixNano(), Began: now.Unix(), Through: now.Unix(),
	}, nil
}

// New returns an empty ledger.
func New(head record.Head, windows window.Set, maxSeries int) *Ledger {
	return &Ledger{
		Head: head, windows: windows, lastSeen: series.NewTable[*int64](maxSeries),
		pending: map[cell]int64{}, spans: map[record.PageID]*span{},
	}
}

// Resume makes a new ledger go on from a snapshot, as the same writer.
func (l *Ledger) Resume(s *Snapshot) {
	h, old := &l.Head, &s.Head
	h.Writer, h.Version, h.BeatMilli = old.Writer, old.Version, old.BeatMilli
	h.Began, h.Through, h.LostBefore, h.KeptFrom = old.Began, old.Through, old.LostBefore, old.KeptFrom
	for i, width := range window.Widths {
		if h.KeptFrom[i] == record.Never { // the windows may have grown since
			h.KeptFrom[i] = window.Floor(old.BeatMilli/1000, width) + width
		}
	}
	for _, page := range s.Pages {
		sp := l.span(record.FirstPage(page.ID.Width, page.ID.Start))
		sp.parts = append(sp.parts, page)
		columns, _ := page.Columns()
		for _, c := range columns {
			l.see(c.Series, page.ID.Range().To-1)
		}
	}
}

// Add counts n, if it is positive, at a second.
func (l *Ledger) Add(key series.Key, class series.Class, second, n int64) {
	if n <= 0 {
		return
	}
	c := cell{record.Column{Series: l.see(key, second), Class: class}, second}
	if c.Series != key {
		l.Folded++
	}
	if l.pending[c] = counter.Plus(l.pending[c], n); len(l.pending) >= maxPending {
		l.absorb()
	}
}

func (l *Ledger) see(key series.Key, second int64) series.Key {
	key, last := l.lastSeen.Place(key, func(series.Key) *int64 { return new(int64) })
	*last = max(*last, second)
	return key
}

// Series returns the number of series with counts inside the longest window.
func (l *Ledger) Series() int { return len(l.lastSeen.Values) }

// Seal takes in what was added, drops what is too old, and returns the result.
func (l *Ledger) Seal(now time.Time) *Snapshot {
	h := &l.Head
	l.retain(now)
	h.Version, h.BeatMilli = max(h.Version, now.UnixNano()-1), now.UnixMilli()

	l.absorb()

	s := &Snapshot{Head: *h, Pages: make([]*record.Page, 0, len(l.order))}
	s.Head.Pages = make([]record.PageRef, 0, len(l.order))
	for _, sp := range l.order {
		if sp.id.Range().To < now.Unix() {
			sp.drafts, sp.index = nil, nil
		}
		for _, page := range sp.parts {
			s.Pages = append(s.Pages, page)
			s.Head.Pages = append(s.Head.Pages, record.PageRef{ID: page.ID, Version: page.Version})
		}
	}
	return s
}

// absorb moves the pending counts into their pages, at a new version.
func (l *Ledger) absorb() {
	h := &l.Head
	h.Version++
	// In a fixed order, so that a writer's pages mostly have the same columns.
	cells := slices.SortedFunc(maps.Keys(l.pending), func(a, b cell) int {
		return cmp.Or(cmp.Compare(a.Series, b.Series), cmp.Compare(a.Class, b.Class))
	})
	for i, width := range window.Widths {
		var sp *span
		for _, c := range cells {
			if id := record.FirstPage(width, c.second); id.Range().To > h.KeptFrom[i] {
				if sp == nil || sp.id != id {
					sp = l.span(id)
				}
				sp.add(h.Writer, c, l.pending[c])
			}
		}
	}
	clear(l.pending)
	for _, sp := range l.order {
		for i, draft := range sp.drafts {
			sp.parts[i] = draft.Seal(h.Version)
		}
	}
}

// retain drops the pages and series that no window needs. After the clock has
// stepped back it also drops the future, and owns up to the loss.
func (l *Ledger) retain(now time.Time) {
	h, second := &l.Head, now.Unix()
	steppedBack := h.BeatMilli/1000 > second+stepBackSeconds
	if steppedBack {
		h.Began, h.Through, h.LostBefore = min(h.Began, second), min(h.Through, second), second+1
		maps.DeleteFunc(l.pending, func(c cell, _ int64) bool { return c.second > second })
	}
	for i, width := range window.Widths {
		if steppedBack {
			h.KeptFrom[i] = min(h.KeptFrom[i], window.Floor(second, width))
		}
		if keep := l.windows.Retention(width); keep > 0 {
			h.KeptFrom[i] = max(h.KeptFrom[i], record.FirstPage(width, second-keep).Start)
		} else {
			h.KeptFrom[i] = record.Never
		}
	}
	l.order = slices.DeleteFunc(l.order, func(sp *span) bool {
		drop := sp.id.Range().To <= h.KeptFrom[window.Index(sp.id.Width)] || steppedBack && sp.id.Start > second
		if drop {
			delete(l.spans, sp.id)
		}
		return drop
	})
	start := l.windows.Start(now)
	for key, last := range l.lastSeen.Values {
		if *last = min(*last, second); *last < start {
			l.lastSeen.Remove(key)
		}
	}
}

func (l *Ledger) span(id record.PageID) *span {
	if l.spans[id] == nil {
		l.spans[id] = &span{id: id}
		i, _ := slices.BinarySearchFunc(l.order, id, func(sp *span, id record.PageID) int { return sp.id.Compare(id) })
		l.order = slices.Insert(l.order, i, l.spans[id])
	}
	return l.spans[id]
}

func (sp *span) add(writer record.WriterID, c cell, n int64) {
	if sp.index == nil {
		sp.index = map[record.Column]place{}
		for part, page := range sp.parts {
			columns, _ := page.Columns() // we wrote them
			sp.drafts = append(sp.drafts, page.Edit(columns))
			for i, column := range columns {
				sp.index[column] = place{part, i}
			}
		}
	}
	at, ok := sp.index[c.Column]
	if !ok {
		if at.part = len(sp.drafts) - 1; at.part < 0 || !sp.drafts[at.part].HasRoom(c.Column) {
			at.part++
			id := record.PageID{Width: sp.id.Width, Start: sp.id.Start, Part: int64(at.part)}
			sp.drafts, sp.parts = append(sp.drafts, record.NewDraft(writer, id)), append(sp.parts, nil)
		}
		at.column = sp.drafts[at.part].AddColumn(c.Column)
		sp.index[c.Column] = at
	}
	sp.drafts[at.part].Add(record.Cell{Row: int((c.second - sp.id.Start) / sp.id.Width), Column: at.column, N: n})
}
