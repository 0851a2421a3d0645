package reconcile

import (
	"fmt"
	"time"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// Planned is a change to one key that is about to be written.
type Planned struct {
	ID       ObjectID
	Object   *policies.Object
	Finding  drift.Finding
	Revision *Revision
}

// Gate can hold a planned change back. The zero Hold lets it pass. A gate is asked while an object is decided
// about, so that nothing is built on a held change, and again just before each request. It must not block.
type Gate func(Planned) Hold

// Reason is why a gate holds a change.
type Reason int

// The reasons.
const (
	LeaseExpired Reason = iota + 1
	Paused              // everything is
	ObjectPaused        // by name
	PolicyPaused
	MayBePaused       // an orphan that a paused policy may have written
	Contested         // something keeps undoing it
	RemovalCap        // --max-removals
	ChangeCap         // --max-changes
	KindNotCounted    // no sweep has yet counted its kind against --max-changes
	AwaitsApproval    // a count has found it past --max-changes
	EditNotCounted    // an edit of a related object is being counted
	RemovalNotCounted // it appeared after the sweep had counted
	LeftForSweep      // an event never removes a key, or releases an orphan
	AfterMissing      // the object's missing keys go first
	HasImpact         // or that cannot be ruled out
	LostController    // another object did, after the same change
	NotRecorded       // the ledger cannot be read or written
	Refused           // by the server, as a dry run of it has shown
	Excluded          // from a plan's dry run
)

// Hold is a gate's answer.
type Hold struct {
	Reason Reason
	// RetryAfter, if set, is when the gate will let the change pass.
	RetryAfter time.Duration
	// Rivals are the other managers of a Contested key.
	Rivals []string
	// Count is the number of objects that went past a cap's Limit.
	Count, Limit int
	// Cause is the server's answer to a Refused key, or the ledger's error.
	Cause error
	// Objection goes with HasImpact and LostController.
	Objection *Objection
}

// Held reports whether the change has to wait.
func (h Hold) Held() bool { return h.Reason != 0 }

// Result returns Skipped unless a person should look at the change.
func (h Hold) Result() drift.Result {
	switch h.Reason {
	case Contested, RemovalCap, ChangeCap, AwaitsApproval, RemovalNotCounted, HasImpact, LostController, NotRecorded:
		return drift.Blocked
	case Refused:
		return drift.Failed
	default:
		return drift.Skipped
	}
}

// String words the reason for a person.
func (h Hold) String() string {
	switch h.Reason {
	case LeaseExpired:
		return "this replica's lease has expired"
	case Paused, ObjectPaused:
		return "paused"
	case PolicyPaused:
		return "its policy is paused"
	case MayBePaused:
		return "a policy is paused, and the ledger does not say that the key is another's"
	case Contested:
		rival := "something that managedFields does not name (the audit log will)"
		if len(h.Rivals) > 0 {
			rival = report.Owners(h.Rivals)
		}
		return "contested: " + rival + " keeps undoing this repair, so it is tried less and less often; make one side give way"
	case RemovalCap:
		return fmt.Sprintf("%s; if that is right, pass --max-removals %d, or raise maxRemovals in the settings", h.pastTheCap(), h.Count)
	case ChangeCap:
		return fmt.Sprintf("%s; if that is right, pass --max-changes %d, or raise maxChanges in the settings", h.pastTheCap(), h.Count)
	case AwaitsApproval:
		return fmt.Sprintf("it is part of a change to %s, past the cap of %d; see metadrift status", hint.Count(h.Count, "object"), h.Limit)
	case EditNotCounted:
		return "it waits until the other changes with the same cause have been counted against the cap"
	case KindNotCounted:
		return "it waits until a sweep has counted the changes to this kind against the cap"
	case RemovalNotCounted:
		return "it appeared after the removals were counted; the next sweep will remove it"
	case LeftForSweep:
		return "only a sweep removes keys, so it waits for the next one"
	case AfterMissing:
		return "it waits until the missing keys are written"
	case HasImpact:
		return h.Objection.String()
	case LostController:
		return h.Objection.lostController()
	case NotRecorded:
		return fmt.Sprint("the old value would be lost, since the ledger cannot be used: ", h.Cause)
	case Refused:
		return fmt.Sprint(h.Cause)
	case Excluded:
		return "not part of the change"
	}
	return ""
}

func (h Hold) pastTheCap() string {
	verb := "change"
	if h.Reason == RemovalCap {
		verb = "remove keys from"
	}
	return fmt.Sprintf("the sweep would %s %s, past the cap of %d", verb, hint.Count(h.Count, "object"), h.Limit)
}

type gates []Gate

// ask returns the first hold.
func (all gates) ask(p Planned) Hold {
	for _, gate := range all {
		if hold := gate(p); hold.Held() {
			return hold
		}
	}
	return Hold{}
}

// forCounting returns gates that let pass what is held only because nothing may be written just now.
// Otherwise a pause that ended during a scan would let half of a change in under the cap.
func (all gates) forCounting() gates {
	var counting gates
	for _, gate := range all {
		counting = append(counting, func(p Planned) Hold {
			hold := gate(p)
			if hold.Reason == LeaseExpired || hold.Reason == Paused || hold.Reason == KindNotCounted {
				return Hold{}
			}
			return hold
		})
	}
	return counting
}

// holdRemovals gives every removal the same answer.
func holdRemovals(hold Hold) Gate {
	return func(p Planned) Hold {
		if isRemoval(p.Finding) {
			return hold
		}
		return Hold{}
	}
}
