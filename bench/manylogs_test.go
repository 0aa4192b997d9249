//go:build bench

package bench

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

// sharedHost is a folder with a log for each of many sites.
type sharedHost struct {
	t        *testing.T
	dir      string
	state    string
	lines    loggen.Generator
	requests int64
}

func newSharedHost(t *testing.T) *sharedHost {
	return &sharedHost{t: t, dir: t.TempDir(), state: filepath.Join(t.TempDir(), "state.db"), lines: loggen.New(1)}
}

func (h *sharedHost) log(site int) string { return fmt.Sprintf("%s/site%d.log", h.dir, site) }

func (h *sharedHost) write(site int, text string) {
	file, err := os.OpenFile(h.log(site), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	require.NoError(h.t, err)
	defer file.Close()
	_, err = file.WriteString(text)
	require.NoError(h.t, err)
}

func (h *sharedHost) serve(site int) {
	h.write(site, h.lines.At(time.Now()).Combined())
	h.requests++
}

// start returns once the agent has counted all that was served.
func (h *sharedHost) start(more ...string) *testbed.Agent {
	a := testbed.NewAgent(h.t, binary, append([]string{"--log", h.dir + "/*.log", "--state-file", h.state}, more...)...)
	awaitHour(h.t, a, "requests", h.requests, 200*time.Millisecond)
	return a
}

func TestManyLogsRestart(t *testing.T) {
	firstLine := loggen.New(2).At(time.Now().Add(-2 * time.Hour)).Combined()
	for _, shape := range []struct {
		name string
		fill func(h *sharedHost, site int)
	}{
		{name: "three quarters empty", fill: func(h *sharedHost, site int) {
			h.write(site, "")
			if site%4 == 0 {
				h.serve(site)
			}
		}},
		{name: "the same first line", fill: func(h *sharedHost, site int) {
			h.write(site, firstLine)
			h.serve(site)
		}},
	} {
		var took []time.Duration
		for _, logs := range []int{200, 2000} {
			h := newSharedHost(t)
			for site := range logs {
				shape.fill(h, site)
			}
			h.start().Stop()
			h.serve(0)
			a := h.start()
			a.Stop()
			took = append(took, cpu(a.Process))
		}
		say("%s: a restart takes %.2f CPU-seconds with 200 logs, and %.2f with 2,000: %.1f ×",
			shape.name, took[0].Seconds(), took[1].Seconds(), ratio(took[1], took[0]))
	}
}

func TestManyLogsRotation(t *testing.T) {
	const logs, generations = 1000, 14
	h := newSharedHost(t)
	for generation := 1; generation <= generations; generation++ {
		then := time.Now().AddDate(0, 0, -generation)
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write([]byte(h.lines.At(then).Combined())) // Close reports a failure
		require.NoError(t, packer.Close())
		for site := range logs {
			old := fmt.Sprintf("%s.%d.gz", h.log(site), generation)
			require.NoError(t, os.WriteFile(old, packed.Bytes(), 0o644))
			require.NoError(t, os.Chtimes(old, then, then))
		}
	}
	for site := range logs {
		h.serve(site)
	}
	a := h.start()
	time.Sleep(2 * time.Second)
	idle := cpu(a.Process)
	time.Sleep(3 * time.Second)
	say("idle, with 15,000 files in the folder: %.1f %% of a core", 100*ratio(cpu(a.Process)-idle, 3*time.Second))

	before, began := cpu(a.Process), time.Now()
	rules := fmt.Sprintf("%s/*.log {\nrotate %d\ncreate\ncompress\n}\n", h.dir, generations)
	conf := testbed.WriteFile(t, t.TempDir(), "rotate.conf", rules)
	testbed.Run(t, "logrotate", "-f", "-s", conf+".state", conf)
	for site := range logs {
		h.serve(site)
	}
	awaitHour(t, a, "requests", h.requests, time.Second)
	say("logrotate on 1,000 logs with 14 packed generations each: %.2f CPU-seconds in %.0f s, %.0f MB resident at most",
		(cpu(a.Process) - before).Seconds(), time.Since(began).Seconds(), megabytes(a.Process, "VmHWM"))
}

func TestManyLogsTraffic(t *testing.T) {
	const logs, seconds = 2000, 20
	h, server := newSharedHost(t), testbed.NewMemcached(t)
	for site := range logs {
		h.serve(site)
	}
	a := h.start("--servers", server.Addr, "--report", "always")
	sent, used, began := server.Stat("bytes_read"), cpu(a.Process), time.Now()
	for range 10 * seconds {
		h.serve(0)
		time.Sleep(100 * time.Millisecond)
	}
	took := time.Since(began)
	say("one busy log among 2,000: %.1f kB/s to memcached, %.1f %% of a core",
		float64(server.Stat("bytes_read")-sent)/1000/took.Seconds(), 100*ratio(cpu(a.Process)-used, took))
	awaitHour(t, a, "requests", h.requests, time.Second)
}
