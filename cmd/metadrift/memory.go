package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// By default Go lets the heap double between collections. That spends CPU on a small heap, which is
// collected very often, and memory on a large one.
const (
	minHeadroom        = 16 << 20
	minHeadroomPercent = 20
	maxHeadroomPercent = 400
)

// paceCollector sets GOGC anew after each collection, unless the user has set it.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(headroomPercent(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}

// headroomPercent is by how much a heap of this size may grow until the next collection.
func headroomPercent(liveBytes uint64) int {
	return int(min(max(100*minHeadroom/max(liveBytes, 1), minHeadroomPercent), maxHeadroomPercent))
}
