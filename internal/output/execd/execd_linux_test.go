package execd

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/metric"
	"github.com/influxdata/telegraf/models"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/testbed"
)

// input adds some metrics at each gather, and some as it stops.
type input struct {
	perGather, atStop int
	service           telegraf.Accumulator
	gathers           atomic.Int64
	stopped           atomic.Bool
}

func add(acc telegraf.Accumulator, name string, n int) {
	for range n {
		acc.AddMetric(metric.New(name, nil, map[string]any{"n": 1}, time.Unix(0, 1)))
	}
}

func (*input) SampleConfig() string { return "" }

func (i *input) Start(acc telegraf.Accumulator) error {
	i.service = acc
	return nil
}

func (i *input) Gather(acc telegraf.Accumulator) error {
	i.gathers.Add(1)
	add(acc, "gathered", i.perGather)
	return nil
}

func (i *input) Stop() {
	add(i.service, "last", i.atStop)
	i.stopped.Store(true)
}

const gathered, last = "gathered,site=eu n=1i 1\n", "last,site=eu n=1i 1\n"

// running is Run between two pipes.
type running struct {
	t         *testing.T
	stdin     *os.File
	stdout    *os.File
	terminate func()
	ended     chan error
}

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, r.SetReadDeadline(time.Now().Add(testbed.Patience)))
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

func inputs(i *input) []*models.RunningInput {
	return []*models.RunningInput{models.NewRunningInput(i, &models.InputConfig{Name: "test", Tags: map[string]string{"site": "eu"}})}
}

func start(t *testing.T, i *input, prompts string) *running {
	t.Parallel()
	in, stdin := pipe(t)
	stdout, out := pipe(t)
	ctx, terminate := context.WithCancel(t.Context())
	r := &running{t, stdin, stdout, terminate, make(chan error, 1)}
	go func() {
		r.ended <- Run(ctx, inputs(i), Prompts{Lines: in}, out)
		_ = out.Close()
	}()
	_, err := stdin.WriteString(prompts)
	require.NoError(t, err)
	require.Eventually(t, func() bool { return unread(out) }, testbed.Patience, time.Millisecond)
	return r
}

func (r *running) wait() error {
	select {
	case err := <-r.ended:
		return err
	case <-time.After(testbed.Patience):
		r.t.Fatal("it does not end")
		return nil
	}
}

func (r *running) rest() string {
	text, err := io.ReadAll(r.stdout)
	require.NoError(r.t, err)
	return string(text)
}

func TestNoGatherWhileAnAnswerIsUnread(t *testing.T) {
	i := &input{perGather: 1}
	r := start(t, i, "\n\n\n")
	for want := range int64(3) {
		require.Eventually(t, func() bool { return i.gathers.Load() > want }, testbed.Patience, time.Millisecond)
		time.Sleep(200 * time.Millisecond)
		require.Equal(t, want+1, i.gathers.Load())
		line, err := bufio.NewReader(r.stdout).ReadString('\n')
		require.NoError(t, err)
		require.Equal(t, gathered, line)
	}
}

func TestEndOfStdinAnswersQueuedPromptsAndWritesLastMetrics(t *testing.T) {
	i := &input{perGather: 1, atStop: 5000} // more than a pipe holds
	r := start(t, i, "\n\n\n")
	require.NoError(t, r.stdin.Close())
	require.Eventually(t, i.stopped.Load, testbed.Patience, time.Millisecond)
	require.Equal(t, strings.Repeat(gathered, 3)+strings.Repeat(last, 5000), r.rest())
	require.NoError(t, r.wait())
}

func TestTerminationEndsTheWaitForAReader(t *testing.T) {
	r := start(t, &input{perGather: 1, atStop: 1}, "\n\n")
	r.terminate()
	require.NoError(t, r.wait())
	require.Equal(t, gathered+last, r.rest())
}

func TestMetricsBetweenGathersComeWithTheNext(t *testing.T) {
	i := &input{perGather: 1}
	r := start(t, i, "\n")
	require.EqualValues(t, 1, i.gathers.Load())
	add(i.service, "last", 1)
	_, err := r.stdin.WriteString("\n")
	require.NoError(t, err)
	require.NoError(t, r.stdin.Close())
	require.Equal(t, gathered+last+gathered, r.rest())
}

func TestBlockedStdoutHoldsUpNeitherStopNorExit(t *testing.T) {
	i := &input{perGather: 20_000, atStop: 20_000}
	r := start(t, i, "\n")
	require.NoError(t, r.stdin.Close())
	asked := time.Now()
	require.NoError(t, r.wait())
	t.Logf("ended after %v", time.Since(asked))
	require.True(t, i.stopped.Load())
}

func TestReaderThatLeavesAnAnswerEndsTheRun(t *testing.T) {
	i := &input{perGather: 1}
	r := start(t, i, "\n\n")
	require.NoError(t, r.stdout.Close())
	require.ErrorIs(t, r.wait(), syscall.EPIPE)
	require.True(t, i.stopped.Load())
}

func TestOnlyAPipeIsWaitedFor(t *testing.T) {
	file, err := os.Open(testbed.WriteFile(t, t.TempDir(), "points", gathered))
	require.NoError(t, err)
	defer file.Close()
	require.False(t, unread(file))
}
