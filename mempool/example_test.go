package mempool_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/trailcount/trailcount/mempool"
)

func ExamplePool() {
	pool, err := mempool.Shared(mempool.Config{Servers: []string{"cache-1:11211", "cache-2:11211"}})
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	// Adds 1 to the key SHOP_orders, which never expires.
	if _, err := pool.Bucket("SHOP").IncrementWithExpiry(context.Background(), "orders", 1, 0); err != nil {
		log.Print(err)
	}
}

func ExampleBucket() {
	pool, err := mempool.Shared(mempool.Config{Servers: []string{"cache-1:11211"}})
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	switch name, err := pool.Bucket("USERS").GetString(context.Background(), "42"); {
	case errors.Is(err, mempool.ErrMiss):
		fmt.Println("not cached")
	case err != nil:
		fmt.Println("unknown:", err)
	default:
		fmt.Println(name)
	}
}

func ExampleServer() {
	pool, err := mempool.Shared(mempool.Config{Servers: []string{"cache-1:11211", "cache-2:11211"}})
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	for _, server := range pool.Servers() {
		stats, err := server.Stats(context.Background())
		fmt.Println(server.Addr(), stats["evictions"], err)
	}
}
