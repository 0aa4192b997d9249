package appkeys

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/keyledger"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/mempool"
)

// randomName returns one that hardly compresses.
func randomName(random *rand.Rand, lead string, length int) string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	name := []byte(lead)
	for len(name) < length {
		name = append(name, letters[random.IntN(len(letters))])
	}
	return string(name)
}

func TestTheHistoryOfTheMostKeysIsSharedInParts(t *testing.T) {
	const keyBytes = 250 // the longest that memcached takes
	m := testbed.NewMemcached(t, "-m", "256")
	cfg := newConfig(t, Total, "unused", m.Addr)
	cfg.Keys = []Key{{Prefix: "SHOP", Name: "sales_{item}", Layout: Template}}
	cfg.Windows.Lengths = cfg.Windows.Lengths[:1]
	cfg.Log = warn.New(func(warning string) { t.Error(warning) })
	pool, err := mempool.New(mempool.Config{Servers: []string{m.Addr}, Timeout: testbed.Patience})
	require.NoError(t, err)
	defer pool.Close()
	cache := fleetcache.NewCache(cfg.Prefix, pool, cfg.Log)

	began := time.Now().Unix() - 10
	first := NewSampler(cfg, time.Unix(began, 0))
	searchAndSample(t, first, began)
	random := rand.New(rand.NewPCG(1, 0))
	for range MaxKeys {
		m.Set(randomName(random, "SHOP_sales_", keyBytes), "2")
	}
	require.Equal(t, "20000", searchAndSample(t, first, began+1)["sales"])

	snapshot := first.Share()
	require.Greater(t, len(snapshot.Of(record.Notes)), 1)
	for _, page := range snapshot.Pages {
		require.LessOrEqual(t, page.Size(), record.MaxBytes)
	}
	publisher := fleetcache.Publish(cache, cfg.Windows, testbed.Patience)
	publisher.Offer(snapshot)
	require.NoError(t, publisher.Close(t.Context()))

	totals, err := keyledger.NewShared(cache, cfg.Windows, cfg.MaxSeries).Totals(t.Context(), time.Unix(began+1, 0))
	require.NoError(t, err)
	require.EqualValues(t, 20000, totals[0].Sum())
	require.Zero(t, totals[0].Missing)

	next := NewSampler(cfg, time.Unix(began+2, 0))
	inheriting := time.Now()
	took, err := next.Inherit(t.Context(), cache, time.Unix(began+2, 0))
	require.NoError(t, err)
	require.True(t, took)
	// The sampler knows how long that took, and would take an earlier time for a clock that was set back.
	after := began + 2 + int64(time.Since(inheriting)/time.Second)
	require.Equal(t, "20000", minute(sample(next, after))["sales"])
}

// A reader may ask for a window that ended earlier, as far back as the counts go.
func TestALossIsKeptAsLongAsItsCounts(t *testing.T) {
	m := testbed.NewMemcached(t)
	m.Set("SHOP_orders", "100")
	cfg := newConfig(t, Total, "orders", m.Addr)
	cfg.Windows.Lengths = cfg.Windows.Lengths[:1]
	s := NewSampler(cfg, time.Unix(start, 0))
	sample(s, start)
	m.Set("SHOP_orders", "7")
	for second := int64(start + 1); second < start+500; second += 10 {
		s.Sample(t.Context(), time.Unix(second, 0))
		past := keyledger.NewRunningTotals(cfg.Windows, cfg.MaxSeries).Totals(s.sealed(), time.Unix(start+1, 0))
		require.Positive(t, past[0].Missing, "after %d s", second-start)
	}
}
