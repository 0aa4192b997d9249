package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// awaitRequests waits for a complete hour, and fails if any such has another number of requests.
func awaitRequests(t *testing.T, a *testbed.Agent, want int64) {
	t.Helper()
	testbed.Eventually(t, func() error {
		got := a.Gather().Where("trailcount", "counter=requests", "window=1h")
		if len(got) == 0 || got[0].Int("missing") > 0 {
			return fmt.Errorf("the hour is not complete: %v", got)
		}
		require.Equal(t, want, got[0].Int("sum"))
		return nil
	})
}

// keepLogging appends a line ten times a second, until the function that it returns is called.
func keepLogging(t *testing.T, log, path string) (stop func()) {
	file, err := os.OpenFile(log, os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	stopped := make(chan struct{})
	var writing sync.WaitGroup
	writing.Go(func() {
		defer file.Close()
		for {
			stamp := time.Now().Format("02/Jan/2006:15:04:05 -0700")
			fmt.Fprintf(file, "shop:80 192.0.2.1 - - [%s] \"GET %s HTTP/1.1\" 200 1 \"-\" \"test\"\n", stamp, path)
			select {
			case <-stopped:
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	})
	return func() {
		close(stopped)
		writing.Wait()
	}
}

func TestOnlyAHostThatHasStoppedServingRetires(t *testing.T) {
	s := newSite(t)
	server := testbed.NewMemcached(t).Addr
	s.past("staying")
	s.past("serving")
	s.past("drained")
	staying := s.agent("staying", server)
	serving := s.agent("serving", server, "--retire-on-stop", "--exclude", "/healthz")
	drained := s.agent("drained", server, "--retire-on-stop", "--exclude", "/healthz")
	s.awaitExact(staying, serving, drained)

	defer keepLogging(t, s.log("serving"), "/checkout")()
	defer keepLogging(t, s.log("drained"), "/healthz")()
	drained.Stop()
	serving.Stop()
	require.NotContains(t, drained.Log.String(), "still serving")
	require.Contains(t, serving.Log.String(), "stop the web server")
	testbed.Eventually(t, func() error {
		points := staying.Gather()
		named := strings.Join(absences(points, "1h"), ",")
		return expect(named == "serving stopped" && hour(points)[0].Int("missing") == 1, "%q are named", named)
	})
}

func TestLogsWithManyGenerationsAreCountedWithFewDescriptors(t *testing.T) {
	const logs, generations = 300, 14
	s := newSite(t)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	longAgo := time.Now().Add(-48 * time.Hour)
	_, _ = packer.Write([]byte(s.lines.At(longAgo).Combined())) // Close reports a failure
	require.NoError(t, packer.Close())
	for i := range logs {
		name := fmt.Sprintf("site%d.log", i)
		testbed.WriteFile(t, s.dir, name, s.lines.At(time.Now().Add(-time.Minute)).Combined())
		testbed.WriteFile(t, s.dir, name+".1", s.lines.At(time.Now().Add(-10*time.Minute)).Combined())
		for generation := range generations {
			old := testbed.WriteFile(t, s.dir, fmt.Sprintf("%s.%d.gz", name, generation+2), packed.String())
			require.NoError(t, os.Chtimes(old, longAgo, longAgo))
		}
	}
	// With the lower limit, the rotated files have to take turns.
	for _, limit := range []int{1024, 700} {
		limited := testbed.WriteFile(t, s.dir, "limited", fmt.Sprintf("#!/bin/sh\nulimit -n %d\nexec %s \"$@\"\n", limit, binary))
		require.NoError(t, os.Chmod(limited, 0o700))
		a := testbed.NewAgent(t, limited, "--log", s.dir+"/*.log")
		awaitRequests(t, a, 2*logs)
		a.Stop()
	}
}

// HAProxy stamps a request's start, so a WebSocket's line is hours older than those around it.
func TestAFirstStartReadsBackPastWebSocketsThatEnded(t *testing.T) {
	const recent, webSockets = 10_000, 300
	s := newSite(t)
	var log strings.Builder
	write := func(lines int, ended time.Time, took time.Duration, status int) {
		for range lines {
			fmt.Fprintf(&log, "192.0.2.1:40000 [%s] web app/app1 0/0/1/2/%d %d 512 - - ---- 1/1/0/0/0 0/0 \"GET /a HTTP/1.1\"\n",
				ended.Add(-took).Format("02/Jan/2006:15:04:05.000"), took.Milliseconds(), status)
		}
	}
	write(recent, time.Now().Add(-20*time.Minute), 3*time.Millisecond, 200)
	write(webSockets, time.Now().Add(-15*time.Minute), 3*time.Hour, 101)
	write(recent, time.Now().Add(-10*time.Minute), 3*time.Millisecond, 200)
	a := testbed.NewAgent(t, binary, "--log", testbed.WriteFile(t, s.dir, "haproxy.log", log.String()))
	awaitRequests(t, a, 2*recent+webSockets)
	require.NotContains(t, a.Log.String(), "delay")
}

func TestAnOptionalLogThatIsAbsentCountsNothing(t *testing.T) {
	s := newSite(t)
	awaitRequests(t, testbed.NewAgent(t, binary, "--log", s.log("a"), "--log-optional"), 0)
	require.Contains(t, run(t, "", "--log-optional").stderr, "--log-optional needs --log")
}
