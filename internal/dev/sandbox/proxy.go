package sandbox

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// Proxy stands between a client and the real API server, to count requests and to inject faults.
type Proxy struct {
	Config *rest.Config

	forward   http.Handler
	mu        sync.Mutex
	requests  []string
	intercept func(http.ResponseWriter, *http.Request) bool
}

// Proxy returns a proxy whose Config carries the same credentials as config.
func (a Actor) Proxy(config *rest.Config) *Proxy {
	a.t.Helper()
	upstream, err := url.Parse(config.Host)
	Must(a.t, err)
	forward := httputil.NewSingleHostReverseProxy(upstream)
	forward.FlushInterval = -1
	forward.ErrorLog = log.New(io.Discard, "", 0)
	forward.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(config))
	Must(a.t, err)
	p := &Proxy{Config: rest.CopyConfig(config), forward: forward}
	server, ca := serveTLS(a.t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.requests = append(p.requests, Verb(r)+" "+r.URL.RequestURI()+" "+r.Header.Get("Accept"))
		intercept := p.intercept
		p.mu.Unlock()
		if intercept == nil || !intercept(w, r) {
			forward.ServeHTTP(w, r)
		}
	}))
	p.Config.Host, p.Config.CAData = server.URL, ca
	return p
}

// Verb is a request's method, or WATCH or DRYRUN.
func Verb(r *http.Request) string {
	switch q := r.URL.Query(); {
	case q.Get("watch") == "true":
		return "WATCH"
	case q.Has("dryRun"):
		return "DRYRUN"
	}
	return r.Method
}

// Intercept has f see each request first. If it returns true, it has answered the request.
func (p *Proxy) Intercept(f func(http.ResponseWriter, *http.Request) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = f
}

// Forward passes a request on to the server, for an Intercept that gives another answer.
func (p *Proxy) Forward(w http.ResponseWriter, r *http.Request) { p.forward.ServeHTTP(w, r) }

// Requests returns the requests since Reset, as "VERB uri accept", that hold all the parts.
func (p *Proxy) Requests(parts ...string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.requests), func(r string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(r, part) })
	})
}

// Writes returns the requests that are neither reads nor watches. Dry runs count.
func (p *Proxy) Writes() []string {
	return slices.DeleteFunc(p.Requests(), func(r string) bool { return strings.HasPrefix(r, "GET ") || strings.HasPrefix(r, "WATCH ") })
}

// Reset forgets the requests so far.
func (p *Proxy) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = nil
}

// Refuse answers a request as the API server would answer with this status. It returns true, for Intercept.
func Refuse(w http.ResponseWriter, code int32, reason metav1.StatusReason) bool {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(code))
	// The client may have gone.
	_ = json.NewEncoder(w).Encode(metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status: metav1.StatusFailure, Code: code, Reason: reason, Message: "injected fault: " + string(reason)})
	return true
}
