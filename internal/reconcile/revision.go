package reconcile

import (
	"context"
	"errors"

	"github.com/metadrift/metadrift/policies"
	"github.com/metadrift/metadrift/source"
)

// Revision is a compiled state of the source.
type Revision struct {
	ID       string
	Set      *policies.Set
	Warnings []policies.Problem
}

// InvalidError is a revision that is refused.
type InvalidError struct {
	Revision string
	Problems policies.Problems
}

func (e *InvalidError) Error() string { return e.Problems.Error() }

// Loader reads and compiles a source. It is not safe for concurrent use.
type Loader struct {
	Source     *source.Source
	AllowEmpty bool
	// Prune refuses a single file: one manager name means one whole source.
	Prune bool

	last *Revision
}

// Load returns the current revision. While that stays the same it returns the same pointer.
func (l *Loader) Load(ctx context.Context) (*Revision, error) {
	read, err := l.Source.Load(ctx)
	if invalid := (*source.InvalidError)(nil); errors.As(err, &invalid) {
		return nil, &InvalidError{invalid.Revision, asProblems(invalid.Problems)}
	}
	switch {
	case err != nil:
		return nil, err
	case l.Prune && read.SingleFile:
		return nil, errors.New("--prune refuses a single file, since the keys of every policy outside it would be orphans; give the folder that holds all your policies")
	case l.last != nil && l.last.ID == read.ID:
		return l.last, nil
	}
	documents := make([]policies.Document, len(read.Documents))
	for i, d := range read.Documents {
		documents[i] = policies.Document(d)
	}
	set, err := policies.Load(documents...)
	if problems := policies.Problems(nil); errors.As(err, &problems) {
		return nil, &InvalidError{read.ID, problems}
	}
	if len(set.Policies()) == 0 && !l.AllowEmpty {
		return nil, &InvalidError{read.ID, policies.Problems{{Position: policies.Position{File: l.Source.String()},
			Message: "the source holds no policies; check the location and --path, or pass --allow-empty"}}}
	}
	l.last = &Revision{read.ID, set, append(asProblems(read.Warnings), set.Warnings()...)}
	return l.last, nil
}

func asProblems(list []source.Problem) policies.Problems {
	var out policies.Problems
	for _, p := range list {
		out = append(out, policies.Problem{Position: policies.Position{File: p.File, Line: p.Line}, Message: p.Message})
	}
	return out
}
