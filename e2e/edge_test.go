package e2e

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// edgeReport is the part of a report that these tests look at.
type edgeReport struct {
	Requests int
	Bytes    *int64
	Status   map[string]int
	Last     string
	Latency  *struct {
		Count  int
		MeanMs float64 `json:"mean_ms"`
		P99Ms  float64 `json:"p99_ms"`
	}
	Top []struct {
		By       string
		Requests []struct {
			Item string
			Sum  int
		}
	}
	Warnings []string
}

func reportOn(t *testing.T, stdin string, args ...string) edgeReport {
	t.Helper()
	got := run(t, stdin, append([]string{"report", "--json"}, args...)...)
	var r edgeReport
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &r), got.stderr)
	return r
}

func (r edgeReport) top(by string) string {
	for _, ranking := range r.Top {
		if ranking.By == by && len(ranking.Requests) > 0 {
			return ranking.Requests[0].Item
		}
	}
	return ""
}

// A null in a case says that the report has no such figure. One that is left out is not looked at.
func TestLogsOfRealEdges(t *testing.T) {
	t.Parallel()
	rows, err := os.ReadFile("testdata/edges.jsonl")
	require.NoError(t, err)
	for row := range strings.Lines(string(rows)) {
		var want struct {
			What, Text, Format, Status, Client, Path, Time string
			Flags                                          []string
			Requests                                       int
			Bytes                                          *int64
			Ms                                             json.RawMessage
		}
		require.NoError(t, json.Unmarshal([]byte(row), &want))
		t.Run(want.What, func(t *testing.T) {
			got := reportOn(t, want.Text+"\n", append(want.Flags, "--log-format", want.Format, "-")...)
			assert.Equal(t, want.Requests, got.Requests)
			assert.Equal(t, want.Requests, got.Status[want.Status])
			assert.Equal(t, want.Bytes, got.Bytes)
			assert.Equal(t, cmp.Or(want.Client, got.top("client")), got.top("client"))
			assert.Equal(t, cmp.Or(want.Path, got.top("path")), got.top("path"))
			assert.Equal(t, cmp.Or(want.Time, got.Last), got.Last)
			if want.Ms != nil {
				ms := "null"
				if got.Latency != nil {
					ms = fmt.Sprint(got.Latency.MeanMs)
				}
				assert.Equal(t, string(want.Ms), ms)
			}
		})
	}
}

func TestEachCommandSaysWhatALogIsNot(t *testing.T) {
	t.Parallel()
	const (
		stamp   = "[10/Mar/2025:12:00:00 +0000]"
		proxied = `10.0.0.3 - - ` + stamp + ` "GET / HTTP/1.1" 200 15 "-" "curl" "192.0.2.5" rt=0.012`
	)
	all := []string{"check", "report", "replay"}
	for name, c := range map[string]struct {
		line, format, want string
		commands           []string
		// failing are those of the commands that exit with an error.
		failing []string
	}{
		"a balancer":    {line: proxied, want: `trusted_proxies = \["private"\]`, commands: all[:2]},
		"whole seconds": {line: stamp + " 200 15 0", format: "%t %>s %b %T", want: "%T is whole seconds", commands: all},
		"Caddy's unit": {
			line: `{"ts":1741608000.5,"request":{"uri":"/"},"duration":12,"size":15,"status":200}`,
			want: "json duration=duration:ms", commands: all,
		},
		"no date": {
			line: "12:00:00 200 15", format: "%{%T}t %>s %b",
			want: `its time %\{%T\}t cannot be read`, commands: all, failing: all,
		},
		"TCP": {
			line: `192.0.2.1:4000 [10/Mar/2025:12:00:00.120] db pg/pg-1 0/0/5007 212 -- 1/1/0/0/0 0/0`,
			want: "TCP connections, which are not requests", commands: all, failing: all[1:],
		},
		"another format": {
			line: stamp + " OK 15", format: "[$time_local] $status $bytes_sent",
			want: "expected \\$status at column 30, but found `OK 15`", commands: all, failing: all,
		},
	} {
		log := testbed.WriteFile(t, t.TempDir(), "access.log", c.line+"\n")
		for _, command := range c.commands {
			args := []string{command, "--log-format", c.format, log}
			if command == "check" {
				args = slices.Insert(args, 3, "--log")
			}
			got := run(t, "", args...)
			said := strings.Join(strings.Fields(got.stdout+got.stderr), " ")
			assert.Regexp(t, c.want, said, "%s: %s", name, command)
			assert.Equal(t, slices.Contains(c.failing, command), got.code != 0, "%s: %s: %s", name, command, said)
		}
	}

	log := testbed.WriteFile(t, t.TempDir(), "access.log", proxied+"\n")
	got := run(t, "", "check", "--log", log, "--trusted-proxies", "private")
	assert.Contains(t, got.stdout, "client 192.0.2.5")
	assert.NotContains(t, got.stdout, "trusted_proxies")
	got = run(t, "", "replay", "--top", "client", "--trusted-proxies", "private", log)
	assert.Contains(t, got.stdout, "192.0.2.5")
	got = run(t, "", "report", "--trusted-proxies", "lb.example.com", log)
	assert.Contains(t, got.stderr, `trusted_proxies: "lb.example.com" is not`)
}

const (
	// The proxies connect from 127.0.0.1, and the visitor from another address of loopback.
	visitor        = "127.0.0.77"
	gunicornFormat = `%(h)s %({x-forwarded-for}i)s %(t)s "%(r)s" %(s)s %(b)s %(L)s`
)

// edge is HAProxy before nginx before gunicorn.
type edge struct {
	haproxy               *testbed.Proxy
	nginxLog, gunicornLog string
}

