package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/output/show"
	"github.com/trailcount/trailcount/internal/testbed"
)

// newCheckout starts an nginx whose checkout answers 503 to a client that asks too often.
func newCheckout(t *testing.T) (addr, log string) {
	dir, addr := t.TempDir(), testbed.FreeAddr(t)
	testbed.WriteFile(t, dir, "page", "a page")
	conf := testbed.WriteFile(t, dir, "nginx.conf", fmt.Sprintf(`
		daemon off; master_process off; pid nginx.pid; error_log error.log crit; events {}
		http {
		  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
		  log_format timed '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent" rt=$request_time';
		  access_log access.log timed;
		  limit_req_zone $remote_addr zone=checkout:1m rate=1r/m;
		  server {
		    listen %s; root %s;
		    location /products/ { try_files /page =404; }
		    location /checkout/ { limit_req zone=checkout; try_files /page =404; }
		  }
		}`, addr, dir))
	testbed.Start(t, exec.Command(testbed.Tool(t, "nginx"), "-p", dir, "-c", conf, "-e", "stderr"))
	testbed.AwaitListener(t, "tcp", addr)
	return addr, filepath.Join(dir, "access.log")
}

// browse asks for numbered pages from one address of the loopback network, until ctx ends.
func browse(ctx context.Context, t *testing.T, from, url string, pause time.Duration) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
	client := http.Client{Transport: &http.Transport{DialContext: dialer.DialContext}}
	defer client.CloseIdleConnections()
	for n := 1; ctx.Err() == nil; n++ {
		response, err := client.Get(fmt.Sprint(url, n))
		if !assert.NoError(t, err) {
			return
		}
		_, _ = io.Copy(io.Discard, response.Body)
		assert.NoError(t, response.Body.Close())
		time.Sleep(pause)
	}
}

func TestOneShowNamesTheHostTheRouteAndTheClient(t *testing.T) {
	t.Parallel()
	fleet := []string{"--servers", testbed.NewMemcached(t).Addr, "--prefix", "web"}
	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	var shops []string
	for i := range 3 {
		addr, log := newCheckout(t)
		shops = append(shops, addr)
		testbed.NewAgent(t, binary, slices.Concat(fleet, []string{"--hostname", fmt.Sprint("web-", i+1), "--log", log, "--tags", "code,route", "--top", "client"})...)
	}
	defer load.Wait()
	defer stop()
	for _, addr := range shops { // the best customer asks for more than the culprit will
		load.Go(func() { browse(ctx, t, "127.0.0.10", "http://"+addr+"/products/", 20*time.Millisecond) })
	}
	screen := func() string { return run(t, "", append([]string{"show"}, fleet...)...).stdout }
	testbed.Eventually(t, func() error {
		text := screen()
		return expect(len(regexp.MustCompile(`(?m)^web-\d +(ok|slow) `).FindAllString(text, -1)) == 3, "not yet calm:\n%s", text)
	})

	start := time.Now()
	load.Go(func() { browse(ctx, t, "127.0.0.66", "http://"+shops[1]+"/checkout/", 40*time.Millisecond) })
	named := regexp.MustCompile(`\nfleet .*\nweb-2 +failing .* /checkout/\{id\}\n(?s:.*)\nROUTE .*P99 .*\n/checkout/\{id\} (?s:.*)\nTOP CLIENT.* 5XX .*\n127\.0\.0\.66 +\d+ +127\.0\.0\.10 `)
	testbed.Eventually(t, func() error {
		time.Sleep(200 * time.Millisecond)
		text := screen()
		return expect(named.MatchString(text) && strings.Count(text, "failing") == 1, "not named:\n%s", text)
	})
	t.Logf("one show named all three %.1f s after the incident began", time.Since(start).Seconds())

	traffic := look(t, append(fleet, "--by", "code", "--sort", "name")...).Traffic[0]
	require.Equal(t, []string{"200", "503"}, []string{traffic.Rows[0].Name, traffic.Rows[1].Name})
	require.Equal(t, traffic.Total.Requests.Sum5xx, traffic.Rows[1].Requests.Sum)
	require.Equal(t, traffic.Total.Requests.Sum5xx, traffic.Hosts[1].Requests.Sum5xx)
}

