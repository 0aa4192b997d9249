// Package datagram listens on a UDP port or a Unix datagram socket, for sources
// whose input cannot be read again. It passes on each datagram with the second in
// which it reached the kernel, and says when some may have been lost: while
// nothing listened, or when the kernel dropped one.
package datagram

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source"
)

// kernelBufferBytes is asked for. The kernel gives no more than net.core.rmem_max.
const kernelBufferBytes = 16 << 20

var (
	// ErrOtherAgent means that another trailcount agent on this machine listens at the address.
	ErrOtherAgent = errors.New("the address is already in use by another agent on this machine, which must end first")
	// ErrInUse means that some other program does.
	ErrInUse = errors.New("the address is already in use by another program: " +
		"stop that program, or choose another address here and in the senders")
)

// Handler takes a datagram, which is good only until it returns. A listener
// calls it from any goroutine, but never twice at once.
type Handler func(datagram []byte, arrived int64)

// Listener is not safe for concurrent use, but for Health.
type Listener struct {
	address Address
	handle  Handler
	log     *warn.Log
	socket  *socket // nil while nothing listens
	// interrupted is set if nothing has listened for some of the time since the last Poll.
	interrupted bool

	listening atomic.Bool
	dropped   atomic.Int64
}

// Status is what has happened since the last Poll.
type Status struct {
	// Deaf is set if nothing listens now.
	Deaf bool
	// Lost is set if some datagrams were dropped or cut short, or if nothing listened for part of the time.
	Lost bool
}

// NewListener returns a listener that does not listen yet.
func NewListener(address Address, handle Handler, log *warn.Log) *Listener {
	return &Listener{address: address, handle: handle, log: log}
}

// Listen begins to listen, unless it does already. It warns of a failure, and can then be called again.
func (l *Listener) Listen() error {
	if l.socket != nil {
		return nil
	}
	opened, err := open(l.address, l.handle)
	if err != nil {
		// What goes to another agent is not lost, and its end is marked by whoever goes on from it.
		l.interrupted = l.interrupted || !errors.Is(err, ErrOtherAgent)
		l.warn(fmt.Errorf("cannot listen at %s, and will keep trying: %w", l.address, err))
		return err
	}
	l.socket = opened
	l.listening.Store(true)
	return nil
}

// Poll listens if it can, and returns once the handler has had all that arrived before now.
func (l *Listener) Poll(now time.Time) Status {
	if err := l.Listen(); err != nil {
		l.interrupted = true
		return Status{Deaf: true, Lost: true}
	}
	dropped, err := l.socket.catchUp(now)
	if err != nil {
		l.warn(fmt.Errorf("%s: %w", l.address, err))
		l.Close()
		l.interrupted = true
		return Status{Deaf: true, Lost: true}
	}
	if dropped > 0 {
		l.dropped.Add(dropped)
		l.warn(fmt.Errorf("%s: the kernel dropped %d datagrams: raise the sysctl net.core.rmem_max to %d and restart",
			l.address, dropped, kernelBufferBytes))
	}
	status := Status{Lost: l.interrupted || dropped > 0}
	l.interrupted = false
	return status
}

func (l *Listener) warn(err error) { l.log.Warn(l.address.String(), err) }

// Health returns the listener's fields of the health point.
func (l *Listener) Health() []record.HealthField {
	var open int64
	if l.listening.Load() {
		open = 1
	}
	return []record.HealthField{
		{Name: "sockets_open", Value: open},
		{Name: "sockets_unavailable", Value: 1 - open},
		{Name: "datagrams_dropped", Value: l.dropped.Load()},
	}
}

// Close ends the listening, and frees the address.
func (l *Listener) Close() {
	if l.socket != nil {
		l.socket.close()
		l.socket = nil
		l.listening.Store(false)
	}
}

// Check says whether an agent could listen at an address. It listens there for a moment, if it can.
func Check(purpose string, address Address, findings source.Findings) {
	lead := fmt.Sprintf("%s at %s: ", purpose, address)
	opened, err := open(address, func([]byte, int64) {})
	switch {
	case errors.Is(err, ErrOtherAgent):
		findings.OK(lead + "a running agent listens there")
	case err != nil:
		findings.Fail(lead + err.Error())
	default:
		opened.close()
		findings.OK(lead + "the address is free, and no agent listens there yet")
	}
}
