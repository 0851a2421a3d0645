package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/revision"
)

const stateNamespaceHelp = "where the state and the ledger are (default: the install's namespace, else that of -n, metadrift, kube-system or the context)"

// stateFlags find the daemon of one cluster, or of several.
type stateFlags struct {
	cluster            clusterFlags
	source             sourceFlags
	contexts           []string
	manager, namespace string
	// wantsNewest has the source read even if the field manager is given.
	wantsNewest bool
}

func (s *stateFlags) add(cmd *cobra.Command) {
	s.cluster.add(cmd)
	s.cluster.addContexts(cmd, &s.contexts)
	s.source.add(cmd)
	cmd.Flags().StringVar(&s.source.Location, "source", "", "the daemon's source, whose settings name its field manager")
	cmd.Flags().StringVar(&s.manager, "field-manager", drift.DefaultManager, "the daemon's field manager")
	cmd.Flags().StringVar(&s.namespace, "state-namespace", "", stateNamespaceHelp)
}

// daemons connects to no cluster.
func (s *stateFlags) daemons(cmd *cobra.Command) ([]fleet.Daemon, error) {
	if err := cmp.Or(s.cluster.check(), checkNamespace("--state-namespace", s.namespace)); err != nil {
		return nil, err
	}
	options := fleet.Options{Access: s.cluster.Access, Contexts: s.contexts, StateNamespace: s.namespace, NamesObject: namesObject(cmd)}
	options.Scope.Namespace = s.cluster.namespace()
	search := fleet.DaemonSearch{Manager: s.manager, ManagerGiven: cmd.Flags().Changed("field-manager"), Out: newLines(cmd).output()}
	if s.source.Location != "" && (!search.ManagerGiven || s.wantsNewest) {
		options.Origin.Path = s.source.Path
		search.Origin = func() (revision.Origin, error) { return s.source.origin(s.source.Location) }
	}
	return search.Find(cmd.Context(), options)
}
