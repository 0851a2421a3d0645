package cluster

import (
	"context"

	"k8s.io/client-go/rest"
)

type warningsKey struct{}

// WithWarnings returns a context whose requests give the server's warnings to warn. Only clients made
// from the result of RouteWarnings do so.
func WithWarnings(ctx context.Context, warn func(text string)) context.Context {
	return context.WithValue(ctx, warningsKey{}, warn)
}

type redactionKey struct{}

// WithRedaction returns a context whose requests have the server's warnings changed by redact, wherever they go.
func WithRedaction(ctx context.Context, redact func(text string) string) context.Context {
	return context.WithValue(ctx, redactionKey{}, redact)
}

// RouteWarnings returns a copy of config whose clients honour WithWarnings and WithRedaction. Other warnings go where they did.
func RouteWarnings(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = warningRouter{config.WarningHandler}
	return config
}

type warningRouter struct{ others rest.WarningHandler }

func (r warningRouter) HandleWarningHeaderWithContext(ctx context.Context, code int, agent, text string) {
	if redact, ok := ctx.Value(redactionKey{}).(func(string) string); ok {
		text = redact(text)
	}
	if warn, ok := ctx.Value(warningsKey{}).(func(string)); ok {
		warn(text)
	} else if r.others != nil {
		r.others.HandleWarningHeader(code, agent, text)
	}
}
