//go:build bench

package bench

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/output/page"
	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/testbed"
)

// servedFleet is a run of serve for a still fleet whose hosts each have 1,000 requests a second.
type servedFleet struct {
	*stillFleet
	process *testbed.Process
	url     string
}

func newServedFleet(t *testing.T, hosts int) *servedFleet {
	f := &servedFleet{stillFleet: newStillFleet(t, hosts, newRich(t))}
	// The windows move on while it runs, and must not pass the end of the counts.
	delay := f.delay() + 2*time.Minute
	f.process = testbed.Start(t, exec.Command(binary,
		"serve", "--listen", "127.0.0.1:0", "--servers", f.server.Addr, "--prefix", "web", "--delay", delay.String()))
	testbed.Eventually(t, func() error {
		f.url = regexp.MustCompile(`http://\S+/`).FindString(f.process.Log.String())
		if f.url == "" {
			return fmt.Errorf("serve has printed no address, only %q", &f.process.Log)
		}
		return nil
	})
	return f
}

// get returns a page, which must have no number that is marked. It may be called from any goroutine.
func (f *servedFleet) get(query string) string {
	response, err := http.Get(f.url + "?" + query)
	if !assert.NoError(f.t, err) {
		return ""
	}
	defer response.Body.Close() //nolint:errcheck // it was only read
	body, err := io.ReadAll(response.Body)
	assert.NoError(f.t, err)
	assert.Equal(f.t, http.StatusOK, response.StatusCode, query)
	assert.False(f.t, regexp.MustCompile(`[\dBs%]\*<|class="incomplete"`).Match(body), "%s is marked", query)
	return string(body)
}

// click is a question, and the requests that its page must have.
type click struct {
	what, query string
	// requests is 0 where the number is not known in advance.
	requests int64
}

func (f *servedFleet) clicks(round int) []click {
	const minute = 60_000
	all := int64(f.hosts) * minute
	past := f.end.Add(-time.Duration(20+round) * time.Minute).UTC().Format(time.RFC3339)
	return []click{
		{what: "a refresh", requests: all},
		{what: "a host", query: fmt.Sprint("where=host%3Dweb-", round), requests: minute},
		{what: "a route", query: "where=route%3D" + routes()[round]},
		{what: "a chart", query: "at=" + past, requests: all},
		{what: "a comparison", query: fmt.Sprintf("compare=%dm", 10+round), requests: all},
		{what: "the window 1h", query: "window=1h", requests: 60 * all},
		{what: "all hosts", query: "all=log-hosts", requests: all},
	}
}

// measureClicks pauses before each, so that each pays for a new reading of the fleet.
func (f *servedFleet) measureClicks() {
	start := time.Now()
	f.get("")
	say("the first page of %d hosts: %.1f s", f.hosts, time.Since(start).Seconds())

	const rounds = 3
	for i, kind := range f.clicks(0) {
		var took, spent []time.Duration
		size := 0
		for round := range rounds {
			c := f.clicks(round)[i]
			time.Sleep(page.Refresh)
			start := time.Now()
			before := cpu(f.process)
			body := f.get(c.query)
			took = append(took, time.Since(start))
			spent = append(spent, cpu(f.process)-before)
			size = max(size, len(body))
			if c.requests > 0 {
				require.Contains(f.t, body, `<dt>Requests</dt><dd class="value ">`+screen.Count(c.requests)+"<", c.what)
			}
		}
		say("    %s: %d ms, %d CPU-ms, %d kB", kind.what, median(took).Milliseconds(), median(spent).Milliseconds(), size/1000)
	}
	say("    serve has had %.0f MB at most", megabytes(f.process, "VmHWM"))
}

func TestPageClickAtAHundredHosts(t *testing.T) { newServedFleet(t, 100).measureClicks() }

func TestPageClickAtAThousandHosts(t *testing.T) { newServedFleet(t, 1000).measureClicks() }

// served is what memcached has served.
type served struct{ keys, bytes int }

// watchFor has a viewer for each query, who refreshes as the page's script does.
func (f *servedFleet) watchFor(length time.Duration, queries ...string) served {
	time.Sleep(page.Refresh)
	before := served{keys: f.server.Stat("cmd_get"), bytes: f.server.Stat("bytes_written")}
	end := time.Now().Add(length)
	var watching sync.WaitGroup
	for i, query := range queries {
		watching.Go(func() {
			time.Sleep(page.Refresh * time.Duration(i) / time.Duration(len(queries)))
			for time.Now().Before(end) {
				f.get(query)
				time.Sleep(page.Refresh)
			}
		})
	}
	watching.Wait()
	return served{keys: f.server.Stat("cmd_get") - before.keys, bytes: f.server.Stat("bytes_written") - before.bytes}
}

func TestPageViewersShareOneReader(t *testing.T) {
	f := newServedFleet(t, 100)
	f.get("")
	const length = 20 * time.Second
	one := f.watchFor(length, "")
	say("in %v at 100 hosts, 1 viewer had memcached serve %d keys and %d kB", length, one.keys, one.bytes/1000)
	compare := func(what string, many served) {
		say("    %s: %.2f × the keys and %.2f × the bytes", what,
			ratio(int64(many.keys), int64(one.keys)), ratio(int64(many.bytes), int64(one.bytes)))
	}
	queries := make([]string, 50)
	compare("50 viewers of the same page", f.watchFor(length, queries...))

	// A host's own hour is read once, when somebody first asks about it.
	for i := range len(queries) / 2 {
		queries[i] = fmt.Sprint("where=host%3Dweb-", i)
		f.get(queries[i])
	}
	compare("50 viewers, of whom 25 each stay on another host", f.watchFor(length, queries...))
}
