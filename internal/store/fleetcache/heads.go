package fleetcache

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/process/beat"
)

// readHeads takes each writer's newest head from the servers that skip does not mark. Those that
// were seen longest ago come first, in case time runs out. It returns the servers that some
// writer has lately found empty, which others may not yet have refilled.
func (c *census) readHeads(ctx context.Context, skip []bool) (refilling serverSet) {
	writers := slices.SortedFunc(maps.Values(c.writers), func(a, b *knownWriter) int {
		return cmp.Compare(a.checked, b.checked)
	})
	names := make([]string, len(writers))
	for i, w := range writers {
		names[i] = w.headName
	}
	ctx, cancel := beat.Half(ctx)
	defer cancel()
	replies := c.cache.ask(ctx, names, skip...)
	for _, w := range writers {
		refilling |= c.takeHead(w, replies)
		w.Heard = w.lastHeard(c.now.Unix())
	}
	return refilling
}

// takeHead keeps a writer's newest head, and returns the servers that it has lately found empty.
func (c *census) takeHead(w *knownWriter, replies []reply) (refilling serverSet) {
	now := c.now.Unix()
	// The servers mostly have the same head, which is then decoded once.
	var decoded []byte
	var saysRefilled bool
	w.headOn = 0
	for server, r := range replies {
		raw, found := valueIn(r, w.headName)
		isUnanswered := r.items == nil // so nothing says that the head is gone from this server
		if found || isUnanswered {
			w.headOn.add(server)
		}
		if !found {
			continue
		}
		if decoded == nil || !bytes.Equal(raw, decoded) {
			if !c.cache.head(r.server, raw, w.Head.Writer, &c.spare) {
				continue
			}
			decoded = raw
			saysRefilled = recent(c.spare.RefilledAt, now)
			if c.spare.Version > w.Head.Version {
				c.adoptSpare(w, server)
			}
		}
		if saysRefilled {
			refilling.add(server)
		}
	}
	if decoded != nil {
		w.checked = now
	}
	return refilling
}

// valueIn also looks at what came of a reply that was cut short.
func valueIn(r reply, name string) (value []byte, found bool) {
	item, found := r.items[name]
	if !found {
		item, found = r.some[name]
	}
	return item.Value, found
}

// adoptSpare makes the head that was just decoded the writer's.
func (c *census) adoptSpare(w *knownWriter, server int) {
	wroteAgain := c.spare.BeatMilli != w.Head.BeatMilli // and was not merely retired by someone else
	w.Head, c.spare = c.spare, w.Head
	w.server = server
	if wroteAgain {
		c.checkClock(w)
	}
}

// checkClock works out when a writer wrote its new head by our clock, and whether its own is wrong.
func (c *census) checkClock(w *knownWriter) {
	now := c.now.Unix()
	ownBeat := w.Head.Beat()
	// Versions never fall, so one that is well ahead of the beat shows a clock that was set back.
	wasSetBack := !w.Head.Retired && w.Head.Version/int64(time.Second) > ownBeat+settleSeconds
	if w.checked == 0 && wasSetBack {
		w.checked = now
	}
	// Whatever its clock says, it wrote between our last look and this one.
	w.beat = min(max(ownBeat, w.checked), now)
	latestPossible := c.now.Add(time.Since(c.started) + c.windows.Delay)
	isAhead := w.Head.BeatMilli > latestPossible.UnixMilli()
	isBehind := w.checked-ownBeat > int64(c.windows.Delay/time.Second)
	w.BadClock = isAhead || isBehind
}

// lastHeard returns the latest second at which any of its head, the roster and the election shows it alive.
func (w *knownWriter) lastHeard(now int64) int64 {
	heard := max(w.beat, min(w.vouched, now))
	rosterIsAhead := w.member.Seen > w.Head.Beat()
	if rosterIsAhead {
		heard = max(heard, min(lastAlive(w.member), now))
	}
	return heard
}

// takeOwnHeads takes those of the agent's writers from memory.
func (c *census) takeOwnHeads() {
	for s := range c.ownSnapshots {
		c.takeOwnHead(s.Head)
	}
}

func (c *census) takeOwnHead(head record.Head) {
	// Decoding reuses these slices, so the snapshot must not share them.
	head.Counters = slices.Clone(head.Counters)
	head.Pages = slices.Clone(head.Pages)
	head.Abilities = slices.Clone(head.Abilities)
	head.Windows = nil

	w := c.enter(record.Member{Writer: head.Writer})
	w.Head = head
	w.beat = c.now.Unix()
	w.Heard = c.now.Unix()
	w.BadClock = false
}
