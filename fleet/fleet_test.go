package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/fleet"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/mempool"
)

// servers is a real memcached, for the examples.
var servers []string

func TestMain(m *testing.M) {
	testbed.Main(m, func(t testing.TB) { servers = []string{testbed.NewMemcached(t).Addr} })
}

func newWriter(t *testing.T, cfg fleet.Config) *fleet.Writer {
	w, err := fleet.NewWriter(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return w
}

func config(t *testing.T) fleet.Config {
	return fleet.Config{Memcached: mempool.Config{Servers: servers, Timeout: 10 * time.Second}, Prefix: t.Name(), Windows: []time.Duration{time.Hour}}
}

// awaitTotals waits for each series' counts by class.
func awaitTotals(t *testing.T, cfg fleet.Config, want map[string][6]int64) {
	reader, err := fleet.NewReader(cfg)
	require.NoError(t, err)
	defer reader.Close()
	testbed.Eventually(t, func() error {
		totals, err := reader.Totals(context.Background())
		got := map[string][6]int64{}
		for _, total := range totals {
			got[total.Counter+total.Tags["k"]] = total.ByClass
		}
		if !assert.ObjectsAreEqual(want, got) {
			return errors.Join(err, fmt.Errorf("want %v, got %v", want, got))
		}
		return nil
	})
}

func TestCountsFromManyGoroutinesAddUp(t *testing.T) {
	t.Parallel()
	cfg := config(t)
	cfg.MaxSeries = 1
	w := newWriter(t, cfg)
	add := func(name string, tags map[string]string, amounts ...int64) {
		c, err := w.Counter(name, tags)
		assert.NoError(t, err)
		for _, n := range amounts {
			c.Add(n)
		}
	}
	add("idle", nil, -5)
	add("huge", nil, math.MaxInt64, math.MaxInt64, 3)
	var adding sync.WaitGroup
	for range 8 {
		adding.Go(func() {
			for range 2000 {
				add("jobs", map[string]string{"k": "\n"}, 1, 2)
			}
		})
	}
	adding.Wait()
	time.Sleep(1100 * time.Millisecond) // so that the first series has its place
	add("jobs", map[string]string{"k": "late"}, 5)
	require.NoError(t, w.Close())
	awaitTotals(t, cfg, map[string][6]int64{"idle": {}, "huge": {math.MaxInt64}, "jobs": {48005}, "jobs%0A": {48000}, "jobsother": {5}})
	_, err := w.Counter("jobs", map[string]string{"host": "a"})
	require.ErrorContains(t, err, `"host"`)
}

func TestHandlerKeepsTheWritersInterfaces(t *testing.T) {
	t.Parallel()
	cfg := config(t)
	w := newWriter(t, cfg)
	handler, err := w.Handler(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/flush":
			rw.WriteHeader(http.StatusEarlyHints)
			rw.(http.Flusher).Flush()
			_, _ = io.WriteString(rw, "abc")
		case "/from":
			rw.WriteHeader(http.StatusNotFound)
			_, _ = rw.(io.ReaderFrom).ReadFrom(strings.NewReader("12345"))
		case "/hijack":
			conn, _, err := rw.(http.Hijacker).Hijack()
			assert.NoError(t, errors.Join(err, conn.Close()))
		default:
			panic(http.ErrAbortHandler)
		}
	}), nil)
	require.NoError(t, err)
	server := httptest.NewServer(handler)
	defer server.Close()
	for _, path := range []string{"/flush", "/from", "/hijack", "/panic"} {
		if response, err := http.Post(server.URL+path, "", nil); err == nil {
			require.NoError(t, response.Body.Close())
		}
	}
	awaitTotals(t, cfg, map[string][6]int64{"requests": {0, 1, 1, 0, 1, 1}, "bytes": {0, 0, 3, 0, 5, 0}})
}

func TestAddAllocatesNothingWithMemcachedDown(t *testing.T) {
	w := newWriter(t, fleet.Config{Memcached: mempool.Config{Servers: []string{testbed.FreeAddr(t)}}})
	c, err := w.Counter("jobs", nil)
	require.NoError(t, err)
	require.Zero(t, testing.AllocsPerRun(1000, func() { c.Add(1) }))
	require.ErrorContains(t, w.Close(), "refused")
}

// Time is virtual, and stands still while the writer talks to the real server.
func TestCommandsDoNotDependOnTheRate(t *testing.T) {
	commands := func(addsPerSecond int) int {
		m := testbed.NewMemcached(t)
		synctest.Test(t, func(t *testing.T) {
			w := newWriter(t, fleet.Config{Memcached: mempool.Config{Servers: []string{m.Addr}, Timeout: time.Hour}})
			c, err := w.Counter("jobs", nil)
			require.NoError(t, err)
			time.Sleep(time.Second / 2)
			for range 5 {
				for range addsPerSecond {
					c.Add(1)
				}
				time.Sleep(time.Second)
			}
		})
		return m.Stat("cmd_get") + m.Stat("cmd_set")
	}
	slow, fast := commands(10), commands(1_000_000)
	t.Logf("%d and %d commands", slow, fast)
	require.Positive(t, slow)
	require.Equal(t, slow, fast)
}

func TestPublicPackagesDoNotImportTelegraf(t *testing.T) {
	imports := testbed.Run(t, "go", "list", "-deps", ".", "../counter", "../mempool")
	require.Contains(t, imports, "gomemcache")
	require.NotContains(t, imports, "telegraf")
}
