package appkeys

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/mempool"
)

const (
	// nonceExpiry is put off each hour by the reporter, since a nonce that expired would look like a flush.
	nonceExpiry    = 24 * time.Hour
	secondsPerHour = 3600
	maxNonceBytes  = 64
)

func (c *Config) nonceKey() string { return mempool.Key(string(c.Prefix), record.NonceName) }

// nonce returns a text that is the same for two names of one server, until it is
// flushed or restarted. It is the server's address if none can be left there.
// The items are the server's answer to a request that included the nonce's key.
func (c *Config) nonce(
	ctx context.Context, server Server, items map[string]mempool.Item, now int64, renew bool,
) string {
	item, present := items[c.nonceKey()]
	switch {
	case c.ReadOnly:
	case !present:
		item = c.leaveNonce(ctx, server, now)
	case renew:
		c.renewNonce(ctx, server, item, now)
	}
	if len(item.Value) == 0 || len(item.Value) > maxNonceBytes {
		return server.Addr()
	}
	c.renewedHours.LoadOrStore(server.Addr(), int64(0))
	return string(item.Value)
}

// leaveNonce gives a server a nonce unless another agent is first, and returns the
// one that it then has. If the server has lost an earlier one, the new one says when.
func (c *Config) leaveNonce(ctx context.Context, server Server, now int64) mempool.Item {
	nonce := rand.Text()
	if _, hadOne := c.renewedHours.Load(server.Addr()); hadOne {
		nonce += "." + strconv.FormatInt(now, 10)
	}
	key := c.nonceKey()
	// After a failure of either call the server has no nonce, until the next try.
	_ = server.CompareAndSwap(ctx, key, mempool.Item{Value: []byte(nonce)}, nonceExpiry)
	items, _ := server.GetMulti(ctx, []string{key})
	return items[key]
}

// renewNonce puts off the nonce's expiry, once in each hour.
func (c *Config) renewNonce(ctx context.Context, server Server, item mempool.Item, now int64) {
	hour := now / secondsPerHour
	lastHour, known := c.renewedHours.Load(server.Addr())
	if !known || lastHour == hour {
		return
	}
	_ = server.CompareAndSwap(ctx, c.nonceKey(), item, nonceExpiry) // there are many more tries before it expires
	c.renewedHours.Store(server.Addr(), hour)
}

// hasNonce reports whether the server is known by a nonce, and not by its address.
func (a answer) hasNonce() bool { return a.nonce != a.server.Addr() }

// emptiedAt returns when an agent found the server to have lost its nonce, or 0.
func (a answer) emptiedAt() int64 {
	_, text, _ := strings.Cut(a.nonce, ".")
	second, _ := strconv.ParseInt(text, 10, 64)
	return second
}
