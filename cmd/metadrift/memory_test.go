package main

import (
	"testing"
	"time"
)

func TestALargerHeapGetsLessHeadroom(t *testing.T) {
	for mib, want := range map[uint64]int{0: 400, 8: 200, 16: 100, 32: 50, 100: 20, 200: 20, 250: 16, 400: 10, 1000: 10} {
		if got := headroomPercent(mib<<20, busyHeadroom); got != want {
			t.Errorf("%d MiB: got %d%%, want %d%%", mib, got, want)
		}
	}
}

func TestHeadroomGrowsOnlyWhileCollectionsAreFrequent(t *testing.T) {
	for _, c := range []struct {
		headroom uint64
		between  time.Duration
		want     uint64
	}{
		{idleHeadroom, time.Second, idleHeadroom + headroomStep},
		{busyHeadroom, time.Second, busyHeadroom},
		{busyHeadroom, time.Minute, idleHeadroom},
	} {
		if got := nextHeadroom(c.headroom, c.between); got != c.want {
			t.Errorf("%d bytes, after %s: got %d, want %d", c.headroom, c.between, got, c.want)
		}
	}
}
