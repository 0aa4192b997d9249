//go:build bench

// Package bench measures trailcount beside its peers, on Linux. Its tests fail
// only if a total is wrong; the figures are for docs/performance.md.
package bench

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

var binary string

func TestMain(m *testing.M) {
	testbed.Main(m, func(t testing.TB) {
		var err error
		require.NoError(t, os.Setenv("CGO_ENABLED", "0"))
		binary, err = testbed.Build(filepath.Join(testbed.Root(), "bin"), "-trimpath")
		require.NoError(t, err)
	})
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

func ratio[T ~int64 | ~float64](a, b T) float64 { return float64(a) / float64(b) }

func say(format string, args ...any) { fmt.Printf("    "+format+"\n", args...) }

func writeLog(t *testing.T, fill func(*bufio.Writer)) string {
	file, err := os.Create(filepath.Join(t.TempDir(), "access.log"))
	require.NoError(t, err)
	w := bufio.NewWriter(file)
	fill(w)
	require.NoError(t, cmp.Or(w.Flush(), file.Close()))
	return file.Name()
}

// number sums what a pattern's group matches in a text.
func number(text, pattern string) (sum int64) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		n, _ := strconv.ParseFloat(m[1], 64)
		sum += int64(n)
	}
	return sum
}

func proc(p *testbed.Process, name string) (text string) {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/%s", p.Process.Pid, name))
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		text += string(content)
	}
	return text
}

// cpu returns the processor time of a process, running or ended.
func cpu(p *testbed.Process) time.Duration {
	if running := number(proc(p, "task/*/schedstat"), `(?m)^(\d+)`); running > 0 {
		return time.Duration(running)
	}
	return p.ProcessState.UserTime() + p.ProcessState.SystemTime()
}

// megabytes returns VmRSS, or VmHWM for its peak.
func megabytes(p *testbed.Process, field string) float64 {
	return float64(number(proc(p, "status"), field+`:\s+(\d+)`)) * 1024 / 1e6
}

// awaitHour gathers until a counter's hour is complete and has a sum.
func awaitHour(t *testing.T, a *testbed.Agent, counter string, want int64, interval time.Duration) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(interval) {
		hour := a.Gather().Where("trailcount", "counter="+counter, "window=1h")
		if len(hour) == 1 && hour[0].Int("missing") == 0 && (want < 0 || hour[0].Int("sum") == want) {
			return
		}
		require.True(t, time.Now().Before(deadline), "want %d, got %v", want, hour)
	}
}
