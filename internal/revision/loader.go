package revision

import (
	"context"
	"errors"

	"github.com/metadrift/metadrift/policies"
	"github.com/metadrift/metadrift/source"
)

// Origin is where the policies come from, and what is asked of them.
type Origin struct {
	Location string // as it was typed, which may be with a credential
	source.Options
	AllowEmpty bool
	// Flags are the settings that win over the source's. They are nil for a command that applies no policy.
	Flags *policies.Settings
	// HasLedgerFlag says that the command takes --ledger. Any other cannot know that the ledger is off.
	HasLedgerFlag bool
}

// Loader reads and compiles a source. It is not safe for concurrent use.
type Loader struct {
	origin Origin
	source *source.Source
	last   *Revision
}

// NewLoader checks an origin. It does not connect.
func NewLoader(o Origin) (*Loader, error) {
	s, err := source.New(o.Location, o.Options)
	if err != nil {
		return nil, err
	}
	return &Loader{origin: o, source: s}, nil
}

// Location returns the origin's, without credentials.
func (l *Loader) Location() string { return l.source.String() }

// Load returns the current revision. While that stays the same it returns the same pointer.
func (l *Loader) Load(ctx context.Context) (*Revision, error) {
	read, err := l.source.Load(ctx)
	if invalid := (*source.InvalidError)(nil); errors.As(err, &invalid) {
		return nil, &InvalidError{invalid.Revision, asProblems(invalid.Problems)}
	}
	switch {
	case err != nil:
		return nil, err
	case l.last != nil && l.last.ID == read.ID:
		return l.last, nil
	}
	revision, err := compile(read.ID, documentsOf(read), l.origin.Flags, read.SingleFile)
	if err != nil {
		return nil, err
	}
	revision.Source = l.String()
	if len(revision.Set.Policies()) == 0 && !l.origin.AllowEmpty {
		return nil, &InvalidError{read.ID, policies.Problems{{
			Position: policies.Position{File: l.Location()},
			Message:  "the source holds no policies; check the location and --path, or pass --allow-empty",
		}}}
	}
	if problems := revision.LacksLedger(); len(problems) > 0 && l.origin.HasLedgerFlag && l.origin.Flags != nil {
		return nil, &InvalidError{read.ID, problems}
	} else if l.origin.Flags == nil {
		revision.Warnings = append(revision.Warnings, problems...)
	}
	revision.Warnings = append(asProblems(read.Warnings), revision.Warnings...)
	if revision.Settings.Ledger && l.origin.Flags != nil {
		revision.Commit = l.committedAs(ctx, revision)
	}
	l.last = revision
	return revision, nil
}

func documentsOf(read *source.Revision) []policies.Document {
	documents := make([]policies.Document, len(read.Documents))
	for i, d := range read.Documents {
		documents[i] = policies.Document(d)
	}
	return documents
}

// Flags returns the settings that win over the source's.
func (l *Loader) Flags() *policies.Settings { return l.origin.Flags }
