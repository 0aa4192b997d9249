package fleetcache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/process/beat"
)

// batchPages is the most pages that one call fetches.
const batchPages = 500

// pageRequest is a page that a head lists, and what has come for it.
type pageRequest struct {
	head *record.Head
	ref  record.PageRef
	// server is the one to ask first.
	server int
	// had is the version that the asker has already, or 0. Only a better one is of use.
	had  int64
	page *record.Page
}

// suffices reports whether a version of a page will do for the one that a head lists. A newer
// one does, whose writer is a step ahead of us, unless an earlier process wrote it and never committed it.
func suffices(version int64, h *record.Head, ref record.PageRef) bool {
	isNewer := version > ref.Version && version >= h.StartedNano
	return version == ref.Version || isNewer
}

// met reports whether the page that has come will do.
func (r *pageRequest) met() bool { return r.page != nil && suffices(r.page.Version, r.head, r.ref) }

// offer takes a page that will do. Failing that, it takes one that is nearer to the listed version than what we had.
func (r *pageRequest) offer(page *record.Page) {
	isNearer := page.Version > r.had && page.Version < r.ref.Version
	if page.Version != r.had && (isNearer || suffices(page.Version, r.head, r.ref)) {
		r.page = page
	}
}

// fetchBatch asks one server for some pages, in one call. All pages are fetched through it.
func (c *Cache) fetchBatch(ctx context.Context, server Server, batch []*pageRequest) error {
	names := make([]string, len(batch))
	for i, r := range batch {
		names[i] = record.PageName(r.head.Writer, r.ref.ID)
	}
	items, err := server.GetMulti(ctx, names)
	for i, r := range batch {
		item, found := items[names[i]]
		if !found {
			continue
		}
		if page := c.page(server, item.Value, r.head.Writer, r.ref.ID); page != nil {
			r.offer(page)
		}
	}
	return err
}

// fetcher asks for each page where its head came from, and then of the other servers in turn.
// It is safe for concurrent use.
type fetcher struct {
	cache *Cache
	// answering is by server. One that has failed is not waited for again until the roster is next read.
	answering []atomic.Bool
	// timeout limits each call, unless it is 0.
	timeout time.Duration
}

func newFetcher(c *Cache) *fetcher {
	return &fetcher{cache: c, answering: make([]atomic.Bool, len(c.Servers))}
}

// fetch leaves alone the requests that are met.
func (f *fetcher) fetch(ctx context.Context, requests []*pageRequest) {
	servers := len(f.cache.Servers)
	for turn := range servers {
		byServer := make([][]*pageRequest, servers)
		for _, r := range requests {
			if !r.met() {
				server := (r.server + turn) % servers
				byServer[server] = append(byServer[server], r)
			}
		}
		beat.Each(servers, func(server int) { f.fetchFrom(ctx, server, byServer[server]) })
	}
}

func (f *fetcher) fetchFrom(ctx context.Context, server int, requests []*pageRequest) {
	if len(requests) == 0 || !f.answering[server].Load() {
		return
	}
	callCtx := ctx
	if f.timeout > 0 {
		var cancel context.CancelFunc
		callCtx, cancel = context.WithTimeout(ctx, f.timeout)
		defer cancel()
	}
	batches := slices.Collect(slices.Chunk(requests, batchPages))
	beat.Each(len(batches), func(i int) {
		err := f.cache.fetchBatch(callCtx, f.cache.Servers[server], batches[i])
		// A server that we cut short is asked again.
		if err != nil && !expired(ctx) {
			f.answering[server].Store(false)
			f.cache.Log.Warn(f.cache.Servers[server].Addr(), err)
		}
	})
}

// fetchExact returns the listed version of each of some pages, or nil for it. It asks all
// servers at once, for a caller that does not know which of them answer.
func (c *Cache) fetchExact(ctx context.Context, h *record.Head, refs []record.PageRef) []*record.Page {
	byServer := make([][]*pageRequest, len(c.Servers))
	beat.Each(len(c.Servers), func(server int) {
		for _, ref := range refs {
			byServer[server] = append(byServer[server], &pageRequest{head: h, ref: ref})
		}
		err := c.fetchBatch(ctx, c.Servers[server], byServer[server])
		if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
			c.Log.Warn(c.Servers[server].Addr(), err)
		}
	})
	pages := make([]*record.Page, len(refs))
	for _, requests := range byServer {
		for i, r := range requests {
			if r.page != nil && r.page.Version == r.ref.Version {
				pages[i] = r.page
			}
		}
	}
	return pages
}

// rejectPage counts and reports a page whose contents are unusable.
func (c *Cache) rejectPage(host string, err error) {
	c.Rejected.Add(1)
	c.Log.Warn("unusable", fmt.Errorf("skipping pages of host %s: %w", host, err))
}
