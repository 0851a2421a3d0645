package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/home"
	"github.com/metadrift/metadrift/internal/ledger"
)

// findOtherHomes looks where a sync, or a daemon that was started by hand, would have left the field manager's state and ledger.
func (in *installer) findOtherHomes(ctx context.Context) ([]home.Home, error) {
	if in.client == nil || in.Mode == ReadOnly {
		return nil, nil
	}
	found, err := home.Existing(ctx, in.client.Config(), in.Member.Search(in.revision.Settings.Manager))
	return slices.DeleteFunc(found, func(h home.Home) bool { return h.Namespace == in.Namespace }), err
}

// otherLedgers returns the namespaces with a ledger that the install is to go on from. A tenant never gets other namespaces' values.
func (in *installer) otherLedgers() (namespaces []string) {
	for _, other := range in.others {
		if other.Found == home.ByLedger && (in.Tenant == "" || other.Namespace == in.Tenant) {
			namespaces = append(namespaces, other.Namespace)
		}
	}
	return namespaces
}

// takeOverLedger moves a ledger that sync began to the install's namespace. Left behind, it would be lost to undo, pruning and preserve.
func (i *Install) takeOverLedger(ctx context.Context, out io.Writer) error {
	in := func(namespace string) (*ledger.Ledger, error) {
		return ledger.New(i.client.Config(), i.revision.Settings.Manager, ledger.Place{Namespace: namespace}, clock.RealClock{})
	}
	for _, namespace := range i.otherLedgers() {
		from, errFrom := in(namespace)
		to, errTo := in(i.Namespace)
		if err := errors.Join(errFrom, errTo); err != nil {
			return err
		}
		switch err := from.MoveTo(ctx, to); {
		case errors.Is(err, ledger.ErrOccupied):
			fmt.Fprintf(out, "The ledger in namespace %s stays there, since %s has its own; history and undo read it with --state-namespace %[1]s.\n",
				namespace, i.Namespace)
		case err != nil:
			return fmt.Errorf("moving the ledger from namespace %s to %s: %w", namespace, i.Namespace, err)
		default:
			fmt.Fprintf(out, "Moved the ledger from namespace %s to %s.\n", namespace, i.Namespace)
		}
	}
	return nil
}
