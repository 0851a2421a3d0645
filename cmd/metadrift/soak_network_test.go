//go:build unix

package main

import (
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// soakNetwork is the way from the replicas to the server: a load balancer, and behind it a proxy.
type soakNetwork struct {
	*sandbox.Balancer
	lagging         atomic.Bool // every watch is soakLag behind
	namespacesStall atomic.Bool // that watch shows nothing meanwhile
	// refusedOnSecrets is the verb of the requests that are forbidden, or "".
	refusedOnSecrets atomic.Value
}

const soakLag = 500 * time.Millisecond

func newSoakNetwork(t *testing.T, proxy *sandbox.Proxy) *soakNetwork {
	n := &soakNetwork{Balancer: (&sandbox.Cluster{Config: proxy.Config}).Actor(t).Balancer()}
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		switch verb := sandbox.Verb(r); {
		case verb == "WATCH":
			proxy.ForwardLate(w, r, func() time.Duration { return n.lagOf(path.Base(r.URL.Path)) })
			return true
		case n.refusedOnSecrets.Load() == verb && strings.Contains(r.URL.Path, "/secrets"):
			return sandbox.Refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden)
		}
		return false
	})
	return n
}

func (n *soakNetwork) lagOf(resource string) time.Duration {
	switch {
	case resource == "namespaces" && n.namespacesStall.Load():
		return time.Hour
	case n.lagging.Load():
		return soakLag
	}
	return 0
}
