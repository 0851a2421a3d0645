package policies

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/schedule"
	"github.com/metadrift/metadrift/internal/sideeffect"
	"github.com/metadrift/metadrift/internal/yamldoc"
)

// SettingsKind is the kind of the one document in a source that says how its policies are applied.
const SettingsKind = "MetadataSettings"

// Settings are what a MetadataSettings document says. A field that it leaves out is nil or empty.
type Settings struct {
	// Position is where the document is.
	Position Position

	FieldManager     string
	Prune            *bool
	Vars             map[string]string
	MaxRemovals      *int // -1 for no cap
	MaxChanges       *int
	Guard            string
	AllowSideEffects []string
	Impact           string
	Ledger           *bool
	LedgerRetention  time.Duration
	Windows          []Window
}

// Window is a time in which a new revision may, or may not, take over from the one that has it.
type Window struct {
	Kind     string // allow or deny
	Schedule string // cron fields for its starts
	Duration time.Duration
}

type settingsDocument struct {
	APIVersion text             `yaml:"apiVersion"`
	Kind       text             `yaml:"kind"`
	Metadata   settingsMetadata `yaml:"metadata"`
	Spec       settingsSpec     `yaml:"spec,omitempty"`
}

type settingsMetadata struct {
	Name        text    `yaml:"name" doc:"Any name; a patch finds the settings by it."`
	Namespace   ignored `yaml:"namespace,omitempty" doc:"Has no effect."`
	Labels      ignored `yaml:"labels,omitempty" doc:"For kustomize to select on."`
	Annotations ignored `yaml:"annotations,omitempty" doc:"Have no effect."`
}

type settingsSpec struct {
	FieldManager     text         `yaml:"fieldManager,omitempty" doc:"The name that metadrift writes under in managedFields. Give each source its own."`
	Prune            *bool        `yaml:"prune,omitempty" doc:"Remove the keys that metadrift set and that no policy names any more. Needs fieldManager."`
	Vars             literals     `yaml:"vars,omitempty" doc:"Values for vars in expressions."`
	MaxRemovals      *int32       `yaml:"maxRemovals,omitempty" doc:"Remove nothing if keys would be removed from more objects than this. 100 by default; -1 for no cap."`
	MaxChanges       *int32       `yaml:"maxChanges,omitempty" doc:"Hold a change that reaches more objects than this. By default, and with -1, there is no cap."`
	Guard            text         `yaml:"guard,omitempty" doc:"Which writes are dry-run first. auto by default."`
	AllowSideEffects list         `yaml:"allowSideEffects,omitempty" doc:"Paths of fields that the guard lets admission change."`
	Impact           text         `yaml:"impact,omitempty" doc:"What to do about a change that would disturb what is running. block by default."`
	Ledger           *bool        `yaml:"ledger,omitempty" doc:"Record what is written, so that it can be undone. true by default."`
	LedgerRetention  text         `yaml:"ledgerRetention,omitempty" doc:"How long the ledger keeps an entry. 720h by default."`
	Windows          []windowSpec `yaml:"windows,omitempty" doc:"When a new revision may take over in the daemon. A deny window wins."`
}

type windowSpec struct {
	Kind     text `yaml:"kind" doc:"allow or deny."`
	Schedule text `yaml:"schedule" doc:"When it starts: five cron fields, in UTC unless they start with TZ=."`
	Duration text `yaml:"duration" doc:"How long it lasts, such as 64h."`
}

var (
	guardModes  = []string{"auto", "always", "off"}
	impactModes = []string{"block", "warn", "off"}
	windowKinds = []string{"allow", "deny"}
	varName     = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
)

// Settings returns those of the source. If it has none, all are left out.
func (s *Set) Settings() Settings {
	if s.settings == nil {
		return Settings{}
	}
	spec := s.settings.Spec
	out := Settings{Position: s.settingsPosition, FieldManager: spec.FieldManager.Value, Guard: spec.Guard.Value, Impact: spec.Impact.Value}
	if spec.Prune != nil {
		out.Prune = new(*spec.Prune)
	}
	if spec.Ledger != nil {
		out.Ledger = new(*spec.Ledger)
	}
	out.LedgerRetention, _ = time.ParseDuration(spec.LedgerRetention.Value) // It has been checked, and is 0 if it is left out.
	if spec.MaxRemovals != nil {
		out.MaxRemovals = new(int(*spec.MaxRemovals))
	}
	if spec.MaxChanges != nil {
		out.MaxChanges = new(int(*spec.MaxChanges))
	}
	if len(spec.AllowSideEffects) > 0 {
		out.AllowSideEffects = spec.AllowSideEffects.strings()
	}
	for _, w := range spec.Windows {
		duration, _ := time.ParseDuration(w.Duration.Value) // It has been checked.
		out.Windows = append(out.Windows, Window{w.Kind.Value, w.Schedule.Value, duration})
	}
	if len(spec.Vars) > 0 {
		out.Vars = map[string]string{}
	}
	for name, value := range spec.Vars {
		out.Vars[name] = value.Value
	}
	return out
}

