package mempool

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
)

// endpoint is everything that makes two connections interchangeable.
type endpoint struct {
	network, addr      string
	connections        int
	tls                *tls.Config
	username, password string
}

// conn is one connection, with a gomemcache client that can use no other.
// gomemcache has no cap on connections, so the pool hands out clients instead.
type conn struct {
	socket net.Conn
	client *memcache.Client
}

// lent is the socket as gomemcache sees it. gomemcache would renew the deadline
// for each item and close the socket on any error; both are the pool's to do.
type lent struct{ net.Conn }

func (lent) SetDeadline(time.Time) error { return nil }
func (lent) Close() error                { return nil }

// only is a gomemcache selector with one answer.
type only struct{ addr net.Addr }

func (o only) PickServer(string) (net.Addr, error) { return o.addr, nil }
func (o only) Each(f func(net.Addr) error) error   { return f(o.addr) }

func (e endpoint) dial(ctx context.Context) (*conn, error) {
	dial := new(net.Dialer).DialContext
	if e.tls != nil {
		dial = (&tls.Dialer{Config: e.tls}).DialContext
	}
	socket, err := dial(ctx, e.network, e.addr)
	if err != nil {
		if e.tls != nil && hungUp(err) {
			err = fmt.Errorf("hung up during the TLS handshake (is TLS enabled on it?): %w", err)
		}
		return nil, err
	}
	c := &conn{socket, memcache.NewFromSelector(only{&net.UnixAddr{Net: e.network, Name: e.addr}})}
	c.client.DialContext = func(context.Context, string, string) (net.Conn, error) { return lent{socket}, nil }
	defer context.AfterFunc(ctx, c.interrupt)()
	if err := e.greet(c); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// greet proves that memcached answers, and logs in if it asks. Logging in looks
// like a set, so a server that did not ask would store the password as an item.
func (e endpoint) greet(c *conn) error {
	reply, err := c.ask("get _tc~hello")
	switch {
	case hungUp(err):
		return fmt.Errorf("hung up at once (does it require TLS or SASL?): %w", err)
	case err != nil || reply == "END":
		return err
	case !strings.Contains(reply, "unauthenticated"):
		return fmt.Errorf("answered %.80q", reply)
	case e.username == "":
		return errors.New("requires a username and password")
	}
	secret := e.username + " " + e.password
	if reply, err = c.ask(fmt.Sprintf("set auth 0 0 %d\r\n%s", len(secret), secret)); err == nil && reply != "STORED" {
		return errors.New("authentication failed: wrong username or password")
	}
	return err
}

// ask sends a command that gomemcache lacks and returns its one-line reply.
func (c *conn) ask(command string) (reply string, err error) {
	err = c.scan(command, func(line string) bool { reply = line; return false })
	return reply, err
}

// scan sends a command and passes on each line of the reply while more is true.
func (c *conn) scan(command string, more func(line string) bool) error {
	if _, err := io.WriteString(c.socket, command+"\r\n"); err != nil {
		return err
	}
	lines := bufio.NewScanner(c.socket)
	for lines.Scan() {
		if !more(lines.Text()) {
			return nil
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return io.ErrUnexpectedEOF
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
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// inStep reports whether a call that ended with err read its whole reply, so
// that the connection can serve the next. gomemcache has no types for the
// server's refusals, only their text.
func inStep(err error) bool {
	if err == nil || errors.Is(err, ErrMiss) || errors.Is(err, ErrConflict) || errors.Is(err, ErrRefused) {
		return true
	}
	text := err.Error()
	return strings.Contains(text, "non-numeric") || strings.Contains(text, "SERVER_ERROR object too large") ||
		strings.Contains(text, "SERVER_ERROR out of memory storing")
}
