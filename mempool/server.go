package mempool

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	firstBackoff = 50 * time.Millisecond
	lastBackoff  = 2 * time.Second
)

var errClosed = errors.New("pool is closed")

// Server is one memcached server and the connections to it. While it cannot be
// reached, calls fail at once with the reason.
type Server struct {
	endpoint endpoint
	timeout  time.Duration

	// Each connection is in idle, with a caller, or a token in wanted.
	idle   chan *conn
	wanted chan struct{}
	open   atomic.Int32
	outage atomic.Pointer[outage]

	cancel  context.CancelFunc
	dialler sync.WaitGroup
	mu      sync.Mutex // orders giving back against stopping
	stopped bool
}

// outage is the next time the server is down, or the present one.
type outage struct {
	begun chan struct{}
	cause error // set before begun is closed
}

func nextOutage() *outage { return &outage{begun: make(chan struct{})} }

func startServer(e endpoint, timeout time.Duration) *Server {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{
		endpoint: e,
		timeout:  timeout,
		idle:     make(chan *conn, e.connections),
		wanted:   make(chan struct{}, e.connections),
		cancel:   cancel,
	}
	s.outage.Store(nextOutage())
	for range e.connections {
		s.wanted <- struct{}{}
	}
	s.dialler.Go(func() { s.keepFull(ctx) })
	return s
}

// Addr returns the server's address.
func (s *Server) Addr() string { return s.endpoint.addr }

// Connections returns how many connections are open now.
func (s *Server) Connections() int { return int(s.open.Load()) }

// keepFull dials one connection for each token in wanted.
func (s *Server) keepFull(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wanted:
		}
		backoff := firstBackoff
		for !s.dialOne(ctx) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(backoff):
			}
			backoff = min(2*backoff, lastBackoff)
		}
	}
}

// dialOne reports whether it has added a connection to idle.
func (s *Server) dialOne(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	c, err := s.endpoint.dial(ctx)
	if err != nil {
		if s.open.Load() == 0 {
			s.markDown(err)
		}
		return false
	}
	if ctx.Err() != nil { // the timeout may have interrupted the socket
		c.close()
		return false
	}
	if s.outage.Load().cause != nil {
		s.outage.Store(nextOutage())
	}
	s.open.Add(1)
	s.idle <- c
	return true
}

// markDown fails the callers that wait, and those to come.
func (s *Server) markDown(cause error) {
	o := s.outage.Load()
	if o.cause != nil {
		o = nextOutage()
	}
	o.cause = cause
	close(o.begun)
	s.outage.Store(o)
}

func (s *Server) stop() {
	s.cancel()
	s.dialler.Wait()
	s.markDown(errClosed)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	s.dropIdle()
}

// retryPolicy says whether a call may be made twice.
type retryPolicy int

const (
	// repeatable is tried once more if its connection turns out to have been closed by the server.
	repeatable retryPolicy = iota
	onlyOnce
)

// do lends a connection to call, under one deadline.
func (s *Server) do(ctx context.Context, retry retryPolicy, call func(*conn) error) error {
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(s.timeout)
	}
	err := s.try(ctx, deadline, call)
	if retry == repeatable && hungUp(err) {
		err = s.try(ctx, deadline, call)
	}
	if err == nil || errors.Is(err, ErrMiss) || errors.Is(err, ErrConflict) {
		return err
	}
	return fmt.Errorf("memcached %s: %w", s.Addr(), err)
}

func (s *Server) try(ctx context.Context, deadline time.Time, call func(*conn) error) error {
	c, err := s.take(ctx, deadline)
	if err != nil {
		return err
	}
	_ = c.socket.SetDeadline(deadline) // a broken socket fails the call as well
	uninterrupted := func() bool { return true }
	if ctx.Done() != nil {
		uninterrupted = context.AfterFunc(ctx, c.interrupt)
	}
	err = call(c)
	reusable := uninterrupted() && inStep(err)
	if hungUp(err) {
		s.dropIdle() // a server that restarted has closed them all
	}
	s.giveBack(c, reusable)
	return err
}

// giveBack makes a connection idle, or has it replaced.
func (s *Server) giveBack(c *conn, reusable bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if reusable && !s.stopped {
		s.idle <- c
	} else {
		s.drop(c)
	}
}

// take waits for an idle connection, unless the server is down.
func (s *Server) take(ctx context.Context, deadline time.Time) (*conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case c := <-s.idle:
		return c, nil
	default:
	}
	o := s.outage.Load()
	select {
	case c := <-s.idle:
		return c, nil
	case <-o.begun:
		return nil, o.cause
	case <-ctx.Done():
		return nil, fmt.Errorf("no connection came free: %w", ctx.Err())
	case <-time.After(time.Until(deadline)):
		return nil, fmt.Errorf("no connection came free: %w", context.DeadlineExceeded)
	}
}

func (s *Server) drop(c *conn) {
	c.close()
	s.open.Add(-1)
	s.wanted <- struct{}{}
}

func (s *Server) dropIdle() {
	for {
		select {
		case c := <-s.idle:
			s.drop(c)
		default:
			return
		}
	}
}