// addSettings checks a settings document, and makes it the set's.
func (c *checker) addSettings(set *Set, n *yaml.Node) {
	c.misshapen = false
	c.report(yamldoc.Faults(n))
	d := &settingsDocument{}
	c.decode(n, d, "")
	if set.settings != nil {
		c.errorf(n.Line, "a source has at most one %s, and there is another at %s; merge them, or make this one a kustomize patch",
			SettingsKind, set.settingsPosition)
	}
	set.settings, set.settingsPosition = d, c.position(n.Line)
	if d.Metadata.Name.Value == "" && !c.misshapen {
		c.errorf(lineOf(n, "metadata", "name"), "metadata.name is missing; any name will do, such as settings")
	}
	s := &d.Spec
	if s.FieldManager.Line != 0 && s.FieldManager.Value == "" {
		c.errorf(s.FieldManager.Line, "spec.fieldManager is empty; give a name such as metadrift")
	} else if err := names.CheckManager(s.FieldManager.Value); err != nil {
		c.errorf(s.FieldManager.Line, "%v", err)
	}
	if s.Prune != nil && *s.Prune && s.FieldManager.Line == 0 {
		c.warnf(lineOf(n, "spec", "prune"), "prune needs an explicit field manager; set spec.fieldManager, or every command needs --field-manager")
	}
	for field, limit := range map[string]*int32{"maxRemovals": s.MaxRemovals, "maxChanges": s.MaxChanges} {
		if limit != nil && *limit < -1 {
			c.errorf(lineOf(n, "spec", field), "spec.%s takes a number of objects, or -1 for no cap", field)
		}
	}
	if s.LedgerRetention.Line != 0 {
		c.duration(s.LedgerRetention, "spec.ledgerRetention")
	}
	for _, w := range s.Windows {
		c.checkWindow(w, lineOf(n, "spec", "windows"))
	}
	c.oneOf(s.Guard, "guard", guardModes)
	c.oneOf(s.Impact, "impact", impactModes)
	for _, path := range s.AllowSideEffects {
		if _, err := sideeffect.Parse(path.Value); err != nil {
			c.errorf(path.Line, "%v", err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Vars)) {
		if name == "context" {
			c.errorf(lineOf(n, "spec", "vars", name), "vars.context is the name of the kubeconfig's context; call this one something else")
		} else if !varName.MatchString(name) {
			c.errorf(lineOf(n, "spec", "vars", name), "%s is no name for a variable; start with a letter, and use letters, digits, '_', '-' and '.'",
				quote(name))
		}
	}
}

func (c *checker) checkWindow(w windowSpec, line int) {
	if min(w.Kind.Line, w.Schedule.Line, w.Duration.Line) == 0 {
		if !c.misshapen {
			c.errorf(max(line, w.Kind.Line, w.Schedule.Line, w.Duration.Line),
				`a window needs a kind, a schedule and a duration, such as {kind: deny, schedule: "0 16 * * FRI", duration: 64h}`)
		}
		return
	}
	c.oneOf(w.Kind, "kind of window", windowKinds)
	c.duration(w.Duration, "a window's duration")
	starts, err := schedule.Parse(w.Schedule.Value)
	if err == nil && strings.HasPrefix(starts.Spec, "@every") {
		err = errors.New("an interval has no fixed start")
	}
	if err != nil {
		c.errorf(w.Schedule.Line, `a window's schedule is %s: %s; write five cron fields, such as "TZ=Europe/Berlin 0 16 * * FRI"`,
			quote(w.Schedule.Value), strings.Trim(quote(err.Error()), `"`))
	}
}

func (c *checker) oneOf(t text, field string, allowed []string) {
	if t.Line != 0 && !slices.Contains(allowed, t.Value) {
		c.errorf(t.Line, "unknown %s %s; %s", field, quote(t.Value), hint.Choose(t.Value, allowed))
	}
}
