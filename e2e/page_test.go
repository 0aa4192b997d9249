package e2e

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// markup would leave a trace in the page, or in its console, if it were not kept as text.
const markup = "/<img/src=x/onerror=console.error(1)><script>console.error(2)</script>'&amp;"

// pageServer is a run of serve.
type pageServer struct {
	*testbed.Process
	t   *testing.T
	url string
}

func startServe(t *testing.T, environment []string, args ...string) *pageServer {
	cmd := exec.Command(binary, slices.Concat([]string{"serve", "--listen", "127.0.0.1:0"}, args)...)
	cmd.Env = slices.Concat(os.Environ(), []string{"GORACE=atexit_sleep_ms=0"}, environment)
	s := &pageServer{Process: testbed.Start(t, cmd), t: t}
	testbed.Eventually(t, func() error {
		s.url = regexp.MustCompile(`http://\S+/`).FindString(s.Log.String())
		return expect(s.url != "", "serve has printed no address")
	})
	return s
}

// response has its body with HTML's escapes undone.
type response struct {
	status int
	header http.Header
	url    string
	body   string
}

func (s *pageServer) get(path string, changes ...func(*http.Request)) response {
	s.t.Helper()
	request, err := http.NewRequest(http.MethodGet, s.url+path, nil)
	require.NoError(s.t, err)
	for _, change := range changes {
		change(request)
	}
	got, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer got.Body.Close() //nolint:errcheck // it was only read
	body, err := io.ReadAll(got.Body)
	require.NoError(s.t, err)
	return response{
		status: got.StatusCode,
		header: got.Header,
		url:    got.Request.URL.String(),
		body:   html.UnescapeString(string(body)),
	}
}

func (r response) require(t *testing.T, status int, texts ...string) {
	t.Helper()
	require.Equal(t, status, r.status, r.url)
	for _, text := range texts {
		require.Contains(t, r.body, text, r.url)
	}
}

func TestAnIncidentIsFollowedToItsClientInABrowser(t *testing.T) {
	s := newSite(t)
	m := testbed.NewMemcached(t)
	fleet := []string{"--servers", m.Addr, "--prefix", "web"}
	began := time.Now().Add(-24 * time.Minute)
	ended := time.Now().Add(-20 * time.Minute)
	for host, zone := range map[string]string{"web-1": "a", "web-2": "b"} {
		s.startWithPast(host, m.Addr, func(at time.Time) string {
			lines := timedLine(at, "198.51.100.1", markup, 200, 10*time.Millisecond)
			lines += timedLine(at, "198.51.100.2", "/checkout", 200, 10*time.Millisecond)
			if host == "web-2" && at.After(began) && at.Before(ended) {
				lines += timedLine(at, "203.0.113.66", "/checkout", 503, time.Second)
			}
			return lines
		}, "--label", "zone="+zone, "--tags", "route", "--top", "path,route+client")
	}
	awaitShow(t, fleet, 2)
	server := startServe(t, nil, fleet...)
	b := newBrowser(t)
	b.do(chromedp.Navigate(server.url + "?window=2m"))

	// The steps with errors are those whose readings have them. The last is the incident's end.
	b.leave(func() {
		b.click(`[...document.querySelectorAll(".steps a")].findLast(step => step.textContent.includes("5xx 30"))`)
	})
	require.Contains(t, b.text("h1"), "web-2 is failing: 33.3% of its requests are 5xx, most of all on /checkout")
	b.follow("#log-hosts a", "web-2")
	b.follow("#log-by-route a", "/checkout")
	require.Equal(t, "203.0.113.66120", b.text("#log-top-client-errors tbody tr"))
	requireCommandAgrees(t, b.text("#command"), "203.0.113.66")
	ofRoute := b.evaluate("location.href")

	b.follow("#log-top-client-errors a", "203.0.113.66")
	require.Contains(t, b.text(".question"), "host=web-2 and route=/checkout and client=203.0.113.66")
	b.leave(func() { b.evaluate("history.back()") })
	require.Equal(t, ofRoute, b.evaluate("location.href"))
	b.do(chromedp.Reload())
	require.Equal(t, "240", b.text(".value"), "a reload means the same time")

	b.follow(".filter", "route=/checkout")
	b.follow("#log-top-path-requests a", markup)
	require.Equal(t, "path="+markup, b.evaluate(element(".filter", "path=")+".textContent"))
	require.Equal(t, "0 1", b.evaluate(`document.images.length + " " + document.scripts.length`))
	b.follow(".filter", "path=")
	b.follow(".filter", "host=web-2")
	b.follow(".choices a[title^=Compare]", "5m")
	require.Contains(t, b.text(".figures"), "was 0%")

	b.do(chromedp.EmulateViewport(390, 800))
	require.Equal(t, "390", b.evaluate("document.documentElement.scrollWidth"))
	b.follow(".choices a", "Back to now")
	requireKeyboardReadsAChart(b)
	requireRefreshKeepsThePlace(b)
	require.Empty(t, b.messages())

	m.Kill()
	b.await(`/^Stale.*memcached does not answer/.test(document.getElementById("stale").textContent)`)
	require.Equal(t, "web-1", b.evaluate("getSelection()"), "the last numbers stay")
	server.End(syscall.SIGTERM)
	require.True(t, server.ProcessState.Success())
	b.await(`document.getElementById("stale").textContent.includes("serve does not answer")`)
	require.NotEmpty(t, b.messages(), "the console is heard, since it has the failed requests")
}

