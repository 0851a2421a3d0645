package plan

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/metadrift/metadrift/internal/revision"
)

// SettingChange is a setting that differs between the two sides. A side that has no such variable is null.
type SettingChange struct {
	Context string  `json:"context,omitempty"`
	Name    string  `json:"name"` // as under spec; a variable is vars.NAME
	Old     *string `json:"old"`
	New     *string `json:"new"`
}

// settingValues returns the settings as text, by their names.
func settingValues(s revision.Settings) map[string]*string {
	values := map[string]*string{
		"fieldManager":     &s.Manager,
		"prune":            new(strconv.FormatBool(s.Prune)),
		"maxRemovals":      new(strconv.Itoa(s.MaxRemovals)),
		"maxChanges":       new(strconv.Itoa(s.MaxChanges)),
		"guard":            new(string(s.Guard)),
		"allowSideEffects": new(strings.Join(s.AllowSideEffects, ", ")),
		"impact":           new(string(s.Impact)),
		"ledger":           new(strconv.FormatBool(s.Ledger)),
		"ledgerRetention":  new(s.LedgerRetention.String()),
	}
	var windows []string
	for _, w := range s.Windows {
		windows = append(windows, fmt.Sprintf("%s for %s from %s", w.Kind, w.Duration, w.Schedule))
	}
	if len(windows) > 0 {
		values["windows"] = new(strings.Join(windows, "; "))
	}
	for name, value := range s.Vars {
		values["vars."+name] = &value
	}
	return values
}

// noteSettings compares what the two sources say, so that a flag cannot hide a change from the reviewer.
func (p *Plan) noteSettings(base, head *revision.Revision) {
	before := settingValues(revision.Defaults().With(base.Set.Settings()))
	after := settingValues(revision.Defaults().With(head.Set.Settings()))
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if before[name] == nil || after[name] == nil || *before[name] != *after[name] {
			p.Settings = append(p.Settings, SettingChange{Name: name, Old: before[name], New: after[name]})
		}
	}
	if base.Settings.Manager != head.Settings.Manager {
		p.Warnings = append(p.Warnings, fmt.Sprintf("the field manager changes from %q to %q: a running daemon refuses that until it is "+
			"installed again, and the keys written so far stay with the old name unless takeOverFrom has it",
			base.Settings.Manager, head.Settings.Manager))
	}
}