func newEdge(t *testing.T) *edge {
	dir := t.TempDir()
	e := &edge{nginxLog: filepath.Join(dir, "access.log"), gunicornLog: filepath.Join(dir, "gunicorn.log")}

	app := testbed.FreeAddr(t)
	gunicorn := exec.Command(testbed.Tool(t, "gunicorn"), "--bind", app, "--threads", "4", "--graceful-timeout", "1",
		"--access-logfile", e.gunicornLog, "--access-logformat", gunicornFormat, "--chdir", "testdata", "shop:app")
	gunicorn.Env = append(os.Environ(), "PYTHONDONTWRITEBYTECODE=1")
	master := testbed.Start(t, gunicorn)
	t.Cleanup(func() { master.End(os.Interrupt) }) // so that it ends its worker
	testbed.AwaitListener(t, "tcp", app)

	web := testbed.FreeAddr(t)
	conf := testbed.WriteFile(t, dir, "nginx.conf", fmt.Sprintf(`
		daemon off; master_process off; pid nginx.pid; events {}
		http {
		  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
		  log_format main '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
		                  '"$http_referer" "$http_user_agent" "$http_x_forwarded_for" rt=$request_time';
		  access_log access.log main;
		  server {
		    listen %s;
		    location / {
		      proxy_pass http://%s;
		      proxy_http_version 1.1;
		      proxy_set_header Upgrade $http_upgrade;
		      proxy_set_header Connection $http_connection;
		      proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
		    }
		  }
		}`, web, app))
	testbed.Start(t, exec.Command(testbed.Tool(t, "nginx"), "-p", dir, "-c", conf, "-e", "stderr"))
	testbed.AwaitListener(t, "tcp", web)

	// The first request waits for gunicorn's worker to load.
	warmUp, err := http.Get("http://" + app + "/warm-up")
	require.NoError(t, err)
	require.NoError(t, warmUp.Body.Close())

	e.haproxy = testbed.NewHAProxy(t, web, "log stdout format raw local0\noption httplog\noption forwardfor")
	return e
}

// send makes a request as the visitor, who claims to come from elsewhere. It leaves the connection open.
func (e *edge) send(t *testing.T, path, headers string) (net.Conn, *bufio.Reader, int) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(visitor)}}
	conn, err := dialer.Dial("tcp", e.haproxy.Addr)
	require.NoError(t, err)
	_, err = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: shop\r\nX-Forwarded-For: 203.0.113.9\r\n%s\r\n", path, headers)
	require.NoError(t, err)

	in := bufio.NewReader(conn)
	response, err := http.ReadResponse(in, nil)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return conn, in, response.StatusCode
}

func TestBehindABalancerWithAWebSocket(t *testing.T) {
	t.Parallel()
	const (
		requests       = 50 // so few that one long one would be the 99th percentile
		socketLifetime = 4 * time.Second
	)
	e := newEdge(t)
	agent := testbed.NewAgent(t, binary, "--log", e.nginxLog, "--trusted-proxies", "127.0.0.1", "--top", "client",
		"--windows", "5m")

	socket, frames, status := e.send(t, "/socket",
		"Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: c2l4dGVlbiBieXRlcyBvaw==\r\n")
	opened := time.Now()
	require.Equal(t, http.StatusSwitchingProtocols, status)
	greeting := make([]byte, 4)
	_, err := io.ReadFull(frames, greeting)
	require.NoError(t, err)
	require.Equal(t, "\x81\x02hi", string(greeting))

	for range requests {
		conn, _, status := e.send(t, "/products/7", "")
		require.Equal(t, http.StatusOK, status)
		require.NoError(t, conn.Close())
	}
	time.Sleep(time.Until(opened.Add(socketLifetime)))
	closed := time.Now().Truncate(time.Second)
	require.NoError(t, socket.Close())

	points := awaitPoints(t, func(points testbed.Points) bool {
		ranked := hasOne("sum", requests+1, "trailcount_top", "by=client", "counter=requests")
		return ranked(points) && hasOne("missing", 0, "trailcount_latency")(points)
	}, agent)
	require.Len(t, points.Where("trailcount_top", "counter=requests"), 1)
	require.Contains(t, fmt.Sprint(points.Where("trailcount_top", "counter=requests")), visitor)
	latency := points.Where("trailcount_latency")[0]
	require.EqualValues(t, requests, latency.Int("count"))
	require.Less(t, latency.Fields()["p99_ms"], 1000.0)

	for _, c := range []struct{ log, format string }{
		{log: e.haproxy.LogFile}, {log: e.nginxLog}, {log: e.gunicornLog, format: gunicornFormat},
	} {
		var got edgeReport
		testbed.Eventually(t, func() error {
			got = reportOn(t, "", "--trusted-proxies", "127.0.0.1", "--exclude", "/warm-up", "--log-format", c.format, c.log)
			return expect(got.Requests == requests+1, "%s has %d requests", c.log, got.Requests)
		})
		assert.Equal(t, visitor, got.top("client"), c.log)
		assert.Equal(t, requests, got.Latency.Count, c.log)
		assert.Less(t, got.Latency.P99Ms, 1000.0, c.log)
		assert.Empty(t, got.Warnings, c.log)

		// HAProxy stamps the socket's opening.
		last, err := time.Parse(time.RFC3339, got.Last)
		require.NoError(t, err)
		assert.WithinRange(t, last, closed.Add(-time.Second), time.Now(), c.log)
	}

	unaided := reportOn(t, "", e.nginxLog)
	assert.Equal(t, "127.0.0.1", unaided.top("client"))
	assert.Contains(t, strings.Join(unaided.Warnings, " "), "trusted_proxies")
}
