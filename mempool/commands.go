package mempool

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
)

var (
	// ErrMiss means that the server answered, and does not have the key.
	ErrMiss = errors.New("mempool: no such key")
	// ErrConflict means that the key changed before a CompareAndSwap.
	ErrConflict = errors.New("mempool: key was changed by someone else")
	// ErrRefused means that the server does not allow a command, or is too busy.
	ErrRefused = errors.New("command refused")
)

const (
	maxKeyBytes = 250
	// maxGetLineBytes keeps a get under the 16 KB that some hosted caches allow.
	maxGetLineBytes = 15_000
	// memcached reads a longer expiry as a date.
	maxRelativeExpiry = 30 * 24 * time.Hour
)

// Item is a stored value.
type Item struct {
	Value []byte
	// CAS identifies this version of the value to [Server.CompareAndSwap].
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
	for _, key := range keys {
		if err := ValidateKey(key); err != nil {
			return nil, err
		}
	}
	items := make(map[string]Item, len(keys))
	return items, s.do(ctx, true, func(c *conn) error {
		for rest := keys; len(rest) > 0; {
			n := 0
			for size := 0; n < len(rest) && size < maxGetLineBytes; n++ {
				size += len(rest[n]) + 1
			}
			found, err := c.client.GetMulti(rest[:n])
			for key, item := range found {
				items[key] = Item{item.Value, item.CasID}
			}
			if err != nil {
				return err
			}
			rest = rest[n:]
		}
		return nil
	})
}

// Set stores a value until the expiry has passed; 0 means for ever.
func (s *Server) Set(ctx context.Context, key string, value []byte, expiry time.Duration) error {
	return s.onKey(ctx, key, true, func(c *memcache.Client) error {
		return c.Set(&memcache.Item{Key: key, Value: value, Expiration: expiration(expiry)})
	})
}

// CompareAndSwap stores item.Value if the key is still at version item.CAS or,
// for a CAS of 0, if it is absent. Otherwise it returns [ErrConflict].
func (s *Server) CompareAndSwap(ctx context.Context, key string, item Item, expiry time.Duration) error {
	return s.onKey(ctx, key, true, func(c *memcache.Client) error {
		store := c.CompareAndSwap
		if item.CAS == 0 {
			store = c.Add
		}
		err := store(&memcache.Item{Key: key, Value: item.Value, CasID: item.CAS, Expiration: expiration(expiry)})
		if errors.Is(err, memcache.ErrCacheMiss) || errors.Is(err, memcache.ErrCASConflict) || errors.Is(err, memcache.ErrNotStored) {
			return ErrConflict
		}
		return err
	})
}

// Stats returns the server's general statistics, by name.
func (s *Server) Stats(ctx context.Context) (map[string]string, error) {
	stats := map[string]string{}
	return stats, s.list(ctx, "stats", "STAT ", func(line string) {
		name, value, _ := strings.Cut(line, " ")
		stats[name] = value
	})
}

// EachKey calls visit with every key on the server and the bytes that its item
// takes. The server walks its whole cache to answer. One that has the command
// turned off, or is already walking, gives [ErrRefused].
func (s *Server) EachKey(ctx context.Context, visit func(key string, itemBytes int)) error {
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
	err := s.list(ctx, "lru_crawler metadump hash", "key=", each)
	if errors.Is(err, ErrRefused) && strings.Contains(err.Error(), "BADCLASS") {
		return s.list(ctx, "lru_crawler metadump all", "key=", each)
	}
	return err
}

// list runs a command whose reply is lines that start with lead, then END.
func (s *Server) list(ctx context.Context, command, lead string, each func(rest string)) error {
	return s.do(ctx, true, func(c *conn) error {
		var last string
		err := c.scan(command, func(line string) bool {
			rest, ok := strings.CutPrefix(line, lead)
			if last = line; ok {
				each(rest)
			}
			return ok
		})
		if err == nil && last != "END" {
			return fmt.Errorf("%s: %w: %.80q", command, ErrRefused, last)
		}
		return err
	})
}

func (s *Server) onKey(ctx context.Context, key string, repeatable bool, call func(*memcache.Client) error) error {
	if err := ValidateKey(key); err != nil {
		return err
	}
	return s.do(ctx, repeatable, func(c *conn) error {
		err := call(c.client)
		if errors.Is(err, memcache.ErrCacheMiss) {
			return ErrMiss
		}
		return err
	})
}

func expiration(expiry time.Duration) int32 {
	switch {
	case expiry < 0:
		return -1 // already expired
	case expiry > maxRelativeExpiry:
		return int32(min(time.Now().Add(expiry).Unix(), 1<<31-1))
	default:
		return int32((expiry + time.Second - 1) / time.Second)
	}
}
