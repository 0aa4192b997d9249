package appkeys

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/mempool"
)

const nonceExpiry = 24 * time.Hour

// answer is what one server said.
type answer struct {
	server *mempool.Server
	nonce  string
	items  map[string]mempool.Item
}

// askAll gets keys from every server at once, and returns the answers.
func (c *Config) askAll(ctx context.Context, keys []string) []answer {
	keys = append(slices.Clip(keys), c.nonceKey())
	answers := make([]answer, len(c.Servers))
	beat.Each(len(answers), func(i int) {
		server := c.Servers[i]
		items, err := server.GetMulti(ctx, keys)
		if err == nil {
			answers[i] = answer{server, c.nonce(ctx, server, items), items}
		} else if !errors.Is(ctx.Err(), context.Canceled) {
			c.Log.Warn(server.Addr(), err)
		}
	})
	return slices.DeleteFunc(answers, func(a answer) bool { return a.server == nil })
}

func (c *Config) nonceKey() string { return mempool.Key(string(c.Prefix), record.NonceName) }

// nonce returns a text that is the same for two names of one server. It is the
// server's address if none can be left there.
func (c *Config) nonce(ctx context.Context, server *mempool.Server, items map[string]mempool.Item) string {
	key := c.nonceKey()
	if _, ok := items[key]; !ok && !c.ReadOnly {
		// Whoever wins, the value that is read back is the one.
		_ = server.CompareAndSwap(ctx, key, mempool.Item{Value: []byte(rand.Text())}, nonceExpiry)
		items, _ = server.GetMulti(ctx, []string{key})
	}
	if value := items[key].Value; len(value) > 0 && len(value) <= 64 {
		return string(value)
	}
	return server.Addr()
}

// notebooks keep what has been read from each server, whatever it is called.
type notebooks[V any] struct {
	Nonces map[string]string       `json:"nonces"` // by address
	Books  map[string]map[string]V `json:"books"`  // by nonce, then key
}

func newNotebooks[V any]() notebooks[V] {
	return notebooks[V]{map[string]string{}, map[string]map[string]V{}}
}

// open passes on one answer from each distinct server, with its book. A nonce
// may change by eviction as well as by a restart, so a new nonce inherits the
// book of its address, and the values themselves say whether they restarted.
func (n notebooks[V]) open(answers []answer, clone func(V) V, use func(answer, map[string]V)) {
	used := map[string]bool{}
	for _, known := range []bool{true, false} { // a copy is made of an updated book
		for _, a := range answers {
			if used[a.nonce] || (n.Books[a.nonce] != nil) != known {
				continue
			}
			if !known {
				n.Books[a.nonce] = map[string]V{}
				for key, v := range n.Books[n.Nonces[a.server.Addr()]] {
					n.Books[a.nonce][key] = clone(v)
				}
			}
			used[a.nonce] = true
			use(a, n.Books[a.nonce])
		}
	}
	for _, a := range answers {
		n.Nonces[a.server.Addr()] = a.nonce
	}
	inUse := slices.Collect(maps.Values(n.Nonces))
	maps.DeleteFunc(n.Books, func(nonce string, _ map[string]V) bool { return !slices.Contains(inUse, nonce) })
}

// cover adds each distinct server to a key's coverage, and reports whether any covers it.
func (n notebooks[V]) cover(c *sums.Coverage, span window.Range, began int64, servers []*mempool.Server, key string, covers func(V) bool) bool {
	var seen []string
	for _, server := range servers {
		nonce := n.Nonces[server.Addr()]
		if nonce != "" && slices.Contains(seen, nonce) {
			continue
		}
		seen = append(seen, nonce)
		v, ok := n.Books[nonce][key]
		c.Add(span, began, ok && covers(v))
	}
	return c.Missing < len(seen)
}
