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

// RouteWarnings returns a copy of config whose clients honour WithWarnings. Other warnings go where they did.
func RouteWarnings(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = warningRouter{config.WarningHandler}
	return config
}

type warningRouter struct{ others rest.WarningHandler }

func (r warningRouter) HandleWarningHeaderWithContext(ctx context.Context, code int, agent, text string) {
	if warn, ok := ctx.Value(warningsKey{}).(func(string)); ok {
		warn(text)
	} else if r.others != nil {
		r.others.HandleWarningHeader(code, agent, text)
	}
}
