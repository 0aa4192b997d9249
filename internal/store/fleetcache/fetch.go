package fleetcache

import (
	"cmp"
	"context"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/beat"
)

// want is a page to fetch, as an index into its writer's refs.
type want struct {
	writer *writer
	index  int
}

func (x want) ref() record.PageRef { return x.writer.refs[x.index] }

// met is also true of a page that is newer than the head, whose writer is a
// step ahead of us.
func (x want) met() bool { return x.writer.versions[x.index] >= x.ref().Version }

func (x want) fill(page *record.Page) {
	x.writer.put(x.index, page)
	x.writer.versions[x.index] = page.Version
}

// put replaces our copy of a page, in the table too.
func (w *writer) put(i int, page *record.Page) {
	if err := w.table.Replace(w.pages[i], page); err != nil {
		w.unusable = err
	}
	w.pages[i] = page
}

// plan lines our copies up with the pages that the head lists and the windows
// need, and appends a want for each that differs.
func (w *writer) plan(needed [len(window.Widths)]window.Range, wanted []want) []want {
	i := 0
	drop := func(n int) {
		for j := range n {
			w.put(i+j, nil)
		}
		w.refs, w.pages, w.versions = slices.Delete(w.refs, i, i+n), slices.Delete(w.pages, i, i+n), slices.Delete(w.versions, i, i+n)
	}
	for _, ref := range w.head.Pages {
		if !ref.ID.Range().Overlaps(needed[window.Index(ref.ID.Width)]) {
			continue
		}
		if i == len(w.refs) || w.refs[i].ID != ref.ID {
			for i < len(w.refs) && w.refs[i].ID.Compare(ref.ID) < 0 {
				drop(1)
			}
			if i == len(w.refs) || w.refs[i].ID != ref.ID {
				w.refs, w.pages, w.versions = slices.Insert(w.refs, i, ref), slices.Insert(w.pages, i, nil), slices.Insert(w.versions, i, 0)
			}
		}
		if w.refs[i] = ref; w.versions[i] != ref.Version {
			wanted = append(wanted, want{w, i})
		}
		i++
	}
	drop(len(w.refs) - i)
	return wanted
}

// fetch asks for each page where its head came from, and then of the other
// servers in turn. It returns the wants that are not met.
func (r *Reader) fetch(ctx context.Context, wanted []want) []want {
	if len(wanted) > 4*len(r.writers) { // a cold start: make the short windows whole first
		slices.SortFunc(wanted, func(a, b want) int { return cmp.Compare(b.ref().ID.Range().To, a.ref().ID.Range().To) })
	}
	servers := len(r.cache.Servers)
	for turn := 0; turn < servers && len(wanted) > 0; turn++ {
		asked := make([][]want, servers)
		for _, x := range wanted {
			i := (x.writer.server + turn) % servers
			asked[i] = append(asked[i], x)
		}
		beat.Each(servers, func(i int) {
			for batch := range slices.Chunk(asked[i], batchPages) {
				r.answered[i] = r.answered[i] && ctx.Err() == nil && r.fetchBatch(ctx, r.cache.Servers[i], batch)
			}
		})
		wanted = slices.DeleteFunc(wanted, want.met)
	}
	return wanted
}

func (r *Reader) fetchBatch(ctx context.Context, server Server, batch []want) (answered bool) {
	keys := make([]string, len(batch))
	for i, x := range batch {
		keys[i] = record.PageName(x.writer.member.Writer, x.ref().ID)
	}
	items, err := server.GetMulti(ctx, keys)
	if err != nil && !expired(ctx) {
		r.cache.Log.Warn(server.Addr(), err)
	}
	for i, x := range batch {
		item, ok := items[keys[i]]
		if !ok {
			continue
		}
		page, err := record.DecodePage(item.Value)
		if err == nil && (page.Writer != x.writer.member.Writer || page.ID != x.ref().ID) {
			err = record.ErrDamaged
		}
		if err != nil {
			r.cache.reject(server, keys[i], err)
		} else if page.Version >= min(x.ref().Version, x.writer.versions[x.index]+1) {
			r.mu.Lock()
			x.fill(page)
			r.mu.Unlock()
		}
	}
	return err == nil
}
