package cluster

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

type progressKey struct{}

// UnlessStalled runs work, and cancels it once Progress has not been called for timeout, unless that is 0.
// The error is then the message, in which %s stands for the timeout.
func UnlessStalled(ctx context.Context, timeout time.Duration, message string, work func(context.Context) error) error {
	outer := ctx
	if timeout > 0 {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		timer := time.AfterFunc(timeout, func() { cancel(fmt.Errorf(message, timeout.Round(time.Second))) })
		defer timer.Stop()
		ctx = context.WithValue(ctx, progressKey{}, func() {
			timer.Reset(timeout)
			Progress(outer)
		})
	}
	err := work(ctx)
	return cmp.Or(context.Cause(ctx), err)
}

// Progress tells every UnlessStalled that ctx comes from that its work goes on.
func Progress(ctx context.Context) {
	if progress, ok := ctx.Value(progressKey{}).(func()); ok {
		progress()
	}
}
