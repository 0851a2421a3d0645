package revision

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"

	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/policies"
)

// GuardMode says which writes are dry-run first.
type GuardMode string

// The guard modes.
const (
	GuardAuto   GuardMode = "auto"
	GuardAlways GuardMode = "always"
	GuardOff    GuardMode = "off"
)

// ImpactMode says what is done about a change that would stop a selector matching.
type ImpactMode string

// The impact modes.
const (
	ImpactWarn  ImpactMode = "warn"
	ImpactBlock ImpactMode = "block"
	ImpactOff   ImpactMode = "off"
)

// Settings say how a revision's policies are applied.
type Settings struct {
	Manager          string
	Prune            bool
	Vars             map[string]string
	MaxRemovals      int
	MaxChanges       int
	Guard            GuardMode
	AllowSideEffects []string
	Impact           ImpactMode
	Ledger           bool
	LedgerRetention  time.Duration
	Windows          []policies.Window

	// RetentionChosen says that LedgerRetention is more than the default, which gives way to what the ledger has stored.
	RetentionChosen bool
}

// Defaults returns the settings that apply when neither a flag nor the source gives any.
func Defaults() Settings {
	return Settings{
		Manager: drift.DefaultManager, MaxRemovals: 100, MaxChanges: caps.None, Guard: GuardAuto, Impact: ImpactBlock,
		Ledger: true, LedgerRetention: 720 * time.Hour,
	}
}

// Caps returns the limits on one sweep.
func (s Settings) Caps() caps.Limits {
	return caps.Limits{Removals: s.MaxRemovals, Changes: s.MaxChanges}
}

// With returns the settings with those that are given in their place. Variables are replaced one by one.
func (s Settings) With(given policies.Settings) Settings {
	vars := map[string]string{}
	maps.Copy(vars, s.Vars)
	maps.Copy(vars, given.Vars)
	if given.AllowSideEffects != nil {
		s.AllowSideEffects = given.AllowSideEffects
	}
	if given.Windows != nil {
		s.Windows = given.Windows
	}
	return Settings{
		Windows:          s.Windows,
		Manager:          cmp.Or(given.FieldManager, s.Manager),
		Prune:            ptr.Deref(given.Prune, s.Prune),
		Vars:             vars,
		MaxRemovals:      ptr.Deref(given.MaxRemovals, s.MaxRemovals),
		MaxChanges:       ptr.Deref(given.MaxChanges, s.MaxChanges),
		Guard:            cmp.Or(GuardMode(given.Guard), s.Guard),
		AllowSideEffects: s.AllowSideEffects,
		Impact:           cmp.Or(ImpactMode(given.Impact), s.Impact),
		Ledger:           ptr.Deref(given.Ledger, s.Ledger),
		LedgerRetention:  cmp.Or(given.LedgerRetention, s.LedgerRetention),
		RetentionChosen:  s.RetentionChosen || given.LedgerRetention != 0,
	}
}

var (
	// ErrPruneNeedsManager is a revision that prunes under a name which nobody has chosen.
	ErrPruneNeedsManager = errors.New("pruning removes every key of the field manager that this source's policies do not name, " +
		"so it needs an explicit --field-manager, or fieldManager in the settings; use metadrift if no other source has that name")
	errPruneOfOneFile = errors.New("pruning refuses a single file, since the keys of every policy outside it would be orphans; " +
		"give the folder that holds all your policies")
)

// checkSettings finds where a source's settings and the flags do not go together.
func checkSettings(source, flags policies.Settings, singleFile bool) error {
	prune := Defaults().With(source).With(flags).Prune
	switch {
	case source.FieldManager != "" && flags.FieldManager != "" && source.FieldManager != flags.FieldManager:
		return fmt.Errorf("%s: the settings name the field manager %q, and --field-manager or its variable names %q; "+
			"leave the flag out, or make them agree", source.Position, source.FieldManager, flags.FieldManager)
	case prune && source.FieldManager == "" && flags.FieldManager == "":
		return ErrPruneNeedsManager
	case prune && singleFile:
		return errPruneOfOneFile
	}
	return nil
}
