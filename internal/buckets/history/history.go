// Package history keeps one writer's counts, as the pages that it publishes, and the
// head that describes them. Counts are added at any second, and each [History.Seal]
// turns them into a [Snapshot] that other goroutines can store, publish and total.
//
// No other package changes a head. A source says what it counts, and how far it has
// come, through the methods in head.go.
package history

import (
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/clock"
)

// History is not safe for concurrent use.
type History struct {
	// head goes into the next snapshot.
	head record.Head
	// Folded counts the additions that went to another series than their own.
	Folded int64
	// PeriodsFrom is the second before which periods are no longer kept.
	PeriodsFrom int64

	windows   window.Set
	maxSeries int
	// counted and timed are the series of counts, and of latency, that keep their names.
	counted, timed *namedSeries
	pages          map[record.PageID]*keptPage // by first part
	moreOffers     moreOffers
	additions      int64
	// pending is the number of amounts held since the pages were encoded.
	pending int
}

// New returns an empty history.
func New(head record.Head, windows window.Set, maxSeries int) *History {
	if windows.Retention(window.Coarse) == 0 {
		head.KeptFrom[window.Index(window.Coarse)] = record.Never
	}
	return &History{
		head:      head,
		windows:   windows,
		maxSeries: maxSeries,
		pages:     map[record.PageID]*keptPage{},
		counted:   newNamedSeries(record.Counts, maxSeries),
		timed:     newNamedSeries(record.Latency, min(maxSeries, MaxTimed)),
	}
}

// Resume makes a new history go on from a snapshot, as the same writer. A topic that
// has been declared, and that the snapshot did not have, is counted from then on.
func (h *History) Resume(s *Snapshot) {
	next := s.Head.Beat() + 1
	h.resumeHead(&s.Head, next)
	h.resumeAbilities(s, next)
	h.resumeLabels(&s.Head, next)
	for _, page := range s.Pages {
		if page.ID.Kind.Text() {
			continue
		}
		kept := h.page(page.ID.First())
		kept.parts = append(kept.parts, page)
		if s.Head.FoldsUnmarked && HasFolded(page) {
			h.FoldedBefore(min(page.ID.Range().To, next))
		}
	}
	for _, page := range slices.Backward(s.Pages) { // the latest series have the first right to a name
		h.counted.restore(page)
		h.timed.restore(page)
	}
}

// Inherit is Resume for a source that learns its counters and topics as they come.
// The history goes on with the snapshot's, beside any that it has.
func (h *History) Inherit(s *Snapshot) {
	for _, c := range s.Head.Counters {
		h.AddCounter(c)
	}
	for _, ability := range s.Head.Abilities {
		h.Declare(ability.Topic)
	}
	h.Resume(s)
}

func (h *History) resumeHead(old *record.Head, next int64) {
	head := &h.head
	head.Writer = old.Writer
	head.Joined = old.Joined
	// Versions that were published after the snapshot must not come again.
	head.Version = max(old.Version, head.StartedNano)
	head.BeatMilli = old.BeatMilli
	head.Began = old.Began
	head.Through = old.Through
	head.LostBefore = old.LostBefore
	head.FoldedBefore = old.FoldedBefore
	head.SummariesFrom = old.SummariesFrom
	head.KeptFrom = old.KeptFrom
	for i, width := range window.Widths {
		if head.KeptFrom[i] == record.Never { // the windows may have grown since
			head.KeptFrom[i] = window.Floor(next-1, width) + width
		}
	}
}

// resumeLabels notes each label whose value has changed, since the earlier counts are not of the
// new value. A label that is new is taken to say what the host has been all along.
func (h *History) resumeLabels(old *record.Head, next int64) {
	for _, ability := range old.Abilities {
		if ability.IsPresentLabel() {
			h.Declare(ability.Topic)
			h.head.Ability(ability.Topic).Since = ability.Since
		}
	}
	for _, label := range old.Labels {
		if h.head.Labels.Value(label.Name) != label.Value {
			h.Declare(record.PresentLabel(label.Name))
			h.LackedBefore(record.PresentLabel(label.Name), next)
		}
	}
}

func (h *History) resumeAbilities(s *Snapshot, next int64) {
	for i := range h.head.Abilities {
		ability := &h.head.Abilities[i]
		had := s.Head.Ability(ability.Topic)
		if had == nil || (had.Assumed && !s.shows(had.Topic)) {
			ability.Since = next
			continue
		}
		ability.Since = had.Since
		ability.Active = ability.Active || had.Active
	}
}

