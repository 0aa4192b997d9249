// Package execd runs inputs the way that Telegraf's inputs.execd expects: a line
// on stdin or a signal asks for a gather, and the end of stdin for an exit.
//
// Telegraf's own shim runs only one input, exits without answering a last
// prompt, and logs in a form that Telegraf shows as errors.
package execd

import (
	"bufio"
	"context"
	"io"
	"os"
	"sync"
	"time"

	"github.com/influxdata/telegraf/models"
)

// An exit must be over within 3 s, well before Telegraf sends SIGTERM. These
// limits count from when it was asked for.
const (
	lastGatherLimit = time.Second // which leaves the inputs time to stop
	lastWriteLimit  = 2500 * time.Millisecond
)

// Past maxWaitingPrompts, more gathers would tell nothing new, and lines are dropped.
const maxWaitingPrompts = 64

// Prompts are the ways in which gathers are asked for.
type Prompts struct {
	// Lines asks with each line. Its end asks for an exit.
	Lines io.Reader
	// Signals is the result of [CatchSignals], or nil.
	Signals <-chan os.Signal
	// PollInterval is the time between gathers before the first line, or 0 for none.
	// A signal does not end the polling, or one stray SIGHUP would silence the agent.
	PollInterval time.Duration
}

// Run starts the inputs, and gathers until the prompts' lines end or ctx does.
//
// No gather begins while the last answer lies unread in a pipe, so an input can
// tell from not being gathered that its points reach nobody. What an input adds
// to the accumulator of Start is written with the next gather, or after Stop.
func Run(ctx context.Context, inputs []*models.RunningInput, prompts Prompts, out *os.File) error {
	printer, err := newPrinter(out)
	if err != nil {
		return err
	}
	exiting, exit := context.WithCancel(ctx)
	r := runner{inputs: inputs, printer: printer, exiting: exiting, lastGather: after(exiting, lastGatherLimit)}
	lastWrite := after(exiting, lastWriteLimit)
	defer func() {
		exit()
		each(inputs, (*models.RunningInput).Stop)
		printer.finish(lastWrite.Done())
	}()
	for _, input := range inputs {
		if err := input.Start(accumulator{input: input, to: &printer.unasked}); err != nil {
			return err
		}
	}
	lines := make(chan struct{}, maxWaitingPrompts)
	go readLines(prompts.Lines, lines, exit)
	return r.answer(ctx, prompts, lines)
}

// runner gathers the inputs when it is prompted.
type runner struct {
	inputs  []*models.RunningInput
	printer *printer
	// exiting ends when an exit is asked for, and lastGather when there is no more time to gather.
	exiting, lastGather context.Context
}

// answer gathers once for each prompt, until the lines or ctx end, or the time for an exit is up.
func (r runner) answer(ctx context.Context, prompts Prompts, lines <-chan struct{}) error {
	poll := time.Tick(prompts.PollInterval)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-poll:
		case <-prompts.Signals:
		case _, open := <-lines:
			if !open {
				return nil
			}
			poll = nil
		}
		r.printer.awaitReader(r.exiting.Done())
		tooLate := ctx.Err() != nil || r.lastGather.Err() != nil
		if tooLate {
			return nil
		}
		done := make(chan error, 1)
		go func() { done <- r.printer.gather(r.inputs) }()
		select {
		case err := <-done:
			if err != nil {
				return err
			}
		case <-r.lastGather.Done():
			return nil
		}
	}
}

// readLines sends a prompt for each line. At the end it closes lines and calls ended.
func readLines(in io.Reader, lines chan<- struct{}, ended func()) {
	defer ended()
	defer close(lines)
	scanner := bufio.NewScanner(in)
	for scanner.Scan() {
		select {
		case lines <- struct{}{}:
		default:
		}
	}
}

// after returns a context that ends some time after ctx does.
func after(ctx context.Context, wait time.Duration) context.Context {
	later, end := context.WithCancel(context.Background())
	context.AfterFunc(ctx, func() { time.AfterFunc(wait, end) })
	return later
}

func each(inputs []*models.RunningInput, do func(*models.RunningInput)) {
	var wg sync.WaitGroup
	for _, input := range inputs {
		wg.Go(func() { do(input) })
	}
	wg.Wait()
}
