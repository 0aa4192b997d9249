package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/mempool"
)

type influxDB struct {
	t   *testing.T
	url string
}

func newInfluxDB(t *testing.T) influxDB {
	dir, addr := t.TempDir(), testbed.FreeAddr(t)
	conf := fmt.Sprintf("reporting-enabled = false\nbind-address = %q\n[meta]\ndir = \"%[2]s/meta\"\n[data]\ndir = \"%[2]s/data\"\nwal-dir = \"%[2]s/wal\"\n"+
		"query-log-enabled = false\n[monitor]\nstore-enabled = false\n[http]\nbind-address = %[3]q\nlog-enabled = false\n", testbed.FreeAddr(t), dir, addr)
	testbed.Start(t, exec.Command(testbed.Tool(t, "influxd"), "-config", testbed.WriteFile(t, dir, "influxdb.conf", "reporting-disabled = true\n"+conf)))
	testbed.AwaitListener(t, "tcp", addr)
	db := influxDB{t, "http://" + addr}
	db.query(`CREATE DATABASE "telegraf"`)
	return db
}

// query returns each series' last row that has values, as "tags: columns" without the time.
// It returns all rows of a result that has no tags.
func (db influxDB) query(q string) (rows []string) {
	db.t.Helper()
	response, err := http.PostForm(db.url+"/query", url.Values{"db": {"telegraf"}, "q": {q}})
	require.NoError(db.t, err)
	defer response.Body.Close() //nolint:errcheck // it was only read
	var body struct {
		Error   string
		Results []struct {
			Error  string
			Series []struct {
				Tags   map[string]string
				Values [][]json.RawMessage
			}
		}
	}
	require.NoError(db.t, json.NewDecoder(response.Body).Decode(&body))
	require.Empty(db.t, body.Error, q)
	require.Empty(db.t, body.Results[0].Error, q)
	for _, s := range body.Results[0].Series {
		var found []string
		for _, row := range s.Values {
			if string(row[1]) != "null" {
				found = append(found, strings.Trim(strings.TrimPrefix(fmt.Sprintf("%v: %s", s.Tags, row[1:]), "map"), " "))
			}
		}
		if len(s.Tags) > 0 {
			found = found[max(0, len(found)-1):]
		}
		for _, row := range found {
			rows = append(rows, strings.NewReplacer("[]: ", "", "[", "", "]", "", `"`, "").Replace(row))
		}
	}
	return rows
}

// await waits for a query to give some rows, in any order. A number after a ~ may be off by 1 %.
func (db influxDB) await(q string, want ...string) {
	db.t.Helper()
	testbed.Eventually(db.t, func() error {
		got := db.query(q)
		same := slices.EqualFunc(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)), func(want, got string) bool {
			return slices.EqualFunc(strings.Split(want, " "), strings.Split(got, " "), sameValue)
		})
		return expect(same, "%s\nwant %q\ngot  %q", q, want, got)
	})
}

func sameValue(want, got string) bool {
	if !strings.HasPrefix(want, "~") {
		return want == got
	}
	w, errWant := strconv.ParseFloat(want[1:], 64)
	g, errGot := strconv.ParseFloat(got, 64)
	return errWant == nil && errGot == nil && math.Abs(g-w) <= w/100
}

// runTelegraf starts Telegraf with the command, and waits for its points to reach a database.
func runTelegraf(t *testing.T, db influxDB, host string, args ...string) (p *testbed.Process, killAgent func()) {
	p, killAgent = startTelegraf(t, fmt.Sprintf("[[outputs.influxdb]]\ntimeout = '1m'\nurls = [%q]", db.url), host, args...)
	db.await(`SELECT last("waiting") FROM "trailcount_health" WHERE "host" = '`+host+`'`, "0")
	return p, killAgent
}

