package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// smallestHeap is the size that Go takes a smaller heap to have, when it works out the next collection.
const smallestHeap = 4 << 20

// paceCollector sets, after each collection, how far the heap may grow before the
// next. Nearly all of a large heap is pages, which hold no pointers and so cost
// nothing to collect. Only the rest earns room, where Go would double it all.
func paceCollector() { paceCollectorWithRoom(0) }

// questionRoom is for a command that fetches far more than it keeps. With less,
// it spends a fifth of its time collecting.
const questionRoom = 64 << 20

// paceCollectorWithRoom lets the heap grow by at least so many bytes.
func paceCollectorWithRoom(room uint64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/scan/heap:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	scanned := samples[0].Value.Uint64()
	live := max(1, samples[1].Value.Uint64())
	earned := 5 + min(75, 75*scanned/live)
	least := 100 * room / max(live, smallestHeap)
	debug.SetGCPercent(int(max(earned, least)))
	runtime.AddCleanup(new([32]byte), func(struct{}) { paceCollectorWithRoom(room) }, struct{}{})
}
