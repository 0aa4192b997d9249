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
const bundleFromWriters, groups = 64, 8

type bundleID struct {
	page  record.PageID
	table *sums.Table
	group int
}

type bundle struct {
	parts []*record.Page
	stale bool
}

func (w *writer) group() int { return int(w.Head.Writer % groups) }

func (w *writer) bundleID(id record.PageID) bundleID { return bundleID{id.First(), w.table, w.group()} }

// ripe reports whether a slot's page can go into a bundle.
func (r *Reader) ripe(w *writer, s *slot) bool {
	return s.page != nil && r.Focus == 0 && len(r.writers) >= r.bundleFrom && s.version == s.ref.Version &&
		(w.Head.Finished() || s.ref.ID.Range().To <= w.Head.Through) && s.ref.ID.Range().To <= r.windows.End(r.now)
}

// unbundle marks the bundle, if any, that has a slot's page.
func (r *Reader) unbundle(w *writer, s *slot) {
	if s.bundled {
		r.bundles[w.bundleID(s.ref.ID)].stale = true
	}
}

// dropBundles drops those that are stale or that no window needs.
func (r *Reader) dropBundles(needs func(record.PageID) bool) {
	again := false
	for id, b := range r.bundles {
		if b.stale || !needs(id.page) {
			for _, part := range b.parts {
				_ = id.table.Replace(part, nil) // taking out cannot fail
			}
			delete(r.bundles, id)
			again = again || needs(id.page)
		}
	}
	if !again {
		return
	}
	for _, w := range r.writers {
		for i := range w.slots {
			if s := &w.slots[i]; s.bundled && r.bundles[w.bundleID(s.ref.ID)] == nil {
				s.bundled, s.version = false, 0
			}
		}
	}
}

// bundle moves pages from their slots into bundles.
func (r *Reader) bundle(ripe map[bundleID][]*want) {
	ids := slices.Collect(maps.Keys(ripe))
	merged, unusable := make([][]*record.Page, len(ids)), make([][]*record.Page, len(ids))
	workers := min(len(ids), runtime.GOMAXPROCS(0))
	beat.Each(workers, func(worker int) {
		for i := worker; i < len(ids); i += workers {
			var pages []*record.Page
			if b := r.bundles[ids[i]]; b != nil {
				pages = slices.Clone(b.parts)
			}
			for _, x := range ripe[ids[i]] {
				pages = append(pages, x.page)
			}
			merged[i], unusable[i] = history.Merge(pages)
		}
	})
	for i, id := range ids {
		if b := r.bundles[id]; b != nil {
			for _, part := range b.parts {
				_ = id.table.Replace(part, nil) // taking out cannot fail
			}
		}
		r.bundles[id] = &bundle{parts: merged[i]}
		for _, part := range merged[i] {
			if err := id.table.Replace(nil, part); err != nil {
				r.unusable = max(r.unusable, id.page.Range().To)
				r.cache.Log.Warn("unusable", err)
			}
		}
		for _, x := range ripe[id] {
			var err error
			if x.bundled = true; slices.Contains(unusable[i], x.page) {
				err = record.ErrDamaged
			}
			r.vet(x, err)
			x.page = nil
		}
	}
}
