package revision

import (
	"bytes"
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

// CompileSaved makes a revision of a daemon's saved one, for these flags.
func CompileSaved(saved *state.Saved, flags *policies.Settings) (*Revision, error) {
	rendered, err := saved.Policies()
	if err != nil {
		return nil, err
	}
	// Each policy is a document of its own, since together they may be more than one file can hold.
	var documents []policies.Document
	for text := range yamldoc.Split(rendered) {
		documents = append(documents, policies.Document{File: "the daemon's saved policies", Data: text})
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
