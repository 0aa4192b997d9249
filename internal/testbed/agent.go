package testbed

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/plugins/parsers/influx"
	"github.com/stretchr/testify/require"
)

// Build builds the command into a folder, and returns its path.
func Build(dir string, flags ...string) (string, error) {
	path := filepath.Join(dir, "trailcount")
	build := exec.Command("go", append(append([]string{"build", "-o", path}, flags...), "./cmd/trailcount")...)
	build.Dir = Root()
	build.Stderr = os.Stderr
	return path, build.Run()
}

// Point is one line of line protocol.
type Point struct{ telegraf.Metric }

// Int returns an integer field, or -1.
func (p Point) Int(field string) int64 {
	value, _ := p.GetField(field)
	if n, ok := value.(int64); ok {
		return n
	}
	return -1
}

// Points are in the order that they were written.
type Points []Point

// ParsePoints reads line protocol with Telegraf's parser.
func ParsePoints(t testing.TB, text string) (points Points) {
	t.Helper()
	var parser influx.Parser
	require.NoError(t, parser.Init())
	metrics, err := parser.Parse([]byte(text))
	require.NoError(t, err)
	for _, m := range metrics {
		points = append(points, Point{m})
	}
	return points
}

// Where returns the points of a measurement that have all of some "tag=value".
func (points Points) Where(name string, tags ...string) (found Points) {
	for _, p := range points {
		matches := p.Name() == name
		for _, tag := range tags {
			key, want, _ := strings.Cut(tag, "=")
			value, _ := p.GetTag(key)
			matches = matches && value == want
		}
		if matches {
			found = append(found, p)
		}
	}
	return found
}

// Health returns a field of the health point.
func (points Points) Health(field string) int64 {
	return points.Where("trailcount_health")[0].Int(field)
}

// Agent is the command with one block, asked as Telegraf asks it.
type Agent struct {
	*Process
	t       testing.TB
	prompts io.WriteCloser
	answers *os.File
	lines   *bufio.Scanner
}

// NewAgent starts the command. Unless the arguments say otherwise, it has no
// state from any earlier run.
func NewAgent(t testing.TB, binary string, args ...string) *Agent {
	t.Helper()
	if !strings.Contains(strings.Join(args, " "), "--config") {
		args = append([]string{"--state-file", filepath.Join(t.TempDir(), "state.db")}, args...)
	}
	cmd := exec.Command(binary, append([]string{"--poll-interval", "0"}, args...)...)
	prompts, err := cmd.StdinPipe()
	require.NoError(t, err)
	answers, out, err := os.Pipe()
	require.NoError(t, err)
	defer out.Close()
	cmd.Stdout = out
	a := &Agent{Start(t, cmd), t, prompts, answers, bufio.NewScanner(answers)}
	t.Cleanup(func() {
		_ = answers.Close()
		require.NotRegexp(t, "DATA RACE|panic|E! ", a.Log.String())
	})
	return a
}

// Gather asks for points, which end with the health point.
func (a *Agent) Gather() Points {
	a.t.Helper()
	_, err := io.WriteString(a.prompts, "\n")
	require.NoError(a.t, err)
	require.NoError(a.t, a.answers.SetReadDeadline(time.Now().Add(Patience)))
	var text strings.Builder
	for a.lines.Scan() {
		text.WriteString(a.lines.Text() + "\n")
		if strings.HasPrefix(a.lines.Text(), "trailcount_health") {
			return ParsePoints(a.t, text.String())
		}
	}
	a.t.Fatalf("no health point: %v", a.lines.Err())
	return nil
}

// Stop closes stdin, waits for a clean exit, and returns the points that came
// after the last gather.
func (a *Agent) Stop() Points {
	a.t.Helper()
	require.NoError(a.t, a.prompts.Close())
	require.NoError(a.t, a.answers.SetReadDeadline(time.Now().Add(Patience)))
	var text strings.Builder
	for a.lines.Scan() {
		text.WriteString(a.lines.Text() + "\n")
	}
	require.NoError(a.t, a.lines.Err())
	a.AwaitExit()
	require.True(a.t, a.ProcessState.Success(), a.Log.String())
	return ParsePoints(a.t, text.String())
}
