package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source"
	"github.com/trailcount/trailcount/internal/source/accesslog"
	"github.com/trailcount/trailcount/internal/source/appkeys"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/keyledger"
	"github.com/trailcount/trailcount/internal/store/statefile"
	"github.com/trailcount/trailcount/internal/store/writer"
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
		Prefix:    "web", Windows: windows, Report: fleetcache.Always, Hostname: "web-01", MaxSeries: 10, StateFile: filepath.Join(dir, "state.db"),
		Sources: []source.Options{
			accesslog.Options{Logs: []accesslog.Log{{Patterns: []string{filepath.Join(dir, "access.log")}, Kind: kind}}},
			appkeys.Options{Keys: []appkeys.Key{{Prefix: "web", Name: "orders", Layout: appkeys.Total}}},
		},
	}
}

// copyFixture changes only the folder and the server that the file names.
func copyFixture(t *testing.T, name, dir string, cfg *Config) statefile.Contents {
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/"+name)))
	file, contents, err := statefile.Open(cfg.StateFile, statefile.Owner{Host: "web-01", Prefix: "web"})
	require.NoError(t, err)
	defer file.Close()
	moved := strings.NewReplacer(v1Folder, dir, v1Server, cfg.Memcached.Servers[0])
	for section, part := range contents.Parts {
		part.Notes = [][]byte{[]byte(moved.Replace(string(part.Notes[0])))}
		contents.Parts[section] = part
		require.NoError(t, file.Commit(section, part))
	}
	return contents
}

// startAt returns an agent whose clock stands still, and that has counted once.
func startAt(t *testing.T, cfg *Config, now time.Time) *Agent {
	pool, err := cfg.Connect()
	require.NoError(t, err)
	env := cfg.env(pool, fleetcache.NewCache(cfg.Prefix, pool, warn.New(func(warning string) { t.Error(warning) })))
	still := func() time.Time { return now }
	env.Simulation = &writer.Simulation{Now: still, Steady: still, NewID: func() record.WriterID { return 1 }}
	a := assemble(cfg, env)
	t.Cleanup(func() { a.Stop() })
	a.own.Tick(t.Context(), now)
	require.True(t, a.counting())
	return a
}

func healthOf(r Result, name string) int64 {
	return r.Health[slices.IndexFunc(r.Health, func(f record.HealthField) bool { return f.Name == name })].Value
}

func describe(key series.Key, length window.Length, values ...any) string {
	return strings.TrimSpace(fmt.Sprintln(append([]any{strings.ReplaceAll(string(key), "\x00", " "), length}, values...)...))
}

