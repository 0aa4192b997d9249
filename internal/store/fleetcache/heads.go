package fleetcache

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/beat"
)

// noticeSeconds is how long a live writer takes to find that a server is empty, and to say so.
const noticeSeconds = 2

// readHeads reads the roster, and then as many heads as half of the time allows.
// Those that were looked at longest ago come first.
func (r *Reader) readHeads(ctx context.Context) error {
	now, names := r.now.Unix(), rosterNames
	if r.own != nil {
		names = append(slices.Clip(names), r.writer(record.Member{Writer: r.own.Latest().Head.Writer}).headName)
	}
	first, cancel := beat.Half(ctx)
	defer cancel()
	replies := r.cache.ask(first, names)
	settled := make([]bool, len(replies))
	for i, reply := range replies {
		r.answered[i] = reply.items != nil
		settled[i] = r.answered[i] && (r.own == nil || r.own.mirrors[i].settled(reply, &r.own.Latest().Head, now))
	}
	if len(replies) > 0 && !slices.Contains(r.answered, true) {
		return ErrNoAnswer
	}
	r.takeRoster(replies)

	writers := slices.SortedFunc(maps.Values(r.writers), func(a, b *writer) int { return cmp.Compare(a.checked, b.checked) })
	names = make([]string, len(writers))
	for i, w := range writers {
		names[i] = w.headName
	}
	second, cancel := beat.Half(ctx)
	defer cancel()
	replies = r.cache.ask(second, names, silent(replies)...)
	// A fleet that seems to have just begun may be a newcomer in a cache that was just emptied.
	established := false
	// Just after an outage, a writer's silence may be the servers' own.
	outage := r.own != nil && !slices.ContainsFunc(r.own.mirrors, func(m *mirror) bool { return !recent(m.failedAt.Load(), now) })
	for _, w := range writers {
		if r.takeHead(w, replies, settled); outage && w.Awaited() {
			w.Heard = max(w.Heard, now-noticeSeconds)
		}
		established = established || w.Head.Joined < now-noticeSeconds+1
	}
	// An agent that has just started and finds itself alone may only have come before the others renew an evicted roster.
	if r.own != nil && r.own.Latest().Head.StartedNano/1e9 > now-noticeSeconds {
		established = established && slices.ContainsFunc(writers, func(w *writer) bool {
			return w.Head.Writer != r.own.Latest().Head.Writer && Alive(&w.Head, r.now)
		})
	}
	r.settled = len(replies) == 0 || established && slices.Contains(settled, true)
	r.takeOwn()
	return nil
}

func (r *Reader) writer(m record.Member) *writer {
	if r.writers[m.Writer] == nil {
		w := &writer{member: m, headName: record.HeadName(m.Writer)}
		w.Head.Writer, w.Head.Origin = m.Writer, m.Origin
		r.writers[m.Writer] = w
	}
	return r.writers[m.Writer]
}

func (r *Reader) takeRoster(replies []reply) {
	var read, damaged uint64
	now, start := r.now.Unix(), window.Floor(r.windows.Start(r.now), window.Coarse)
	for _, w := range r.writers {
		w.listed = 0
	}
	for i, reply := range replies {
		good, bad := r.cache.members(reply, func(m record.Member) {
			w := r.writers[m.Writer]
			if w == nil && m.Seen > r.dismissed[m.Writer] && (lastAlive(m) >= start || m.Origin == record.Log && !departed(m, now)) {
				w = r.writer(m)
			}
			if w != nil {
				if w.listed |= 1 << i; m.Seen >= w.member.Seen {
					w.member = m
				}
			}
		})
		read, damaged = read|good, damaged|bad
	}
	for shard, since := range r.damagedAt {
		if r.damagedAt[shard] = 0; damaged&^read&(1<<shard) != 0 {
			r.damagedAt[shard] = cmp.Or(since, now)
		}
	}
	maps.DeleteFunc(r.dismissed, func(_ record.WriterID, seen int64) bool { return departed(record.Member{Seen: seen}, now) })
}

// takeHead keeps a writer's newest head, and notes the servers that it says are being refilled.
func (r *Reader) takeHead(w *writer, replies []reply, settled []bool) {
	now := r.now.Unix()
	var previous []byte
	var refilled bool
	w.headed = 0
	for i, reply := range replies {
		item, found := reply.items[w.headName]
		if !found {
			item, found = reply.some[w.headName]
		}
		if found || reply.items == nil {
			w.headed |= 1 << i
		}
		if !found || !bytes.Equal(item.Value, previous) && !r.cache.head(reply.server, item.Value, w.member.Writer, &r.spare) {
			continue
		}
		if !bytes.Equal(item.Value, previous) {
			if previous, refilled = item.Value, recent(r.spare.RefilledAt, now); r.spare.Version > w.Head.Version {
				r.takeSpare(w, i)
			}
		}
		settled[i] = settled[i] && !refilled
	}
	if previous != nil {
		w.checked = now
	}
	// The roster may be ahead of any head that we can read.
	if w.Heard = w.beat; w.member.Seen > w.Head.BeatMilli/1000 {
		w.Heard = max(w.beat, min(lastAlive(w.member), now))
	}
	w.Heard = max(w.Heard, min(w.vouched, now))
}

func (r *Reader) takeSpare(w *writer, server int) {
	wrote := r.spare.BeatMilli != w.Head.BeatMilli // and was not just retired
	w.Head, r.spare, w.server = r.spare, w.Head, server
	if beat := w.Head.BeatMilli / 1000; wrote {
		// Versions never fall, so one that is well ahead of the beat shows a clock that was set back.
		if w.checked == 0 && !w.Head.Retired && w.Head.Version/1e9 > beat+settleSeconds {
			w.checked = r.now.Unix()
		}
		// Whatever its clock says, it wrote since we last looked.
		w.beat = min(max(beat, w.checked), r.now.Unix())
		ahead := w.Head.BeatMilli > r.now.Add(time.Since(r.started)+r.windows.Delay).UnixMilli()
		w.BadClock = ahead || w.checked-beat > int64(r.windows.Delay/time.Second)
	}
}

func (r *Reader) takeOwn() {
	if r.own == nil {
		return
	}
	head := r.own.Latest().Head
	w := r.writer(record.Member{Writer: head.Writer})
	// The slices are copied, because decoding reuses them.
	head.Counters, head.Pages, head.Abilities, head.Windows = slices.Clone(head.Counters), slices.Clone(head.Pages), slices.Clone(head.Abilities), nil
	w.Head, w.beat, w.Heard, w.BadClock = head, r.now.Unix(), r.now.Unix(), false
}
