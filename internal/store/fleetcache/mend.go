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
	// maxMended limits the writers that one Refresh helps, in each of the two ways.
	maxMended = 50
	// nudgeSeconds is time enough for a writer to read back all of its pages.
	nudgeSeconds = 20
)

// mend tells live writers of pages that are gone. For silent ones it puts back the
// head and the roster's entry, so that they stay named, and can be retired. It all
// is only a help, so a failure is left to the next Refresh.
func (r *Reader) mend(ctx context.Context) {
	c := r.census
	nudged := r.dueForNudge()
	forgotten := c.forgottenWriters()
	nudge := strconv.AppendInt(nil, c.now.Unix(), 10)
	beat.Each(len(c.cache.Servers), func(server int) {
		if !c.fetcher.answering[server].Load() {
			return
		}
		for _, id := range nudged {
			_ = c.cache.Servers[server].Set(ctx, record.NudgeName(id), nudge, nudgeSeconds*time.Second)
		}
		for _, w := range forgotten {
			c.putBack(ctx, server, w)
		}
	})
}

// dueForNudge returns live writers that lack a page and have not been told lately, and takes them for told.
func (r *Reader) dueForNudge() []record.WriterID {
	now := r.census.now.Unix()
	var due []record.WriterID
	for id, w := range r.followed {
		canHelp := len(w.Lacking) > 0 && r.census.isAlive(w.knownWriter)
		if canHelp && now-w.nudged >= nudgeSeconds && len(due) < maxMended {
			due = append(due, id)
			w.nudged = now
		}
	}
	return due
}

// forgottenWriters returns silent ones that have counted, and whose head or entry some server lacks.
func (c *census) forgottenWriters() []*knownWriter {
	var answering serverSet
	for server := range c.cache.Servers {
		if c.fetcher.answering[server].Load() {
			answering.add(server)
		}
	}
	var forgotten []*knownWriter
	for _, w := range c.writers {
		hasCounted := w.Head.Version > 0 && w.Head.Origin != record.None
		shouldBeListed := w.member.Seen > 0 && !departed(w.member, c.now.Unix())
		lackedBy := answering &^ (w.listedOn & w.headOn)
		if hasCounted && shouldBeListed && lackedBy != 0 && !c.isAlive(w) && len(forgotten) < maxMended {
			forgotten = append(forgotten, w)
		}
	}
	return forgotten
}

func (c *census) putBack(ctx context.Context, server int, w *knownWriter) {
	to := c.cache.Servers[server]
	if !w.headOn.has(server) {
		_ = to.CompareAndSwap(ctx, w.headName, mempool.Item{Value: w.Head.Encode()}, listedFor)
	}
	if !w.listedOn.has(server) {
		_, _ = c.cache.amend(ctx, to, w.Head.Writer.Shard(), func(members []record.Member) []record.Member {
			return including(members, []record.Member{w.member})
		})
	}
}
