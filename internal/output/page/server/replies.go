package server

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/output/page"
)

const (
	// maxRunning limits the different questions that are being answered, and maxPending those that wait too.
	maxRunning = 4
	maxPending = 64
	// replyLife is for how long a reply is given to all who ask the same.
	replyLife = 500 * time.Millisecond
)

// reply is a whole response. Its body is not changed once it is made.
type reply struct {
	status      int
	contentType string
	body        []byte
}

func (r reply) send(w http.ResponseWriter) {
	w.Header().Set("Content-Type", r.contentType)
	if r.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "2")
	}
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // it fails if the client has left, and then there is nobody to tell
}

// replies makes each reply once for all who ask for it at the same time. It is safe for concurrent use.
type replies struct {
	// life ends the making of all replies.
	life    context.Context
	running chan struct{}

	mu      sync.Mutex
	byKey   map[string]*sharedReply
	pending int
}

// sharedReply has its reply, or why there is none, once done is closed.
type sharedReply struct {
	done  chan struct{}
	reply reply
	err   error
}

func newReplies(life context.Context) *replies {
	return &replies{life: life, running: make(chan struct{}, maxRunning), byKey: map[string]*sharedReply{}}
}

// get returns the reply with a key, and has it made if need be. It fails with [page.ErrBusy] if too many wait.
func (r *replies) get(ctx context.Context, key string, produce func(context.Context) reply) (reply, error) {
	shared, err := r.join(key, produce)
	if err != nil {
		return reply{}, err
	}
	select {
	case <-shared.done:
		return shared.reply, shared.err
	case <-ctx.Done():
		return reply{}, ctx.Err()
	}
}

func (r *replies) join(key string, produce func(context.Context) reply) (*sharedReply, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if shared := r.byKey[key]; shared != nil {
		return shared, nil
	}
	if r.pending >= maxPending {
		return nil, page.ErrBusy
	}
	shared := &sharedReply{done: make(chan struct{})}
	r.byKey[key] = shared
	r.pending++
	go func() {
		shared.reply, shared.err = r.run(produce)
		r.finish(key)
		close(shared.done)
	}()
	return shared, nil
}

// run does not end when the first who asked leaves, since others may be waiting.
func (r *replies) run(produce func(context.Context) reply) (_ reply, err error) {
	// As in a handler of net/http, a panic fails one answer and does not end the server.
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("a fault in trailcount itself: %v", failure)
		}
	}()
	ctx, cancel := context.WithTimeout(r.life, answerTimeout)
	defer cancel()
	select {
	case r.running <- struct{}{}:
		defer func() { <-r.running }()
		return produce(ctx), nil
	case <-ctx.Done():
		return reply{}, ctx.Err()
	}
}

func (r *replies) finish(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending--
	time.AfterFunc(replyLife, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.byKey, key)
	})
}