// Series returns the number of series with counts inside the longest window.
func (h *History) Series() int { return h.counted.count() }

// Additions returns a number that grows whenever anything is counted.
func (h *History) Additions() int64 { return h.additions }

// Seal takes in what was added, drops what is too old, and returns the result.
func (h *History) Seal(now time.Time) *Snapshot {
	h.Trim(now)
	h.head.Version = max(h.head.Version, now.UnixNano()-1)
	s := h.Snapshot()
	h.counted.expire(h.windows.Start(now), now.Unix())
	h.timed.expire(h.windows.Start(now), now.Unix())
	return s
}

// Snapshot takes in what was added, and returns all that the history has, however old.
func (h *History) Snapshot() *Snapshot {
	h.encodePending()
	pages := make([]*record.Page, 0, len(h.pages))
	for _, kept := range h.pages {
		pages = append(pages, kept.parts...)
	}
	pages = append(pages, h.moreOffers.encode(h.head.Writer, h.head.Version)...)
	sortPages(pages)
	return NewSnapshot(h.head, pages)
}

// encodePending moves the pending counts into their pages, at a new version.
func (h *History) encodePending() {
	h.placeHeldBack(h.counted)
	h.placeHeldBack(h.timed)
	h.head.Version++
	h.pending = 0
	for _, kept := range h.pages {
		kept.encode(h.head.Writer, h.head.Version, h.head.Beat())
	}
}

// Trim drops the pages that no window needs, and refuses counts that old from then
// on. After the clock has been set back it also drops the future, and owns up to the loss.
func (h *History) Trim(now time.Time) {
	second := now.Unix()
	if clock.SetBack(h.head.Beat(), now) {
		h.forgetFuture(second)
	}
	h.head.BeatMilli = now.UnixMilli()
	h.advanceKept(&h.head.KeptFrom, record.Counts, second)
	h.advanceKept(&h.head.SummariesFrom, widestSummaries, second)
	h.dropPages(h.expired)
}

// widestSummaries is the kind whose buckets are whole numbers of every summarized kind's.
const widestSummaries = record.Top

// forgetFuture takes back all that has been said of the seconds after the present one.
func (h *History) forgetFuture(now int64) {
	// The pages that hold this second stay, and may have counts in later ones.
	present := record.Counts.PageAt(h.windows.Longest().Width(), now).Range()
	head := &h.head
	// After an earlier step back, those may lie past the last beat too.
	head.LostBefore = min(max(head.LostBefore, head.Beat()+1), present.To)
	head.Began = min(head.Began, now)
	head.Through = min(head.Through, now)
	head.FoldedBefore = min(head.FoldedBefore, now)
	for i := range head.Abilities {
		head.Abilities[i].Since = min(head.Abilities[i].Since, now)
	}
	for i := range window.Widths {
		head.KeptFrom[i] = min(head.KeptFrom[i], window.Floor(now, record.Counts.Widths()[i]))
		head.SummariesFrom[i] = min(head.SummariesFrom[i], window.Floor(now, widestSummaries.Widths()[i]))
	}
	h.dropPages(func(id record.PageID) bool { return id.Kind.Windowed() && id.Start > now })
}

// advanceKept moves up where a kind's short and long pages are kept from.
func (h *History) advanceKept(keptFrom *[2]int64, kind record.Kind, now int64) {
	for i, width := range kind.Widths() {
		retention := kind.Retention(h.windows, width)
		if retention == 0 {
			keptFrom[i] = record.Never
			continue
		}
		keptFrom[i] = max(keptFrom[i], kind.PageAt(width, now-retention).Start)
	}
}

func (h *History) expired(id record.PageID) bool {
	if id.Kind == record.Period {
		return id.Range().To <= h.PeriodsFrom
	}
	return id.Range().To <= h.head.Kept(id.Kind, id.Width)
}

func (h *History) dropPages(unwanted func(record.PageID) bool) {
	for id, kept := range h.pages {
		if unwanted(id) {
			kept.close()
			delete(h.pages, id)
		}
	}
}

func (h *History) page(id record.PageID) *keptPage {
	if h.pages[id] == nil {
		h.pages[id] = &keptPage{id: id}
	}
	return h.pages[id]
}
