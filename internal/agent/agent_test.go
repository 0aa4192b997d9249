package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/source/accesslog"
	"github.com/trailcount/trailcount/internal/source/appkeys"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/store/statefile"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/mempool"
)

// testdata/v1/state.db never changes: a new format gets a folder of its own. The
// agent that wrote it had read v1Log, and had seen web_orders go from 100 to 140.
const (
	v1Folder, v1Server = "/var/log/example", "127.0.0.1:11211"

	v1Log = `a.example:443 192.0.2.1 - - [10/Mar/2025:09:00:00 +0000] "GET / HTTP/1.1" 200 5000000000 "-" "-"
a.example:443 192.0.2.1 - - [10/Mar/2025:11:30:00 +0000] "GET / HTTP/1.1" 500 300 "-" "-"
b.example:443 192.0.2.1 - - [10/Mar/2025:11:59:50 +0000] "GET / HTTP/1.1" 200 20 "-" "-"
`
)

var v1Saved = time.Date(2025, 3, 10, 12, 0, 0, 0, time.UTC)

func v1Config(t *testing.T, dir, server string) *Config {
	windows, err := window.NewSet([]time.Duration{time.Minute, time.Hour, 24 * time.Hour}, 0)
	require.NoError(t, err)
	kind, err := logcount.NewKind(logcount.Options{Format: "combined", Tags: []string{"vhost"}})
	require.NoError(t, err)
	return &Config{
		Memcached: mempool.Config{Servers: []string{server}, Timeout: testbed.Patience},
		Prefix:    "web", Windows: windows, Report: Always, Hostname: "web-01", MaxSeries: 10, StateFile: filepath.Join(dir, "state.db"),
		Keys: []appkeys.Key{{Prefix: "web", Name: "orders", Layout: appkeys.Total}},
		Logs: []accesslog.Log{{Patterns: []string{filepath.Join(dir, "access.log")}, Kind: kind}},
	}
}

// copyFixture changes only the folder and the server that the file names.
func copyFixture(t *testing.T, dir string, cfg *Config) {
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	file, contents, err := statefile.Open(cfg.StateFile, statefile.Owner{Host: "web-01", Prefix: "web"})
	require.NoError(t, err)
	defer file.Close()
	moved := strings.NewReplacer(v1Folder, dir, v1Server, cfg.Memcached.Servers[0])
	for section, part := range contents.Parts {
		part.Notes = []byte(moved.Replace(string(part.Notes)))
		require.NoError(t, file.Commit(section, part))
	}
}

func TestStateFileOfFormat1IsResumed(t *testing.T) {
	dir, server := t.TempDir(), testbed.NewMemcached(t)
	cfg := v1Config(t, dir, server.Addr)
	copyFixture(t, dir, cfg)
	testbed.WriteFile(t, dir, "access.log", v1Log+`b.example:443 192.0.2.1 - - [10/Mar/2025:12:00:10 +0000] "GET / HTTP/1.1" 200 1 "-" "-"`+"\n")
	server.Set("web_orders", "147")

	now := v1Saved.Add(time.Minute)
	a, err := newAgent(cfg, func(warning string) { t.Error(warning) }, now)
	require.NoError(t, err)
	defer a.pool.Close()
	require.True(t, a.resume(t.Context(), now))
	defer a.state.Close()
	defer a.logs.Close()
	defer a.keys.share(true)
	a.step(now)
	a.keys.sample(t.Context(), now)
	require.NoError(t, a.publisher.Close(t.Context()))

	var got []string
	fleet, host := a.reporter.gather(t.Context(), now)
	for _, total := range fleet.Totals {
		// The server is empty, so for a moment it may lack other hosts' counts too.
		// It has lost its nonce as well, so the key may have begun again.
		require.Positive(t, total.Missing)
		if total.Series.Counter() != "requests" {
			got = append(got, fmt.Sprint(strings.ReplaceAll(string(total.Series), "\x00", " "), " ", total.Window, " ", total.Sum()))
		}
	}
	require.ElementsMatch(t, []string{
		"bytes 1m 1", "bytes 1h 321", "bytes 24h 5000000321",
		"bytes vhost a.example 1m 0", "bytes vhost a.example 1h 300", "bytes vhost a.example 24h 5000000300",
		"bytes vhost b.example 1m 1", "bytes vhost b.example 1h 21", "bytes vhost b.example 24h 21",
		"orders 1m 7", "orders 1h 47", "orders 24h 47",
	}, got)
	for _, total := range host {
		require.Zero(t, total.Missing)
	}
	require.EqualValues(t, 1, a.logs.Health.Load().LinesRead, "only the new line is read")
}
