package appkeys

import (
	"context"
	"sync"
	"time"
)

const (
	// inheritEvery is how often a reporter whose history is short looks for a longer one.
	inheritEvery = 5 * time.Second
	// inheritTimeout limits one such look.
	inheritTimeout = 30 * time.Second
)

// inheritor runs the looks for a longer history in the background, one at a time,
// since one may take longer than a gather can wait. It is safe for concurrent use.
type inheritor struct {
	inherit func(context.Context)
	// cancel ends ctx, and with it the present look and all later ones.
	ctx    context.Context
	cancel context.CancelFunc

	mu sync.Mutex
	// began is when the last look did, and done is closed when it is over.
	began time.Time
	done  chan struct{}
}

func newInheritor(inherit func(context.Context)) *inheritor {
	ctx, cancel := context.WithCancel(context.Background())
	i := &inheritor{inherit: inherit, ctx: ctx, cancel: cancel, done: make(chan struct{})}
	close(i.done)
	return i
}

// look starts a look if one is due, and waits until it is over or ctx ends.
func (i *inheritor) look(ctx context.Context, now time.Time) {
	i.startIfDue(now)
	i.await(ctx)
}

func (i *inheritor) startIfDue(now time.Time) {
	i.mu.Lock()
	defer i.mu.Unlock()
	select {
	case <-i.done:
	default:
		return // the last is still going on
	}
	if now.Sub(i.began).Abs() < inheritEvery {
		return
	}
	done := make(chan struct{})
	i.began = now
	i.done = done
	go func() {
		defer close(done)
		ctx, cancel := context.WithTimeout(i.ctx, inheritTimeout)
		defer cancel()
		i.inherit(ctx)
	}()
}

// await waits until no look is going on, or ctx ends.
func (i *inheritor) await(ctx context.Context) {
	i.mu.Lock()
	done := i.done
	i.mu.Unlock()
	select {
	case <-done:
	case <-ctx.Done():
	}
}
