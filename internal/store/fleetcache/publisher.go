package fleetcache

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Publisher copies one writer's snapshots to every server, each at its own pace.
// One goroutine offers snapshots; any may ask about them.
type Publisher struct {
	cache   *Cache
	mirrors []*mirror
	windows window.Set
	latest  atomic.Pointer[history.Snapshot]

	due     []chan struct{}
	tried   chan struct{}
	results []error
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Publish starts a publisher, which gives each sync up to timeout.
func Publish(c *Cache, windows window.Set, timeout time.Duration) *Publisher {
	p := NewPublisher(c, windows)
	ctx, cancel := context.WithCancel(context.Background())
	p.cancel, p.results, p.tried = cancel, make([]error, len(p.mirrors)), make(chan struct{})
	var untried atomic.Int64
	if untried.Store(int64(len(p.mirrors))); len(p.mirrors) == 0 {
		close(p.tried)
	}
	for i, m := range p.mirrors {
		due := make(chan struct{}, 1)
		p.due = append(p.due, due)
		markTried := sync.OnceFunc(func() {
			if untried.Add(-1) == 0 {
				close(p.tried)
			}
		})
		p.running.Go(func() {
			for range due {
				ctx, cancel := context.WithTimeout(ctx, timeout)
				p.results[i] = m.sync(ctx, p.Latest())
				cancel()
				markTried()
			}
		})
	}
	return p
}

// NewPublisher returns a publisher that does nothing by itself, for a simulation
// that calls [Publisher.Sync].
func NewPublisher(c *Cache, windows window.Set) *Publisher {
	p := &Publisher{cache: c, windows: windows}
	for _, server := range c.Servers {
		p.mirrors = append(p.mirrors, &mirror{cache: c, server: server, windows: windows, stored: map[record.PageID]*record.Page{}})
	}
	return p
}

// Sync brings one server after the other up to the last snapshot. It fails if none took it.
func (p *Publisher) Sync(ctx context.Context) error {
	results := make([]error, len(p.mirrors))
	for i, m := range p.mirrors {
		results[i] = m.sync(ctx, p.Latest())
	}
	return unlessAny(results)
}

// unlessAny returns the servers' errors, unless one had none.
func unlessAny(results []error) error {
	if slices.Contains(results, nil) {
		return nil
	}
	return errors.Join(results...)
}

// Offer makes a snapshot the one to publish. It never waits.
func (p *Publisher) Offer(s *history.Snapshot) {
	p.latest.Store(s)
	for _, due := range p.due {
		select {
		case due <- struct{}{}:
		default:
		}
	}
}

// Warn passes on a warning about what is published.
func (p *Publisher) Warn(topic string, err error) { p.cache.Log.Warn(topic, err) }

// Latest returns the last snapshot offered, or nil.
func (p *Publisher) Latest() *history.Snapshot { return p.latest.Load() }

// Tried is closed once every server has taken a snapshot or failed to.
func (p *Publisher) Tried() <-chan struct{} { return p.tried }

// Up returns the number of servers that took the last snapshot they were given.
func (p *Publisher) Up() (n int) {
	for _, m := range p.mirrors {
		if m.up.Load() {
			n++
		}
	}
	return n
}

// Close waits, for as long as ctx allows, until the last snapshot is published.
// It fails if no server took it.
func (p *Publisher) Close(ctx context.Context) error {
	defer p.cancel()
	defer context.AfterFunc(ctx, p.cancel)()
	for _, due := range p.due {
		close(due)
	}
	p.running.Wait()
	return unlessAny(p.results)
}
