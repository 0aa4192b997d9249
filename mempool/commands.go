package mempool

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

var (
	// ErrMiss means that the server answered, and does not have the key.
	ErrMiss = errors.New("mempool: no such key")
	// ErrConflict means that the key changed before a CompareAndSwap.
	ErrConflict = errors.New("mempool: key was changed by someone else")
	// ErrRefused means that the server does not allow a command, or is too busy.
	ErrRefused = errors.New("command refused")
	// ErrBusy is the [ErrRefused] of a server that may agree if asked again soon.
	ErrBusy = fmt.Errorf("%w for now", ErrRefused)
	// ErrTooManyConnections means that the server is at its limit, and has turned a new connection away.
	ErrTooManyConnections = errors.New("has too many open connections: raise its limit (-c) or lower connections")

	errNotNumber = errors.New("cannot increment a non-numeric value")
	errTooLarge  = errors.New("the value is too large for it: raise its limit on an item's size (-I)")
	errFull      = errors.New("is out of memory: give it more (-m), or let it evict (no -M)")
)

const (
	maxKeyBytes = 250
	// maxGetBytes keeps a get under the 16 KB that some hosted caches allow. It
	// also fits a socket's buffer, so sending it never waits for us to read.
	maxGetBytes = 15_000
	// memcached reads a longer expiry as a date.
	maxRelativeExpiry = 30 * 24 * time.Hour
)

// Item is a stored value.
type Item struct {
	Value []byte
	// CAS identifies this version of the value to [Server.CompareAndSwap]. It is
	// 0 on a server that keeps no versions (memcached -C), where no swap succeeds.
	CAS uint64
}

// ValidateKey reports why memcached cannot store a key, if it cannot.
func ValidateKey(key string) error {
	if key == "" || len(key) > maxKeyBytes {
		return fmt.Errorf("key %.60q has %d bytes; memcached allows 1 to %d", key, len(key), maxKeyBytes)
	}
	for i := range len(key) {
		if key[i] <= ' ' || key[i] == 0x7f {
			return fmt.Errorf("key %q has a space or a control character", key)
		}
	}
	return nil
}

// GetMulti returns those of the keys that the server has. With an error it
// returns what had arrived by then, and an absent key means nothing.
func (s *Server) GetMulti(ctx context.Context, keys []string) (map[string]Item, error) {
	return s.getMulti(ctx, keys, "")
}

// getMulti returns the items by what follows lead in their keys.
func (s *Server) getMulti(ctx context.Context, keys []string, lead string) (map[string]Item, error) {
	for _, key := range keys {
		if err := ValidateKey(key); err != nil {
			return nil, err
		}
	}
	items := make(map[string]Item, len(keys))
	keep := func(key string, item Item) { items[strings.TrimPrefix(key, lead)] = item }
	err := s.do(ctx, repeatable, func(c *conn) error {
		rest := keys
		for len(rest) > 0 {
			n := s.keysInOneGet(rest)
			if err := c.getMulti(rest[:n], keep); err != nil {
				return err
			}
			rest = rest[n:]
		}
		return nil
	})
	return items, err
}

// keysInOneGet returns how many of the first keys make a request of about maxGetBytes.
func (s *Server) keysInOneGet(keys []string) int {
	keyOverhead := len(" ")
	if s.endpoint.protocol == Binary {
		keyOverhead = headerBytes
	}
	size := 0
	for i, key := range keys {
		if size >= maxGetBytes {
			return i
		}
		size += len(key) + keyOverhead
	}
	return len(keys)
}

// Set stores a value until the expiry has passed; 0 means for ever.
func (s *Server) Set(ctx context.Context, key string, value []byte, expiry time.Duration) error {
	return s.onKey(ctx, key, repeatable, func(c *conn) error {
		return c.set(key, value, expiration(expiry))
	})
}

// CompareAndSwap stores item.Value if the key is still at version item.CAS or,
// for a CAS of 0, if it is absent. Otherwise it returns [ErrConflict].
func (s *Server) CompareAndSwap(ctx context.Context, key string, item Item, expiry time.Duration) error {
	return s.onKey(ctx, key, repeatable, func(c *conn) error {
		return c.compareAndSwap(key, item, expiration(expiry))
	})
}

// Delete removes a key, or returns [ErrMiss].
func (s *Server) Delete(ctx context.Context, key string) error {
	return s.onKey(ctx, key, repeatable, func(c *conn) error { return c.delete(key) })
}

// Stats returns the server's general statistics, by name. A server that gives
// none, such as a proxy, gives [ErrRefused].
func (s *Server) Stats(ctx context.Context) (map[string]string, error) { return s.StatsOf(ctx, "") }

// StatsOf is Stats for one of memcached's groups, such as "settings" or "slabs".
func (s *Server) StatsOf(ctx context.Context, group string) (map[string]string, error) {
	notLetter := func(r rune) bool { return r < 'a' || r > 'z' }
	if strings.ContainsFunc(group, notLetter) || len(group) > maxKeyBytes {
		return nil, fmt.Errorf("%.60q is not a group of statistics", group)
	}
	stats := map[string]string{}
	err := s.list(ctx, "stats", func(c *conn, heard func()) error {
		return c.stats(group, func(name, value string) {
			heard()
			stats[name] = value
		})
	})
	return stats, err
}

// EachKey calls visit with every key on the server and the bytes that its item
// takes. The server walks its whole cache to answer. One that is already walking
// gives [ErrBusy]. A proxy, a server that has the command turned off, and any
// server in the [Binary] protocol give [ErrRefused].
func (s *Server) EachKey(ctx context.Context, visit func(key string, itemBytes int)) error {
	return s.list(ctx, "lru_crawler metadump", func(c *conn, heard func()) error {
		return c.eachKey(func(key string, itemBytes int) {
			heard()
			visit(key, itemBytes)
		})
	})
}

// list runs a command that not every server has, which calls heard for each part of
// the reply. twemproxy refuses by hanging up. So does a server that restarts, but
// not again on the new connection.
func (s *Server) list(ctx context.Context, command string, call func(c *conn, heard func()) error) error {
	answered := false
	hangUps := 0
	err := s.do(ctx, repeatable, func(c *conn) error {
		err := call(c, func() { answered = true })
		if hungUp(err) {
			hangUps++
		}
		return err
	})
	if hangUps == 2 && !answered {
		return fmt.Errorf("memcached %s: %s: %w: it hung up, as a proxy does", s.Addr(), command, ErrRefused)
	}
	return err
}

// onKey is do for a call with one key, which it checks first.
func (s *Server) onKey(ctx context.Context, key string, retry retryPolicy, call func(*conn) error) error {
	if err := ValidateKey(key); err != nil {
		return err
	}
	return s.do(ctx, retry, call)
}

// expiration returns an expiry as memcached takes it: whole seconds from now, or a date.
func expiration(expiry time.Duration) int32 {
	switch {
	case expiry < 0:
		return int32(maxRelativeExpiry/time.Second) + 1 // a date in 1970; the binary protocol has no negative numbers
	case expiry > maxRelativeExpiry:
		return int32(min(time.Now().Add(expiry).Unix(), math.MaxInt32))
	default:
		return int32((expiry + time.Second - 1) / time.Second)
	}
}
