package appkeys

import (
	"context"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

// unshareTimeout is the keys' part of the time that stopping may take.
const unshareTimeout = 300 * time.Millisecond

// sharer publishes a sampler's history for as long as its agent reports the keys.
// It is safe for concurrent use.
type sharer struct {
	cache   *fleetcache.Cache
	windows window.Set
	timeout time.Duration
	sampler *Sampler

	mu        sync.Mutex
	publisher *fleetcache.Publisher // nil while another agent reports
}

// share publishes the latest history if the agent reports, and otherwise ends the publishing.
func (s *sharer) share() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if snapshot := s.latest(); snapshot != nil {
		s.offer(snapshot)
	} else {
		s.closePublisher()
	}
}

// stop publishes the history a last time, if the agent reports.
func (s *sharer) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if snapshot := s.latest(); snapshot != nil {
		s.offer(snapshot.AsStopped())
	}
	s.closePublisher()
}

// latest returns the history to publish, or nil.
func (s *sharer) latest() *history.Snapshot {
	if !s.sampler.Reporting.Load() {
		return nil
	}
	return s.sampler.Share()
}

func (s *sharer) offer(snapshot *history.Snapshot) {
	if s.publisher == nil {
		s.publisher = fleetcache.Publish(s.cache, s.windows, s.timeout)
	}
	s.publisher.Offer(snapshot)
}

func (s *sharer) closePublisher() {
	if s.publisher == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), unshareTimeout)
	defer cancel()
	_ = s.publisher.Close(ctx) // each server's failure has been reported
	s.publisher = nil
}
