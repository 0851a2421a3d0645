package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/state"
)

// stateFlags find a daemon's state.
type stateFlags struct {
	cluster            clusterFlags
	manager, namespace string
}

func (s *stateFlags) add(cmd *cobra.Command) {
	s.cluster.add(cmd)
	cmd.Flags().StringVar(&s.manager, "field-manager", drift.DefaultManager, "the daemon's field manager")
	cmd.Flags().StringVar(&s.namespace, "state-namespace", "",
		"where the daemon's state lives (default: the context's namespace, else wherever it is found)")
}

func (s *stateFlags) open(ctx context.Context, verbs ...string) (*state.Store, error) {
	if err := cmp.Or(s.cluster.check(), checkNamespace("--state-namespace", s.namespace)); err != nil {
		return nil, err
	}
	config, err := s.cluster.Config()
	if err != nil {
		return nil, err
	}
	store, err := state.NewStore(config, cmp.Or(s.namespace, s.cluster.HomeNamespace()), s.manager, verbs...)
	if err == nil && s.namespace == "" {
		err = store.Locate(ctx)
	}
	return store, err
}
