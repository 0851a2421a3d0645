package ledger

import (
	"strings"
	"testing"

	"k8s.io/utils/ptr"
)

func value(text string) *string {
	if text == "-" {
		return nil
	}
	return &text
}

// keyHistory takes words such as "bad:a>b". "-" is an absent key, and a "?" at the end is a write that is not confirmed.
func keyHistory(words string) (h KeyHistory) {
	for word := range strings.FieldsSeq(words) {
		at := strings.LastIndex(word, ":")
		change, unconfirmed := strings.CutSuffix(word[at+1:], "?")
		before, after, _ := strings.Cut(change, ">")
		h = append(h, Entry{Revision: word[:at], Old: value(before), New: value(after), Confirmed: !unconfirmed})
	}
	return h
}

func TestReverse(t *testing.T) {
	for _, c := range []struct {
		name, history, live, owner string
		want                       Reversibility
		to                         string
	}{
		{"an overwrite", "bad:a>b", "b", "ours", Reversible, "a"},
		{"a removal", "bad:a>-", "-", "", Reversible, "a"},
		{"an addition", "bad:->b", "b", "ours", Reversible, "-"},
		{"a copied value that changed", "bad:a>b bad:b>c", "c", "ours", Reversible, "a"},
		{"a rival's later value, overwritten again", "bad:a>b bad:x>b", "b", "ours", Reversible, "x"},
		{"a key that was lost and repaired", "bad:a>b bad:->b next:->b", "b", "ours", Reversible, "a"},
		{"a key that the revert filled in", "bad:a>- revert:->c", "c", "ours", Reversible, "a"},
		{"a later revision that was undone", "bad:a>b next:b>c undo:next:c>b", "b", "ours", Reversible, "a"},
		{"the same value, filled in by the revert", "bad:a>- revert:->a", "a", "prunable", Reversible, "a"},
		{"an addition that has no entry", "bad:a>-", "c", "prunable", Reversible, "a"},
		{"an undo that was undone", "bad:a>- undo:bad:->a undo:undo:bad:a>-", "-", "", Reversible, "a"},
		{"a crash after the write", "bad:a>b?", "b", "ours", Reversible, "a"},
		{"a record in between that never landed", "bad:a>b bad:b>c? bad:b>d", "d", "ours", Reversible, "a"},

		{"run again", "bad:a>b undo:bad:b>a", "a", "ours", AlreadyBack, "a"},
		{"a write that never landed", "bad:a>b?", "a", "theirs", AlreadyBack, "a"},

		{"a rival's value", "bad:a>b", "x", "theirs", ChangedSince, "a"},
		{"a rival's deletion", "bad:a>b", "-", "", ChangedSince, "a"},
		{"a rival's value that a record happens to have", "bad:a>b?", "b", "theirs", ChangedSince, "a"},
		{"a rival's value that a later revision overwrote", "bad:a>b next:x>c", "c", "ours", ChangedSince, "a"},
		{"removed by hand after the undo", "bad:a>- undo:bad:->a", "-", "", ChangedSince, "a"},
		{"run again after a later removal", "bad:a>- undo:bad:->a next:a>-", "-", "", ChangedSince, "a"},
		{"a rival's value that a later revision removed", "bad:a>- next:x>-", "-", "", ChangedSince, "a"},
		{"an earlier revision that was undone", "first:a>b bad:b>c undo:first:c>a", "a", "ours", ChangedSince, "b"},
	} {
		live := Live{Value: value(c.live), Ours: c.owner == "ours" || c.owner == "prunable", Prunable: c.owner == "prunable", Theirs: c.owner == "theirs"}
		to, got := keyHistory(c.history).Reverse(func(e Entry) bool { return e.Revision == "bad" }, live)
		if got != c.want || !ptr.Equal(to.Old, value(c.to)) {
			t.Errorf("%s: got %d, and %q", c.name, got, ptr.Deref(to.Old, "-"))
		}
	}
}

func TestFindingARevision(t *testing.T) {
	h := History{Entries: keyHistory("main@sha1:abcd12:a>b sha1:abcd12:a>b main@sha1:abcd34:a>b undo:main@sha1:abcd12:b>a")}
	for name, want := range map[string]int{"abcd1": 2, "main@sha1:abcd34": 1, "undo:abcd": 1, "abcd": 0, "abc": 0, "": 0, "undo:": 0, "ffff": 0} {
		got := 0
		if _, test, err := h.Find(name); err == nil {
			got = len(h.Only(test).Entries)
		}
		if got != want {
			t.Errorf("%q has %d entries, want %d", name, got, want)
		}
	}
}
