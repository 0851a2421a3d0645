package cluster

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/metadrift/metadrift/internal/apistatus"
)

const readTimeout = 2 * time.Minute

// Transient reports whether the same request may well succeed in a moment.
func Transient(err error) bool {
	if err == nil || apistatus.IsRemovedVersion(err) {
		return false
	}
	return apierrors.IsTooManyRequests(err) || apierrors.IsInternalError(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsServerTimeout(err) ||
		utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
}

// Backoff spaces out the few tries that a Transient error gets.
func Backoff() wait.Backoff {
	return wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Steps: 4}
}

func retry(ctx context.Context, read func(context.Context) error) (err error) {
	stopped := wait.ExponentialBackoffWithContext(ctx, Backoff(), func(ctx context.Context) (bool, error) {
		bounded, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		err = read(bounded)
		return !Transient(err), nil
	})
	return cmp.Or(err, stopped)
}

// Rule returns an RBAC rule as it would be written in a Role.
func Rule(resource schema.GroupResource, verbs ...string) string {
	return fmt.Sprintf("{apiGroups: [%q], resources: [%s], verbs: [%s]}", resource.Group, resource.Resource, strings.Join(verbs, ", "))
}

func explainRead(err error, verb string, q Query) error {
	resource := q.Kind.Resource.GroupResource()
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err) && verb == "list" && q.namespace() == "":
		where := "to its ClusterRole"
		if q.Kind.Namespaced {
			where += ", or pass -n to stay in one namespace"
		}
		return fmt.Errorf("%w; add the rule %s %s (a repair also needs patch, and the daemon watch)", err, Rule(resource, "get", "list"), where)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; add the rule %s to its role", err, Rule(resource, verb))
	}
	return fmt.Errorf("cannot %s %s: %w", verb, resource, err)
}
