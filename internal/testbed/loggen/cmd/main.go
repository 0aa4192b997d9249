// Command cmd prints a made-up access log.
package main

import (
	"flag"
	"fmt"
	"time"

	"github.com/trailcount/trailcount/internal/testbed/loggen"
)

func main() {
	live := flag.Bool("live", false, "write lines as time passes, instead of two hours of the past")
	seed := flag.Uint64("seed", 1, "which log to make up")
	flag.Parse()
	start := time.Date(2025, 3, 10, 12, 0, 0, 0, time.UTC)
	length := 2 * time.Hour
	rate := 1
	if *live {
		start = time.Now()
		length = 24 * time.Hour
		rate = 20
	}
	for r := range loggen.New(*seed).Bursty(start, length, rate) {
		time.Sleep(time.Until(r.Time))
		fmt.Print(r.Labelled())
	}
}
