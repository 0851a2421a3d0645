package main

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/gitrepo"
	"github.com/metadrift/metadrift/internal/install"
	"github.com/metadrift/metadrift/internal/report"
)

// secretKeys maps each flag that names a file to that file's key in the Git secret.
var secretKeys = map[string]string{
	"git-token-file": "token", "git-password-file": "password", "git-bearer-token-file": "bearer-token", "git-ca-file": "ca.crt",
	"git-cert-file": "tls.crt", "git-key-file": "tls.key", "git-ssh-key-file": "identity", "git-known-hosts-file": "known_hosts",
	"github-app-key-file": "github-app.pem", "verify-keys": "verify-keys",
}

type manifestsCommand struct {
	daemonFlags
	install.Options
	output                     outputFlags
	cronJob, readOnly, offline bool
	own                        *pflag.FlagSet // the flags that are not passed on
}

func newManifests() *cobra.Command {
	c := &manifestsCommand{own: pflag.NewFlagSet("", pflag.ContinueOnError)}
	cmd := &cobra.Command{
		Use:   "manifests [SOURCE]",
		Short: "Print the whole install, with RBAC derived from the policies",
		Long: "Print the whole install, with RBAC derived from the policies. Flags of run are passed on to it.\n\n" +
			"With -n it is a tenant's install, which runs in that namespace and can touch nothing outside it.",
		Example: "  metadrift manifests https://git.example.com/platform/metadata.git --path clusters/prod --image example.com/metadrift:v1 | kubectl apply -f -",
		Args:    arguments(0, 1),
		RunE:    c.run,
	}
	c.add(cmd)
	c.output.add(cmd, "yaml", "json")
	c.own.BoolVar(&c.cronJob, "cronjob", false, "a CronJob that runs sync on --schedule, instead of the daemon")
	c.own.BoolVar(&c.readOnly, "read-only", false, "only an account that may read what the policies need")
	c.own.BoolVar(&c.offline, "offline", false, "do not ask the cluster for its kinds")
	c.own.StringVar(&c.Image, "image", "metadrift:"+strings.ReplaceAll(version(), "+", "-"), "the image to run")
	c.own.StringVar(&c.GitSecret, "git-secret", "", "the Secret with the files that the Git flags name (default: metadrift-git)")
	c.own.StringVar(&c.config.StateNamespace, "state-namespace", "", "where to install (default: metadrift, or the namespace of -n)")
	cmd.Flags().AddFlagSet(c.own)
	return cmd
}

func (c *manifestsCommand) run(cmd *cobra.Command, args []string) (err error) {
	c.config.LeaderElect = !c.cronJob && !c.readOnly
	if err := errors.Join(c.check(cmd, args), c.chooseMode(), c.passOn(cmd, sourceLocation(args))); err != nil {
		return err
	}
	c.Namespace, c.Tenant, c.Manager, c.AlsoScan = c.config.StateNamespace, c.scope.Namespace, c.settings.Manager, c.scope.AlsoScan
	if c.Revision, err = c.config.Loader.Load(cmd.Context()); err != nil {
		return err
	}
	var notes report.Report
	if c.Catalog, err = c.catalog(cmd.Context()); err != nil {
		notes.Warnings = append(notes.Warnings, fmt.Sprintf("only built-in kinds are known: %v", err))
	}
	if !cmd.Flags().Changed("image") && !c.readOnly {
		notes.Warnings = append(notes.Warnings, fmt.Sprintf("the image is %s; build the Dockerfile, push it to your registry, and pass --image", c.Image))
	}
	manifests, warnings, err := install.Render(c.Options)
	if err != nil {
		return err
	}
	notes.Warnings = append(notes.Warnings, warnings...)
	notes.WriteProblems(cmd.ErrOrStderr())
	return report.WriteManifests(cmd.OutOrStdout(), manifests, c.output.format)
}

func (c *manifestsCommand) chooseMode() (err error) {
	switch c.Mode = install.Daemon; {
	case c.cronJob && c.readOnly:
		return errors.New("--cronjob and --read-only are different installs; pass one of them")
	case c.GitSecret != "" && len(validation.IsDNS1123Subdomain(c.GitSecret)) > 0:
		return errors.New("--git-secret is not a Secret's name; use lowercase letters, digits, '-' and '.'")
	case c.readOnly:
		c.Mode = install.ReadOnly
	case c.cronJob:
		c.Mode, c.TimeZone = install.CronJob, c.config.Schedule.Zone
		c.Schedule, err = install.CronSchedule(c.config.Schedule.Spec)
	}
	return err
}

// passOn turns the flags that were given into the container's arguments.
func (c *manifestsCommand) passOn(cmd *cobra.Command, location string) error {
	if c.config.Loader == nil {
		return nil // check has failed.
	}
	remote := gitrepo.IsURL(location) && !strings.HasPrefix(location, "file:")
	if remote {
		c.URL = c.config.Loader.Source.String()
	}
	if !c.readOnly && (remote && strings.Count(location, "@") > strings.Count(c.URL, "@") || strings.Contains(c.source.Git.Proxy, "@")) {
		return errors.New("a credential in a URL would end up in the manifests; use --git-username and --git-token-file, or set HTTPS_PROXY from a Secret")
	}
	fromSecret := func(flag string) {
		c.GitKeys = append(c.GitKeys, secretKeys[flag])
		c.Args = append(c.Args, "--"+flag+"="+path.Join(install.GitDir, secretKeys[flag]))
	}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		in := f.Annotations[sectionAnnotation]
		switch {
		case c.own.Lookup(f.Name) != nil, f.Name == "output", slices.Contains(in, "Cluster") && f.Name != "namespace" && f.Name != "qps":
		case !remote && (slices.Contains(in, "Git") || f.Name == "ref" || f.Name == "path"):
		case c.cronJob && slices.Contains([]string{"interval", "schedule", "watch", "lease-duration", "log-format", "log-level"}, f.Name):
		case secretKeys[f.Name] != "":
			fromSecret(f.Name)
		default:
			values := []string{f.Value.String()}
			if list, ok := f.Value.(interface{ GetSlice() []string }); ok {
				values = list.GetSlice()
			}
			for _, v := range values {
				c.Args = append(c.Args, "--"+f.Name+"="+v)
			}
		}
	})
	if name := c.scope.Vars["context"]; name != "" && !cmd.Flags().Changed("var") {
		c.Args = append(c.Args, "--var=context="+name) // A Pod has no context of its own.
	}
	// A Pod has no agent and no known_hosts of its own; and a secret that was named is meant to be used.
	needed := []string{"git-ssh-key-file", "git-known-hosts-file"}
	if strings.HasPrefix(c.URL, "http") {
		if needed = nil; c.GitSecret != "" && len(c.GitKeys) == 0 {
			needed = []string{"git-token-file"}
		}
	}
	for _, flag := range needed {
		if remote && !slices.Contains(c.GitKeys, secretKeys[flag]) {
			fromSecret(flag)
		}
	}
	return nil
}

// catalog falls back to the built-in kinds, and says why if that was not asked for.
func (c *manifestsCommand) catalog(ctx context.Context) (*cluster.Catalog, error) {
	if c.offline {
		return cluster.BuiltinCatalog(), nil
	}
	_, catalog, err := c.cluster.connect(ctx)
	if err != nil {
		return cluster.BuiltinCatalog(), err
	}
	return catalog, nil
}
