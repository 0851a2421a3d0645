package cluster

import (
	"context"
	"math"
	"net/http"
	"regexp"
	"sync"

	"github.com/metadrift/metadrift/internal/memo"
)

// throttles has one for each resource, so that requests which hang cannot use up another kind's room.
type throttles struct {
	byResource memo.Table[[2]string, *throttle]
}

// resourcePath finds the group and the resource.
var resourcePath = regexp.MustCompile(`/(?:api|apis/([^/]+))/[^/]+/(?:namespaces/[^/]+/)?([^/]+)`)

func (all *throttles) of(path string) *throttle {
	var resource [2]string
	if found := resourcePath.FindStringSubmatch(path); found != nil {
		resource = [2]string{found[1], found[2]}
	}
	return all.byResource.Get(resource, func() *throttle { return &throttle{limit: math.Inf(1)} })
}

// wrap is for rest.Config.Wrap. All the transports that it returns share the limits.
func (all *throttles) wrap(next http.RoundTripper) http.RoundTripper { return throttled{all, next} }

type throttled struct {
	*throttles
	next http.RoundTripper
}

// WrappedRoundTripper lets client-go reach the connections beneath.
func (t throttled) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t throttled) RoundTrip(request *http.Request) (*http.Response, error) {
	one := t.of(request.URL.Path)
	if err := one.enter(request.Context()); err != nil {
		return nil, err
	}
	response, err := t.next.RoundTrip(request)
	one.leave(err == nil && response.StatusCode == http.StatusTooManyRequests)
	return response, err
}

// throttle slows a process down when the server says that it is overloaded. client-go already waits out each request's
// Retry-After, but its other workers would fill the gap. So a 429 halves the number of requests in flight.
type throttle struct {
	mu       sync.Mutex
	freed    chan struct{} // closed when a request ends
	inFlight int
	limit    float64
}

// regained is what each success adds to the limit. One 429 is soon made up for, and one in ten keeps it near 4.
const regained = 0.25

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
		t.limit += regained
	}
	t.inFlight--
	if t.freed != nil {
		close(t.freed)
		t.freed = nil
	}
}