func requireCommandAgrees(t *testing.T, command, want string) {
	arguments, isOurs := strings.CutPrefix(command, "trailcount ")
	require.True(t, isOurs, command)
	require.Contains(t, testbed.Run(t, "sh", "-c", binary+" "+arguments), want)
}

func requireKeyboardReadsAChart(b *browser) {
	b.evaluate(`document.getElementById("where").focus()`)
	b.do(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Home), chromedp.KeyEvent(kb.ArrowRight))
	require.Contains(b.t, b.text("output"), "120 requests (4.0/s), 2xx 120")
}

func requireRefreshKeepsThePlace(b *browser) {
	b.evaluate("getSelection().selectAllChildren(" + element("#log-hosts td a", "web-1") + ")")
	b.evaluate(element("#log-by-zone td a", "b") + ".focus()")
	const place = `[scrollY > 0, document.activeElement.textContent, getSelection()].join(" ")`
	require.Equal(b.t, "true b web-1", b.evaluate(place))
	top := b.evaluate("Math.round(document.activeElement.getBoundingClientRect().y)")
	for range 2 {
		b.await(fmt.Sprintf(`document.getElementById("status").textContent != %q`, b.text("#status")))
	}
	require.Equal(b.t, "true b web-1", b.evaluate(place))
	require.Equal(b.t, top, b.evaluate("Math.round(document.activeElement.getBoundingClientRect().y)"))
}

func TestAReportAsHTMLStandsAlone(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	for i := range 600 {
		at := time.Date(2025, 3, 10, 12, 0, i, 0, time.UTC)
		log.WriteString(strings.Repeat(timedLine(at, "198.51.100.1", markup, 200, 10*time.Millisecond), 2))
		log.WriteString(timedLine(at, "203.0.113.66", "/checkout", 503, time.Second))
	}
	got := run(t, log.String(), "report", "--html", "--by", "path", "-")
	require.Zero(t, got.code, got.stderr)
	require.NotRegexp(t, `https?:|<[^>]* src=`, got.stdout)
	require.Contains(t, run(t, "", "report", "--html", "--json", "-").stderr, "--html cannot be combined")
	nothing := run(t, log.String(), "report", "--html", "--where", "client=192.0.2.1", "-")
	require.Contains(t, nothing.stdout, "No request in these logs")

	b := newBrowser(t)
	b.do(chromedp.Navigate("file://" + testbed.WriteFile(t, t.TempDir(), "report.html", got.stdout)))
	require.Contains(t, b.text("h1"), "1,800 requests, 600 (33.3%) with 5xx")
	require.Equal(t, "3", b.evaluate(`document.querySelectorAll(".plot").length`))
	require.Equal(t, markup, b.text("#rows td"))
	b.click(element("#rows button", "p99"))
	require.Equal(t, "/checkout", b.text("#rows td"))
	require.Equal(t, "203.0.113.66", b.text("#top-client-errors td"))
	b.do(chromedp.EmulateViewport(390, 800))
	require.Equal(t, "390", b.evaluate("document.documentElement.scrollWidth"))
	require.Empty(t, b.messages())
}

