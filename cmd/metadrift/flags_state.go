package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/state"
)

// stateFlags find a daemon's state.
type stateFlags struct {
	cluster            clusterFlags
	source             sourceFlags
	manager, namespace string
}

func (s *stateFlags) add(cmd *cobra.Command) {
	s.cluster.add(cmd)
	s.source.add(cmd)
	cmd.Flags().StringVar(&s.source.Location, "source", "", "a folder or Git URL whose settings name the daemon's field manager")
	cmd.Flags().StringVar(&s.manager, "field-manager", drift.DefaultManager, "the daemon's field manager")
	cmd.Flags().StringVar(&s.namespace, "state-namespace", "",
		"where the daemon's state lives (default: the context's namespace, else wherever it is found)")
}

func (s *stateFlags) open(cmd *cobra.Command, verbs ...string) (*state.Store, error) {
	if err := cmp.Or(s.cluster.check(), checkNamespace("--state-namespace", s.namespace)); err != nil {
		return nil, err
	}
	config, err := s.cluster.Config()
	if err != nil {
		return nil, err
	}
	store, err := state.NewStore(config, cmp.Or(s.namespace, s.cluster.HomeNamespace()), s.fieldManager(cmd), verbs...)
	if err == nil && s.namespace == "" {
		err = store.Locate(cmd.Context())
	}
	return store, err
}

// settingsWait bounds the wait for Git, which an emergency stop must not depend on.
const settingsWait = 10 * time.Second

// fieldManager returns the one that the flag names, or else the source's settings.
func (s *stateFlags) fieldManager(cmd *cobra.Command) string {
	if cmd.Flags().Changed("field-manager") || s.source.Location == "" {
		return s.manager
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), settingsWait)
	defer cancel()
	s.source.AllowEmpty = true
	revision, err := s.source.load(ctx, []string{s.source.Location})
	if err != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: the settings cannot be read, so the field manager is taken to be %s; "+
			"pass --field-manager if it is not: %s\n", s.manager, report.Line(errorLines(err)[0]))
		return s.manager
	}
	return revision.Settings.Manager
}
