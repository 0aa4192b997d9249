// Package simcache is a memcached server for simulations, whose items expire in virtual time.
package simcache

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trailcount/trailcount/mempool"
)

// ErrDown is the answer of a server that is down.
var ErrDown = errors.New("the simulated server is down")

// Server is safe for concurrent use.
type Server struct {
	// Down makes every command fail, and keeps the items.
	Down atomic.Bool

	now   func() time.Time
	mu    sync.Mutex
	items map[string]stored
	cas   uint64
}

type stored struct {
	mempool.Item
	expires time.Time
}

// New returns an empty server that goes by a clock.
func New(now func() time.Time) *Server { return &Server{now: now, items: map[string]stored{}} }

// Addr is the same for all.
func (s *Server) Addr() string { return "simulated" }

// GetMulti returns those of some keys that the server has.
func (s *Server) GetMulti(_ context.Context, keys []string) (map[string]mempool.Item, error) {
	if s.Down.Load() {
		return nil, ErrDown
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	found := map[string]mempool.Item{}
	for _, key := range keys {
		if item := s.live(key); item.CAS != 0 {
			found[key] = item
		}
	}
	return found, nil
}

func (s *Server) live(key string) mempool.Item {
	if item, ok := s.items[key]; ok && item.expires.After(s.now()) {
		return item.Item
	}
	return mempool.Item{}
}

// Set stores a value.
func (s *Server) Set(_ context.Context, key string, value []byte, expiry time.Duration) error {
	return s.store(key, value, expiry, nil)
}

// CompareAndSwap stores an item if it is as it was read or, with no CAS, if there is none.
func (s *Server) CompareAndSwap(_ context.Context, key string, item mempool.Item, expiry time.Duration) error {
	return s.store(key, item.Value, expiry, &item.CAS)
}

func (s *Server) store(key string, value []byte, expiry time.Duration, cas *uint64) error {
	if s.Down.Load() {
		return ErrDown
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if cas != nil && *cas != s.live(key).CAS {
		return mempool.ErrConflict
	}
	s.cas++
	s.items[key] = stored{mempool.Item{Value: value, CAS: s.cas}, s.now().Add(expiry)}
	return nil
}

// Damage replaces each value, in order of key, with what harm returns. Nil evicts it.
func (s *Server) Damage(harm func(value []byte) []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(s.items)) {
		item := s.items[key]
		item.Value = harm(item.Value)
		if item.Value == nil {
			delete(s.items, key)
		} else {
			s.items[key] = item
		}
	}
}

// Flush evicts everything.
func (s *Server) Flush() { s.Damage(func([]byte) []byte { return nil }) }
