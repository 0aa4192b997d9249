package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// startSyslogNginx starts an nginx that sends its access log and its error log to one address.
func startSyslogNginx(t *testing.T, server, backend string) (addr string) {
	dir, addr := t.TempDir(), testbed.FreeAddr(t)
	conf := testbed.WriteFile(t, dir, "nginx.conf", fmt.Sprintf(`
		daemon off; master_process off; pid nginx.pid; error_log syslog:server=%[1]s info; events {}
		http {
		  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
		  log_format timed '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent" rt=$request_time';
		  access_log syslog:server=%[1]s timed;
		  server {
		    listen %[2]s;
		    location / { proxy_pass http://%[3]s; }
		    location /dead { proxy_pass http://%[4]s; }
		  }
		}`, server, addr, backend, testbed.FreeAddr(t)))
	testbed.Start(t, exec.Command(testbed.Tool(t, "nginx"), "-p", dir, "-c", conf, "-e", "stderr"))
	testbed.AwaitListener(t, "tcp", addr)
	return addr
}

func TestRealServersLogBySyslog(t *testing.T) {
	t.Parallel()
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "a page") }))
	t.Cleanup(app.Close)
	backend := app.Listener.Addr().String()
	haproxy := func(format string) func(*testing.T, string) string {
		return func(t *testing.T, place string) string {
			return testbed.NewHAProxy(t, backend, "log "+place+" "+format+" local0\noption httplog").Addr
		}
	}
	for what, c := range map[string]struct {
		address string
		start   func(t *testing.T, place string) (addr string)
	}{
		"nginx":             {"udp://" + testbed.FreeAddr(t), func(t *testing.T, place string) string { return startSyslogNginx(t, place, backend) }},
		"nginx to a socket": {"unixgram://" + filepath.Join(t.TempDir(), "s"), func(t *testing.T, place string) string { return startSyslogNginx(t, "unix:"+place, backend) }},
		"HAProxy":           {"udp://" + testbed.FreeAddr(t), haproxy("")},
		"HAProxy, RFC 5424": {"udp://" + testbed.FreeAddr(t), haproxy("format rfc5424")},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			a := listeningAgent(t, "--log", c.address, "--tags", "route", "--top", "client", "--period", "1h", "--retire-on-stop")
			_, place, _ := strings.Cut(c.address, "://")
			addr := c.start(t, place)
			for i := range 30 {
				visitOnce(t, addr, fmt.Sprint("/users/", i))
				sendTo(t, c.address, "<78>Mar 10 12:00:00 cron[1]: session opened", "<133>Mar 10 12:00:00 haproxy[1]: Proxy www started.\n")
			}
			for range 4 {
				visitOnce(t, addr, "/dead")
			}

			awaitTotal(t, a, "requests", "1h", 34, 0)
			var points testbed.Points
			testbed.Eventually(t, func() error {
				points = a.Gather()
				top := points.Where("trailcount_top", "counter=requests", "window=1m")
				return expect(len(top) == 1 && top[0].Int("sum") == 34 && top[0].Int("missing") == 0, "got %v", top)
			})
			assert.EqualValues(t, 4, points.Where("trailcount", "counter=requests", "origin=log", "window=1h")[0].Int("sum_5xx"))
			assert.EqualValues(t, 30, points.Where("trailcount_latency_by", "route=/users/{id}", "window=1m")[0].Int("count"))
			assert.Empty(t, points.Where("trailcount_missing"))

			var billed int64
			periods := map[int64]testbed.Point{} // a period's last point replaces its earlier ones
			for _, p := range append(points, a.Stop()...).Where("trailcount_period", "counter=requests") {
				periods[p.Time().Unix()] = p
			}
			for _, p := range periods {
				billed += p.Int("sum")
				assert.Zero(t, p.Int("missing"))
			}
			// If an hour ended meanwhile, an earlier gather has had some of them.
			if first := a.Started.Unix() / 3600; first == points[0].Time().Unix()/3600 {
				assert.EqualValues(t, 34, billed)
			}
		})
	}
}

func TestLinesSentWhileNothingListenedAreMarkedInWindowsAndPeriods(t *testing.T) {
	t.Parallel()
	address := "udp://" + testbed.FreeAddr(t)
	args := []string{"--log", address, "--state-file", filepath.Join(t.TempDir(), "state.db"), "--windows", "3s,1h", "--period", "1h"}
	a := listeningAgent(t, args...)
	sendTo(t, address, goodLines(1))
	awaitTotal(t, a, "requests", "1h", 1, 0)
	a.Stop()

	a = listeningAgent(t, append(args, "--retire-on-stop")...)
	sendTo(t, address, goodLines(1))
	periods := awaitTotal(t, a, "requests", "1h", 2, 1)
	periods = append(periods, awaitTotal(t, a, "requests", "3s", 0, 0)...)
	periods = append(periods, a.Stop()...).Where("trailcount_period", "counter=requests")
	require.NotEmpty(t, periods)
	if a.Started.Unix()/3600*3600 == periods[0].Time().Unix() { // else its hour has ended, and an earlier gather has had it
		assert.EqualValues(t, 1, periods[0].Int("missing"))
	}
}