func TestThePageAndItsJSONAnswerAsShowDoes(t *testing.T) {
	s := newSite(t)
	m := testbed.NewMemcached(t)
	fleet := []string{"--servers", m.Addr, "--prefix", "web"}
	m.Set("web_orders", "5")
	agent := s.startWithPast("a", m.Addr, untimedLine, "--tags", "route", "--key", "orders")
	awaitShow(t, fleet, 1)
	server := startServe(t, nil, fleet...)

	at := time.Now().Add(-20 * time.Minute).UTC().Format(time.RFC3339)
	want := look(t, append(fleet, "--at", at, "--where", "route=/checkout")...)
	got := want
	got.Traffic = nil
	require.NoError(t, json.Unmarshal([]byte(server.get("api/show?where=route%3D/checkout&at="+at).body), &got))
	require.Equal(t, want.Traffic, got.Traffic)
	require.EqualValues(t, 60, got.Traffic[0].Total.Requests.Sum)

	require.Regexp(t, `/\?at=\d{4}-\d\d-\d\dT`, server.get("?at=20m").url, "a relative time is pinned")
	server.get("").require(t, 200, "$request_time", "--top client,path", "--distinct client")
	server.get("?at=3h").require(t, 400, "no longer kept", "trailcount report --html --since")
	server.get("?where=zoen%3Db").require(t, 400, "nothing under the prefix web has that name", "Remove zoen=b")
	server.get("?where=host%3Dz").require(t, 200, "No host has host=z, only a", "Remove host=z")
	for _, query := range []string{"where=zoen%3Db", "at=3h", "at=soon", "sort=size", "colour=red", "where=%zz"} {
		server.get("api/show?"+query).require(t, 400, `{"error":"`)
	}
	server.get("api/show?"+strings.Repeat("by=host&", 1100)).require(t, 400, "at most 8192 bytes")
	server.get("other").require(t, 404)

	awaitKey(t, "orders", 0, agent)
	m.Incr("web_orders", 7)
	testbed.Eventually(t, func() error {
		return expect(strings.Contains(server.get("?where=counter%3Dorders").body, " · 7 ("), "the key's chart lacks its 7")
	})
	agent.Kill()
	testbed.Eventually(t, func() error {
		body := server.get("").body
		isSaid := strings.Contains(body, "Missing: a (silent).") && strings.Contains(body, `<rect class="incomplete" x=`)
		return expect(isSaid, "the host is not missing")
	})

	mistyped := startServe(t, nil, "--servers", m.Addr, "--prefix", "wbe")
	mistyped.get("").require(t, 200, "No host counts under the prefix wbe", "What to do")
	m.Kill()
	testbed.Eventually(t, func() error { return expect(mistyped.get("api/show").status == 503, "memcached still answers") })
	testbed.Eventually(t, func() error {
		return expect(strings.Contains(mistyped.get("").body, "trailcount check --servers "+m.Addr), "there is no advice")
	})
}

func untimedLine(at time.Time) string {
	line, _, _ := strings.Cut(timedLine(at, "192.0.2.1", "/checkout", 200, 0), " rt=")
	return line + "\n"
}

func TestServeGuardsThePage(t *testing.T) {
	t.Parallel()
	fleet := []string{"--servers", testbed.NewMemcached(t).Addr, "--prefix", "web"}
	named := func(host string) func(*http.Request) { return func(r *http.Request) { r.Host = host } }
	with := func(password string) func(*http.Request) {
		return func(r *http.Request) { r.SetBasicAuth("anyone", password) }
	}

	open := startServe(t, nil, fleet...)
	for host, status := range map[string]int{
		"localhost:9275": 200, "LOCALHOST": 200, "[::1]:80": 200, "127.0.0.1": 200,
		"example.com": 403, "localhost.example.com": 403, "127.0.0.1.example.com:9275": 403, "192.0.2.1": 403,
	} {
		require.Equal(t, status, open.get("", named(host)).status, host)
		require.Equal(t, status, open.get("api/show", named(host)).status, host)
	}
	policy := open.get("").header.Get("Content-Security-Policy")
	require.Contains(t, policy, "default-src 'none'")
	require.NotContains(t, policy, "unsafe")
	open.get("", func(r *http.Request) { r.Method = http.MethodPost }).require(t, 405)

	dir := t.TempDir()
	file := testbed.WriteFile(t, dir, "password", "\uFEFFopen sesame\r\n")
	for _, locked := range []*pageServer{
		startServe(t, []string{"TRAILCOUNT_PAGE_PASSWORD=open sesame"}, fleet...),
		startServe(t, nil, append(fleet, "--page-password-file", file)...),
	} {
		locked.get("").require(t, 401)
		locked.get("api/show", with("open")).require(t, 401)
		page := locked.get("", with("open sesame"))
		page.require(t, 200, "trailcount show --servers")
		require.NotContains(t, page.body+locked.Log.String(), "sesame")
		require.NotContains(t, page.body, "password")
	}

	for want, flags := range map[string][]string{
		"needs a password":       {"--listen", ":0"},
		"must hold the password": {"--page-password-file", testbed.WriteFile(t, dir, "empty", "\n")},
		"choose another address": {"--listen", strings.TrimSuffix(strings.TrimPrefix(open.url, "http://"), "/")},
	} {
		got := run(t, "", slices.Concat([]string{"serve"}, fleet, flags)...)
		require.Equal(t, 1, got.code)
		require.Contains(t, got.stderr, want)
	}
}