func TestShowNamesWhoIsMissingAndWhoIsRetired(t *testing.T) {
	s := newSite(t)
	fleet := []string{"--servers", testbed.NewMemcached(t).Addr, "--prefix", "web", "--windows", "3s"}
	agents := map[string]*testbed.Agent{}
	for _, host := range []string{"alive", "killed", "stopped", "retired", "reborn"} {
		s.serve(host)
		agents[host] = s.agent(host, fleet[1], "--windows", "3s", fmt.Sprint("--retire-on-stop=", host == "retired"))
	}
	testbed.Eventually(t, func() error { return expect(len(look(t, fleet...).Writers) == 5, "not all have written") })
	agents["killed"].Kill()
	agents["stopped"].Stop()
	agents["reborn"].Kill()
	s.agent("reborn", fleet[1], "--windows", "3s", "--state-file", s.state("new"))
	agents["retired"].Stop()
	testbed.Eventually(t, func() error {
		text := run(t, "", append([]string{"show"}, fleet[:4]...)...).stdout
		return expect(regexp.MustCompile(`\nretired +retired `).MatchString(text) && strings.Count(text, "\nreborn ") == 1, "got:\n%s", text)
	})
	testbed.Eventually(t, func() error {
		missing := look(t, fleet...).Missing
		return expect(len(missing) == 2 && !slices.ContainsFunc(missing, func(a show.Absence) bool { return a.LagSeconds < 10 }), "got %v", missing)
	})
	text := run(t, "", append([]string{"show"}, fleet...)...).stdout
	require.Regexp(t, `Missing, silent: killed \(\w+\)\nMissing, stopped: stopped \(\w+\)\n`, text, "though the window has forgotten them")
	require.Regexp(t, `\nfleet +2 missing .*\nkilled +missing: silent .*\nstopped +missing: stopped `, text)
}

func TestShowsCommandLine(t *testing.T) {
	s := newSite(t)
	fleet := []string{"show", "--servers", testbed.NewMemcached(t).Addr, "--prefix", "web"}
	s.past("a")
	s.agent("a", fleet[2], "--tags", "code,vhost")
	testbed.Eventually(t, func() error {
		got := run(t, "", append(fleet, "--window", "1h", "--tags", "code")...)
		return expect(strings.Contains(got.stdout, "\nCODE "), "got %v", got)
	})
	pasted := run(t, "", append(fleet, "--window", "1h", "--log", "/absent", "--tags", "code,vhost", "--top", "client", "--poll-interval", "5s", "--hostname", "b")...)
	require.Zero(t, pasted.code, pasted.stderr)
	require.Contains(t, pasted.stdout, "\nVHOST ")

	for want, args := range map[string][]string{
		"only code, vhost": {"--by", "route"}, "trailcount report access.log": {"access.log"},
		"p99 or name": {"--sort", "size"}, "between 1s and": {"--window", "25h"},
	} {
		got := run(t, "", append(fleet, args...)...)
		require.Equal(t, 1, got.code, args)
		require.Contains(t, got.stderr, want)
	}
	help := run(t, "", "show", "--help").stdout
	require.Contains(t, help, "--by TAG")
	require.NotRegexp(t, `--(tags|log|top|state-file|report|hostname)\b`, help)
}

func TestWatchFitsTheTerminalAndGivesItBack(t *testing.T) {
	s := newSite(t)
	m := testbed.NewMemcached(t)
	s.past("a")
	s.agent("a", m.Addr, "--tags", "route")
	socket := filepath.Join(s.dir, "tmux")
	tmux := func(args ...string) string {
		return testbed.Run(t, "tmux", append([]string{"-u", "-f", "/dev/null", "-S", socket}, args...)...)
	}
	await := func(pattern string) {
		t.Helper()
		testbed.Eventually(t, func() error {
			text := tmux("capture-pane", "-p", "-e")
			return expect(regexp.MustCompile(pattern).MatchString(text), "want %s, got:\n%s", pattern, text)
		})
	}
	watch := fmt.Sprintf("%s show --servers %s --prefix web --window 1h --watch", binary, m.Addr)
	tmux("new-session", "-d", "-x", "60", "-y", "9", "sh", "-c", "trap : INT; echo before; NO_COLOR= "+watch+"; echo after $?; read x; NO_COLOR=1 "+watch)
	defer tmux("kill-server")
	await(`^\x1b\[1mweb: the last 1h(?s:.*)fleet(?s:.*)ROUTE \(\d of `)
	tmux("resize-window", "-x", "100", "-y", "50")
	await(`^\x1b\[1mweb: the last 1h(?s:.*)TREND`)
	tmux("send-keys", "C-c")
	await(`^before\nafter 0\n\s*$`)
	tmux("send-keys", "Enter")
	await(`^web: the last 1h[^\x1b]*TREND[^\x1b]*$`)
}
