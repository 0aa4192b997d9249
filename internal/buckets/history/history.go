// Package history keeps one writer's counts, as the pages that it publishes.
// Counts are added at any second, and each [History.Seal] turns them into a
// [Snapshot] that other goroutines can store, publish and total.
package history

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/version"
)

const (
	// stepBackSeconds is how far the clock may step back and simply be waited for.
	stepBackSeconds = 2
	// A backlog is encoded in steps, to bound its memory. Each step copies whole
	// pages, so the steps grow with the number of series.
	minPending, pendingPerSeries = 1 << 15, 16
)

// Snapshot is a ledger at one moment. It never changes, and a page that has not
// changed between two snapshots is the same pointer in both.
type Snapshot struct {
	Head  record.Head
	Pages []*record.Page // as Head.Pages lists them
}

// History is not safe for concurrent use.
type History struct {
	// Head goes into the next snapshot. The owner says who the writer is and
	// what it has counted; Seal sets what concerns the clock and the pages.
	Head record.Head
	// Folded counts the additions that went to another series than their own.
	Folded int64

	windows  window.Set
	lastSeen *series.Table[*int64]   // the latest second with a count
	pending  int                     // additions since the pages were encoded
	spans    map[record.PageID]*span // by first part
	order    []*span
	swept    int64 // minute
}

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
func New(head record.Head, windows window.Set, maxSeries int) *History {
	return &History{Head: head, windows: windows, lastSeen: series.NewTable[*int64](maxSeries), spans: map[record.PageID]*span{}}
}

// Resume makes a new ledger go on from a snapshot, as the same writer.
func (l *History) Resume(s *Snapshot) {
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
func (l *History) Add(key series.Key, class series.Class, second, n int64) {
	if n <= 0 {
		return
	}
	column := record.Column{Series: l.see(key, second), Class: class}
	if column.Series != key {
		l.Folded++
	}
	for _, width := range window.Widths {
		if id := record.FirstPage(width, second); l.windows.Retention(width) > 0 {
			l.span(id).add(column, record.Cell{Row: int((second - id.Start) / width), N: n})
		}
	}
	if l.pending++; l.pending >= max(minPending, pendingPerSeries*l.Series()) {
		l.absorb()
	}
}

func (l *History) see(key series.Key, second int64) series.Key {
	if _, known := l.lastSeen.Values[key]; !known && second/60 != l.swept {
		l.sweep(second-int64(l.windows.Longest())-60, second+int64(l.windows.Longest())+60)
		l.swept = second / 60
	}
	key, last := l.lastSeen.Place(key, func(series.Key) *int64 { return new(int64) })
	*last = max(*last, second)
	return key
}

// Series returns the number of series with counts inside the longest window.
func (l *History) Series() int { return len(l.lastSeen.Values) }

// Seal takes in what was added, drops what is too old, and returns the result.
func (l *History) Seal(now time.Time) *Snapshot {
	h := &l.Head
	l.retain(now)
	h.Version, h.BeatMilli = max(h.Version, now.UnixNano()-1), now.UnixMilli()

	l.absorb()

	s := &Snapshot{Head: *h, Pages: make([]*record.Page, 0, len(l.order))}
	s.Head.Pages = make([]record.PageRef, 0, len(l.order))
	for _, sp := range l.order {
		if sp.id.Range().To < now.Unix() {
			sp.rest()
		}
		for _, page := range sp.parts {
			s.Pages = append(s.Pages, page)
			s.Head.Pages = append(s.Head.Pages, record.PageRef{ID: page.ID, Version: page.Version})
		}
	}
	return s
}

// Pages returns all that was added, however old, in order of time.
func (l *History) Pages() (pages []*record.Page) {
	l.absorb()
	for _, sp := range l.order {
		pages = append(pages, sp.parts...)
	}
	slices.SortStableFunc(pages, func(a, b *record.Page) int { return cmp.Compare(a.ID.Start, b.ID.Start) })
	return pages
}

// absorb moves the pending counts into their pages, at a new version.
func (l *History) absorb() {
	l.Head.Version++
	l.pending = 0
	for _, sp := range l.order {
		sp.seal(l.Head.Writer, l.Head.Version)
	}
}

// retain drops the pages and series that no window needs. After the clock has
// stepped back it also drops the future, and owns up to the loss.
func (l *History) retain(now time.Time) {
	h, second := &l.Head, now.Unix()
	steppedBack := h.BeatMilli/1000 > second+stepBackSeconds
	if steppedBack {
		h.Began, h.Through, h.LostBefore = min(h.Began, second), min(h.Through, second), second+1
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
	l.sweep(l.windows.Start(now), second+60)
}

// sweep frees the room of the series whose last count is outside some seconds.
func (l *History) sweep(from, to int64) {
	for key, last := range l.lastSeen.Values {
		if *last < from || *last > to {
			l.lastSeen.Remove(key)
		}
	}
}

func (l *History) span(id record.PageID) *span {
	if n := len(l.order); n > 0 && l.order[n-1].id == id {
		return l.order[n-1]
	}
	if l.spans[id] == nil {
		l.spans[id] = &span{id: id}
		i, _ := slices.BinarySearchFunc(l.order, id, func(sp *span, id record.PageID) int { return sp.id.Compare(id) })
		l.order = slices.Insert(l.order, i, l.spans[id])
	}
	return l.spans[id]
}
