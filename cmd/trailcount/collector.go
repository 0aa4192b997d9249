package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector sets, after each collection, how far the heap may grow before the
// next. Nearly all of a large heap is pages, which hold no pointers and so cost
// nothing to collect. Only the rest earns room, where Go would double it all.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/scan/heap:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	scanned := samples[0].Value.Uint64()
	live := max(1, samples[1].Value.Uint64())
	debug.SetGCPercent(int(5 + min(75, 75*scanned/live)))
	runtime.AddCleanup(new([32]byte), func(struct{}) { paceCollector() }, struct{}{})
}
