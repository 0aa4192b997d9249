package appkeys

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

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
	keys = append(slices.Clip(keys), c.Prefix.Nonce())
	answers := make([]answer, len(c.Servers))
	var wg sync.WaitGroup
	for i, server := range c.Servers {
		wg.Go(func() {
			items, err := server.GetMulti(ctx, keys)
			if err == nil {
				answers[i] = answer{server, c.nonce(ctx, server, items), items}
			} else if !errors.Is(ctx.Err(), context.Canceled) {
				c.Log.Warn(server.Addr(), err)
			}
		})
	}
	wg.Wait()
	return slices.DeleteFunc(answers, func(a answer) bool { return a.server == nil })
}

// nonce returns a text that is the same for two names of one server. It is the
// server's address if none can be left there.
func (c *Config) nonce(ctx context.Context, server *mempool.Server, items map[string]mempool.Item) string {
	key := c.Prefix.Nonce()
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

// count returns how many distinct servers cover a key, and how many do not.
func (n notebooks[V]) count(servers []*mempool.Server, key string, covers func(V) bool) (covering, missing int) {
	var seen []string
	for _, server := range servers {
		nonce := n.Nonces[server.Addr()]
		if nonce != "" && slices.Contains(seen, nonce) {
			continue
		}
		seen = append(seen, nonce)
		if v, ok := n.Books[nonce][key]; ok && covers(v) {
			covering++
		} else {
			missing++
		}
	}
	return covering, missing
}
