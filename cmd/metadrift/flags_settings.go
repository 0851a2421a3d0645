package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/apply"
	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// settingsFlags stand for the fields of a MetadataSettings, and win over them.
type settingsFlags struct{ values revision.Settings }

func (s *settingsFlags) addManager(cmd *cobra.Command) {
	s.values = revision.Defaults()
	cmd.Flags().StringVar(&s.values.Manager, "field-manager", s.values.Manager,
		"the name that metadrift writes under in managedFields; give each source its own")
}

func (s *settingsFlags) addComparing(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.values.Prune, "prune", false,
		"remove the keys that metadrift set and that no policy names any more; needs an explicit field manager")
	s.addImpact(cmd)
	cmd.Flags().BoolVar(&s.values.Ledger, "ledger", s.values.Ledger, "record what is written, so that it can be undone")
}

func (s *settingsFlags) addImpact(cmd *cobra.Command) {
	addChoice(cmd, &s.values.Impact, "impact", "", "what to do about a change that would stop a selector matching", "block", "warn", "off")
}

func (s *settingsFlags) addGuard(cmd *cobra.Command) {
	f, v := cmd.Flags(), &s.values
	addChoice(cmd, &v.Guard, "guard", "",
		"which writes are dry-run first, and blocked if anything else would change", "auto", "always", "off")
	f.StringSliceVar(&v.AllowSideEffects, "allow-side-effect", nil, "`path` of a field that the guard lets change; may be repeated")
}

func (s *settingsFlags) addLimits(cmd *cobra.Command) {
	f, v := cmd.Flags(), &s.values
	f.IntVar(&v.MaxRemovals, "max-removals", v.MaxRemovals, "remove nothing if keys would be removed from more objects than this; -1 for no cap")
	f.IntVar(&v.MaxChanges, "max-changes", v.MaxChanges, "write nothing if more objects than this would change; -1 for no cap")
	f.DurationVar(&v.LedgerRetention, "ledger-retention", v.LedgerRetention, "how long the ledger keeps an entry, in hours, such as 168h")
}

// given checks the flags, and returns those that the command line or a variable gave.
func (s *settingsFlags) given(cmd *cobra.Command) (*policies.Settings, error) {
	v := s.values
	switch {
	case v.Manager == "":
		return nil, errors.New("--field-manager is empty; give a name such as metadrift")
	case v.MaxRemovals < caps.None || v.MaxChanges < caps.None:
		return nil, errors.New("--max-removals and --max-changes take a number of objects, or -1 for no cap")
	case v.LedgerRetention < time.Second:
		return nil, errors.New("--ledger-retention: give a time such as 720h")
	}
	given := &policies.Settings{}
	for flag, take := range map[string]func(){
		"field-manager":     func() { given.FieldManager = v.Manager },
		"prune":             func() { given.Prune = &v.Prune },
		"max-removals":      func() { given.MaxRemovals = &v.MaxRemovals },
		"max-changes":       func() { given.MaxChanges = &v.MaxChanges },
		"guard":             func() { given.Guard = string(v.Guard) },
		"allow-side-effect": func() { given.AllowSideEffects = append([]string{}, v.AllowSideEffects...) },
		"ledger":            func() { given.Ledger = &v.Ledger },
		"ledger-retention":  func() { given.LedgerRetention = v.LedgerRetention },
		"impact":            func() { given.Impact = string(v.Impact) },
	} {
		if cmd.Flags().Changed(flag) {
			take()
		}
	}
	return given, apply.Options{Manager: v.Manager, AllowSideEffects: v.AllowSideEffects}.Validate()
}
