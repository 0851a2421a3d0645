package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // as kubectl has it
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/metadrift/metadrift/internal/cluster"
)

type clusterFlags struct {
	kubeconfig    string
	overrides     clientcmd.ConfigOverrides
	allNamespaces bool
	qps           float32
}

func (c *clusterFlags) add(cmd *cobra.Command) {
	f := pflag.NewFlagSet("", pflag.ContinueOnError)
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	names.ContextOverrideFlags.Namespace.Description = "Keep to this namespace, and leave cluster-scoped kinds out (default: all namespaces)"
	clientcmd.BindOverrideFlags(&c.overrides, f, names)
	f.StringVar(&c.kubeconfig, "kubeconfig", "", "Path to the kubeconfig file")
	f.Float32Var(&c.qps, "qps", 0, "Most requests a second (default: leave it to the server's Priority and Fairness)")
	// Accepted so that a kubectl command line carries over.
	f.BoolVarP(&c.allNamespaces, "all-namespaces", "A", false, "")
	f.String("cache-dir", "", "")
	f.Lookup("all-namespaces").Hidden, f.Lookup("cache-dir").Hidden = true, true
	addSection(cmd, "Cluster", f)
	complete(cmd, "context", c.completeContexts)
}

// namespace is "" unless -n was given: the context's own does not narrow a sweep.
func (c *clusterFlags) namespace() string {
	if c.allNamespaces {
		return ""
	}
	return c.overrides.Context.Namespace
}

// homeNamespace is the one that kubectl would use: from -n, the context, or the Pod that we run in.
func (c *clusterFlags) homeNamespace() string {
	namespace, _, _ := c.loader().Namespace() // config reports a kubeconfig that cannot be read.
	return cmp.Or(namespace, "default")
}

func checkNamespace(flag, name string) error {
	if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%s %q is not a namespace's name; give one name, in lowercase letters, digits and '-'", flag, name)
	}
	return nil
}

func (c *clusterFlags) check() error {
	if c.qps < 0 {
		return errors.New("--qps must be positive, or 0 for no limit")
	}
	return checkNamespace("-n", c.namespace())
}

func (c *clusterFlags) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.WarnIfAllMissing = c.kubeconfig, false
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &c.overrides)
}

func (c *clusterFlags) config() (*rest.Config, error) {
	config, err := c.loader().ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, errors.New("no cluster is configured; set KUBECONFIG, or pass --kubeconfig or --context")
	case err != nil:
		return nil, fmt.Errorf("kubeconfig: %w; check --kubeconfig and --context", err)
	}
	config.UserAgent = fmt.Sprintf("metadrift/%s (%s/%s)", version(), runtime.GOOS, runtime.GOARCH)
	config.WarningHandler = rest.NewWarningWriter(os.Stderr, rest.WarningWriterOptions{Deduplicate: true})
	config.Wrap(cluster.NewThrottle().Wrap)
	if config.QPS = -1; c.qps > 0 {
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(c.qps, 1) // one for all our clients
	}
	return config, nil
}

// contextName is "" where there is none, as in a Pod.
func (c *clusterFlags) contextName() string {
	raw, _ := c.loader().RawConfig() // config reports a kubeconfig that cannot be read.
	return cmp.Or(c.overrides.CurrentContext, raw.CurrentContext)
}

func (c *clusterFlags) connect(ctx context.Context) (*cluster.Client, *cluster.Catalog, error) {
	config, err := c.config()
	if err != nil {
		return nil, nil, err
	}
	client, err := cluster.New(config)
	if err != nil {
		return nil, nil, err
	}
	catalog, err := client.Discover(ctx)
	return client, catalog, err
}
