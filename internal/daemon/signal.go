package daemon

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// signal wakes a goroutine. Signals that it has not got round to become one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// clear forgets a signal that has not been received.
func (s signal) clear() {
	select {
	case <-s:
	default:
	}
}

// await waits until something that another goroutine does is done, but no longer than timeout.
func await(ctx context.Context, timeout time.Duration, done func() bool) {
	_ = wait.PollUntilContextTimeout(ctx, 2*time.Millisecond, timeout, true, func(context.Context) (bool, error) { return done(), nil })
}
