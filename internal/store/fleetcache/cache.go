// Package fleetcache shares counts between hosts through memcached.
//
// Each writer's [Publisher] keeps a copy of its history on every server, and
// puts back whatever a server loses. The counts are absolute, so any write can
// be repeated. An [Election] tells each agent what it must report, and a
// [Reader] adds all the writers up and says which of them fall short.
//
// Time comes in as an argument, so a fleet can be simulated.
package fleetcache

import (
	"bytes"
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

// settleSeconds is how long every live writer needs to notice that a server has
// lost its records, and to write them again. It is also the silence after which
// an agent is taken for dead.
const settleSeconds = 5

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

// reply is one server's answer to a get. Without a whole one, items is nil, and
// some has what came before the failure.
type reply struct {
	server      Server
	items, some map[string]mempool.Item
}

func (r reply) answered() bool { return r.items != nil }

// ask gets the same keys from every server at once, but for any that skip marks.
func (c *Cache) ask(ctx context.Context, keys []string, skip ...bool) []reply {
	replies := make([]reply, len(c.Servers))
	beat.Each(len(c.Servers), func(i int) {
		if i < len(skip) && skip[i] {
			replies[i] = reply{server: c.Servers[i]}
			return
		}
		replies[i] = c.askOne(ctx, c.Servers[i], keys)
	})
	return replies
}

func (c *Cache) askOne(ctx context.Context, server Server, keys []string) reply {
	items, err := server.GetMulti(ctx, keys)
	if err == nil {
		return reply{server: server, items: items}
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		c.Log.Warn(server.Addr(), err)
	}
	return reply{server: server, some: items}
}

// silent marks the servers that gave no reply.
func silent(replies []reply) (skip []bool) {
	for _, r := range replies {
		skip = append(skip, !r.answered())
	}
	return skip
}

func headNames(writers []record.WriterID) (names []string) {
	for _, writer := range writers {
		names = append(names, record.HeadName(writer))
	}
	return names
}

// head decodes a writer's head, and reports whether it is a good one.
func (c *Cache) head(server Server, raw []byte, writer record.WriterID, into *record.Head) bool {
	err := into.Decode(raw)
	if err == nil && into.Writer != writer {
		err = record.ErrDamaged
	}
	if err != nil {
		c.reject(server, record.HeadName(writer), err)
	}
	return err == nil
}

// newest returns a writer's newest head in some replies, which has Version 0 if there is none.
func (c *Cache) newest(replies []reply, writer record.WriterID) *record.Head {
	name := record.HeadName(writer)
	newest := new(record.Head)
	var newestRaw []byte // which the other servers mostly have too
	for _, r := range replies {
		item, found := r.items[name]
		if !found || (newestRaw != nil && bytes.Equal(item.Value, newestRaw)) {
			continue
		}
		head := new(record.Head)
		if c.head(r.server, item.Value, writer, head) && head.Version > newest.Version {
			newest = head
			newestRaw = item.Value
		}
	}
	return newest
}

// page decodes a page, or returns nil.
func (c *Cache) page(server Server, raw []byte, writer record.WriterID, id record.PageID) *record.Page {
	page, err := record.DecodePage(raw)
	if err == nil && (page.Writer != writer || page.ID != id) {
		err = record.ErrDamaged
	}
	if err != nil {
		c.reject(server, record.PageName(writer, id), err)
		return nil
	}
	return page
}

func (c *Cache) reject(server Server, key string, err error) {
	c.Rejected.Add(1)
	fullKey := mempool.Key(string(c.Prefix), key)
	c.Log.Warn(err.Error(), fmt.Errorf("memcached %s: skipping key %s: %w", server.Addr(), fullKey, err))
}

// expired is true from the deadline on, which a socket notices before ctx does.
func expired(ctx context.Context) bool {
	deadline, hasDeadline := ctx.Deadline()
	pastDeadline := hasDeadline && !time.Now().Before(deadline)
	return pastDeadline || ctx.Err() != nil
}
