package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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
	if o.Mode, err = install.ChooseMode(c.cronJob, c.readOnly); err != nil {
		return err
	}
	c.config.LeaderElect = o.Mode == install.Daemon
	o.ImageGiven = cmd.Flags().Changed("image")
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
	(&report.Report{Warnings: warnings}).WriteProblems(cmd.ErrOrStderr())
	return report.WriteManifests(cmd.OutOrStdout(), manifests, c.output.format)
}

// passedOn returns the flags of run that were given, but for those that speak of this machine.
func (c *manifestsCommand) passedOn(cmd *cobra.Command) (flags []install.Flag) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		forThisMachine := sectionOf(f) == clusterSection && f.Name != "qps"
		if forThisMachine || c.own.Lookup(f.Name) != nil || f.Name == "output" {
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
