package fleetcache

import (
	"cmp"
	"context"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/record"
)

// membersPerSecond of a shard look at it, between them. Whoever finds it gone puts
// back all that it remembers, so each one's share of the cost is the same in a
// fleet of any size.
const membersPerSecond = 4

// listing is a writer's shard of the roster on one server.
type listing struct {
	// members are as they were at lastLook.
	members []record.Member
	// These are seconds.
	firstLook, lastLook, nextLook int64
}

// pace is how many seconds a writer leaves between two looks at what it has stored.
func (l *listing) pace() int64 {
	live := int64(0)
	for _, member := range l.members {
		if lastAlive(member) >= l.lastLook {
			live++
		}
	}
	return max(1, live/membersPerSecond)
}

func (l *listing) lookIsDue(now int64) bool {
	clockWasSetBack := now < l.lastLook
	return now >= l.nextLook || clockWasSetBack
}

// looked takes in the shard, in which our entry was last renewed at a second.
func (l *listing) looked(members []record.Member, renewed, now int64) {
	l.members = members
	l.firstLook = cmp.Or(l.firstLook, now)
	l.lastLook = now
	// A writer that has just come is not yet among those that the others remember, so it looks more often.
	wait := min(l.pace(), 1+(now-l.firstLook)/2)
	l.nextLook = min(now+wait, renewed+renewSeconds)
}

// join enters or renews the writer in its shard, and clears out the departed.
func (m *mirror) join(ctx context.Context, h *record.Head, now int64) error {
	if !m.listing.lookIsDue(now) {
		return nil
	}
	me := h.Member(now)
	isMe := func(other record.Member) bool { return other.Writer == me.Writer }
	renewed := now
	shard, err := m.cache.amend(ctx, m.server, h.Writer.Shard(), func(members []record.Member) []record.Member {
		i := slices.IndexFunc(members, isMe)
		listed := i >= 0
		if listed && isCurrent(members[i], me) {
			renewed = members[i].Seen
			return nil
		}
		if !listed {
			m.noteLoss(h, now)
		}
		if !listed || len(members) < maxMembers {
			members = including(members, m.listing.members)
		}
		members = slices.DeleteFunc(members, isMe)
		members = slices.DeleteFunc(members, func(other record.Member) bool { return departed(other, now) })
		return append(members, me)
	})
	if err != nil {
		return err
	}
	m.listing.looked(shard, renewed, now)
	return nil
}

// isCurrent reports whether a writer's entry need not be replaced by a fresh one.
func isCurrent(entry, fresh record.Member) bool {
	age := fresh.Seen - entry.Seen
	return entry.Origin == fresh.Origin && entry.Rank == fresh.Rank && age >= 0 && age < renewSeconds
}
