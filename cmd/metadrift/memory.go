package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// By default Go lets the heap double between collections. That spends CPU on a small heap, which is
// collected very often, and memory on a large one.
const (
	minHeadroomPercent   = 10
	usualHeadroomPercent = 20
	maxHeadroomPercent   = 400
)

// ampleHeadroom is enough for a large heap, where the usual share would take the daemon past an install's memory limit.
const ampleHeadroom = 40 << 20

// A small heap gets its headroom step by step, for as long as collections follow each other closely.
// So long work is seldom interrupted, while a short command and an idle daemon stay small.
const (
	idleHeadroom = 4 << 20
	busyHeadroom = 16 << 20
	headroomStep = 512 << 10
	busyWithin   = 5 * time.Second
)

// paceCollector sets GOGC anew after each collection, unless the user has set it.
func paceCollector() {
	if os.Getenv("GOGC") == "" {
		pace(idleHeadroom)
	}
}

func pace(headroom uint64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(headroomPercent(live[0].Value.Uint64(), headroom))
	runtime.AddCleanup(new(*byte), func(last time.Time) { pace(nextHeadroom(headroom, time.Since(last))) }, time.Now())
}

func nextHeadroom(headroom uint64, betweenCollections time.Duration) uint64 {
	if betweenCollections > busyWithin {
		return idleHeadroom
	}
	return min(headroom+headroomStep, busyHeadroom)
}

// headroomPercent is by how much a heap of this size may grow until the next collection.
func headroomPercent(liveBytes, headroom uint64) int {
	percent := func(bytes uint64) uint64 { return 100 * bytes / max(liveBytes, 1) }
	usual := min(percent(ampleHeadroom), usualHeadroomPercent)
	return int(min(max(percent(headroom), usual, minHeadroomPercent), maxHeadroomPercent))
}
