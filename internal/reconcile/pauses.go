package reconcile

import (
	"slices"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/state"
)

// StateObject returns an object's name as the state has it.
func (id ObjectID) StateObject() state.Object {
	return state.Object{Group: id.Kind.Group, Kind: id.Kind.Kind, Namespace: id.Namespace, Name: id.Name}
}

// pauseGate holds what the pauses cover.
func (e *Engine) pauseGate(b *Binding) Gate {
	return func(p Planned) Hold {
		paused := e.config.Pauses()
		switch {
		case slices.Contains(paused.Objects, p.ID.StateObject()):
			return Hold{Reason: ObjectPaused}
		case p.Finding.Policy != "" && slices.Contains(paused.Policies, p.Finding.Policy):
			return Hold{Reason: PolicyPaused}
		case p.Finding.Status == drift.Orphaned && len(paused.Policies) > 0:
			// The revision in force may no longer have the policy that wrote it, or the key in that policy.
			switch last, known := e.ledgerOf(b).LastWrite(p.Object.UID, p.Finding.ID()); {
			case !known || last.Policy == "":
				return Hold{Reason: MayBePaused}
			case slices.Contains(paused.Policies, last.Policy):
				return Hold{Reason: PolicyPaused}
			}
		}
		if paused.All {
			return Hold{Reason: Paused}
		}
		return Hold{}
	}
}

// IsPaused reports whether a pause has held a finding.
func IsPaused(f drift.Finding) bool {
	return f.Result == drift.Skipped && slices.ContainsFunc([]Reason{Paused, PolicyPaused, MayBePaused}, func(r Reason) bool {
		return f.Reason == Hold{Reason: r}.String()
	})
}
