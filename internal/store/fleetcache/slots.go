package fleetcache

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
)

// callsAtOnce is how many calls each server has before what they fetched is taken in.
const callsAtOnce = 4

// followedWriter is a writer whose pages a reader adds up.
type followedWriter struct {
	*knownWriter
	table *sums.Table
	// slots are in the order of the head's pages.
	slots []slot
	// nudged is when it was last told that a page is gone.
	nudged int64
}

// slot is a page that a head lists and the windows need.
type slot struct {
	ref record.PageRef
	// version is that of the reader's copy, and state says where that is.
	version int64
	state   slotState
	page    *record.Page // only while it is in the table by itself
}

type slotState uint8

const (
	slotEmpty slotState = iota
	slotInTable
	slotInBundle
	slotUnusable
)

// pendingSlot is a slot whose page is to be fetched, or to go into a bundle.
type pendingSlot struct {
	writer  *followedWriter
	slot    *slot
	request pageRequest
}

// follow lines each writer's slots up with its head, and lets go of the writers that the census has dismissed.
func (r *Reader) follow(needs func(record.PageID) bool) {
	for id, w := range r.followed {
		if r.census.writers[id] != w.knownWriter {
			r.dropSlots(w, 0, len(w.slots))
			delete(r.followed, id)
		}
	}
	for id, known := range r.census.writers {
		table := r.tables[known.Head.Origin]
		if r.followed[id] == nil && table != nil {
			slots := make([]slot, 0, len(known.Head.Pages))
			r.followed[id] = &followedWriter{knownWriter: known, table: table, slots: slots}
		}
	}
	for _, w := range r.followed {
		r.lineUp(w, needs)
	}
}

// lineUp leaves a writer with a slot for each page that its head lists and the windows need.
func (r *Reader) lineUp(w *followedWriter, needs func(record.PageID) bool) {
	next := 0
	for _, ref := range w.Head.Pages {
		if !needs(ref.ID) {
			continue
		}
		if !w.hasSlotAt(next, ref.ID) {
			r.bringSlotTo(w, next, ref.ID)
		}
		s := &w.slots[next]
		s.ref = ref
		if s.version != ref.Version {
			r.outdateBundleOf(w, s)
		}
		next++
	}
	r.dropSlots(w, next, len(w.slots))
}

func (w *followedWriter) hasSlotAt(i int, id record.PageID) bool {
	return i < len(w.slots) && w.slots[i].ref.ID == id
}

// bringSlotTo puts a page's slot at an index. It drops the slots of earlier pages
// that stand in the way, and makes an empty one if the page has none.
func (r *Reader) bringSlotTo(w *followedWriter, i int, id record.PageID) {
	end := i
	for end < len(w.slots) && w.slots[end].ref.ID.Compare(id) < 0 {
		end++
	}
	r.dropSlots(w, i, end)
	if !w.hasSlotAt(i, id) {
		w.slots = slices.Insert(w.slots, i, slot{})
	}
}

// dropSlots drops a writer's slots from first up to end, and takes their pages out of the totals.
func (r *Reader) dropSlots(w *followedWriter, first, end int) {
	for i := first; i < end; i++ {
		w.table.Remove(w.slots[i].page)
		r.outdateBundleOf(w, &w.slots[i])
	}
	w.slots = slices.Delete(w.slots, first, end)
}

// CatchUp goes on with the pages that the last Refresh had no time for, and
// reports whether time ran out again.
func (r *Reader) CatchUp(ctx context.Context) (more bool) {
	own, others := r.pendingSlots()
	r.fillFromMemory(own)
	r.takeIn(own)
	// Each chunk is taken in while the next is fetched.
	var fetched []pendingSlot
	for chunk := range slices.Chunk(others, batchPages*callsAtOnce) {
		if expired(ctx) {
			break
		}
		requests := requestsOf(chunk)
		var fetching sync.WaitGroup
		fetching.Go(func() { r.census.fetcher.fetch(ctx, requests) })
		r.takeIn(fetched)
		fetching.Wait()
		fetched = chunk
	}
	r.takeIn(fetched)
	anyUnfetched := r.noteLacking()
	return anyUnfetched && expired(ctx)
}

