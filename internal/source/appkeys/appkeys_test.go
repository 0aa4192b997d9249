package appkeys

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/mempool"
)

const start = 1741608000

func newConfig(t *testing.T, layout Layout, name string, servers ...string) *Config {
	pool, err := mempool.New(mempool.Config{Servers: servers, Timeout: 10 * time.Second})
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	windows, err := window.NewSet([]time.Duration{time.Minute, time.Hour, 2 * time.Hour}, 0)
	require.NoError(t, err)
	key, err := NewKey("SHOP", name, string(layout))
	require.NoError(t, err)
	return &Config{Servers: pool.Servers(), Prefix: "web", Keys: []Key{key}, Windows: windows, MaxSeries: 3, Log: warn.New(func(string) {})}
}

func sample(s *Sampler, second int64) []Result {
	s.Sample(context.Background(), time.Unix(second, 0))
	return s.Totals(time.Unix(second, 0))
}

// oracle has what was added in each second.
type oracle map[int64]int64

func (o oracle) require(t *testing.T, results []Result) {
	t.Helper()
	require.Len(t, results, 3)
	for _, r := range results {
		var want int64
		for second, n := range o {
			if second >= r.Total.End-int64(r.Total.Window) && second < r.Total.End {
				want += n
			}
		}
		require.Equal(t, want, r.Total.Sum(), "%v at %d", r.Total.Window, r.Total.End-start)
		require.Zero(t, r.Total.Missing)
	}
}

func TestSamplerMatchesTheOracle(t *testing.T) {
	a, b := testbed.NewMemcached(t), testbed.NewMemcached(t)
	a.Set("SHOP_orders", "123456  ")
	cfg := newConfig(t, Total, "orders", a.Addr, b.Addr, strings.Replace(a.Addr, "127.0.0.1", "localhost", 1))
	s, added, random := NewSampler(cfg), oracle{}, rand.New(rand.NewPCG(1, 0))
	for second := int64(start); second < start+400; second++ {
		added.require(t, sample(s, second))
		switch m := []*testbed.Memcached{a, b}[random.IntN(2)]; random.IntN(20) {
		case 0:
			m.Command("flush_all")
		case 1:
			m.Command("delete " + cfg.nonceKey())
		case 2:
			next := NewSampler(cfg)
			require.NoError(t, next.Resume(s.Save()))
			s = next
		default:
			added[second] = random.Int64N(1 << 40)
			m.Incr("SHOP_orders", added[second])
		}
	}
}

func TestIncreaseAfterAGapIsSpread(t *testing.T) {
	a, b := testbed.NewMemcached(t), testbed.NewMemcached(t)
	s := NewSampler(newConfig(t, Total, "orders", a.Addr, b.Addr))
	sample(s, start)
	a.Incr("SHOP_orders", 3*3600*10)
	b.Kill()
	for _, r := range sample(s, start+3*3600) {
		require.Equal(t, 10*int64(r.Total.Window), r.Total.Sum())
		require.Equal(t, 1, r.Total.Missing)
	}
	a.Kill()
	require.Empty(t, sample(s, start+3*3600+1))
}

func TestBaselineOutlastsAServersName(t *testing.T) {
	m := testbed.NewMemcached(t)
	m.Set("SHOP_orders", "100")
	before := NewSampler(newConfig(t, Total, "orders", m.Addr))
	sample(before, start)
	m.Incr("SHOP_orders", 50)
	after := NewSampler(newConfig(t, Total, "orders", strings.Replace(m.Addr, "127.0.0.1", "localhost", 1)))
	require.NoError(t, after.Resume(before.Save()))
	oracle{start: 50}.require(t, sample(after, start+1))
}

func TestSecondReaderMatchesTheOracle(t *testing.T) {
	servers, added := []*testbed.Memcached{testbed.NewMemcached(t), testbed.NewMemcached(t)}, oracle{}
	add := func(second int64) {
		servers[second%2].Incr(fmt.Sprint("SHOP_orders_", second), second%97+1)
		added[second] += second%97 + 1
	}
	for second := int64(start - 8000); second < start; second += 7 {
		add(second)
	}
	cfg := newConfig(t, PerSecond, "orders", servers[0].Addr, servers[1].Addr)
	r := NewSecondReader(cfg)
	for second := int64(start); second < start+130; second += 5 {
		add(second - 1)
		add(second - 9) // late
		added.require(t, r.Read(context.Background(), time.Unix(second, 0), cfg.Keys))
	}
	servers[0].Command("flush_all")
	added.require(t, r.Read(context.Background(), time.Unix(start+130, 0), cfg.Keys))
}

func TestDiscover(t *testing.T) {
	m, refusing := testbed.NewMemcached(t), testbed.NewMemcached(t, "-X")
	for _, key := range []string{"SHOP_a", "SHOP_b%2F/é", "SHOP_c", "SHOP_d", "OTHER_a", "SHOP_a_1741608000", "SHOP_tc~n", "SHOP_x_tc~n"} {
		m.Set(key, "1")
	}
	m.Set("SHOP_page", "<html>")
	cfg := newConfig(t, Total, "*", m.Addr, refusing.Addr)
	found, err := cfg.Discover(context.Background())
	require.ErrorContains(t, err, "list the keys")
	require.Equal(t, "[SHOP a total SHOP b%2F/é total SHOP c total SHOP d total]", fmt.Sprint(found))

	s := NewSampler(cfg)
	s.Follow(found)
	require.Equal(t, found[:cfg.MaxSeries], s.Keys())
	now := time.Now().Unix()
	m.Command("delete SHOP_a")
	sample(s, now+3*3600)
	require.Equal(t, found[1:cfg.MaxSeries], s.Keys(), "a key that is long gone makes room")
}
