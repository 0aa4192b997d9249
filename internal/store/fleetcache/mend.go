package fleetcache

import (
	"context"
	"strconv"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/mempool"
)

const (
	// maxMended limits the writers that one Refresh helps.
	maxMended = 50
	// nudgeSeconds is time enough for a writer to read back all of its pages.
	nudgeSeconds = 20
)

// mend tells live writers of pages that are gone. For silent ones it puts back the
// head and the roster's entry, so that they stay named, and can be retired. It all
// is only a help, and a failure is left to the next Refresh.
func (r *Reader) mend(ctx context.Context) {
	now := r.now.Unix()
	var nudged, silent []*writer
	for _, w := range r.writers {
		switch alive := recent(w.beat, now); {
		case w.Head.Version == 0:
		case alive && len(w.Lacking) > 0 && now-w.nudged >= nudgeSeconds && len(nudged) < maxMended:
			nudged, w.nudged = append(nudged, w), now
		case !alive && w.Head.Origin != record.None && w.member.Seen > 0 && len(silent) < maxMended && r.forgotten(w):
			silent = append(silent, w)
		}
	}
	beat.Each(len(r.cache.Servers), func(i int) {
		server := r.cache.Servers[i]
		if !r.answered[i] {
			return
		}
		for _, w := range nudged {
			_ = server.Set(ctx, record.NudgeName(w.Head.Writer), strconv.AppendInt(nil, now, 10), nudgeSeconds*time.Second)
		}
		for _, w := range silent {
			if w.headed&(1<<i) == 0 {
				_ = server.CompareAndSwap(ctx, w.headName, mempool.Item{Value: w.Head.Encode()}, listedFor)
			}
			if w.listed&(1<<i) == 0 {
				_, _ = r.cache.amend(ctx, server, w.Head.Writer.Shard(), func(members []record.Member) []record.Member {
					return including(members, []record.Member{w.member})
				})
			}
		}
	})
}

// forgotten reports whether a server that answered lacks a writer's head or entry.
func (r *Reader) forgotten(w *writer) bool {
	for i, answered := range r.answered {
		if answered && w.listed&w.headed&(1<<i) == 0 {
			return !departed(w.member, r.now.Unix())
		}
	}
	return false
}