// pendingSlots returns the agent's own and the others. The latest pages come first, so that
// the short windows are whole soonest, and the pages of a bundle come together.
func (r *Reader) pendingSlots() (own, others []pendingSlot) {
	var byGroup [bundleGroups][]*followedWriter
	for _, w := range r.followed {
		byGroup[w.group()] = append(byGroup[w.group()], w)
	}
	byPage := map[record.PageID][]pendingSlot{}
	total := 0
	for _, w := range slices.Concat(byGroup[:]...) {
		isOwn := r.census.isOwn(w.Head.Writer)
		for i := range w.slots {
			s := &w.slots[i]
			if s.version == s.ref.Version && !r.canBundle(w, s) {
				continue
			}
			request := pageRequest{head: &w.Head, ref: s.ref, server: w.server, had: s.version}
			pending := pendingSlot{writer: w, slot: s, request: request}
			if isOwn {
				own = append(own, pending)
			} else {
				byPage[s.ref.ID.First()] = append(byPage[s.ref.ID.First()], pending)
				total++
			}
		}
	}
	latestFirst := func(a, b record.PageID) int { return cmp.Or(cmp.Compare(b.Range().To, a.Range().To), a.Compare(b)) }
	others = make([]pendingSlot, 0, total)
	for _, id := range slices.SortedFunc(maps.Keys(byPage), latestFirst) {
		others = append(others, byPage[id]...)
		delete(byPage, id)
	}
	return own, others
}

// requestsOf leaves out the slots that have their page, and only wait for their bundle.
func requestsOf(pending []pendingSlot) []*pageRequest {
	requests := make([]*pageRequest, 0, len(pending))
	for i := range pending {
		request := &pending[i].request
		if request.had != request.ref.Version {
			requests = append(requests, request)
		}
	}
	return requests
}

// fillFromMemory gives the agent's own slots the pages of its latest snapshot.
func (r *Reader) fillFromMemory(own []pendingSlot) {
	for _, request := range requestsOf(own) {
		pages := r.census.ownSnapshot(request.head.Writer).Pages
		i, found := slices.BinarySearchFunc(pages, request.ref.ID, func(p *record.Page, id record.PageID) int {
			return p.ID.Compare(id)
		})
		if found {
			request.page = pages[i]
		}
	}
}

// takeIn puts what was fetched in the tables, by itself or in bundles.
func (r *Reader) takeIn(all []pendingSlot) {
	toBundle := map[bundleID][]*pendingSlot{}
	for i := range all {
		pending := &all[i]
		w := pending.writer
		s := pending.slot
		old := s.page
		if fetched := pending.request.page; fetched != nil {
			pending.request.page = nil
			*s = slot{ref: s.ref, version: fetched.Version, state: slotInTable, page: fetched}
			w.noteFolded(fetched)
		}
		switch {
		case r.canBundle(w, s):
			w.table.Remove(old)
			id := w.bundleID(s.ref.ID)
			toBundle[id] = append(toBundle[id], pending)
		case s.page != old:
			if err := w.table.Replace(old, s.page); err != nil {
				r.reject(pending, err)
			}
		}
	}
	r.bundle(toBundle)
}

// noteFolded looks for folded series in the page of a writer that does not say which it has folded.
func (w *followedWriter) noteFolded(page *record.Page) {
	if w.Head.FoldsUnmarked && history.HasFolded(page) {
		w.FoldedBefore = max(w.FoldedBefore, page.ID.Range().To)
	}
}

// reject empties a slot whose page could not be added up.
func (r *Reader) reject(pending *pendingSlot, err error) {
	pending.slot.state = slotUnusable
	pending.slot.page = nil
	r.census.cache.rejectPage(pending.writer.Head.Host, err)
}

// noteLacking lists the pages that each writer lacks, and reports whether fetching may yet give any.
func (r *Reader) noteLacking() (anyUnfetched bool) {
	r.summaries = 0
	for _, w := range r.followed {
		w.Lacking = nil
		for i := range w.slots {
			s := &w.slots[i]
			if s.ref.ID.Kind.Summarized() {
				r.summaries++
			}
			switch {
			case s.state == slotUnusable:
				w.Lacking = append(w.Lacking, s.ref.ID)
			case !suffices(s.version, &w.Head, s.ref):
				w.Lacking = append(w.Lacking, s.ref.ID)
				anyUnfetched = true
			}
		}
	}
	return anyUnfetched
}
