package fleetcache

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/process/beat"
)

const (
	// batchPages is how many pages one call fetches, and callsAtOnce how many
	// calls each server has before what they fetched is taken in.
	batchPages, callsAtOnce = 500, 4
	// heavySummaries is the pages of about 200 hosts with both kinds.
	heavySummaries = 40_000
)

// slot is a page that a head lists and the windows need.
type slot struct {
	ref record.PageRef
	// version is that of our copy, which is in page, or in a bundle, or unusable.
	version           int64
	page              *record.Page
	bundled, unusable bool
}

// want is a slot to fetch, and what has come for it.
type want struct {
	writer *writer
	*slot
	fetched *record.Page
}

// suffices is also true of a version that is newer than the head, whose writer is
// a step ahead of us, unless an earlier process wrote it and never committed it.
func (x *want) suffices(version int64) bool {
	return version == x.ref.Version || version > x.ref.Version && version >= x.writer.Head.StartedNano
}

// readPages reports whether time ran out with pages left to fetch.
func (r *Reader) readPages(ctx context.Context, needs func(record.PageID) bool) (more bool) {
	for id, w := range r.writers {
		if r.gone(w) {
			w.Head.Pages, r.dismissed[id] = nil, w.member.Seen
			delete(r.writers, id)
		}
		if w.table = cmp.Or(w.table, r.tables[w.Head.Origin]); w.table != nil {
			r.plan(w, needs)
		}
	}
	r.dropBundles(needs)

	return r.CatchUp(ctx)
}

// CatchUp goes on with the pages that the last Refresh had no time for, and
// reports whether time ran out again.
func (r *Reader) CatchUp(ctx context.Context) (more bool) {
	own, others := r.wanted()
	r.fillOwn(own)
	r.takeIn(own)
	// Each chunk is taken in while the next is fetched.
	var fetched []want
	for chunk := range slices.Chunk(others, batchPages*callsAtOnce) {
		if expired(ctx) {
			break
		}
		var fetching sync.WaitGroup
		fetching.Go(func() { r.fetch(ctx, chunk) })
		r.takeIn(fetched)
		fetching.Wait()
		fetched = chunk
	}
	r.takeIn(fetched)
	r.summaries = 0
	for _, w := range r.writers {
		w.Lacking = nil
		for i := range w.slots {
			if w.slots[i].ref.ID.Kind.Summarized() {
				r.summaries++
			}
			if x := (want{writer: w, slot: &w.slots[i]}); !x.suffices(x.version) || x.unusable {
				w.Lacking, more = append(w.Lacking, x.ref.ID), more || !x.unusable
			}
		}
	}
	return more && expired(ctx)
}

// Heavy reports whether the fleet has so much latency and so many top items that
// they should be read between gathers too, which keeps each gather short.
func (r *Reader) Heavy() bool { return r.summaries >= heavySummaries }

// wanted returns the slots to fill or to bundle. The short windows come first, so
// that they are whole soonest, and the pages of a bundle come together.
func (r *Reader) wanted() (own, others []want) {
	var byGroup [groups][]*writer
	for _, w := range r.writers {
		byGroup[w.group()] = append(byGroup[w.group()], w)
	}
	byPage, total := map[record.PageID][]want{}, 0
	for _, w := range slices.Concat(byGroup[:]...) {
		ours := r.own != nil && w.Head.Writer == r.own.Latest().Head.Writer
		for i := range w.slots {
			switch s := &w.slots[i]; {
			case s.version == s.ref.Version && !r.ripe(w, s):
			case ours:
				own = append(own, want{writer: w, slot: s})
			default:
				byPage[s.ref.ID.First()], total = append(byPage[s.ref.ID.First()], want{writer: w, slot: s}), total+1
			}
		}
	}
	others = make([]want, 0, total)
	for _, id := range slices.SortedFunc(maps.Keys(byPage), func(a, b record.PageID) int { return cmp.Or(cmp.Compare(b.Range().To, a.Range().To), a.Compare(b)) }) {
		others = append(others, byPage[id]...)
	}
	return own, others
}

