package appkeys

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/internal/store/keyledger"
	"github.com/trailcount/trailcount/mempool"
)

// A nonce that expired would look like a flush, so the reporter renews it.
const nonceExpiry, renewSeconds = 24 * time.Hour, 3600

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

func (c *Config) addresses() (list []string) {
	for _, server := range c.Servers {
		list = append(list, server.Addr())
	}
	return list
}

// askAll gets keys from every server at once, and returns the answers.
func (c *Config) askAll(ctx context.Context, keys []string, now time.Time, renew bool) []answer {
	keys = append(slices.Clip(keys), c.nonceKey())
	answers := make([]answer, len(c.Servers))
	beat.Each(len(answers), func(i int) {
		server := c.Servers[i]
		items, err := server.GetMulti(ctx, keys)
		if err == nil {
			answers[i] = answer{server, c.nonce(ctx, server, items, now.Unix(), renew), items}
		} else if !errors.Is(ctx.Err(), context.Canceled) {
			c.Log.Warn(server.Addr(), err)
		}
	})
	return slices.DeleteFunc(answers, func(a answer) bool { return a.server == nil })
}

func (c *Config) nonceKey() string { return mempool.Key(string(c.Prefix), record.NonceName) }

// nonce returns a text that is the same for two names of one server, until it is
// flushed or restarted. It is the server's address if none can be left there.
func (c *Config) nonce(ctx context.Context, server Server, items map[string]mempool.Item, now int64, renew bool) string {
	key := c.nonceKey()
	renewed, hadOne := c.renewed.Load(server.Addr())
	switch item, ok := items[key]; {
	case c.ReadOnly:
	case !ok:
		value := rand.Text()
		if hadOne {
			value += "." + strconv.FormatInt(now, 10)
		}
		// Whoever wins, the value that is read back is the one.
		_ = server.CompareAndSwap(ctx, key, mempool.Item{Value: []byte(value)}, nonceExpiry)
		items, _ = server.GetMulti(ctx, []string{key})
	case renew && hadOne && renewed != now/renewSeconds:
		_ = server.CompareAndSwap(ctx, key, item, nonceExpiry) // there are many more tries before it expires
		c.renewed.Store(server.Addr(), now/renewSeconds)
	}
	if value := items[key].Value; len(value) > 0 && len(value) <= 64 {
		c.renewed.LoadOrStore(server.Addr(), int64(0))
		return string(value)
	}
	return server.Addr()
}

// emptiedAt returns when an agent found the server to have lost its nonce, or 0.
func (a answer) emptiedAt() int64 {
	_, text, _ := strings.Cut(a.nonce, ".")
	second, _ := strconv.ParseInt(text, 10, 64)
	return second
}

// open passes on one answer from each distinct server, with its book. A nonce
// may change by eviction as well as by a restart, so a new nonce gets the book
// of its address, with each entry as carry makes it of the old one and its nonce.
func open[V any](n keyledger.Notebooks[V], answers []answer, carry func(V, string) V, use func(answer, map[string]V)) {
	used := map[string]bool{}
	for _, known := range []bool{true, false} { // a copy is made of an updated book
		for _, a := range answers {
			if used[a.nonce] || (n.Books[a.nonce] != nil) != known {
				continue
			}
			if old := n.Nonces[a.server.Addr()]; !known {
				n.Books[a.nonce] = map[string]V{}
				for key, v := range n.Books[old] {
					n.Books[a.nonce][key] = carry(v, old)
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
