package mempool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"
)

const (
	// DefaultPrefix is the prefix of a bucket that was given none.
	DefaultPrefix = "DEFAULT"
	// DefaultExpiry is how long Set and Increment keep a key that they create.
	DefaultExpiry = time.Hour
)

// maxIncrementTries bounds the race to create a key. A try is lost only if
// another client creates the key within it, and the key is gone again by the next.
const maxIncrementTries = 10

// Bucket is the keys under one prefix. It stores key as prefix + "_" + key.
type Bucket struct {
	pool *Pool
	lead string
}

// Bucket returns the bucket of a prefix; "" means [DefaultPrefix].
func (p *Pool) Bucket(prefix string) *Bucket {
	return &Bucket{pool: p, lead: Key(cmp.Or(prefix, DefaultPrefix), "")}
}

// Get returns a key's value, or [ErrMiss].
func (b *Bucket) Get(ctx context.Context, key string) (value []byte, err error) {
	key = b.lead + key
	err = b.pool.place(key).onKey(ctx, key, repeatable, func(c *conn) (err error) {
		value, err = c.get(key)
		return err
	})
	return value, err
}

// GetString is Get for text.
func (b *Bucket) GetString(ctx context.Context, key string) (string, error) {
	value, err := b.Get(ctx, key)
	return string(value), err
}

// GetMulti returns the values of those keys that exist. If some servers fail,
// it returns the others' values along with the error.
func (b *Bucket) GetMulti(ctx context.Context, keys []string) (map[string][]byte, error) {
	placed := map[*Server][]string{}
	for _, key := range keys {
		server := b.pool.place(b.lead + key)
		placed[server] = append(placed[server], b.lead+key)
	}
	var (
		wg     sync.WaitGroup
		mu     sync.Mutex
		values = make(map[string][]byte, len(keys))
		failed error
	)
	for server, keys := range placed {
		wg.Go(func() {
			items, err := server.GetMulti(ctx, keys)
			mu.Lock()
			defer mu.Unlock()
			failed = errors.Join(failed, err)
			for _, key := range keys {
				if item, ok := items[key]; ok {
					values[key[len(b.lead):]] = item.Value
				}
			}
		})
	}
	wg.Wait()
	return values, failed
}

// Set stores a value for [DefaultExpiry].
func (b *Bucket) Set(ctx context.Context, key string, value []byte) error {
	return b.SetWithExpiry(ctx, key, value, DefaultExpiry)
}

// SetWithExpiry stores a value until the expiry has passed; 0 means for ever.
func (b *Bucket) SetWithExpiry(ctx context.Context, key string, value []byte, expiry time.Duration) error {
	key = b.lead + key
	return b.pool.place(key).Set(ctx, key, value, expiry)
}

// Delete removes a key, or returns [ErrMiss].
func (b *Bucket) Delete(ctx context.Context, key string) error {
	key = b.lead + key
	return b.pool.place(key).Delete(ctx, key)
}

// Increment adds delta to a decimal value and returns the result. It creates
// an absent key, for [DefaultExpiry]. After an error the addition may or may
// not have happened, so Increment never tries again by itself.
func (b *Bucket) Increment(ctx context.Context, key string, delta uint64) (uint64, error) {
	return b.IncrementWithExpiry(ctx, key, delta, DefaultExpiry)
}

// IncrementWithExpiry is Increment with the expiry for a key that it creates;
// 0 means for ever. Later increments do not extend it.
func (b *Bucket) IncrementWithExpiry(
	ctx context.Context, key string, delta uint64, expiry time.Duration,
) (total uint64, err error) {
	key = b.lead + key
	err = b.pool.place(key).onKey(ctx, key, onlyOnce, func(c *conn) (err error) {
		total, err = incrementOrCreate(c, key, delta, expiry)
		return err
	})
	return total, err
}

func incrementOrCreate(c *conn, key string, delta uint64, expiry time.Duration) (uint64, error) {
	for range maxIncrementTries {
		total, err := c.increment(key, delta)
		if !errors.Is(err, ErrMiss) {
			return total, err
		}
		first := Item{Value: strconv.AppendUint(nil, delta, 10)}
		err = c.compareAndSwap(key, first, expiration(expiry))
		if err == nil {
			return delta, nil
		}
		if !errors.Is(err, ErrConflict) {
			return 0, err
		}
	}
	return 0, fmt.Errorf("key %s could be neither incremented nor created in %d tries", key, maxIncrementTries)
}
