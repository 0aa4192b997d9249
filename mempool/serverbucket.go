package mempool

import (
	"context"
	"time"
)

// Key returns what a bucket with a prefix stores a name as.
func Key(prefix, name string) string { return prefix + "_" + name }

// ServerBucket is the keys under one prefix on one server, for callers that
// choose the server themselves. Its methods are those of [Server].
type ServerBucket struct {
	server *Server
	prefix string
}

// Bucket returns the server's bucket of a prefix.
func (s *Server) Bucket(prefix string) ServerBucket {
	return ServerBucket{server: s, prefix: prefix}
}

// Addr returns the server's address.
func (b ServerBucket) Addr() string { return b.server.Addr() }

// GetMulti is [Server.GetMulti].
func (b ServerBucket) GetMulti(ctx context.Context, names []string) (map[string]Item, error) {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = Key(b.prefix, name)
	}
	return b.server.getMulti(ctx, keys, Key(b.prefix, ""))
}

// Set is [Server.Set].
func (b ServerBucket) Set(ctx context.Context, name string, value []byte, expiry time.Duration) error {
	return b.server.Set(ctx, Key(b.prefix, name), value, expiry)
}

// CompareAndSwap is [Server.CompareAndSwap].
func (b ServerBucket) CompareAndSwap(ctx context.Context, name string, item Item, expiry time.Duration) error {
	return b.server.CompareAndSwap(ctx, Key(b.prefix, name), item, expiry)
}
