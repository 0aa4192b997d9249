// Package beat runs a job at the start of every second, and shares out the time
// that a job has.
package beat

import (
	"context"
	"sync"
	"time"
)

// Job does a second's work. If it reports more, it is run again at once.
type Job func(ctx context.Context, now time.Time) (more bool)

// Loop is a running job.
type Loop struct {
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// done is the second in which the last complete run began. progress is closed,
	// and replaced, after each.
	done     int64
	progress chan struct{}
}

// Start runs the job now, and then each second.
func Start(job Job) *Loop {
	ctx, cancel := context.WithCancel(context.Background())
	l := &Loop{cancel: cancel, progress: make(chan struct{})}
	l.running.Go(func() { l.run(ctx, job) })
	return l
}

func (l *Loop) run(ctx context.Context, job Job) {
	for {
		now := time.Now()
		more := job(ctx, now)
		if more && ctx.Err() == nil {
			continue
		}
		l.complete(now.Unix())
		// Unlike Truncate, Add keeps the monotonic reading, so setting the clock does not put off the next run.
		nextSecond := now.Add(time.Second - time.Duration(now.Nanosecond()))
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(nextSecond)):
		}
	}
}

// complete wakes those who await a run.
func (l *Loop) complete(second int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.done = second
	close(l.progress)
	l.progress = make(chan struct{})
}

// Await waits for a run that began in a second or after it, or for ctx to end.
func (l *Loop) Await(ctx context.Context, second int64) {
	for {
		l.mu.Lock()
		done := l.done
		progress := l.progress
		l.mu.Unlock()
		if done >= second {
			return
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return
		}
	}
}

// Stop cancels the job's context and waits for it to return. The job has run at
// least once by then.
func (l *Loop) Stop() {
	l.cancel()
	l.running.Wait()
}

// Half returns a context with half of the time that ctx has left, so that a step
// that hangs leaves time for the next.
func Half(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithTimeout(ctx, time.Until(deadline)/2)
	}
	return ctx, func() {}
}

// Each does n jobs at once, so that none holds up another, and waits for them.
func Each(n int, job func(i int)) {
	var wg sync.WaitGroup
	for i := 1; i < n; i++ {
		wg.Go(func() { job(i) })
	}
	if n > 0 {
		job(0)
	}
	wg.Wait()
}
