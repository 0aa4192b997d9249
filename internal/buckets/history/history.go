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
	"strings"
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
	minPending, pendingPerSeries, pendingPerTimed = 1 << 16, 32, 8 * summaryCost
	// summaryCost is how many counts an open summary is taken to be worth.
	summaryCost = 32
)

// Snapshot is a history at one moment. It never changes, and a page that has not
// changed between two snapshots is the same pointer in both.
type Snapshot struct {
	Head  record.Head
	Pages []*record.Page // as Head.Pages lists them
}

// NewSnapshot lists some pages, which are in order, in a head.
func NewSnapshot(head record.Head, pages []*record.Page) *Snapshot {
	head.Abilities, head.Pages = slices.Clone(head.Abilities), make([]record.PageRef, len(pages))
	for i, page := range pages {
		head.Pages[i] = record.PageRef{ID: page.ID, Version: page.Version}
	}
	return &Snapshot{head, pages}
}

// Of returns the pages of a kind.
func (s *Snapshot) Of(kind record.Kind) []*record.Page {
	return s.Pages[s.Before(kind):s.Before(kind+1)]
}

// Before returns how many pages are of earlier kinds than one.
func (s *Snapshot) Before(kind record.Kind) int {
	i, _ := slices.BinarySearchFunc(s.Pages, kind, func(p *record.Page, k record.Kind) int { return cmp.Compare(p.ID.Kind, k) })
	return i
}

// History is not safe for concurrent use.
type History struct {
	// Head goes into the next snapshot. The owner says who the writer is and
	// what it has counted; Seal sets what concerns the clock and the pages.
	Head record.Head
	// Folded counts the additions that went to another series than their own.
	Folded int64
	// PeriodsFrom is the second before which periods are no longer kept.
	PeriodsFrom int64

	windows       window.Set
	maxSeries     int
	counts, timed *places
	pending       int                     // amounts held since the pages were encoded
	spans         map[record.PageID]*span // by first part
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
		StartedNano: now.UnixNano(), Began: now.Unix(), Through: now.Unix(), Annex: record.Annex{Joined: now.Unix()},
	}, nil
}

// New returns an empty history.
func New(head record.Head, windows window.Set, maxSeries int) *History {
	head.Annexed = true
	if windows.Retention(window.Coarse) == 0 {
		head.KeptFrom[window.Index(window.Coarse)] = record.Never
	}
	return &History{
		Head: head, windows: windows, maxSeries: maxSeries, spans: map[record.PageID]*span{},
		counts: newPlaces(record.Counts, maxSeries), timed: newPlaces(record.Latency, min(maxSeries, MaxTimed)),
	}
}

// Resume makes a new history go on from a snapshot, as the same writer. What the
// head can count and the snapshot's could not is counted from then on.
func (h *History) Resume(s *Snapshot) {
	head, old := &h.Head, &s.Head
	next := old.BeatMilli/1000 + 1
	// Versions that were published after the snapshot must not come again.
	head.Writer, head.Version, head.BeatMilli = old.Writer, max(old.Version, head.StartedNano), old.BeatMilli
	head.Began, head.Through, head.LostBefore, head.KeptFrom = old.Began, old.Through, old.LostBefore, old.KeptFrom
	head.Joined, head.BlurredBefore, head.SummariesFrom = old.Joined, old.BlurredBefore, old.SummariesFrom
	for i, width := range window.Widths {
		if head.KeptFrom[i] == record.Never { // the windows may have grown since
			head.KeptFrom[i] = window.Floor(next-1, width) + width
		}
	}
	for i, a := range head.Abilities {
		if had := old.Ability(a.Topic); had != nil {
			head.Abilities[i].Since, head.Abilities[i].Active = had.Since, had.Active || a.Active
		} else if old.Annexed || !s.shows(a.Topic) {
			head.Abilities[i].Since = next
		}
	}
	for _, page := range s.Pages {
		if page.ID.Kind == record.Notes {
			continue
		}
		sp := h.span(page.ID.First())
		sp.parts = append(sp.parts, page)
		if !old.Annexed && Blurs(page) {
			head.BlurredBefore = max(head.BlurredBefore, min(page.ID.Range().To, next))
		}
	}
	for _, page := range slices.Backward(s.Pages) { // the latest series have the first right to a place
		h.counts.restore(page)
		h.timed.restore(page)
	}
}