func TestStateFileOfFormat1IsResumed(t *testing.T) {
	dir, server := t.TempDir(), testbed.NewMemcached(t)
	cfg := v1Config(t, dir, server.Addr)
	copyFixture(t, "v1", dir, cfg)
	testbed.WriteFile(t, dir, "access.log", v1Log+`b.example:443 192.0.2.1 - - [10/Mar/2025:12:00:10 +0000] "GET / HTTP/1.1" 200 1 "-" "-"`+"\n")
	server.Set("web_orders", "147")

	now := v1Saved.Add(time.Minute)
	result := startAt(t, cfg, now).Gather(now)

	var got []string
	fleet, host := result.Fleet, result.Host
	for _, total := range fleet.Totals {
		// The server is empty, so for a moment it may lack other hosts' counts too.
		// It has lost its nonce as well, so the key may have begun again.
		require.Positive(t, total.Missing)
		if total.Series.Counter() != "requests" {
			got = append(got, describe(total.Series, total.Window, total.Sum()))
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
	require.EqualValues(t, 1, healthOf(result, "lines_read"), "only the new line is read")
}

// testdata/annex1/state.db never changes either. It is of format 1 too, with what the first release
// does not have. The agent that wrote it had read annexLog by 12:00:10, and had emitted no period.
// Since 11:59:50 it had seen web_orders go from 100 to 140, and web_sales_se from 5 to 12 and down to 11.
const annexLog = `a.example:443 192.0.2.1 - - [10/Mar/2025:11:58:10 +0000] "GET / HTTP/1.1" 200 4000 "-" "-" rt=2.000
a.example:443 192.0.2.1 - - [10/Mar/2025:11:59:30 +0000] "GET / HTTP/1.1" 500 300 "-" "-" rt=0.200
b.example:443 192.0.2.2 - - [10/Mar/2025:11:59:31 +0000] "GET / HTTP/1.1" 200 20 "-" "-" rt=0.050
a.example:443 192.0.2.1 - - [10/Mar/2025:12:00:05 +0000] "GET / HTTP/1.1" 200 50000 "-" "-" rt=0.010
`

func annexConfig(t *testing.T, dir, server string) *Config {
	cfg := v1Config(t, dir, server)
	sales, err := appkeys.NewTemplate("web", "sales_{country}", "")
	require.NoError(t, err)
	logs, keys := accesslog.Of(cfg.Sources), appkeys.Of(cfg.Sources)
	logs.Logs[0].Kind, err = logcount.NewKind(logcount.Options{Tags: []string{"vhost"}, Top: []string{"client"}})
	require.NoError(t, err)
	logs.Period, keys.Keys = 60, append(keys.Keys, sales)
	cfg.Sources, cfg.Windows.Lengths, cfg.MaxSeries = []source.Options{logs, keys}, []window.Length{300}, 1
	return cfg
}

func requireNoNotesAreDropped(t *testing.T, cfg *Config, saved statefile.Contents, now time.Time) {
	env := cfg.env(nil, fleetcache.NewCache(cfg.Prefix, nil, warn.New(func(warning string) { t.Error(warning) })))
	runner := cfg.Sources[0].Open(env).Writer()
	defer runner.Finish(t.Context())
	logs, part := runner.Source.(writer.Resumer), saved.Parts[statefile.Logs]
	logs.Resume(part.Snapshot, part.Notes, true, now)
	require.JSONEq(t, string(part.Notes[0]), string(logs.Notes()[0]))

	notes := saved.Parts[statefile.Keys].Notes[0]
	ledger, err := keyledger.Decode(notes)
	require.NoError(t, err)
	require.JSONEq(t, string(notes), string(ledger.Encode()))
}

func TestStateFileWithEveryKindOfPageIsResumed(t *testing.T) {
	dir, server := t.TempDir(), testbed.NewMemcached(t)
	cfg := annexConfig(t, dir, server.Addr)
	saved := copyFixture(t, "annex1", dir, cfg)
	testbed.WriteFile(t, dir, "access.log", annexLog+`a.example:443 192.0.2.2 - - [10/Mar/2025:12:00:20 +0000] "GET / HTTP/1.1" 200 1 "-" "-" rt=0.040`+"\n")
	server.Set("web_tc~n", "example")
	server.Set("web_orders", "147")
	server.Set("web_sales_se", "14")

	now := v1Saved.Add(70 * time.Second)
	requireNoNotesAreDropped(t, cfg, saved, now)
	a := startAt(t, cfg, now)
	result := a.Gather(now)
	var keys []sums.Total
	testbed.Eventually(t, func() error { // the template's keys are looked for beside the gathers
		keys = a.reporters[0].Report(t.Context(), now, fleetcache.AllDuties())
		if len(keys) < 3 || keys[1].End < now.Unix() {
			return fmt.Errorf("the keys have not been searched for: %v", keys)
		}
		return nil
	})

	table, s := sums.NewTable(cfg.Windows.Lengths, 10), a.own.Publisher.Latest()
	require.NoError(t, table.Set(s.Pages))
	table.Move(now.Unix())
	r := table.Report(coverage.Alone("web", &s.Head, now.Unix()))
	var got []string
	for _, total := range r.Totals {
		if total.Series.Counter() == "bytes" {
			got = append(got, describe(total.Series, total.Window, total.Sum(), total.Missing))
		}
	}
	for _, l := range r.Latencies {
		got = append(got, describe("latency", l.Window, l.Count(), l.MeanMillis(), l.Within, l.Missing))
		require.InEpsilon(t, 50, l.PercentileMillis(500), 0.01)
	}
	for _, top := range r.Tops {
		got = append(got, describe(series.Key(top.Counter), top.Window, top.Items, top.Missing))
	}
	for _, total := range result.Periods.Totals {
		if total.Series.Counter() == "bytes" {
			got = append(got, describe(total.Series, total.Window, time.Unix(total.End, 0).UTC().Format("to 15:04"), total.Sum(), total.Seconds, total.Missing))
		}
	}
	for _, key := range keys {
		got = append(got, describe(key.Series, key.Window, key.Sum(), key.Seconds, key.Missing))
	}
	require.Equal(t, []string{
		"bytes 5m 54321 0", "bytes vhost a.example 5m 54301 0", "bytes vhost other 5m 20 0",
		"latency 5m 5 460 [{100ms 3} {300ms 4} {1s 4}] 0",
		"requests 5m [{192.0.2.1 3 3} {192.0.2.2 2 2}] 0", "bytes 5m [{192.0.2.1 54300 54300} {192.0.2.2 21 21}] 0", "errors 5m [{192.0.2.1 1 1}] 0",
		"bytes 1m to 11:59 4000 50 0", "bytes vhost a.example 1m to 11:59 4000 50 0",
		"bytes 1m to 12:00 320 60 0", "bytes vhost a.example 1m to 12:00 300 60 0", "bytes vhost other 1m to 12:00 20 60 0",
		"bytes 1m to 12:01 50001 60 0", "bytes vhost a.example 1m to 12:01 50001 60 0",
		"orders 5m 47 80 0", "sales 5m 10 80 1", "sales country se 5m 10 80 1",
	}, got)
	require.EqualValues(t, 1, healthOf(result, "lines_read"), "only the new line is read")

	// The page of folds still tells that b.example went to other, should another host name it.
	columns, err := s.Of(record.Folds)[0].Columns()
	require.NoError(t, err)
	folded := series.Key("bytes").With("vhost", "b.example")
	require.Contains(t, columns, record.Column{Series: folded.GroupKey(folded.Group())})
}
