package reconcile

import (
	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/policies"
)

// Hold can veto a planned action: it returns Blocked or Skipped with a reason, or "".
type Hold func(id ObjectID, o *policies.Object, f drift.Finding) (drift.Result, string)

// Or asks h, then other. Either may be nil.
func (h Hold) Or(other Hold) Hold {
	if h == nil {
		return other
	}
	if other == nil {
		return h
	}
	return func(id ObjectID, o *policies.Object, f drift.Finding) (drift.Result, string) {
		if result, reason := h(id, o, f); result != "" {
			return result, reason
		}
		return other(id, o, f)
	}
}

// HoldRemovals blocks every removal, for this reason.
func HoldRemovals(reason string) Hold {
	return func(_ ObjectID, _ *policies.Object, f drift.Finding) (drift.Result, string) {
		if f.Action == drift.Remove {
			return drift.Blocked, reason
		}
		return "", ""
	}
}
