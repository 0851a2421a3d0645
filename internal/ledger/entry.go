// Package ledger is the record of what was written, from which an overwrite or a removal can be taken back.
//
// It lives in a fixed set of ConfigMaps, which any number of processes may share. A destructive write is
// recorded before it is sent, and its outcome afterwards, so after a crash an entry can stand for a write that never landed.
//
// A second set of ConfigMaps, behind [Preserved], holds the latest values of the keys that policies preserve.
package ledger

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/policies"
)

// UndoPrefix and a revision's id are the revision under which its undo is recorded.
const UndoPrefix = "undo:"

// Entry is one write to one key. Its JSON is both the stored format and what history prints.
type Entry struct {
	ID       uint64    `json:"id"`
	Time     time.Time `json:"time"`
	Revision string    `json:"revision"`
	// Commit is what was checked out, if the revision is a folder's.
	Commit string `json:"commit,omitempty"`
	Policy string `json:"policy"`

	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Namespace  string    `json:"namespace"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`
	// ResourceVersion is the object's before the write. It orders an object's entries, as the writers' clocks could not.
	ResourceVersion string `json:"resourceVersion"`

	Field policies.Field `json:"field"`
	Key   string         `json:"key"`
	// Old and New are nil for a key that is absent.
	Old      *string  `json:"old"`
	New      *string  `json:"new"`
	Managers []string `json:"managers"` // of the old value

	// WasOurs says that only we owned the old value, which so came from Git.
	WasOurs bool `json:"wasOurs,omitempty"`
	// PutBack says that the new value came from the ledger, and is not ours.
	PutBack bool `json:"putBack,omitempty"`
	// Omitted says that the values were left out. Old and New then only tell whether the key was there.
	Omitted bool `json:"omitted,omitempty"`
	// LetGo is set if the write took the object away from its controller.
	LetGo *LetGo `json:"letGo,omitempty"`
	// Confirmed says that the write is known to have landed.
	Confirmed bool `json:"confirmed"`
}

// LetGo marks a write that took an object away from its controller.
type LetGo struct {
	// Policy is a digest of the policy that allowed it.
	Policy string `json:"policy"`
	// Newest is when the last of the objects that were there had been created.
	Newest time.Time `json:"newest"`
}

// Destructive reports whether a value was overwritten or removed.
func (e Entry) Destructive() bool { return e.Old != nil }

// GroupKind returns the object's.
func (e Entry) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(e.APIVersion, e.Kind).GroupKind()
}

// KeyID returns the key that was written.
func (e Entry) KeyID() policies.Key { return policies.Key{Field: e.Field, Name: e.Key} }

// Label returns as much of its commit or revision as a person needs to name it.
func (e Entry) Label() string { return Abbreviate(cmp.Or(e.Commit, e.Revision)) }

// IsUndo reports whether undo made the write.
func (e Entry) IsUndo() bool { return strings.HasPrefix(e.Revision, UndoPrefix) }

// size is about how many bytes it takes before compression, leaving out what all entries have in common.
func (e Entry) size() int {
	size := 100 + len(e.Name) + len(e.Namespace) + len(e.Key)
	for _, value := range []*string{e.Old, e.New} {
		if value != nil {
			size += len(*value)
		}
	}
	return size
}

// objectKey is one key of one object.
type objectKey struct {
	uid types.UID
	key policies.Key
}

func (e Entry) objectKey() objectKey { return objectKey{e.UID, e.KeyID()} }

// position is where an entry stands among those of its object.
type position struct {
	resourceVersion string
	time            int64
	id              uint64
}

func (e Entry) position() position { return position{e.ResourceVersion, e.Time.Unix(), e.ID} }

func (p position) compare(other position) int {
	return cmp.Or(compareVersions(p.resourceVersion, other.resourceVersion), cmp.Compare(p.time, other.time), cmp.Compare(p.id, other.id))
}
