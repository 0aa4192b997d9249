package fleetcache

import (
	"maps"
	"runtime"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/process/beat"
)

// A large fleet's pages are not kept once their time is over. They are added up,
// in a bundle for each group of writers. In the rare case that one changes after
// all, its bundle is dropped and the group's pages are fetched again.
const (
	bundleFromWriters = 64
	bundleGroups      = 8
)

type bundleID struct {
	page  record.PageID
	table *sums.Table
	group int
}

// bundle is the sum of a group's pages of one kind, width and start.
type bundle struct {
	parts []*record.Page
	// outdated is set once any of those pages has changed, or is no longer listed.
	outdated bool
}

func (w *followedWriter) group() int { return int(w.Head.Writer % bundleGroups) }

func (w *followedWriter) bundleID(id record.PageID) bundleID {
	return bundleID{page: id.First(), table: w.table, group: w.group()}
}

// canBundle reports whether a slot has a page that is not expected to change again, in a large fleet.
func (r *Reader) canBundle(w *followedWriter, s *slot) bool {
	hasListedPage := s.state == slotInTable && s.version == s.ref.Version
	if !hasListedPage || len(r.census.writers) < r.BundleFrom {
		return false
	}
	end := s.ref.ID.Range().To
	writerIsDone := w.Head.Finished() || end <= w.Head.Through
	return writerIsDone && end <= r.end()
}

// outdateBundleOf marks the bundle, if any, that has a slot's page.
func (r *Reader) outdateBundleOf(w *followedWriter, s *slot) {
	if s.state == slotInBundle {
		r.bundles[w.bundleID(s.ref.ID)].outdated = true
	}
}

// dropBundles drops those that are outdated or that no window needs. The slots
// of one that is still needed are emptied, so that their pages are fetched again.
func (r *Reader) dropBundles(needs func(record.PageID) bool) {
	anyStillNeeded := false
	for id, b := range r.bundles {
		if b.outdated || !needs(id.page) {
			r.removeBundle(id)
			anyStillNeeded = anyStillNeeded || needs(id.page)
		}
	}
	if !anyStillNeeded {
		return
	}
	for _, w := range r.followed {
		for i := range w.slots {
			s := &w.slots[i]
			if s.state == slotInBundle && r.bundles[w.bundleID(s.ref.ID)] == nil {
				*s = slot{ref: s.ref, state: slotEmpty}
			}
		}
	}
}

func (r *Reader) removeBundle(id bundleID) {
	if b := r.bundles[id]; b != nil {
		for _, part := range b.parts {
			id.table.Remove(part)
		}
		delete(r.bundles, id)
	}
}

// merged is the sum of some pages, and those of them that could not be used.
type merged struct{ parts, unusable []*record.Page }

// bundle moves pages from their slots into bundles. They are merged on all cores.
func (r *Reader) bundle(arriving map[bundleID][]*pendingSlot) {
	ids := slices.Collect(maps.Keys(arriving))
	results := make([]merged, len(ids))
	workers := min(len(ids), runtime.GOMAXPROCS(0))
	beat.Each(workers, func(worker int) {
		for i := worker; i < len(ids); i += workers {
			results[i] = r.mergeWithBundle(ids[i], arriving[ids[i]])
		}
	})
	for i, id := range ids {
		r.replaceBundle(id, results[i].parts)
		for _, pending := range arriving[id] {
			if slices.Contains(results[i].unusable, pending.slot.page) {
				r.reject(pending, record.ErrDamaged)
				continue
			}
			pending.slot.state = slotInBundle
			pending.slot.page = nil
		}
	}
}

func (r *Reader) mergeWithBundle(id bundleID, arriving []*pendingSlot) merged {
	var pages []*record.Page
	if b := r.bundles[id]; b != nil {
		pages = slices.Clone(b.parts)
	}
	for _, pending := range arriving {
		pages = append(pages, pending.slot.page)
	}
	parts, unusable := history.Merge(pages)
	return merged{parts: parts, unusable: unusable}
}

func (r *Reader) replaceBundle(id bundleID, parts []*record.Page) {
	r.removeBundle(id)
	r.bundles[id] = &bundle{parts: parts}
	for _, part := range parts {
		if err := id.table.Replace(nil, part); err != nil {
			r.unusable = max(r.unusable, id.page.Range().To)
			r.census.cache.Log.Warn("unusable", err)
		}
	}
}
