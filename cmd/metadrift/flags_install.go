package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/metadrift/metadrift/internal/install"
)

// installFlags are those that manifests and install share.
type installFlags struct {
	daemonFlags
	install                            install.Options
	cronJob, readOnly, createNamespace bool
	tolerations, pullSecrets           []string
	requests, limits                   map[string]string
	own                                *pflag.FlagSet // the flags that are not passed on
}

// add takes a function for the command's other flags that are not passed on.
func (c *installFlags) add(cmd *cobra.Command, more func(*pflag.FlagSet)) {
	c.daemonFlags.add(cmd)
	c.own = pflag.NewFlagSet("", pflag.ContinueOnError)
	c.install.Workload = install.DefaultWorkload()
	f, o := c.own, &c.install
	f.BoolVar(&c.cronJob, "cronjob", false, "use a CronJob that runs sync on --schedule, instead of the daemon")
	f.BoolVar(&c.readOnly, "read-only", false, "include no daemon, only an account for CI that may read what the policies need")
	f.BoolVar(&o.Offline, "offline", false, "do not ask the cluster for its kinds")
	f.StringVar(&o.Image, "image", "metadrift:"+strings.ReplaceAll(version(), "+", "-"), "the image to run")
	f.StringVar(&o.GitSecret, "git-secret", "", "the Secret with the files that the Git flags name (default: metadrift-git)")
	f.StringVar(&c.options.StateNamespace, "state-namespace", "", "the namespace to install in (default: metadrift, or the namespace of -n)")
	f.BoolVar(&c.createNamespace, "create-namespace", true, "include the Namespace where it may be needed")
	f.IntVar(&o.Replicas, "replicas", o.Replicas, "how many replicas to run; one repairs, and the others stand by")
	f.StringArrayVar(&c.tolerations, "toleration", nil, "a `taint` to tolerate, as KEY[=VALUE][:EFFECT], or * for all; may be repeated")
	f.StringToStringVar(&o.NodeSelector, "node-selector", nil, "`labels` that the Pods' Nodes must have")
	f.StringVar(&o.PriorityClassName, "priority-class", "", "the Pods' PriorityClass")
	f.StringToStringVar(&c.requests, "requests", nil, "`resources` that each replica requests (default: cpu=50m,memory=128Mi)")
	f.StringToStringVar(&c.limits, "limits", nil, "the most `resources` that a replica may use (default: memory=512Mi)")
	f.StringSliceVar(&c.pullSecrets, "image-pull-secret", nil, "`names` of Secrets to pull the image with")
	f.BoolVar(&o.PodDisruptionBudget, "pod-disruption-budget", o.PodDisruptionBudget, "keep a drain from evicting more than one replica at once")
	f.BoolVar(&o.Metrics.Service, "metrics-service", o.Metrics.Service, "include a Service for the metrics and the push hook")
	f.BoolVar(&o.Metrics.ServiceMonitor, "service-monitor", false, "include a ServiceMonitor for the Prometheus Operator")
	f.StringToStringVar(&o.Metrics.ServiceMonitorLabels, "service-monitor-labels", nil, "include a ServiceMonitor with these `labels`, for Prometheus to select it by")
	f.BoolVar(&o.Metrics.ScrapeAnnotations, "scrape-annotations", false, "annotate the Pods with prometheus.io/scrape and prometheus.io/port")
	more(f)
	cmd.Flags().AddFlagSet(f)
}

func (c *installFlags) render(cmd *cobra.Command, args []string) (_ *install.Install, err error) {
	o := c.install
	if o.Mode, err = install.ChooseMode(c.cronJob, c.readOnly); err != nil {
		return nil, err
	}
	errs := []error{install.SetResources(o.Resources.Requests, "--requests", c.requests), install.SetResources(o.Resources.Limits, "--limits", c.limits)}
	for _, text := range c.tolerations {
		toleration, err := install.ParseToleration(text)
		o.Tolerations, errs = append(o.Tolerations, toleration), append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	for _, name := range c.pullSecrets {
		o.ImagePullSecrets = append(o.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	o.Metrics.ServiceMonitor = o.Metrics.ServiceMonitor || len(o.Metrics.ServiceMonitorLabels) > 0
	c.config.LeaderElect = o.Mode == install.Daemon
	if o.Member, err = c.member(cmd, args); err != nil {
		return nil, err
	}
	o.ImageGiven, o.OmitNamespace = cmd.Flags().Changed("image"), !c.createNamespace
	o.Flags, o.Namespace = c.passedOn(cmd), c.options.StateNamespace
	o.Schedule, o.TimeZone = c.config.Schedule.Spec, c.config.Schedule.Zone
	return install.Render(cmd.Context(), o)
}

// passedOn returns the flags of run that were given, but for those that speak of this machine.
func (c *installFlags) passedOn(cmd *cobra.Command) (flags []install.Flag) {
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
