package cluster

import (
	"context"
	"testing"
)

func TestA429HalvesTheRequestsInFlight(t *testing.T) {
	throttle := newThrottle()
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	room := func() (n int) {
		for n < 100 && throttle.enter(impatient) == nil {
			n++
		}
		return n
	}
	if n := room(); n != 100 {
		t.Fatalf("only %d requests got in before any 429", n)
	}
	throttle.leave(true)
	for range 99 {
		throttle.leave(false)
	}
	if n := room(); n != 51 {
		t.Fatalf("%d requests got in, want half, and one more for the successes since", n)
	}
}