// shows reports whether a snapshot of the first release, which lists no topics, may have had one all along.
func (s *Snapshot) shows(t record.Topic) bool {
	if t == record.Sizes || t.Kind == record.Counts && len(s.Pages) == 0 {
		return true
	}
	return t.Kind == record.Counts && slices.ContainsFunc(s.Pages, func(page *record.Page) bool {
		columns, _ := page.Columns() // whoever sums the page reports the error
		return slices.ContainsFunc(columns, func(c record.Column) bool { return record.Topic{}.ByTags(c.Series) == t })
	})
}

// Blurs reports whether a page has counts that may have been folded.
func Blurs(page *record.Page) bool {
	if !strings.Contains(page.Table().Value(), series.Other) {
		return false
	}
	columns, _ := page.Columns() // whoever sums the page reports the error
	return slices.ContainsFunc(columns, func(c record.Column) bool { return c.Series.Tagged() && c.Series.IsFolded() })
}

// Series returns the number of series with counts inside the longest window.
func (h *History) Series() int { return len(h.counts.table.Values) }

// Seal takes in what was added, drops what is too old, and returns the result.
func (h *History) Seal(now time.Time) *Snapshot {
	h.Trim(now)
	h.Head.Version = max(h.Head.Version, now.UnixNano()-1)
	pages := h.Pages()
	for _, p := range [...]*places{h.counts, h.timed} {
		p.expire(h.windows.Start(now), now.Unix())
	}
	return NewSnapshot(h.Head, pages)
}

// Pages takes in what was added, and returns every page in order.
func (h *History) Pages() []*record.Page {
	h.absorb()
	pages := make([]*record.Page, 0, len(h.spans))
	for _, sp := range h.spans {
		pages = append(pages, sp.parts...)
	}
	slices.SortFunc(pages, func(a, b *record.Page) int { return a.ID.Compare(b.ID) })
	return pages
}

// absorb moves the pending counts into their pages, at a new version.
func (h *History) absorb() {
	h.settle(h.counts)
	h.settle(h.timed)
	h.Head.Version++
	h.pending = 0
	for _, sp := range h.spans {
		sp.seal(h.Head.Writer, h.Head.Version, h.Head.BeatMilli/1000)
	}
}

// Trim drops the pages that no window needs, and refuses counts that old from then
// on. After the clock has stepped back it also drops the future, and owns up to the loss.
func (h *History) Trim(now time.Time) {
	head, second := &h.Head, now.Unix()
	steppedBack := head.BeatMilli/1000 > second+stepBackSeconds
	if steppedBack {
		// The pages that hold this second stay, and may have counts in later ones.
		present := record.Counts.PageAt(h.windows.Longest().Width(), second).Range()
		head.Began, head.Through, head.LostBefore = min(head.Began, second), min(head.Through, second), min(head.BeatMilli/1000+1, present.To)
		head.BlurredBefore = min(head.BlurredBefore, second)
		for i := range head.Abilities {
			head.Abilities[i].Since = min(head.Abilities[i].Since, second)
		}
	}
	head.BeatMilli = now.UnixMilli()
	advance := func(from *[2]int64, kind record.Kind) {
		for i, width := range kind.Widths() {
			if steppedBack {
				from[i] = min(from[i], window.Floor(second, width))
			}
			if keep := kind.Retention(h.windows, width); keep > 0 {
				from[i] = max(from[i], kind.PageAt(width, second-keep).Start)
			} else {
				from[i] = record.Never
			}
		}
	}
	advance(&head.KeptFrom, record.Counts)
	advance(&head.SummariesFrom, record.Top) // whose buckets are whole numbers of latency's
	for id, sp := range h.spans {
		drop := id.Range().To <= h.PeriodsFrom
		if id.Kind != record.Period {
			drop = id.Range().To <= head.Kept(id.Kind, id.Width) || steppedBack && id.Start > second
		}
		if drop {
			sp.close()
			delete(h.spans, id)
		}
	}
}

func (h *History) span(id record.PageID) *span {
	if h.spans[id] == nil {
		h.spans[id] = &span{id: id}
	}
	return h.spans[id]
}
