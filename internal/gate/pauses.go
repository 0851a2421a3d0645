package gate

import (
	"slices"

	"github.com/metadrift/metadrift/drift"
)

// The reasons for a write that is not to be made just now.
const (
	Paused       Reason = "paused"
	LeaseExpired Reason = "lease expired"
	Excluded     Reason = "excluded"
)

const (
	paused       = "paused"
	policyPaused = "its policy is paused"
	mayBePaused  = "a policy is paused, and the ledger does not say that the key is another's"
)

// IsPaused reports whether a pause has held a finding.
func IsPaused(f drift.Finding) bool {
	return f.Result == drift.Skipped && (f.Reason == paused || f.Reason == policyPaused || f.Reason == mayBePaused)
}

func pausedByName(f *Facts, w Write) Verdict {
	if f.Pauses == nil {
		return Verdict{}
	}
	switch pauses := f.Pauses(); {
	case slices.Contains(pauses.Objects, w.ID):
		return skip(Paused, paused)
	case w.Finding.Policy != "" && slices.Contains(pauses.Policies, w.Finding.Policy):
		return skip(Paused, policyPaused)
	case w.Finding.Status == drift.Orphaned && len(pauses.Policies) > 0:
		// The revision in force may no longer have the policy that wrote it, or the key in that policy.
		switch last, known := f.Ledger.LastWrite(w.Object.UID, w.Finding.ID()); {
		case !known || last.Policy == "":
			return skip(Paused, mayBePaused)
		case slices.Contains(pauses.Policies, last.Policy):
			return skip(Paused, policyPaused)
		}
	}
	return Verdict{}
}

func allPaused(f *Facts, _ Write) Verdict {
	if f.Pauses != nil && f.Pauses().All {
		return skip(Paused, paused)
	}
	return Verdict{}
}

func leaseExpired(f *Facts, _ Write) Verdict {
	if f.LeaseExpired != nil && f.LeaseExpired() {
		return skip(LeaseExpired, "this replica's lease has expired")
	}
	return Verdict{}
}

func excluded(f *Facts, w Write) Verdict {
	if f.Included != nil && !f.Included(w.ID) {
		return skip(Excluded, "not part of the change")
	}
	return Verdict{}
}
