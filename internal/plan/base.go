package plan

import (
	"context"
	"errors"
	"fmt"

	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
	"github.com/metadrift/metadrift/source"
)

// baseRevision is the revision that a change is compared with.
type baseRevision struct {
	*revision.Revision
	// unusable, if set, says why it counts as having no policies.
	unusable string
}

// loadBase takes a base that is invalid or has no policies as empty, so that it cannot block the change that fixes it.
func loadBase(ctx context.Context, origin revision.Origin, ref string, head *revision.Revision) (baseRevision, error) {
	flags := *origin.Flags
	origin.Ref, origin.AllowEmpty = ref, true
	origin.Flags = nil // A base whose settings clash with the flags cannot block the change either.
	loader, err := revision.NewLoader(origin)
	if err != nil {
		return baseRevision{}, err
	}
	loaded, err := loader.Load(ctx)
	base := baseRevision{
		Revision: &revision.Revision{ID: ref, Set: &policies.Set{}, Settings: head.Settings},
		unusable: "the base has no policies yet, so every policy counts as added",
	}
	var invalid *revision.InvalidError
	switch {
	case errors.As(err, &invalid):
		base.ID = invalid.Revision
		base.unusable = "the base is itself invalid, so every policy counts as added: " + invalid.Problems[0].String()
	case errors.Is(err, source.ErrPathNotFound):
	case err != nil:
		return base, fmt.Errorf("--base: %w. If the checkout is shallow or has one branch, fetch the base: "+
			"set fetch-depth: 0 or GIT_DEPTH: 0, or run git fetch origin BRANCH:BRANCH", err)
	case len(loaded.Set.Policies()) > 0:
		loaded.Settings = loaded.Settings.With(flags)
		return baseRevision{Revision: loaded}, nil
	}
	return base, nil
}
