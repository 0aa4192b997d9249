package appkeys

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/internal/store/keyledger"
	"github.com/trailcount/trailcount/mempool"
)

// Server is a [mempool.Server], or a simulation of one.
type Server interface {
	Addr() string
	GetMulti(ctx context.Context, keys []string) (map[string]mempool.Item, error)
	CompareAndSwap(ctx context.Context, key string, item mempool.Item, expiry time.Duration) error
	EachKey(ctx context.Context, visit func(key string, itemBytes int)) error
	Stats(ctx context.Context) (map[string]string, error)
}

// answer is what one server said.
type answer struct {
	server Server
	nonce  string
	items  map[string]mempool.Item
}

func (c *Config) addresses() []string {
	var addresses []string
	for _, server := range c.Servers {
		addresses = append(addresses, server.Addr())
	}
	return addresses
}

// askAll gets keys from every server at once, and returns the answers. It warns
// of the servers that gave none. With renew it also keeps their nonces from expiring.
func (c *Config) askAll(ctx context.Context, keys []string, now time.Time, renew bool) []answer {
	keys = append(slices.Clip(keys), c.nonceKey())
	answers := make([]answer, len(c.Servers))
	beat.Each(len(answers), func(i int) {
		server := c.Servers[i]
		items, err := server.GetMulti(ctx, keys)
		if err == nil {
			answers[i] = answer{server: server, nonce: c.nonce(ctx, server, items, now.Unix(), renew), items: items}
		} else if !errors.Is(ctx.Err(), context.Canceled) {
			c.Log.Warn(server.Addr(), err)
		}
	})
	return slices.DeleteFunc(answers, func(a answer) bool { return a.server == nil })
}

// distinctAnswers leaves out the answers of a server under its further names.
func distinctAnswers(answers []answer) []answer {
	var distinct []answer
	seen := map[string]bool{}
	for _, a := range answers {
		if !seen[a.nonce] {
			seen[a.nonce] = true
			distinct = append(distinct, a)
		}
	}
	return distinct
}

// eachServer calls use once for each distinct server that has answered, with what
// is kept of that server's keys.
//
// A nonce may change by eviction as well as by a restart. So a new nonce starts
// from what was kept for its address, which carryOver copies key by key.
func eachServer[V any](
	kept keyledger.PerServer[V], answers []answer,
	carryOver func(old V, oldNonce string) V, use func(answer, map[string]V),
) {
	// Known servers go first, so that a copy is made of what is up to date.
	var unknown []answer
	for _, a := range distinctAnswers(answers) {
		if kept.ByNonce[a.nonce] == nil {
			unknown = append(unknown, a)
			continue
		}
		use(a, kept.ByNonce[a.nonce])
	}
	for _, a := range unknown {
		oldNonce := kept.Nonces[a.server.Addr()]
		copied := map[string]V{}
		for id, old := range kept.ByNonce[oldNonce] {
			copied[id] = carryOver(old, oldNonce)
		}
		kept.ByNonce[a.nonce] = copied
		use(a, copied)
	}

	for _, a := range answers {
		kept.Nonces[a.server.Addr()] = a.nonce
	}
	inUse := slices.Collect(maps.Values(kept.Nonces))
	maps.DeleteFunc(kept.ByNonce, func(nonce string, _ map[string]V) bool { return !slices.Contains(inUse, nonce) })
}
