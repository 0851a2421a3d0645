package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/metadrift/metadrift/internal/inspect"
)

func newCapture() *cobra.Command {
	var flags clusterFlags
	var capture inspect.Capture
	var selector string
	cmd := &cobra.Command{
		Use:               "capture KINDS --keys GLOBS",
		Short:             "Print live labels, annotations and taints as policies, to commit",
		Example:           `  metadrift capture nodes --keys "node-role.kubernetes.io/*,team" > nodes.yaml`,
		Args:              arguments(1, 1),
		ValidArgsFunction: flags.completeKinds,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if capture.Selector, err = labels.Parse(selector); err != nil {
				return fmt.Errorf(`-l %q is not valid; write it as kubectl takes it, such as "pool=a,!legacy"`, selector)
			}
			if err := cmp.Or(capture.Check(), flags.check()); err != nil {
				return err
			}
			text, err := capture.Policies(cmd.Context(), flags.Access, strings.Split(args[0], ","), flags.namespace())
			if err != nil {
				return err
			}
			if text == "" {
				fmt.Fprintln(cmd.ErrOrStderr(), "warning: no object has such a key, leaving out those that Kubernetes sets itself; "+
					"check --keys, -l and --manager")
			}
			_, err = io.WriteString(cmd.OutOrStdout(), text)
			return err
		},
	}
	flags.add(cmd)
	f := cmd.Flags()
	f.StringSliceVar(&capture.Keys, "keys", nil, "`globs` of the labels and annotations to capture")
	f.StringVarP(&selector, "selector", "l", "", "capture only the objects that match this label selector")
	f.StringSliceVar(&capture.Managers, "manager", nil, "capture only the keys of the field managers that match these `globs`")
	f.BoolVar(&capture.Adopt, "adopt", false, "have the policies co-own the keys, which protects their maps from a wipe")
	return cmd
}
