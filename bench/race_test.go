//go:build bench

package bench

import (
	"io"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// work is one program's way to the same totals. It returns its processor time.
type work struct {
	name string
	run  func() time.Duration
}

// race runs each in turn so many times, or once if it takes over 10 s, and returns the medians.
func race(t *testing.T, rounds int, lines int64, all []work) map[string]time.Duration {
	t.Helper()
	times, took := map[string][]time.Duration{}, map[string]time.Duration{}
	for range rounds {
		for _, w := range all {
			if runs := times[w.name]; len(runs) == 0 || runs[0] < 10*time.Second {
				times[w.name] = append(runs, w.run())
			}
		}
	}
	for _, w := range all {
		took[w.name] = median(times[w.name])
		say("%-20s %10.0f lines per CPU-second", w.name, float64(lines)/took[w.name].Seconds())
	}
	return took
}

// batch runs a program to its end, and checks what a pattern finds in its output against a total.
func batch(t *testing.T, total int64, sums, name string, args ...string) func() time.Duration {
	return func() time.Duration {
		cmd := exec.Command(testbed.Tool(t, name), args...)
		if len(args) > 0 && args[0] == "replay" {
			cmd.Stdout = io.Discard
		}
		p := testbed.Start(t, cmd)
		p.AwaitExit()
		require.Equal(t, total, number(p.Log.String(), sums), name)
		return cpu(p)
	}
}

// mtail listens even for one shot, and by default on every address.
func mtail(t *testing.T, total int64, log, program string) func() time.Duration {
	dir := t.TempDir()
	return batch(t, total, `(?m)^bytes\{.*\} (\S+)`, "mtail", "--one_shot", "--one_shot_format=prometheus", "--address", "127.0.0.1", "--port", "0",
		"--log_dir", dir, "--logs", log, "--progs", testbed.WriteFile(t, dir, "program.mtail", program))
}
