package drift

import "github.com/metadrift/metadrift/policies"

// IsPlanned reports whether the finding is about to be written.
func (f Finding) IsPlanned() bool { return f.Result == Planned }

// ChangesValue reports whether the action does more than change who owns the key. A lift loses no value, so it does not count.
func (f Finding) ChangesValue() bool {
	return f.Action == Set || f.Action == Remove || f.Action == PutBack
}

// ChangesLabel reports whether a label is about to get another value, or to come or go.
func (f Finding) ChangesLabel() bool {
	return f.IsPlanned() && f.Field == policies.Labels && f.ChangesValue()
}

// ChangesTaint reports whether a taint is about to get another value, or to come or go. A lift does not count.
func (f Finding) ChangesTaint() bool {
	return f.IsPlanned() && f.Field == policies.Taints && f.ChangesValue()
}

// IsDestructive reports whether the action overwrites or removes a value that is there.
func (f Finding) IsDestructive() bool { return f.ChangesValue() && f.Have != nil }

// IsRemoval reports whether the action counts as a removal. Giving an orphan its earlier value does.
func (f Finding) IsRemoval() bool {
	return f.Action == Remove || f.Action == PutBack && f.Status == Orphaned
}

// IsCounted reports whether a planned action counts against the caps. A yield and a lift do not.
func (f Finding) IsCounted() bool { return f.IsPlanned() && f.Action != Yield && f.Action != Lift }

// Leaves returns the value that the action leaves, even a hidden one, or nil for a removal.
func (f Finding) Leaves() *string {
	if f.Action == Remove {
		return nil
	}
	return f.Value()
}

// Resolve gives every finding that is still planned its result.
func Resolve(findings []Finding, result Result, reason string) {
	for i := range findings {
		if f := &findings[i]; f.IsPlanned() {
			f.Result, f.Reason = result, reason
		}
	}
}

// Adopting returns the finding with a write that leaves an ordinary claim, even where another tool applies to the object.
func (f Finding) Adopting() Finding {
	f.adopts = true
	return f
}
