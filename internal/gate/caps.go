package gate

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/policies"
)

// The reasons that have to do with the caps.
const (
	// PastACap is told of once, for all the objects.
	PastACap Reason = "past a cap"
	// NotCounted is a write that only waits for its turn.
	NotCounted        Reason = "not counted"
	RemovalNotCounted Reason = "removal not counted"
)

// countRetry is how soon a change is tried again that waits for the count of an edit.
const countRetry = 200 * time.Millisecond

// ChangeID returns what the caps know a finding's change by.
func ChangeID(uid types.UID, f drift.Finding) caps.ChangeID {
	return caps.NewChangeID(string(uid), string(f.Field), f.Key, string(f.Action), ptr.Deref(f.Value(), ""))
}

func kindNotCounted(_ *Facts, w Write) Verdict {
	if w.Binding.IsUncounted(w.ID.GroupKind()) {
		return skip(NotCounted, "it waits until a sweep has counted the changes to this kind against the cap")
	}
	return Verdict{}
}

func pastACap(f *Facts, w Write) Verdict {
	switch e := f.Exceeded; {
	case e.Removals.Held() && w.Finding.IsRemoval():
		return block(PastACap, e.Removals.WithAdvice())
	case e.Changes.Held():
		return block(PastACap, e.Changes.WithAdvice())
	}
	return Verdict{}
}

func leftForSweep(f *Facts, w Write) Verdict {
	k := w.Finding
	opened := w.ID == f.Turn.ID && k.Field == policies.Labels && slices.Contains(f.Turn.Opened, k.Key)
	if f.Purpose == ForEvent && !opened && (k.IsRemoval() || k.Action == drift.Release && k.Status != drift.Shared) {
		return skip(NotCounted, "only a sweep removes keys, so it waits for the next one")
	}
	return Verdict{}
}

// awaitsApproval holds only destructive changes. A lost key is put back whatever is held.
func awaitsApproval(f *Facts, w Write) Verdict {
	if f.Held == nil || !w.Finding.IsDestructive() || w.Binding.Revision.Settings.MaxChanges == caps.None {
		return Verdict{}
	}
	switch held, uncounted := f.Held.Holds(w.ID, ChangeID(w.Object.UID, w.Finding)); {
	case held != nil:
		return block(PastACap, fmt.Sprintf("it is part of a change to %s, past the cap of %d; see metadrift status", hint.Count(held.Count, "object"), held.Limit))
	case uncounted:
		return Verdict{NotCounted, drift.Skipped, "it waits until the other changes with the same cause have been counted against the cap", countRetry}
	}
	return Verdict{}
}

// removalNotCounted comes after the impact check, since a removal that it blocks was not counted either.
func removalNotCounted(f *Facts, w Write) Verdict {
	if f.Purpose == ForSweep && w.ID == f.Turn.ID && !f.Turn.RemovalsCounted && f.Decision.ImpactChecked && w.Finding.IsRemoval() {
		return block(RemovalNotCounted, "it appeared after the removals were counted; the next sweep will remove it")
	}
	return Verdict{}
}
