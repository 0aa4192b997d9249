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

	// The rest is nil in a simulation. Each mirror has a goroutine, which a message on its wake
	// channel sends to the latest snapshot, and a place for the result of its last sync.
	wake    []chan struct{}
	results []error
	untried atomic.Int64
	tried   chan struct{}
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Publish starts a publisher, which gives each sync up to timeout.
func Publish(c *Cache, windows window.Set, timeout time.Duration) *Publisher {
	p := NewPublisher(c, windows)
	ctx, cancel := context.WithCancel(context.Background())
	p.cancel = cancel
	p.results = make([]error, len(p.mirrors))
	p.tried = make(chan struct{})
	p.untried.Store(int64(len(p.mirrors)))
	if len(p.mirrors) == 0 {
		close(p.tried)
	}
	for server := range p.mirrors {
		wake := make(chan struct{}, 1)
		p.wake = append(p.wake, wake)
		p.running.Go(func() { p.keepInSync(ctx, server, wake, timeout) })
	}
	return p
}

// keepInSync syncs one server each time that it is woken, until the channel is closed.
func (p *Publisher) keepInSync(ctx context.Context, server int, wake <-chan struct{}, timeout time.Duration) {
	noteTried := sync.OnceFunc(func() {
		if p.untried.Add(-1) == 0 {
			close(p.tried)
		}
	})
	for range wake {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		p.results[server] = p.mirrors[server].sync(ctx, p.Latest())
		cancel()
		noteTried()
	}
}

// NewPublisher returns a publisher that does nothing by itself, for a simulation
// that calls [Publisher.Sync].
func NewPublisher(c *Cache, windows window.Set) *Publisher {
	p := &Publisher{cache: c, windows: windows}
	for _, server := range c.Servers {
		m := &mirror{cache: c, server: server, windows: windows, pages: map[record.PageID]*record.Page{}}
		p.mirrors = append(p.mirrors, m)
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
	for _, wake := range p.wake {
		select {
		case wake <- struct{}{}:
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
	stopWatching := context.AfterFunc(ctx, p.cancel)
	defer stopWatching()
	for _, wake := range p.wake {
		close(wake)
	}
	p.running.Wait()
	return unlessAny(p.results)
}
