package sandbox

import (
	"bytes"
	"context"
	"net/http"
	"sync"
	"time"
)

// ForwardLate is Forward for a watch that lags: each part of the answer's body is passed on, in order, once it is as old as lag says.
// lag is asked again while a part waits, so a long one holds the watch up until it is lowered.
func (p *Proxy) ForwardLate(w http.ResponseWriter, r *http.Request, lag func() time.Duration) {
	late := &lateWriter{ResponseWriter: w, ctx: r.Context(), parts: make(chan latePart, 4096)}
	var delivering sync.WaitGroup
	delivering.Go(func() { late.deliver(lag) })
	// Deferred, because Forward panics to abort an answer.
	defer delivering.Wait()
	defer close(late.parts)
	p.Forward(late, r)
}

// lateWriter queues what is written. A sleep in Write would instead add up over the events.
type lateWriter struct {
	http.ResponseWriter
	ctx   context.Context
	parts chan latePart
}

type latePart struct {
	data    []byte
	arrived time.Time
}

// WriteHeader is prompt, so that the client takes the watch for open.
func (w *lateWriter) WriteHeader(code int) {
	w.ResponseWriter.WriteHeader(code)
	w.flush()
}

func (w *lateWriter) Write(data []byte) (int, error) {
	select {
	case w.parts <- latePart{bytes.Clone(data), time.Now()}:
		return len(data), nil
	case <-w.ctx.Done():
		return 0, w.ctx.Err()
	}
}

func (w *lateWriter) deliver(lag func() time.Duration) {
	for part := range w.parts {
		for time.Since(part.arrived) < lag() && w.ctx.Err() == nil {
			time.Sleep(5 * time.Millisecond)
		}
		_, _ = w.ResponseWriter.Write(part.data) // If the client has gone, the request's context ends.
		w.flush()
	}
}

func (w *lateWriter) flush() {
	_ = http.NewResponseController(w.ResponseWriter).Flush() // As for a write.
}
