package cluster

import (
	"context"
	"net/http"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

type permitKey struct{}

// WithPermit returns a context whose writes are sent only if permit returns nil. It is asked before each
// request, dry runs and client-go's own retries too, after every wait for a rate limit. It must not block.
// Only clients made from the result of AskPermits ask.
func WithPermit(ctx context.Context, permit func() error) context.Context {
	return context.WithValue(ctx, permitKey{}, permit)
}

// AskPermits returns a copy of config whose clients honour WithPermit.
func AskPermits(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	// The first wrapper is the innermost, so the throttle's wait comes before it.
	config.WrapTransport = transport.Wrappers(func(next http.RoundTripper) http.RoundTripper { return permitted{next} }, config.WrapTransport)
	return config
}

type permitted struct{ next http.RoundTripper }

// WrappedRoundTripper lets client-go reach the connections beneath.
func (p permitted) WrappedRoundTripper() http.RoundTripper { return p.next }

func (p permitted) RoundTrip(request *http.Request) (*http.Response, error) {
	permit, ok := request.Context().Value(permitKey{}).(func() error)
	if !ok || request.Method == http.MethodGet || request.Context().Err() != nil {
		return p.next.RoundTrip(request)
	}
	if err := permit(); err != nil {
		if request.Body != nil {
			_ = request.Body.Close() // It is in memory.
		}
		return nil, err
	}
	return p.next.RoundTrip(request)
}