// startTelegraf starts Telegraf with some outputs and the command, whose process id it keeps in a file.
func startTelegraf(t *testing.T, outputs, host string, args ...string) (p *testbed.Process, killAgent func()) {
	dir := t.TempDir()
	wrapper := testbed.WriteFile(t, dir, "agent.sh", "echo $$ > "+dir+"/pid; exec \"$@\"")
	command, err := json.Marshal(append([]string{"sh", wrapper, binary, "--hostname", host, "--state-file", dir + "/state.db"}, args...))
	require.NoError(t, err)
	p = testbed.Start(t, exec.Command(testbed.Tool(t, "telegraf"), "--config", testbed.WriteFile(t, dir, "telegraf.conf", fmt.Sprintf(`
		[agent]
		  interval = "1s"
		  flush_interval = "1s"
		[[inputs.execd]]
		  command = %s
		  signal = "STDIN"
		  restart_delay = "2s"
		%s`, command, outputs))))
	t.Cleanup(func() { p.End(syscall.SIGTERM) })
	return p, func() {
		text, err := os.ReadFile(filepath.Join(dir, "pid"))
		require.NoError(t, err)
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		require.NoError(t, err)
		require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	}
}

// Debian has only InfluxDB 1.6, which lacks the write API of 2.x. A proxy checks
// each request, and hands its body to the old API.
func TestInfluxDB2Output(t *testing.T) {
	t.Parallel()
	db := newInfluxDB(t)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		assert.Equal(t, "/api/v2/write?bucket=telegraf&org=example", r.In.URL.String())
		assert.Equal(t, "Token secret", r.In.Header.Get("Authorization"))
		r.Out.URL = &url.URL{Scheme: "http", Host: strings.TrimPrefix(db.url, "http://"), Path: "/write", RawQuery: "db=telegraf"}
	}})
	t.Cleanup(proxy.Close)
	output := strings.NewReplacer("http://localhost:8086", proxy.URL, "${INFLUX_TOKEN}", "secret").Replace(examples(t, "toml", "docs/dashboards.md")[0])
	log := testbed.WriteFile(t, t.TempDir(), "log", timedLines(3, "shop", "192.0.2.1", "/", 200, 100, 0.2, 20*time.Second))
	startTelegraf(t, output, "a", "--log", log, "--top", "client")
	const where = ` WHERE "window" = '1m' AND "counter" = 'requests'`
	db.await(`SELECT last("sum"), last("missing") FROM "trailcount"`+where, "3 0")
	db.await(`SELECT last("mean_ms") FROM "trailcount_latency"`+where, "200")
	db.await(`SELECT last("item") FROM "trailcount_top"`+where, "192.0.2.1")
}

func TestJavaAndGoCountIntoInfluxDB(t *testing.T) {
	t.Parallel()
	db, servers := newInfluxDB(t), []string{testbed.NewMemcached(t).Addr, testbed.NewMemcached(t).Addr}
	telegraf, _ := runTelegraf(t, db, "a", "--servers", strings.Join(servers, ","), "--prefix", "SHOP", "--key", "bytes")
	const q = `SELECT last("sum"), last("missing") FROM "trailcount" WHERE "counter" = 'bytes' AND "window" = '1h' AND "host" = 'fleet'`
	db.await(q, "0 0")

	testbed.Java(t, servers, "incr", "SHOP_bytes", "5000001", "1000")
	// With the list reversed, this client has the key on the other server.
	pool, err := mempool.New(mempool.Config{Servers: []string{servers[1], servers[0]}, Timeout: 10 * time.Second})
	require.NoError(t, err)
	defer pool.Close()
	for range 1000 {
		_, err := pool.Bucket("SHOP").Increment(context.Background(), "bytes", 7)
		require.NoError(t, err)
	}
	db.await(q, "5000008000 0")
	telegraf.End(syscall.SIGTERM)
	require.Empty(t, telegraf.Errors())
}

