package main

import "testing"

func TestALargerHeapGetsLessHeadroom(t *testing.T) {
	for mib, want := range map[uint64]int{0: 400, 8: 200, 16: 100, 32: 50, 1000: 20} {
		if got := headroomPercent(mib << 20); got != want {
			t.Errorf("%d MiB: got %d%%, want %d%%", mib, got, want)
		}
	}
}
