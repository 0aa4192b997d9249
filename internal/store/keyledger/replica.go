package keyledger

import (
	"context"
	"fmt"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

// A live writer may replace a page after its head was read. Both are then read again.
const (
	maxTries   = 4
	retryAfter = 25 * time.Millisecond
)

// replica is what has been fetched of one writer's history.
type replica struct {
	// pages are those of the last head that have arrived.
	pages map[record.PageRef]*record.Page
	// history is the last version that could be used, if any.
	history History
	totals  *RunningTotals
}

func (r *replica) usable() bool { return r.history.Snapshot != nil }

// update brings the history up to a head. It leaves it as it is unless the head's
// ledger can be had and is wanted.
func (r *replica) update(
	ctx context.Context, cache *fleetcache.Cache, head *record.Head, now time.Time, wants func(History) bool,
) {
	if r.usable() && head.Version <= r.history.Head.Version {
		return
	}
	for try := 1; ; try++ {
		lastTry := try == maxTries || !fleetcache.Alive(head, now) || ctx.Err() != nil
		settled := r.tryUpdate(ctx, cache, head, wants, lastTry)
		if settled || lastTry {
			return
		}
		time.Sleep(retryAfter)
		next := cache.Head(ctx, head.Writer)
		if next.Version > head.Version {
			head = next
		}
	}
}

// tryUpdate reports false if another try might find pages that this one did not.
// The last try makes do without some counts, and notes their seconds as lost.
func (r *replica) tryUpdate(
	ctx context.Context, cache *fleetcache.Cache, head *record.Head, wants func(History) bool, lastTry bool,
) (settled bool) {
	notes, lacking := r.fetch(ctx, cache, head, record.Notes)
	if len(notes) == 0 || len(lacking) > 0 {
		return false
	}
	ledger, err := unpack(notes)
	if err != nil {
		cache.Rejected.Add(1)
		cache.Log.Warn("ledger", fmt.Errorf("skipping the keys' history of host %s: %w", head.Host, err))
		return true
	}
	if !wants(History{Snapshot: &history.Snapshot{Head: *head}, Ledger: ledger}) {
		return true
	}
	counts, lacking := r.fetch(ctx, cache, head, record.Counts)
	if len(lacking) > 0 && !lastTry {
		return false
	}
	for _, page := range lacking {
		for _, entry := range ledger.Entries {
			entry.AddLost(page.Range().From, min(page.Range().To, head.Through+1))
		}
	}
	r.history = History{Snapshot: history.NewSnapshot(*head, counts), Ledger: ledger}
	return true
}

// fetch returns a head's pages of one kind, and asks the cache only for those that it does not hold.
func (r *replica) fetch(
	ctx context.Context, cache *fleetcache.Cache, head *record.Head, kind record.Kind,
) (pages []*record.Page, lacking []record.PageID) {
	held := make(map[record.PageRef]*record.Page, len(head.Pages))
	changed := *head
	changed.Pages = nil
	for _, ref := range head.Pages {
		if page := r.pages[ref]; page != nil {
			held[ref] = page
		} else if ref.ID.Kind == kind {
			changed.Pages = append(changed.Pages, ref)
		}
	}
	r.pages = held
	if len(changed.Pages) > 0 {
		got, _ := cache.Pages(ctx, &changed, func(record.Kind) bool { return true })
		for _, page := range got.Pages {
			held[record.PageRef{ID: page.ID, Version: page.Version}] = page
		}
	}
	// A page of another version than the head's is lacking too: it does not go with the rest.
	for _, ref := range head.Pages {
		switch {
		case ref.ID.Kind != kind:
		case held[ref] == nil:
			lacking = append(lacking, ref.ID)
		default:
			pages = append(pages, held[ref])
		}
	}
	return pages, lacking
}
