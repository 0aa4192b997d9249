package fleetcache

import (
	"maps"
	"slices"
	"sync"

	"github.com/trailcount/trailcount/internal/buckets/record"
)

// keepUnusedSeconds is how long an answerer holds a page that no query has needed.
const keepUnusedSeconds = 120

// pageOfWriter names a page in the fleet.
type pageOfWriter struct {
	writer record.WriterID
	id     record.PageID
}

func (r *pageRequest) name() pageOfWriter { return pageOfWriter{writer: r.head.Writer, id: r.ref.ID} }

// keptPages are the pages that recent queries needed. It is safe for concurrent use.
type keptPages struct {
	mu    sync.Mutex
	pages map[pageOfWriter]keptPage
	// now is the second of the last refresh, and refreshes counts them.
	now       int64
	refreshes int
}

type keptPage struct {
	page *record.Page // nil if no server had it
	// askedAt is the number of the refresh after which it was last asked of the servers, and usedAt a second.
	askedAt int
	usedAt  int64
}

// fill gives requests the pages that are kept, and returns those that the servers should be asked for.
func (k *keptPages) fill(requests []*pageRequest) []*pageRequest {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.DeleteFunc(requests, func(r *pageRequest) bool {
		kept, found := k.pages[r.name()]
		if !found {
			return false
		}
		if kept.usedAt != k.now {
			kept.usedAt = k.now
			k.pages[r.name()] = kept
		}
		if kept.page != nil {
			r.offer(kept.page)
		}
		return r.met() || kept.askedAt == k.refreshes
	})
}

// store keeps the pages that are wanted. If the servers had their time, it also remembers
// which requests they did not meet.
func (k *keptPages) store(requests []*pageRequest, wanted func(record.PageID) bool, serversHadTime bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, r := range requests {
		isWorthKeeping := serversHadTime
		if r.met() {
			isWorthKeeping = wanted(r.ref.ID)
		}
		if isWorthKeeping {
			k.pages[r.name()] = keptPage{page: r.page, askedAt: k.refreshes, usedAt: k.now}
		}
	}
}

// expire begins a refresh. It drops the pages that have gone unused, and those that their writers have dropped.
func (k *keptPages) expire(c *census) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.now = c.now.Unix()
	k.refreshes++
	maps.DeleteFunc(k.pages, func(name pageOfWriter, kept keptPage) bool {
		w := c.writers[name.writer]
		isDropped := w == nil || name.id.Range().To <= w.Head.Kept(name.id.Kind, name.id.Width)
		return isDropped || k.now-kept.usedAt > keepUnusedSeconds
	})
}
