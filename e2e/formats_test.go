package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/source/logformat"
	"github.com/trailcount/trailcount/internal/testbed"
)

const slowReply = 150 * time.Millisecond

// visitOnce returns the status of a request, and the size of its body.
func visitOnce(t *testing.T, addr, target string) (status int, size int64) {
	request, err := http.NewRequest(http.MethodGet, "http://"+addr+target, nil)
	require.NoError(t, err)
	request.Close = true
	request.Header.Set("User-Agent", `a "b" 500 9 {c}`)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close() //nolint:errcheck // it has been read
	size, err = io.Copy(io.Discard, response.Body)
	require.NoError(t, err)
	return response.StatusCode, size
}

// HAProxy counts headers in a form of its own, so a client cannot know the size that it logs.
var haproxySize = regexp.MustCompile(`[\d"] (?:200|404|503) (\d+) `)

func TestRealServersNeedOnlyAPath(t *testing.T) {
	t.Parallel()
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/slow":
			time.Sleep(slowReply)
		case "/gone":
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, r.URL)
	}))
	t.Cleanup(app.Close)
	const (
		raw    = "log stdout format raw local0\n"
		pasted = `log-format "%{+Q}o %{-Q}ci:%cp [%trg] %HM %HU %ST %B %b %s %hr %Ta"`
	)
	for _, c := range []struct{ what, logging, format, name, field, value string }{
		{"HAProxy", raw + "option httplog", "", "haproxy", "frontend", "www"},
		{"HAProxy with a syslog header", "log stdout local0\noption httplog\ncapture request header User-Agent len 60", "", "haproxy", "frontend", "www"},
		{"HAProxy with RFC 5424", "log stdout format rfc5424 local0\noption httplog", "", "haproxy", "frontend", "www"},
		{"HAProxy with an ISO time", "log stdout format iso local0\noption httpslog", "", "haproxy", "frontend", "www"},
		{"HAProxy in the common format", raw + "option httplog clf", "", "combined", "$remote_addr", "127.0.0.1"},
		{"HAProxy, pasted", "log stdout local0\ncapture request header User-Agent len 60\n" + pasted, pasted, "HAProxy log-format", "%HM", "GET"},
		{"Caddy", "", "", "json", "request.headers.User-Agent", `a "b" 500 9 {c}`},
	} {
		t.Run(c.what, func(t *testing.T) {
			t.Parallel()
			began := time.Now()
			var proxy *testbed.Proxy
			if backend := app.Listener.Addr().String(); c.what == "Caddy" {
				proxy = testbed.NewCaddy(t, backend)
			} else {
				proxy = testbed.NewHAProxy(t, backend, c.logging)
			}
			statuses, total := map[string]int{}, int64(0)
			for _, target := range []string{"/", "/users/7?tab=2", "/slow", "/gone", "/dead"} {
				status, size := visitOnce(t, proxy.Addr, target)
				path, _, _ := strings.Cut(target, "?")
				statuses[path], total = status, total+size
			}
			testbed.Eventually(t, func() error {
				n := readVisits(t, proxy.Logged(t), c.format, c.field, func(p *logformat.Parser, e *logformat.Entry) {
					require.Equal(t, statuses[string(e.Path)], e.Status, "%s", e.Path)
					require.Equal(t, []string{c.name, "GET", "127.0.0.1", c.value}, []string{p.Name(), string(e.Method), string(e.Client), string(e.Fields[0])})
					require.WithinRange(t, time.Unix(e.Second, 0), began.Add(-2*time.Second), time.Now())
					least := time.Duration(0)
					if string(e.Path) == "/slow" {
						least = slowReply - 5*time.Millisecond
					}
					require.True(t, least <= time.Duration(e.Nanos) && time.Duration(e.Nanos) <= time.Since(began), "%s took %d ns", e.Path, e.Nanos)
				})
				return expect(n == len(statuses), "%d requests are logged", n)
			})

			if c.what != "Caddy" {
				total = 0
				for line := range bytes.Lines(proxy.Logged(t)) {
					if m := haproxySize.FindSubmatch(line); m != nil {
						size, _ := strconv.ParseInt(string(m[1]), 10, 64)
						total += size
					}
				}
			}
			got := run(t, "", "replay", "--windows", "1h", "--tags", "route", "--log-format", c.format, proxy.LogFile)
			require.Contains(t, got.stderr, fmt.Sprintf("%d requests and %d bytes", len(statuses), total))
			require.NotRegexp(t, `[1-9]\d* lines? rejected`, got.stderr)
			points := testbed.ParsePoints(t, got.stdout)
			for route, field := range map[string]string{"/users/{id}": "sum_2xx", "unmatched": "sum_4xx", "/dead": "sum_5xx"} {
				found := points.Where("trailcount_by", "counter=requests", "route="+route)
				require.EqualValues(t, 1, found[len(found)-1].Int(field), route)
			}
		})
	}
}

// readVisits requires that each whole line is a request or is skipped, and returns the number of requests.
func readVisits(t *testing.T, log []byte, spec, field string, look func(*logformat.Parser, *logformat.Entry)) (n int) {
	format, err := logformat.New(spec, logformat.Need{Method: true, Path: true, Client: true, Duration: true, Fields: []string{field}})
	require.NoError(t, err)
	parser, entry := format.NewParser(), new(logformat.Entry)
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
		if err := parser.Parse(line, entry); !errors.Is(err, logformat.ErrNoRequest) {
			require.NoError(t, err, "%s", line)
			look(parser, entry)
			n++
		}
	}
	return n
}
