package writer

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/statefile"
)

const (
	// drainTimeout is how long a writer that is to retire goes on reading a backlog.
	drainTimeout = 500 * time.Millisecond
	// It then watches its source for quietFor, and looks at it every watchEvery.
	quietFor   = 2 * time.Second
	watchEvery = 250 * time.Millisecond
)

// StopTimeout returns how long to give [Runner.Stop]: enough to publish the last counts,
// and little enough to exit before Telegraf loses patience.
func (h *Host) StopTimeout() time.Duration {
	if h.RetireOnStop {
		return drainTimeout + quietFor + time.Second
	}
	return 1500 * time.Millisecond
}

// Phase is how far a runner has come.
type Phase int32

// The phases, in order.
const (
	// Idle has not yet looked at its source.
	Idle Phase = iota
	// Waiting publishes nothing, since another process has its input or may have.
	Waiting
	// Counting has offered a snapshot to its publisher.
	Counting
)

// Runner is a writer at work. Its fields are set before Start. From then on they are
// its own, but for Publisher, and only Phase and Await may be called, and the methods that end it.
type Runner struct {
	History   *history.History
	Publisher *fleetcache.Publisher
	// Source may be nil. See also [Keeper], [Resumer] and [Exclusive].
	Source Source
	// BeforeStep, if it is set, may say more in the history before each step.
	BeforeStep func(h *history.History, now time.Time)
	// OnCounting, if it is set, is called after the first step.
	OnCounting func()

	host *Host
	// section is its part of the state file, or "" if it always begins anew.
	section statefile.Section
	writer  Writer
	search  search
	loop    *beat.Loop
	phase   atomic.Int32
}

// Start has the runner tick each second. It waits for nothing.
func (r *Runner) Start() {
	r.loop = beat.Start(func(ctx context.Context, _ time.Time) bool { return r.Tick(ctx, r.host.Now()) })
}

// Phase returns how far the runner has come.
func (r *Runner) Phase() Phase { return Phase(r.phase.Load()) }

// Tick does a second's work, and reports whether there is more to count at once.
func (r *Runner) Tick(ctx context.Context, now time.Time) (more bool) {
	if r.Phase() == Counting {
		more = r.step(now)
		r.withdrawSuperseded(ctx)
		return more
	}
	if r.mustWait() || !r.resume(ctx, now) {
		r.phase.Store(int32(Waiting))
		return false
	}
	r.writer.History = r.History
	r.writer.Publisher = r.Publisher
	r.writer.Source = r.Source
	if r.section != "" {
		r.writer.Save = func(part statefile.Part) { r.host.State.Commit(r.section, part) }
	}
	more = r.step(r.host.Now()) // resuming has taken time
	if r.OnCounting != nil {
		r.OnCounting()
	}
	r.phase.Store(int32(Counting))
	return more
}

// mustWait reports whether another process on this machine has the source's input.
func (r *Runner) mustWait() bool {
	input, ok := r.Source.(Exclusive)
	if !ok || !input.Waiting() {
		return false
	}
	// The other process closes its input before its state file. So a file that is
	// free while the input is still taken is not the one that the other writes to.
	free := r.host.State.Free()
	if input.Waiting() {
		r.search.overtaken = free
	}
	return true
}

func (r *Runner) step(now time.Time) (more bool) {
	if r.BeforeStep != nil {
		began := time.Now()
		r.BeforeStep(r.History, now)
		// If that had to wait, what came meanwhile must not be taken for the future, and counted early.
		now = now.Add(time.Since(began))
	}
	return r.writer.Step(now)
}

// Await waits for a tick that began in a second or after it, and for every server to have
// been offered a snapshot. It returns early if ctx ends, or if the runner is waiting.
func (r *Runner) Await(ctx context.Context, second int64) {
	if r.loop != nil {
		r.loop.Await(ctx, second)
	}
	if r.Phase() != Counting {
		return
	}
	select {
	case <-r.Publisher.Tried():
	case <-ctx.Done():
	}
}

// Stop is Finish, and then waits for the last counts to be published, or for ctx to end.
// It fails if no server took them. Each server's failure has been warned of by then.
func (r *Runner) Stop(ctx context.Context) error {
	r.Finish(ctx)
	return r.Publisher.Close(ctx)
}

// Halt ends the ticks.
func (r *Runner) Halt() {
	if r.loop != nil {
		r.loop.Stop()
	}
}

// Finish ends the ticks, commits and offers the last counts, and lets go of the source's input.
func (r *Runner) Finish(ctx context.Context) {
	r.Halt()
	if r.Phase() == Counting {
		r.lastStep(ctx)
	}
	if input, ok := r.Source.(Exclusive); ok {
		input.Close()
	}
}

func (r *Runner) lastStep(ctx context.Context) {
	switch {
	case !r.host.RetireOnStop:
		r.History.Stop()
	case r.Source == nil || r.goesQuiet(ctx):
		r.History.Retire()
	default:
		r.History.Stop()
		r.host.Cache.Log.Warn("retire", fmt.Errorf("retire_on_stop: host %q is still serving, so it is not retired, "+
			"and is missing until it returns or trailcount retire is run: stop the web server or the application first",
			r.host.Name))
	}
	r.step(r.host.Now())
}

// goesQuiet counts all that the source has, and reports whether nothing more comes for a while.
func (r *Runner) goesQuiet(ctx context.Context) bool {
	drainEnd := time.Now().Add(drainTimeout)
	for r.step(r.host.Now()) {
		if time.Now().After(drainEnd) {
			return false
		}
	}
	additions := r.History.Additions()
	lostBefore := r.History.LostBefore() // which rises with requests that cannot be read
	watchEnd := time.Now().Add(quietFor)
	for time.Now().Before(watchEnd) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(min(watchEvery, time.Until(watchEnd))):
		}
		more := r.step(r.host.Now())
		if more || r.History.Additions() != additions || r.History.LostBefore() > lostBefore {
			return false
		}
	}
	return true
}
