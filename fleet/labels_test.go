package fleet_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/fleet"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/mempool"
)

func TestLabelsReachTheHeadAndNoTagMayHaveTheirNames(t *testing.T) {
	t.Parallel()
	cfg := config(t)
	cfg.Prefix, cfg.Labels = "labelled", map[string]string{"host": "a"}
	_, err := fleet.NewWriter(cfg)
	require.ErrorContains(t, err, "is built in")

	cfg.Labels = map[string]string{"zone": "b"}
	w, err := fleet.NewWriter(cfg)
	require.NoError(t, err)
	zone := map[string]string{"zone": "c"}
	_, err = w.Counter("orders", zone)
	require.ErrorContains(t, err, `"zone" is the name of a tag`)
	_, err = w.Timer("query", zone)
	require.ErrorContains(t, err, `"zone" is the name of a tag`)
	_, err = w.Handler(http.NotFoundHandler(), zone)
	require.ErrorContains(t, err, `"zone" is the name of a tag`)
	_, err = w.Handler(http.NotFoundHandler(), map[string]string{"count": "a", "p99_ms": "b"})
	require.NoError(t, err, "the names of latency's fields have always been taken")
	require.NoError(t, w.Close())

	pool, err := mempool.New(cfg.Memcached)
	require.NoError(t, err)
	defer pool.Close()
	heads, err := fleetcache.NewCache("labelled", pool, warn.New(func(string) {})).HeadsOf(t.Context(), record.App, 0)
	require.NoError(t, err)
	require.Len(t, heads, 1)
	require.Equal(t, "b", heads[0].Labels.Value("zone"))
}