// plan lines the slots up with the pages that the head lists and the windows need.
func (r *Reader) plan(w *writer, needs func(record.PageID) bool) {
	i := 0
	drop := func(before func(record.PageID) bool) {
		end := i
		for ; end < len(w.slots) && before(w.slots[end].ref.ID); end++ {
			_ = w.table.Replace(w.slots[end].page, nil) // taking out cannot fail
			r.unbundle(w, &w.slots[end])
		}
		w.slots = slices.Delete(w.slots, i, end)
	}
	if w.slots == nil {
		w.slots = make([]slot, 0, len(w.Head.Pages))
	}
	for _, ref := range w.Head.Pages {
		if !needs(ref.ID) {
			continue
		}
		if i == len(w.slots) || w.slots[i].ref.ID != ref.ID {
			drop(func(id record.PageID) bool { return id.Compare(ref.ID) < 0 })
			if i == len(w.slots) || w.slots[i].ref.ID != ref.ID {
				w.slots = slices.Insert(w.slots, i, slot{})
			}
		}
		if w.slots[i].ref = ref; w.slots[i].version != ref.Version {
			r.unbundle(w, &w.slots[i])
		}
		i++
	}
	drop(func(record.PageID) bool { return true })
}

// fillOwn takes the agent's own pages from memory.
func (r *Reader) fillOwn(wanted []want) {
	for i := range wanted {
		if x, s := &wanted[i], r.own.Latest(); x.version != x.ref.Version {
			if at, found := slices.BinarySearchFunc(s.Pages, x.ref.ID, func(p *record.Page, id record.PageID) int { return p.ID.Compare(id) }); found {
				x.fetched = s.Pages[at]
			}
		}
	}
}

// fetch asks for each page where its head came from, and then of the other servers in turn.
func (r *Reader) fetch(ctx context.Context, wanted []want) {
	servers := len(r.cache.Servers)
	for turn := range servers {
		asked := make([][]*want, servers)
		for i := range wanted {
			if x := &wanted[i]; x.version != x.ref.Version && (x.fetched == nil || !x.suffices(x.fetched.Version)) {
				server := (x.writer.server + turn) % servers
				asked[server] = append(asked[server], x)
			}
		}
		beat.Each(servers, func(i int) {
			if batches := slices.Collect(slices.Chunk(asked[i], batchPages)); r.answered[i] {
				answered := make([]bool, len(batches))
				beat.Each(len(batches), func(b int) { answered[b] = r.fetchBatch(ctx, r.cache.Servers[i], batches[b]) })
				r.answered[i] = !slices.Contains(answered, false) || expired(ctx) // a server that we cut short is asked again
			}
		})
	}
}

func (r *Reader) fetchBatch(ctx context.Context, server Server, batch []*want) (answered bool) {
	names := make([]string, len(batch))
	for i, x := range batch {
		names[i] = record.PageName(x.writer.Head.Writer, x.ref.ID)
	}
	items, err := server.GetMulti(ctx, names)
	if err != nil && !expired(ctx) {
		r.cache.Log.Warn(server.Addr(), err)
	}
	for i, x := range batch {
		item, ok := items[names[i]]
		if !ok {
			continue
		}
		// An older version than the listed one is better than an older one still.
		page := r.cache.page(server, item.Value, x.writer.Head.Writer, x.ref.ID)
		if page != nil && page.Version != x.version && (x.suffices(page.Version) || page.Version > x.version && page.Version < x.ref.Version) {
			x.fetched = page
		}
	}
	return err == nil
}

// takeIn puts what was fetched in the tables, by itself or in bundles.
func (r *Reader) takeIn(wanted []want) {
	ripe := map[bundleID][]*want{}
	for i := range wanted {
		x := &wanted[i]
		old := x.page
		if x.fetched != nil {
			x.page, x.version, x.unusable, x.fetched = x.fetched, x.fetched.Version, false, nil
		}
		if r.ripe(x.writer, x.slot) {
			_ = x.writer.table.Replace(old, nil) // taking out cannot fail
			id := x.writer.bundleID(x.ref.ID)
			ripe[id] = append(ripe[id], x)
		} else if x.page != old {
			r.vet(x, x.writer.table.Replace(old, x.page))
		}
	}
	r.bundle(ripe)
}

// vet notes what is wrong with a page that has been taken in.
func (r *Reader) vet(x *want, err error) {
	if err != nil {
		x.page, x.unusable, x.bundled = nil, true, false
		r.cache.Rejected.Add(1)
		r.cache.Log.Warn("unusable", fmt.Errorf("skipping pages of host %s: %w", x.writer.Head.Host, err))
	}
	// The first release does not say which series it has folded.
	if x.page != nil && !x.writer.Head.Annexed && history.Blurs(x.page) {
		x.writer.FoldedBefore = max(x.writer.FoldedBefore, x.page.ID.Range().To)
	}
}
