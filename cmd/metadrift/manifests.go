package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/metadrift/metadrift/internal/install"
	"github.com/metadrift/metadrift/internal/report"
)

type manifestsCommand struct {
	daemonFlags
	install           install.Options
	output            outputFlags
	cronJob, readOnly bool
	own               *pflag.FlagSet // the flags that are not passed on
}

func newManifests() *cobra.Command {
	c := &manifestsCommand{own: pflag.NewFlagSet("", pflag.ContinueOnError)}
	cmd := &cobra.Command{
		Use:   "manifests [SOURCE]",
		Short: "Print the whole install, with RBAC derived from the policies",
		Long: "Print the whole install, with RBAC derived from the policies. Flags of run are passed on to it.\n\n" +
			"With -n it is a tenant's install, which runs in that namespace and can touch nothing outside it.",
		Example: "  metadrift manifests https://git.example.com/platform/metadata.git --path clusters/prod " +
			"--image example.com/metadrift:v1 | kubectl apply -f -",
		Args: arguments(0, 1),
		RunE: c.run,
	}
	c.add(cmd)
	c.output.add(cmd, "yaml", "json")
	c.own.BoolVar(&c.cronJob, "cronjob", false, "a CronJob that runs sync on --schedule, instead of the daemon")
	c.own.BoolVar(&c.readOnly, "read-only", false, "only an account that may read what the policies need")
	c.own.BoolVar(&c.install.Offline, "offline", false, "do not ask the cluster for its kinds")
	c.own.StringVar(&c.install.Image, "image", "metadrift:"+strings.ReplaceAll(version(), "+", "-"), "the image to run")
	c.own.StringVar(&c.install.GitSecret, "git-secret", "", "the Secret with the files that the Git flags name (default: metadrift-git)")
	c.own.StringVar(&c.config.StateNamespace, "state-namespace", "", "where to install (default: metadrift, or the namespace of -n)")
	cmd.Flags().AddFlagSet(c.own)
	return cmd
}

func (c *manifestsCommand) run(cmd *cobra.Command, args []string) (err error) {
	o := c.install
	switch {
	case c.cronJob && c.readOnly:
		return errors.New("--cronjob and --read-only are different installs; pass one of them")
	case o.GitSecret != "" && len(validation.IsDNS1123Subdomain(o.GitSecret)) > 0:
		return errors.New("--git-secret is not a Secret's name; use lowercase letters, digits, '-' and '.'")
	case c.readOnly:
		o.Mode = install.ReadOnly
	case c.cronJob:
		o.Mode = install.CronJob
	default:
		o.Mode = install.Daemon
		c.config.LeaderElect = true
	}
	if o.Member, err = c.member(cmd, args); err != nil {
		return err
	}
	o.Flags = c.passedOn(cmd)
	o.Namespace = c.config.StateNamespace
	o.Schedule, o.TimeZone = c.config.Schedule.Spec, c.config.Schedule.Zone
	manifests, warnings, err := install.Render(cmd.Context(), o)
	if err != nil {
		return err
	}
	if !cmd.Flags().Changed("image") && !c.readOnly {
		warnings = append(warnings, "the image is "+o.Image+"; build the Dockerfile, push it to your registry, and pass --image")
	}
	(&report.Report{Warnings: warnings}).WriteProblems(cmd.ErrOrStderr())
	return report.WriteManifests(cmd.OutOrStdout(), manifests, c.output.format)
}

// passedOn returns the flags of run that were given, but for those that install takes from the member.
func (c *manifestsCommand) passedOn(cmd *cobra.Command) (flags []install.Flag) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		forThisMachine := sectionOf(f) == clusterSection && f.Name != "qps"
		if forThisMachine || c.own.Lookup(f.Name) != nil || slices.Contains([]string{"output", "ref", "path", "var"}, f.Name) {
			return
		}
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, v := range values {
			flags = append(flags, install.Flag{Name: f.Name, Value: v, Git: sectionOf(f) == gitSection})
		}
	})
	return flags
}
