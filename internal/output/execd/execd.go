// Package execd runs inputs the way that Telegraf's inputs.execd expects: a line
// on stdin asks for a gather, and the end of stdin for an exit.
//
// Telegraf's own shim runs only one input, exits without answering a last
// prompt, and logs in a form that Telegraf shows as errors.
package execd

import (
	"bufio"
	"context"
	"io"
	"sync"
	"time"

	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/models"
	"github.com/influxdata/telegraf/plugins/serializers/influx"
)

// lastGatherLimit leaves the inputs time to stop before Telegraf kills them.
const lastGatherLimit = time.Second

// Run starts the inputs and gathers until in ends or ctx does. Before the first
// line on in it also gathers every pollInterval, unless that is 0.
func Run(ctx context.Context, inputs []*models.RunningInput, in io.Reader, out io.Writer, pollInterval time.Duration) error {
	w := &writer{out: bufio.NewWriterSize(out, 64<<10)}
	if err := w.serializer.Init(); err != nil {
		return err
	}
	defer each(inputs, (*models.RunningInput).Stop)
	for _, input := range inputs {
		if err := input.Start(accumulator{writer: w, input: input}); err != nil {
			return err
		}
	}

	prompts, closed := make(chan struct{}, 64), make(chan struct{})
	go readPrompts(in, prompts, closed)
	poll := time.Tick(pollInterval)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-poll:
		case _, open := <-prompts:
			if poll = nil; !open {
				return nil
			}
		}
		done := make(chan error, 1)
		go func() { done <- w.gather(inputs) }()
		if answered, err := await(ctx, done, closed); !answered || err != nil {
			return err
		}
	}
}

func readPrompts(in io.Reader, prompts, closed chan<- struct{}) {
	defer close(closed)
	defer close(prompts)
	for lines := bufio.NewScanner(in); lines.Scan(); {
		select {
		case prompts <- struct{}{}:
		default: // that far behind, more gathers would tell nothing new
		}
	}
}

// await waits for a gather, but not for long once an exit has been asked for.
func await(ctx context.Context, done <-chan error, closed <-chan struct{}) (answered bool, err error) {
	select {
	case err := <-done:
		return true, err
	case <-closed:
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return true, err
	case <-time.After(lastGatherLimit):
		return false, nil
	}
}

func each(inputs []*models.RunningInput, do func(*models.RunningInput)) {
	var wg sync.WaitGroup
	for _, input := range inputs {
		wg.Go(func() { do(input) })
	}
	wg.Wait()
}

// writer turns metrics into line protocol.
type writer struct {
	mu         sync.Mutex
	serializer influx.Serializer
	out        *bufio.Writer
}

func (w *writer) gather(inputs []*models.RunningInput) error {
	each(inputs, func(input *models.RunningInput) {
		if err := input.Gather(accumulator{writer: w, input: input}); err != nil {
			input.Log().Error(err)
		}
	})
	return w.out.Flush()
}

// accumulator has the one method that trailcount uses.
type accumulator struct {
	telegraf.Accumulator
	*writer
	input *models.RunningInput
}

// AddMetric applies the block's general options, such as tags and name_prefix.
func (a accumulator) AddMetric(m telegraf.Metric) {
	if m = a.input.MakeMetric(m); m == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	line, err := a.serializer.Serialize(m)
	if err != nil {
		a.input.Log().Warn(err)
	}
	_, _ = a.out.Write(line) // Flush reports a failed write
}
