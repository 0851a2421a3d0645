package ledger

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/policies"
)

// KeyHistory is the entries of one key of one object, from the oldest on.
type KeyHistory []Entry

// ByKey returns the whole history of each key that has an entry which passes a test.
func (h History) ByKey(test func(Entry) bool) map[types.UID]map[policies.Key]KeyHistory {
	all := map[types.UID]map[policies.Key]KeyHistory{}
	for _, e := range h.Entries {
		if !test(e) {
			continue
		}
		if all[e.UID] == nil {
			all[e.UID] = map[policies.Key]KeyHistory{}
		}
		all[e.UID][e.KeyID()] = nil
	}
	for _, e := range h.Entries {
		if entries, wanted := all[e.UID][e.KeyID()]; wanted {
			all[e.UID][e.KeyID()] = append(entries, e)
		}
	}
	for _, keys := range all {
		for _, entries := range keys {
			slices.SortFunc(entries, func(a, b Entry) int { return a.position().compare(b.position()) })
		}
	}
	return all
}

// Live is a key as it is now.
type Live struct {
	Value *string
	// Ours says that we own it, under either of our names. Theirs says that someone else does.
	Ours, Theirs bool
	// Prunable says that only our field manager itself owns it.
	Prunable bool
}

// Reversibility says whether a write can be taken back.
type Reversibility int

// Only a write that is Reversible can.
const (
	Reversible Reversibility = iota
	AlreadyBack
	ChangedSince
	NotRecorded
)

// Reverse works out how to take back those of the writes that pass a test, of which there must be one.
// It returns the entry whose old value the key should have.
func (h KeyHistory) Reverse(test func(Entry) bool, live Live) (Entry, Reversibility) {
	first := slices.IndexFunc(h, test)
	if slices.ContainsFunc(h[first:], func(e Entry) bool { return e.Omitted }) {
		return h[first], NotRecorded
	}
	to, found := h.walkBack(first, test, live)
	switch {
	case found && live.Prunable && to.Destructive() && !to.WasOurs:
		return to, Reversible // Even if a policy has since set the same value, which would go with that policy.
	case ptr.Equal(live.Value, to.Old):
		return to, AlreadyBack
	case !found, live.Theirs && !live.Ours, !live.Ours && !h.endsWith(live.Value):
		return to, ChangedSince
	}
	return to, Reversible
}

// endsWith reports whether the last write that landed may have left this value.
func (h KeyHistory) endsWith(value *string) bool {
	for _, e := range slices.Backward(h) {
		if ptr.Equal(e.New, value) {
			return true
		}
		if e.Confirmed {
			break
		}
	}
	return false
}

// onlyWeWroteAfter reports whether no later entry took a value that someone else had set meanwhile.
func (h KeyHistory) onlyWeWroteAfter(last int) bool {
	for i := last + 1; i < len(h); i++ {
		if e := h[i]; e.Confirmed && e.Destructive() && !e.WasOurs && !h[:i].endsWith(e.Old) {
			return false
		}
	}
	return true
}

// undo returns the entry that took the first one back, or nil if there is none or it was undone in its turn.
func (h KeyHistory) undo() (undo *Entry) {
	for _, e := range h[1:] {
		rest, times := shortName(e.Revision), 0
		for ; strings.HasPrefix(rest, UndoPrefix) && rest != shortName(h[0].Revision); times++ {
			rest = strings.TrimPrefix(rest, UndoPrefix)
		}
		if e.Confirmed && times > 0 && (rest == shortName(h[0].Revision) || rest == h[0].Commit) {
			undo = nil
			if times%2 == 1 {
				undo = &e
			}
		}
	}
	return undo
}

// walkBack follows a value back through the writes that led to it, for as long as nobody else came between.
// It goes through later writes by our policies too: a revert can itself write to a key that only the bad revision had freed.
func (h KeyHistory) walkBack(first int, test func(Entry) bool, live Live) (to Entry, found bool) {
	last := len(h) - 1
	for !test(h[last]) {
		last--
	}
	to = h[last]
	if undo := h[last:].undo(); undo != nil {
		to.Old = undo.New
		return to, false
	}
	value := live.Value
	readded := false // someone may have deleted the key before we set it again
	if live.Prunable && !h.endsWith(value) && !ptr.Equal(h[last].New, value) {
		value, readded = nil, true // The entry of that addition was lost, or dropped.
	}
	for i := len(h) - 1; i >= first; i-- {
		if i > last && ptr.Equal(h[last].New, value) && h[:i+1].onlyWeWroteAfter(last) {
			i = last // Whatever came later has been taken back.
		}
		e := h[i]
		leadsHere := ptr.Equal(e.New, value) || readded && e.Confirmed
		switch {
		case !leadsHere && !e.Confirmed:
			continue
		case !leadsHere, i > last && (e.PutBack || e.IsUndo()):
			return to, found
		}
		value, readded = e.Old, e.Old == nil
		if test(e) {
			to, found = e, true
		}
	}
	return to, found
}
