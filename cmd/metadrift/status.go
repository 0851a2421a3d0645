package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/state"
)

func newStatus() *cobra.Command {
	var flags stateFlags
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show a daemon's revision, last sweep, held changes, ledger and pauses",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			store, err := flags.open(cmd, "get")
			if err != nil {
				return err
			}
			current, err := store.Read(cmd.Context())
			if err != nil {
				return err
			}
			status := state.Status{Namespace: store.Namespace, Name: store.Name, State: current}
			status.Ledger = ledgerStatus(cmd.Context(), flags.cluster.Access, store)
			return status.Write(cmd.OutOrStdout(), output.format, time.Now())
		},
	}
	flags.add(cmd)
	output.add(cmd, "text", "json")
	return cmd
}

// ledgerStatus returns nil if the ledger is empty, or may not be read.
func ledgerStatus(ctx context.Context, access cluster.Access, store *state.Store) *state.LedgerStatus {
	config, err := access.Config()
	var l *ledger.Ledger
	if err == nil {
		l, err = ledger.New(config, store.Manager, ledger.Place{Namespace: store.Namespace}, clock.RealClock{})
	}
	if err == nil {
		err = l.Refresh(ctx)
	}
	switch {
	case apierrors.IsForbidden(err):
		return nil
	case err != nil:
		return &state.LedgerStatus{Error: err.Error()}
	}
	if usage := l.Usage(); usage.Entries > 0 {
		return &state.LedgerStatus{Entries: usage.Entries, Used: usage.Used}
	}
	return nil
}
