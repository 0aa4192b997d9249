package mempool

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
)

// textClient is a gomemcache client that can use one connection and no other.
// gomemcache has no cap on connections, so the pool hands out clients instead.
type textClient struct {
	socket   lentSocket
	memcache *memcache.Client
}

// lentSocket is the socket as gomemcache sees it. gomemcache would renew the deadline
// for each item and close the socket on any error; both are the pool's to do.
type lentSocket struct {
	net.Conn
	replies *bufio.Reader
}

func (l lentSocket) Read(p []byte) (int, error) { return l.replies.Read(p) }
func (lentSocket) SetDeadline(time.Time) error  { return nil }
func (lentSocket) Close() error                 { return nil }

// oneServer is a gomemcache selector with one answer.
type oneServer struct{ addr net.Addr }

func (o oneServer) PickServer(string) (net.Addr, error) { return o.addr, nil }
func (o oneServer) Each(f func(net.Addr) error) error   { return f(o.addr) }

func newTextClient(socket net.Conn, replies *bufio.Reader) *textClient {
	c := &textClient{
		socket:   lentSocket{Conn: socket, replies: replies},
		memcache: memcache.NewFromSelector(oneServer{addr: new(net.UnixAddr)}), // which is never dialled
	}
	c.memcache.DialContext = func(context.Context, string, string) (net.Conn, error) { return c.socket, nil }
	return c
}

// greet logs in only when told to. Logging in looks like a set, so a server that
// did not ask would store the password as an item.
func (c *textClient) greet(username, password string) error {
	reply, err := c.ask("get " + helloKey)
	switch {
	case err != nil:
		return err
	case reply == "END":
		return nil
	case strings.HasPrefix(reply, "SERVER_ERROR"): // a proxy, whose other shards may be up
		return nil
	case reply == turnedAway:
		return ErrTooManyConnections
	case strings.Contains(reply, "unauthenticated"):
		return c.logIn(username, password)
	default:
		return fmt.Errorf("answered %.80q", reply)
	}
}

func (c *textClient) logIn(username, password string) error {
	if username == "" {
		return errNoCredentials
	}
	secret := username + " " + password
	reply, err := c.ask(fmt.Sprintf("set auth 0 0 %d\r\n%s", len(secret), secret))
	if err == nil && reply != "STORED" {
		return errBadCredentials
	}
	return err
}

func (c *textClient) get(key string) ([]byte, error) {
	item, err := c.memcache.Get(key)
	if err != nil {
		return nil, textError(err)
	}
	return item.Value, nil
}

func (c *textClient) getMulti(keys []string, visit func(key string, item Item)) error {
	found, err := c.memcache.GetMulti(keys)
	for key, item := range found {
		visit(key, Item{Value: item.Value, CAS: item.CasID})
	}
	return textError(err)
}

func (c *textClient) set(key string, value []byte, expiration int32) error {
	return textError(c.memcache.Set(&memcache.Item{Key: key, Value: value, Expiration: expiration}))
}

func (c *textClient) compareAndSwap(key string, item Item, expiration int32) error {
	store := c.memcache.CompareAndSwap
	if item.CAS == 0 {
		store = c.memcache.Add
	}
	err := store(&memcache.Item{Key: key, Value: item.Value, CasID: item.CAS, Expiration: expiration})
	if isAny(err, memcache.ErrCacheMiss, memcache.ErrCASConflict, memcache.ErrNotStored) {
		return ErrConflict
	}
	return textError(err)
}

func (c *textClient) delete(key string) error { return textError(c.memcache.Delete(key)) }

func (c *textClient) increment(key string, delta uint64) (uint64, error) {
	total, err := c.memcache.Increment(key, delta)
	return total, textError(err)
}

// textError translates an error of gomemcache, which has no types for the
// server's refusals, only their text.
func textError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, memcache.ErrCacheMiss):
		return ErrMiss
	case strings.Contains(err.Error(), "non-numeric"):
		return errNotNumber
	case strings.Contains(err.Error(), "SERVER_ERROR object too large"):
		return errTooLarge
	case strings.Contains(err.Error(), "SERVER_ERROR out of memory storing"),
		strings.Contains(err.Error(), "SERVER_ERROR Out of memory during read"):
		return errFull
	case strings.Contains(err.Error(), "SERVER_ERROR Connection"):
		return fmt.Errorf("is a proxy that cannot reach one of its shards: %w", err)
	}
	return err
}

func (c *textClient) stats(group string, visit func(name, value string)) error {
	return c.list(strings.TrimSpace("stats "+group), "STAT ", func(line string) {
		name, value, _ := strings.Cut(line, " ")
		visit(name, value)
	})
}

func (c *textClient) eachKey(visit func(key string, itemBytes int)) error {
	each := func(line string) {
		encoded, rest, _ := strings.Cut(line, " ")
		_, size, _ := strings.Cut(rest, "size=")
		size, _, _ = strings.Cut(size, " ")
		bytes, _ := strconv.Atoi(size)
		if key, err := url.PathUnescape(encoded); err == nil {
			visit(key, bytes)
		}
	}
	// A walk of the hash table sees every key. Older servers can walk only the
	// LRU lists, and may pass over a busy key as it moves between them.
	err := c.list("lru_crawler metadump hash", "key=", each)
	if errors.Is(err, ErrRefused) && strings.Contains(err.Error(), "BADCLASS") {
		return c.list("lru_crawler metadump all", "key=", each)
	}
	return err
}

// list runs a command whose reply is lines that start with lead, then END.
func (c *textClient) list(command, lead string, each func(rest string)) error {
	line, err := c.ask(command)
	for err == nil && strings.HasPrefix(line, lead) {
		each(line[len(lead):])
		line, err = c.line()
	}
	switch {
	case err != nil || line == "END":
		return err
	case strings.HasPrefix(line, "BUSY") || strings.Contains(line, "locked try again later"):
		return fmt.Errorf("%s: %w: %.80q", command, ErrBusy, line)
	}
	return fmt.Errorf("%s: %w: %.80q", command, ErrRefused, line)
}

// ask sends a command that gomemcache lacks, and returns its reply's first line.
func (c *textClient) ask(command string) (string, error) {
	if _, err := io.WriteString(c.socket, command+"\r\n"); err != nil {
		return "", err
	}
	return c.line()
}

func (c *textClient) line() (string, error) {
	line, err := c.socket.replies.ReadSlice('\n')
	return strings.TrimRight(string(line), "\r\n"), err
}
