package mempool

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// readBufferBytes lets one system call read many items of a large get.
	readBufferBytes = 64 << 10
	// helloKey is what a new connection asks for, and nobody stores. It makes the
	// text command longer than a binary header, so that a server which expects
	// one hangs up at once and does not wait for more.
	helloKey = "_tc~hello~is~anyone~there"
	// turnedAway is what a server at its limit of connections says before it hangs up.
	// It has read nothing by then, so this comes as plain text whatever the protocol.
	turnedAway = "ERROR Too many open connections"
)

var (
	errNoCredentials  = errors.New("requires a username and password")
	errBadCredentials = errors.New("authentication failed: wrong username or password")
)

// endpoint is everything that makes two connections interchangeable.
type endpoint struct {
	network, addr      string
	connections        int
	protocol           Protocol
	tls                *tls.Config
	username, password string
}

// conn is one connection, which one caller uses at a time.
type conn struct {
	socket net.Conn
	client
}

// client speaks a protocol on one connection. Its keys have been validated.
type client interface {
	// greet proves that memcached answers, and logs in if the server asks for it.
	greet(username, password string) error
	get(key string) ([]byte, error)
	// getMulti makes one round trip.
	getMulti(keys []string, visit func(key string, item Item)) error
	set(key string, value []byte, expiration int32) error
	compareAndSwap(key string, item Item, expiration int32) error
	delete(key string) error
	// increment gives ErrMiss for an absent key.
	increment(key string, delta uint64) (uint64, error)
	stats(group string, visit func(name, value string)) error
	eachKey(visit func(key string, itemBytes int)) error
}

// dial returns a connection that memcached has answered on.
func (e endpoint) dial(ctx context.Context) (*conn, error) {
	socket, err := e.connect(ctx)
	if err != nil {
		return nil, err
	}
	c := &conn{socket: socket}
	replies := bufio.NewReaderSize(socket, readBufferBytes)
	if e.protocol == Binary {
		c.client = newBinaryClient(socket, replies)
	} else {
		c.client = newTextClient(socket, replies)
	}
	stopWatching := context.AfterFunc(ctx, c.interrupt)
	defer stopWatching()
	if err := c.greet(e.username, e.password); err != nil {
		c.close()
		return nil, e.explain(err)
	}
	return c, nil
}

func (e endpoint) connect(ctx context.Context) (net.Conn, error) {
	if e.tls == nil {
		return new(net.Dialer).DialContext(ctx, e.network, e.addr)
	}
	dialer := tls.Dialer{Config: e.tls}
	socket, err := dialer.DialContext(ctx, e.network, e.addr)
	var notTLS tls.RecordHeaderError
	switch {
	case hungUp(err):
		return nil, fmt.Errorf("hung up during the TLS handshake (is TLS enabled on it?): %w", err)
	case errors.As(err, &notTLS) && strings.HasPrefix(turnedAway, string(notTLS.RecordHeader[:])):
		// Only the first word is known, which a server without TLS may say as well.
		return nil, fmt.Errorf("answered the TLS handshake with an error: TLS is not enabled on it, or it %w",
			ErrTooManyConnections)
	}
	return socket, err
}

// explain names the options that make a server hang up on a greeting.
func (e endpoint) explain(err error) error {
	if !hungUp(err) {
		return err
	}
	fix := `if it speaks only the binary protocol (memcached -S or -B binary), set protocol = "binary"`
	if e.protocol == Binary {
		fix = `if it speaks only the text protocol, as proxies do, set protocol = "text"`
	}
	if e.tls == nil {
		fix += "; it may also require TLS (tls_enable)"
	}
	return fmt.Errorf("hung up at once (%w): %s", err, fix)
}

func (c *conn) interrupt() { _ = c.socket.SetDeadline(time.Unix(1, 0)) }

// close never waits, as closing a TLS connection to a frozen server would.
func (c *conn) close() {
	socket := c.socket
	if encrypted, ok := socket.(*tls.Conn); ok {
		socket = encrypted.NetConn()
	}
	_ = socket.Close()
}

// hungUp reports whether the server closed the connection, as on a restart.
func hungUp(err error) bool {
	return isAny(err, io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE)
}

// inStep reports whether a call that ended with err read its whole reply, so
// that the connection can serve the next.
func inStep(err error) bool {
	return err == nil || isAny(err, ErrMiss, ErrConflict, ErrRefused, errNotNumber, errTooLarge, errFull)
}

func isAny(err error, targets ...error) bool {
	return err != nil && slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
