package cluster

import (
	"context"
	"testing"
)

func TestA429HalvesTheRequestsInFlightOfItsResourceAlone(t *testing.T) {
	var all throttles
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	room := func(path string) (n int) {
		for n < 100 && all.of(path).enter(impatient) == nil {
			n++
		}
		return n
	}
	const path = "/api/v1/namespaces/shop/configmaps/a"
	if n := room(path); n != 100 {
		t.Fatalf("only %d requests got in before any 429", n)
	}
	all.of(path).leave(true)
	for other, want := range map[string]int{
		"/api/v1/configmaps": 0, "/prefix/api/v1/namespaces/other/configmaps/b": 0,
		"/api/v1/nodes/a": 100, "/api/v1/namespaces/shop": 100, "/apis/example.com/v1/namespaces/shop/configmaps/a": 100,
	} {
		if n := room(other); n != want {
			t.Errorf("%d requests for %s got in, want %d", n, other, want)
		}
	}
	for range 99 {
		all.of(path).leave(false)
	}
	if n := room(path); n != 74 {
		t.Fatalf("%d requests got in, want half, and a quarter more for each success since", n)
	}
}
