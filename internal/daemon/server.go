package daemon

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// notReady says why the replica is not ready, or "".
func (d *daemon) notReady() string {
	revision, _ := d.source.latest()
	switch {
	case revision == nil && !d.memory.hasRevision():
		return "no good revision has been loaded yet"
	case !d.served.Load():
		return "the first sweep has not finished"
	}
	return ""
}

func (d *daemon) serve() (stop func(), err error) {
	if d.Listen == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", d.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(d.metrics.registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if why := d.notReady(); why != "" {
			http.Error(w, why, http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ok")
		}
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			d.Log.Error("the HTTP server stopped", "error", err)
		}
	}()
	d.Log.Info("listening", "address", listener.Addr().String())
	return func() { _ = server.Close() }, nil
}
