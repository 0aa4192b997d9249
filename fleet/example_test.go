package fleet_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/trailcount/trailcount/fleet"
	"github.com/trailcount/trailcount/mempool"
)

// fleetNamed returns its Config. servers is a list such as {"cache-1:11211", "cache-2:11211"}.
func fleetNamed(prefix string) fleet.Config {
	return fleet.Config{Memcached: mempool.Config{Servers: servers}, Prefix: prefix, Windows: []time.Duration{time.Minute}}
}

// readerAfterDelay returns a reader once its windows, which end 2 s before the present, have all that was counted.
func readerAfterDelay(prefix string) *fleet.Reader {
	reader, err := fleet.NewReader(fleetNamed(prefix))
	if err != nil {
		log.Panic(err)
	}
	time.Sleep(3 * time.Second)
	return reader
}

// printTotals prints a fleet's grand totals.
func printTotals(prefix string) {
	reader := readerAfterDelay(prefix)
	defer reader.Close()
	totals, err := reader.Totals(context.Background())
	if err != nil {
		log.Panic(err)
	}
	for _, t := range totals {
		if len(t.Tags) == 0 {
			fmt.Println(t.Counter, t.Sum, "missing", t.Missing)
		}
	}
}

func ExampleWriter() {
	writer, err := fleet.NewWriter(fleetNamed("shop"))
	if err != nil {
		log.Fatal(err)
	}
	orders, err := writer.Counter("orders", map[string]string{"country": "se"})
	if err != nil {
		log.Fatal(err)
	}
	orders.Add(3)
	if err := writer.Close(); err != nil {
		log.Fatal(err)
	}
	printTotals("shop")
	// Output: orders 3 missing 0
}

func ExampleWriter_Handler() {
	writer, err := fleet.NewWriter(fleetNamed("api"))
	if err != nil {
		log.Fatal(err)
	}
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })
	counted, err := writer.Handler(hello, nil)
	if err != nil {
		log.Fatal(err)
	}
	counted.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
	if err := writer.Close(); err != nil {
		log.Fatal(err)
	}
	printTotals("api")
	// Output:
	// bytes 5 missing 0
	// requests 1 missing 0
}

func ExampleReader() {
	cfg := fleet.Config{Memcached: mempool.Config{Servers: servers}, Prefix: "post", Windows: []time.Duration{time.Hour}}

	// Three instances of a service count parcels, and finish.
	for i, country := range []string{"se", "de", "se"} {
		cfg.Hostname = fmt.Sprint("app-", i)
		writer, err := fleet.NewWriter(cfg)
		if err != nil {
			log.Fatal(err)
		}
		parcels, err := writer.Counter("parcels", map[string]string{"country": country})
		if err != nil {
			log.Fatal(err)
		}
		parcels.Add(int64(10 + i))
		if err := writer.Close(); err != nil {
			log.Fatal(err)
		}
	}

	reader, err := fleet.NewReader(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer reader.Close()
	time.Sleep(3 * time.Second) // windows end 2 s before the present
	totals, err := reader.Totals(context.Background())
	if err != nil {
		log.Panic(err)
	}
	for _, t := range totals {
		fmt.Println(t.Counter, t.Tags, t.Sum, "missing", t.Missing)
	}
	// Output:
	// parcels map[] 33 missing 0
	// parcels map[country:de] 11 missing 0
	// parcels map[country:se] 22 missing 0
}

func ExampleTimer() {
	writer, err := fleet.NewWriter(fleetNamed("search"))
	if err != nil {
		log.Fatal(err)
	}
	queries, err := writer.Timer("queries", nil)
	if err != nil {
		log.Fatal(err)
	}
	// In a function that is to be timed: defer queries.Since(time.Now())
	for _, ms := range []time.Duration{20, 30, 40, 510} {
		queries.Observe(ms * time.Millisecond)
	}
	if err := writer.Close(); err != nil {
		log.Fatal(err)
	}

	reader := readerAfterDelay("search")
	defer reader.Close()
	latencies, err := reader.Latencies(context.Background())
	if err != nil {
		log.Panic(err)
	}
	for _, l := range latencies {
		fmt.Println(l.Counter, l.Count, "mean", l.Mean, "median", l.P50.Round(time.Millisecond), "within 300ms", l.Within[300*time.Millisecond])
	}
	// Output: queries 4 mean 150ms median 30ms within 300ms 3
}

func ExampleReader_Latencies() {
	writer, err := fleet.NewWriter(fleetNamed("users"))
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/users/{id}", func(http.ResponseWriter, *http.Request) {})
	timed, err := writer.Handler(mux, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, path := range []string{"/users/1", "/users/2", "/admin"} {
		timed.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil))
	}
	if err := writer.Close(); err != nil {
		log.Fatal(err)
	}

	reader := readerAfterDelay("users")
	defer reader.Close()
	latencies, err := reader.Latencies(context.Background())
	if err != nil {
		log.Panic(err)
	}
	for _, l := range latencies {
		fmt.Println(l.Tags, l.Count, "missing", l.Missing)
	}
	// Output:
	// map[] 3 missing 0
	// map[route:/users/{id}] 2 missing 0
	// map[route:unmatched] 1 missing 0
}
