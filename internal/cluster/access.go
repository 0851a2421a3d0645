package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // as kubectl has it
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/flowcontrol"
)

// Access is the way to a cluster, as kubectl's flags give it.
type Access struct {
	Kubeconfig string
	Overrides  clientcmd.ConfigOverrides
	QPS        float32 // 0 for no limit
	UserAgent  string
}

func (a Access) kubeconfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = a.Kubeconfig
	rules.WarnIfAllMissing = false
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &a.Overrides)
}

// Config returns a configuration whose clients share one throttle and one rate limit.
func (a Access) Config() (*rest.Config, error) {
	config, err := a.kubeconfig().ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, errors.New("no cluster is configured; set KUBECONFIG, or pass --kubeconfig or --context")
	case err != nil:
		return nil, fmt.Errorf("kubeconfig: %w; check --kubeconfig and --context", err)
	}
	config.UserAgent = a.UserAgent
	config.WarningHandler = rest.NewWarningWriter(os.Stderr, rest.WarningWriterOptions{Deduplicate: true})
	config.Wrap(new(throttles).wrap)
	config.QPS = -1
	if a.QPS > 0 {
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(a.QPS, 1)
	}
	return config, nil
}

// Connect returns a client, and the kinds that the cluster serves.
func (a Access) Connect(ctx context.Context) (*Client, *Catalog, error) {
	config, err := a.Config()
	if err != nil {
		return nil, nil, err
	}
	client, err := New(config)
	if err != nil {
		return nil, nil, err
	}
	catalog, err := client.Discover(ctx)
	return client, catalog, err
}

// Answers reports whether the server can be reached. It sends no credentials, since a plugin that gets them may wait for a login.
func (a Access) Answers(ctx context.Context) bool {
	config, err := a.Config()
	if err != nil {
		return false
	}
	client, err := discovery.NewDiscoveryClientForConfig(rest.AnonymousClientConfig(config))
	if err != nil {
		return false
	}
	err = client.RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error()
	return err == nil || apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err)
}

// Context returns the name of the context in use. It is "" where there is none, as in a Pod.
func (a Access) Context() string {
	raw, _ := a.kubeconfig().RawConfig() // Config reports a kubeconfig that cannot be read.
	return cmp.Or(a.Overrides.CurrentContext, raw.CurrentContext)
}

// Contexts returns the sorted names of all the kubeconfig's contexts.
func (a Access) Contexts() ([]string, error) {
	raw, err := a.kubeconfig().RawConfig()
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	return slices.Sorted(maps.Keys(raw.Contexts)), nil
}

// Namespace is the one that kubectl would use: from -n, the context, or the Pod that we run in.
func (a Access) Namespace() string {
	namespace, _, _ := a.kubeconfig().Namespace() // Config reports a kubeconfig that cannot be read.
	return cmp.Or(namespace, "default")
}

// ContextNamespace is Namespace without -n.
func (a Access) ContextNamespace() string {
	a.Overrides.Context.Namespace = ""
	return a.Namespace()
}

// InPod reports whether the way to the cluster is the account of the Pod that we run in.
func (a Access) InPod() bool { return a.Context() == "" && os.Getenv("KUBERNETES_SERVICE_HOST") != "" }

// Object returns the query for what kubectl would take KIND/NAME to mean.
func (a Access) Object(catalog *Catalog, kind, name string) (Query, error) {
	r := catalog.Resolve(kind)
	q := Query{Kind: r.Kind, Name: name}
	if r.Namespaced {
		q.Namespace = a.Namespace()
	}
	return q, r.Err
}

// IsConnectionError reports whether the server could not be reached, or rejects the credentials.
func IsConnectionError(err error) bool {
	return apierrors.IsUnauthorized(err) || errors.As(err, new(*url.Error))
}

// ExplainConnection words the failure of a command's first request to the server at host.
func ExplainConnection(host string, err error) error {
	if u, err := url.Parse(host); err == nil && u.User != nil {
		u.User = nil
		host = u.String()
	}
	if transport := (*url.Error)(nil); errors.As(err, &transport) {
		err = transport.Err
	}
	if apierrors.IsUnauthorized(err) {
		return fmt.Errorf("the cluster at %s rejects the credentials; log in again, or check --context and --user", host)
	}
	return fmt.Errorf("cannot reach the cluster at %s: %w; check that it is up, and --kubeconfig and --context", host, err)
}
