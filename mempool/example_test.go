package mempool_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/trailcount/trailcount/mempool"
)

func ExamplePool() {
	pool, err := mempool.Shared(mempool.Config{Servers: servers, Timeout: 10 * time.Second})
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()

	// Adds to the key SHOP_orders, which never expires.
	for _, orders := range []uint64{1, 2} {
		fmt.Println(pool.Bucket("SHOP").IncrementWithExpiry(context.Background(), "orders", orders, 0))
	}
	// Output:
	// 1 <nil>
	// 3 <nil>
}

func ExampleBucket() {
	pool, err := mempool.Shared(mempool.Config{Servers: servers, Timeout: 10 * time.Second})
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()

	ctx, users := context.Background(), pool.Bucket("USERS")
	if err := users.Set(ctx, "42", []byte("admin")); err != nil {
		log.Panic(err)
	}
	for _, id := range []string{"42", "43"} {
		switch role, err := users.GetString(ctx, id); {
		case errors.Is(err, mempool.ErrMiss):
			fmt.Println(id, "is not cached")
		case err != nil:
			fmt.Println(id, "is unknown:", err)
		default:
			fmt.Println(id, "is", role)
		}
	}
	// Output:
	// 42 is admin
	// 43 is not cached
}

func ExampleServer() {
	pool, err := mempool.Shared(mempool.Config{Servers: servers, Timeout: 10 * time.Second})
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()

	// Every server gets its own copy, which only the first to ask may create.
	for _, server := range pool.Servers() {
		for _, name := range []string{"web-1", "web-2"} {
			err := server.CompareAndSwap(context.Background(), "leader", mempool.Item{Value: []byte(name)}, time.Minute)
			fmt.Println(name, err)
		}
	}
	// Output:
	// web-1 <nil>
	// web-2 mempool: key was changed by someone else
	// web-1 <nil>
	// web-2 mempool: key was changed by someone else
}

func ExampleProtocol() {
	pool, err := mempool.New(mempool.Config{
		Servers: []string{saslServer}, Timeout: 10 * time.Second,
		Protocol: mempool.Binary, Username: "shop", Password: "s3cret",
	})
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()

	fmt.Println(pool.Bucket("SHOP").Increment(context.Background(), "visits", 5))
	// Output: 5 <nil>
}
