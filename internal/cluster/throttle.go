package cluster

import (
	"context"
	"math"
	"net/http"
	"sync"
)

// throttle slows a process down when the server says that it is overloaded. client-go
// already waits out each request's Retry-After, but its other workers would fill the gap.
// So a 429 halves the number of requests in flight, and successes slowly raise it again.
type throttle struct {
	mu       sync.Mutex
	freed    chan struct{} // closed when a request ends
	inFlight int
	limit    float64
}

// newThrottle returns one that sets no limit until the first 429.
func newThrottle() *throttle { return &throttle{limit: math.Inf(1)} }

// wrap is for rest.Config.Wrap. All the transports that it returns share the limit.
func (t *throttle) wrap(next http.RoundTripper) http.RoundTripper { return throttled{t, next} }

type throttled struct {
	*throttle
	next http.RoundTripper
}

// WrappedRoundTripper lets client-go reach the connections beneath.
func (t throttled) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t throttled) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.enter(request.Context()); err != nil {
		return nil, err
	}
	response, err := t.next.RoundTrip(request)
	t.leave(err == nil && response.StatusCode == http.StatusTooManyRequests)
	return response, err
}

func (t *throttle) enter(ctx context.Context) error {
	for {
		t.mu.Lock()
		if float64(t.inFlight+1) <= t.limit {
			t.inFlight++
			t.mu.Unlock()
			return nil
		}
		if t.freed == nil {
			t.freed = make(chan struct{})
		}
		freed := t.freed
		t.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *throttle) leave(overloaded bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if overloaded {
		t.limit = max(1, min(t.limit, float64(t.inFlight))/2)
	} else {
		t.limit += 1 / t.limit
	}
	t.inFlight--
	if t.freed != nil {
		close(t.freed)
		t.freed = nil
	}
}