// newNginx returns a server's address, and a way to have logrotate rotate its log.
func newNginx(t *testing.T, dir string) (addr string, rotate func()) {
	addr = testbed.FreeAddr(t)
	conf := testbed.WriteFile(t, dir, "nginx.conf", fmt.Sprintf(`
		daemon off; master_process off; pid nginx.pid; events {}
		http {
		  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
		  access_log access.log;
		  server { listen %s; location /ok { return 200 "$request_uri"; } location /bad { return 503; } }
		}`, addr))
	nginx := testbed.Start(t, exec.Command(testbed.Tool(t, "nginx"), "-p", dir, "-c", conf, "-e", "stderr"))
	testbed.AwaitListener(t, "tcp", addr)
	rules := testbed.WriteFile(t, dir, "rotate.conf", fmt.Sprintf(
		"%s/access.log {\nrotate 20\ncreate\ncompress\ndelaycompress\npostrotate\nsleep 0.3; kill -USR1 %d\nendscript\n}\n", dir, nginx.Process.Pid))
	return addr, func() { testbed.Run(t, "logrotate", "-f", "-s", dir+"/rotate.state", rules) }
}

func TestNginxFleetThroughRotationAndKill(t *testing.T) {
	t.Parallel()
	db, cache := newInfluxDB(t), addresses(testbed.NewMemcached(t), testbed.NewMemcached(t))
	var requests, bytes atomic.Int64
	var load sync.WaitGroup
	var rotations, kills []func()
	ctx, stop := context.WithCancel(t.Context())
	defer load.Wait()
	defer stop()
	for i, pattern := range []string{"access.log", "access.log*", "*.log"} {
		dir := t.TempDir()
		addr, rotate := newNginx(t, dir)
		_, kill := runTelegraf(t, db, fmt.Sprint("web-", i), "--servers", cache, "--prefix", "web", "--log", filepath.Join(dir, pattern))
		rotations, kills = append(rotations, rotate), append(kills, kill)
		load.Go(func() {
			client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
			for n := 0; ctx.Err() == nil; n++ {
				response, err := client.Get(fmt.Sprintf("http://%s/%s/%d", addr, []string{"ok", "ok", "bad"}[n%3], n*n))
				if !assert.NoError(t, err) {
					return
				}
				size, err := io.Copy(io.Discard, response.Body)
				assert.NoError(t, errors.Join(err, response.Body.Close()))
				requests.Add(1)
				bytes.Add(size)
				time.Sleep(3 * time.Millisecond)
			}
		})
	}
	for round := range 6 {
		if round%2 == 1 {
			kills[round/2]()
		}
		for _, rotate := range rotations {
			rotate()
		}
		time.Sleep(time.Second)
	}
	stop()
	load.Wait()
	db.await(`SELECT last("sum"), last("hosts"), last("missing") FROM "trailcount" WHERE "window" = '1h' GROUP BY "counter"`,
		fmt.Sprintf("counter:bytes: %d 3 0", bytes.Load()), fmt.Sprintf("counter:requests: %d 3 0", requests.Load()))
	t.Logf("%d requests, %d bytes", requests.Load(), bytes.Load())
}

func TestSignalsAskForAGather(t *testing.T) {
	for _, signal := range []string{"SIGHUP", "SIGUSR1", "SIGUSR2"} {
		t.Run(signal, func(t *testing.T) {
			s := newSite(t)
			s.past("a")
			// A signal ends any program that has yet to reach main, so on a busy
			// machine the first start may fail, and Telegraf makes another.
			telegraf := testbed.Start(t, exec.Command(testbed.Tool(t, "telegraf"), "--config", testbed.WriteFile(t, s.dir, "telegraf.conf", fmt.Sprintf(`
				[agent]
				  interval = "2s"
				  flush_interval = "1s"
				[[inputs.execd]]
				  command = [%q, "--poll-interval", "0", "--log", %q, "--state-file", %q]
				  signal = %q
				  restart_delay = "100ms"
				[[outputs.file]]`, binary, s.log("a"), s.state("a"), signal))))
			defer telegraf.End(syscall.SIGTERM)
			total := regexp.MustCompile(fmt.Sprintf(`trailcount,counter=bytes,.*window=1h .*\bsum=%di`, s.total()))
			awaitAnswers := func(n int) {
				testbed.Eventually(t, func() error {
					return expect(len(total.FindAllString(telegraf.Log.String(), n)) == n, "fewer than %d answers", n)
				})
			}
			awaitAnswers(1)
			atStart := telegraf.Errors()
			awaitAnswers(3)
			telegraf.End(syscall.SIGTERM)
			require.Equal(t, atStart, telegraf.Errors())
		})
	}
}
