// Package fleetcache shares counts between hosts through memcached.
//
// Each writer's [Publisher] keeps a copy of its ledger on every server, and
// puts back whatever a server loses. The counts are absolute, so any write can
// be repeated. An [Election] tells each agent what it must report, and a
// [Reader] adds all the writers up and says which of them fall short.
//
// Time comes in as an argument, so a fleet can be simulated.
package fleetcache

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/mempool"
)

const (
	// renewSeconds is how often a writer renews its roster entry.
	renewSeconds = 60
	// listedFor is how long a head and a roster entry outlast their writer: past
	// the longest window that any reader can have.
	listedFor = 26 * time.Hour
	// settleSeconds is how long every live writer needs to notice that a server
	// has lost its records, and to write them again. It is also the silence
	// after which an agent is taken for dead.
	settleSeconds = 5
)

// Server is a [mempool.ServerBucket], or a simulation of one.
type Server interface {
	Addr() string
	GetMulti(ctx context.Context, keys []string) (map[string]mempool.Item, error)
	Set(ctx context.Context, key string, value []byte, expiry time.Duration) error
	CompareAndSwap(ctx context.Context, key string, item mempool.Item, expiry time.Duration) error
}

// Cache is where a fleet keeps its records. With no servers, a writer is a
// fleet of one.
type Cache struct {
	Prefix  record.Prefix
	Servers []Server
	Log     *warn.Log
	// Rejected counts the records that could not be decoded.
	Rejected atomic.Int64
}

// NewCache returns the cache on a pool's servers. The pool may be nil.
func NewCache(prefix record.Prefix, pool *mempool.Pool, log *warn.Log) *Cache {
	c := &Cache{Prefix: prefix, Log: log}
	if pool != nil {
		for _, server := range pool.Servers() {
			c.Servers = append(c.Servers, server.Bucket(string(prefix)))
		}
	}
	return c
}

// Knows reports whether the logs of a host may have been counted since a second.
// If no server answers, they may.
func (c *Cache) Knows(ctx context.Context, host string, since int64) bool {
	known, answered := false, len(c.Servers) == 0
	for _, r := range c.ask(ctx, c.rosterKeys()) {
		answered = answered || r.items != nil
		c.members(r, func(m record.Member) {
			known = known || m.Origin == record.Log && m.Host == record.HostHash(host) && lastAlive(m) >= since
		})
	}
	return known || !answered
}

// lastAlive returns the latest second at which a member can have been writing.
func lastAlive(m record.Member) int64 { return m.Seen + renewSeconds + settleSeconds }

// reply is one server's answer to a get. Without one, items is nil.
type reply struct {
	server Server
	items  map[string]mempool.Item
}

// ask gets the same keys from every server at once, but for any that skip marks.
func (c *Cache) ask(ctx context.Context, keys []string, skip ...bool) []reply {
	replies := make([]reply, len(c.Servers))
	beat.Each(len(c.Servers), func(i int) {
		if replies[i].server = c.Servers[i]; i < len(skip) && skip[i] {
			return
		}
		if items, err := c.Servers[i].GetMulti(ctx, keys); err == nil {
			replies[i].items = items
		} else if !errors.Is(ctx.Err(), context.Canceled) {
			c.Log.Warn(c.Servers[i].Addr(), err)
		}
	})
	return replies
}

// silent marks the servers that gave no reply.
func silent(replies []reply) (skip []bool) {
	for _, r := range replies {
		skip = append(skip, r.items == nil)
	}
	return skip
}

func (c *Cache) rosterKeys() []string {
	keys := make([]string, record.Shards)
	for shard := range keys {
		keys[shard] = record.RosterName(shard)
	}
	return keys
}

// members visits the members in a reply, and returns a bit for each shard that
// could be read and for each that could not.
func (c *Cache) members(r reply, visit func(record.Member)) (read, damaged uint64) {
	for shard, key := range c.rosterKeys() {
		item, ok := r.items[key]
		if !ok {
			continue
		}
		members, err := record.DecodeRoster(item.Value)
		if err != nil {
			c.reject(r.server, key, err)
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

// head decodes a writer's head from a reply, if it has a good one.
func (c *Cache) head(r reply, key string, writer record.WriterID, into *record.Head) bool {
	item, ok := r.items[key]
	if !ok {
		return false
	}
	err := into.Decode(item.Value)
	if err == nil && into.Writer != writer {
		err = record.ErrDamaged
	}
	if err != nil {
		c.reject(r.server, key, err)
	}
	return err == nil
}

func (c *Cache) reject(server Server, key string, err error) {
	c.Rejected.Add(1)
	c.Log.Warn(err.Error(), fmt.Errorf("memcached %s: skipping key %s: %w", server.Addr(), mempool.Key(string(c.Prefix), key), err))
}

// expired is true from the deadline on, which a socket notices before ctx does.
func expired(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ctx.Err() != nil || ok && !time.Now().Before(deadline)
}
