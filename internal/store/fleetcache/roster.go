package fleetcache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/mempool"
)

const (
	// renewSeconds is how often a writer renews its roster entry.
	renewSeconds = 60
	// listedFor is how long a head and a roster entry outlast their writer: past
	// the longest window that any reader can have.
	listedFor = 26 * time.Hour
	// maxMembers keeps a shard well inside an item.
	maxMembers = 10_000
	// maxSwaps limits the tries at changing a shard, until the next second.
	maxSwaps = 4
)

var errContended = errors.New("the list of writers keeps changing under this host")

var rosterNames = func() (names []string) {
	for shard := range record.Shards {
		names = append(names, record.RosterName(shard))
	}
	return names
}()

// lastAlive returns the latest second at which a member can have been writing.
func lastAlive(m record.Member) int64 { return m.Seen + renewSeconds + settleSeconds }

func departed(m record.Member, now int64) bool { return now-m.Seen > int64(listedFor/time.Second) }

// members visits the members in a reply, and returns a bit for each shard that
// could be read and for each that could not.
func (c *Cache) members(r reply, visit func(record.Member)) (read, damaged uint64) {
	for shard, name := range rosterNames {
		item, ok := r.items[name]
		if !ok {
			continue
		}
		members, err := record.DecodeRoster(item.Value)
		if err != nil {
			c.reject(r.server, name, err)
			damaged |= 1 << shard
			continue
		}
		read |= 1 << shard
		for _, m := range members {
			visit(m)
		}
	}
	return read, damaged
}

// amend changes a shard on a server, unless edit returns nil, and returns its members.
func (c *Cache) amend(
	ctx context.Context, server Server, shard int, edit func([]record.Member) []record.Member,
) ([]record.Member, error) {
	name := rosterNames[shard]
	for range maxSwaps {
		items, err := server.GetMulti(ctx, []string{name})
		if err != nil {
			return nil, err
		}
		item, present := items[name]
		members, _ := record.DecodeRoster(item.Value) // a damaged shard is replaced
		edited := edit(members)
		if edited == nil {
			return members, nil
		}
		edited = edited[max(0, len(edited)-maxMembers):]
		item.Value = record.EncodeRoster(edited)
		if present && item.CAS == 0 {
			// Writers may now overwrite each other's entries, until each notices.
			c.Log.Warn("cas",
				fmt.Errorf("memcached %s has compare-and-swap turned off: start it without -C", server.Addr()))
			return edited, server.Set(ctx, name, item.Value, listedFor)
		}
		err = server.CompareAndSwap(ctx, name, item, listedFor)
		if !errors.Is(err, mempool.ErrConflict) {
			return edited, err
		}
	}
	return nil, fmt.Errorf("memcached %s: %w", server.Addr(), errContended)
}

// including returns the members and, before them, those of some others that they lack.
func including(members, others []record.Member) []record.Member {
	listed := make(map[record.WriterID]bool, len(members))
	for _, m := range members {
		listed[m.Writer] = true
	}
	lacking := slices.DeleteFunc(slices.Clone(others), func(m record.Member) bool { return listed[m.Writer] })
	return append(lacking, members...)
}
