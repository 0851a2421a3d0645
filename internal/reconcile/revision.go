package reconcile

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/internal/yamldoc"
	"github.com/metadrift/metadrift/policies"
	"github.com/metadrift/metadrift/source"
)

// Revision is a compiled state of the source.
type Revision struct {
	ID string
	// Source is Loader.String of where it came from.
	Source string
	// Commit is set, with the ledger on, for a folder that says what its checkout's commit does.
	// Its ID is a hash of the content, which nobody knows it by.
	Commit string
	Set    *policies.Set
	// Settings are the flags, else the source's, else the defaults.
	Settings Settings
	Warnings []policies.Problem
}

// InvalidError is a revision that is refused.
type InvalidError struct {
	Revision string
	Problems policies.Problems
}

func (e *InvalidError) Error() string { return e.Problems.Error() }

// RefusedError is a revision that is valid, and does not go with the flags.
type RefusedError struct {
	Revision string
	Err      error
}

func (e *RefusedError) Error() string { return e.Err.Error() }
func (e *RefusedError) Unwrap() error { return e.Err }

// Refusal returns the revision that an error of Load is about, with its problems. The revision is "" if none was reached.
func Refusal(err error) (revision string, problems []string) {
	var invalid *InvalidError
	var refused *RefusedError
	switch {
	case errors.As(err, &invalid):
		for _, p := range invalid.Problems {
			problems = append(problems, p.String())
		}
		return invalid.Revision, problems
	case errors.As(err, &refused):
		return refused.Revision, []string{refused.Error()}
	}
	return "", nil
}

// CommitOf returns the commit in a revision's id, or "" for a folder's.
func CommitOf(id string) string {
	if at := strings.LastIndex(id, "sha1:"); at >= 0 {
		return id[at+len("sha1:"):]
	}
	return ""
}

// Failed is the report of a command that could not start, so that -o json always prints one.
func Failed(err error) *report.Report {
	r := &report.Report{}
	if invalid := (*InvalidError)(nil); errors.As(err, &invalid) {
		r.Revision = invalid.Revision
		for _, p := range invalid.Problems {
			r.Errors = append(r.Errors, report.Error{Policy: p.Policy, Message: p.Position.String() + ": " + p.Message})
		}
	} else {
		r.Fail("", err)
	}
	r.Sort()
	return r
}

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

// SaysTheSame reports whether two revisions have the same policies and settings, as after a commit to another folder.
func (r *Revision) SaysTheSame(other *Revision) bool {
	first, errFirst := r.Set.YAML()
	second, errSecond := other.Set.YAML()
	return errFirst == nil && errSecond == nil && bytes.Equal(first, second)
}

// LacksLedger returns a problem for each policy that needs the ledger while it is off.
func (r *Revision) LacksLedger() (problems policies.Problems) {
	for _, p := range r.Set.Policies() {
		if position, preserves := p.Preserves(); preserves && !r.Settings.Ledger {
			problems = append(problems, policies.Problem{Position: position, Policy: p.Name(), Message: "preserve keeps its values in the ledger, " +
				"which is off; leave out --ledger=false, and ledger: false in the source's " + policies.SettingsKind})
		}
	}
	return problems
}

// CompileSaved makes a revision of a daemon's saved one. Unlike Load, it is safe for concurrent use.
func (l *Loader) CompileSaved(saved *state.Revision) (*Revision, error) {
	return CompileSaved(saved, l.origin.Flags)
}

// CompileSaved makes a revision of a daemon's saved one, for these flags.
func CompileSaved(saved *state.Revision, flags *policies.Settings) (*Revision, error) {
	rendered, err := saved.Policies()
	if err != nil {
		return nil, err
	}
	// Each policy is a document of its own, since together they may be more than one file can hold.
	var documents []policies.Document
	for text := range yamldoc.Split(rendered) {
		documents = append(documents, policies.Document{File: "the saved revision", Data: text})
	}
	revision, err := compile(saved.ID, documents, flags, false)
	if err == nil {
		revision.Source = saved.Source
	}
	return revision, err
}

func compile(id string, documents []policies.Document, flags *policies.Settings, singleFile bool) (*Revision, error) {
	set, err := policies.Load(documents...)
	if problems := policies.Problems(nil); errors.As(err, &problems) {
		return nil, &InvalidError{id, problems}
	}
	revision := &Revision{ID: id, Set: set, Settings: Defaults().With(set.Settings()), Warnings: set.Warnings()}
	if flags != nil {
		revision.Settings = revision.Settings.With(*flags)
		if err := checkSettings(set.Settings(), *flags, singleFile); err != nil {
			return nil, &RefusedError{id, err}
		}
	}
	return revision, nil
}

func asProblems(list []source.Problem) policies.Problems {
	var out policies.Problems
	for _, p := range list {
		out = append(out, policies.Problem{Position: policies.Position{File: p.File, Line: p.Line}, Message: p.Message})
	}
	return out
}
