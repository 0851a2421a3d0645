package apply

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/policies"
)

// yieldTries is how often the claims are moved. All tries but the first go without a resourceVersion.
const yieldTries = 3

// yield makes our claims yielding ones, on an object that another tool applies to.
func (x *write) yield() {
	asked := x.request.Change
	shared := ownership.HasOtherApplier(asked.Object, x.opts.Manager) || ownership.HasOtherApplier(x.object, x.opts.Manager)
	if !shared || x.opts.DryRun {
		return
	}
	// Releasing a yielding claim is nothing but this patch.
	released := slices.DeleteFunc(slices.Clone(x.change.Release), func(k policies.Key) bool { return x.out.Errors[k] != nil })
	if x.out.Latest == nil && len(asked.Yield)+len(released) == 0 {
		return
	}
	moving := slices.AppendSeq(slices.AppendSeq(slices.Clone(asked.Yield), maps.Keys(asked.Set)), maps.Keys(asked.PutBack))
	moving = slices.DeleteFunc(moving, func(k policies.Key) bool { return slices.Contains(asked.Adopt, k) })
	err := x.moveClaims(moving, released, operation{"test", "/metadata/resourceVersion", x.object.ResourceVersion})
	// What comes after someone else's write says nothing of the rest of the object, so it does not count as the latest.
	latest := cmp.Or(x.out.Latest, &asked.Object.ObjectMeta)
	for try := 1; try < yieldTries && errors.Is(err, ErrStale); try++ {
		live, readErr := x.asMetadata().Get(x.ctx, x.object.Name, metav1.GetOptions{})
		if readErr != nil || live.UID != x.object.UID {
			break
		}
		x.object = &policies.Object{TypeMeta: x.object.TypeMeta, ObjectMeta: live.ObjectMeta}
		err = x.moveClaims(moving, released)
	}
	if x.out.ClaimsLeft = err != nil; err != nil {
		x.fail(err, slices.Concat(asked.Yield, released)...)
	} else {
		x.out.Latest = latest
	}
}

func (x *write) moveClaims(moving, released []policies.Key, tests ...operation) error {
	edits, err := x.movedClaims(moving, released)
	if err != nil || len(edits) == 0 {
		return err
	}
	p, left := x.editEntries(edits)
	if left == 0 {
		return nil // The server ignores an empty list. All that stays is a claim on a key that is gone.
	}
	p.operations = append(tests, p.operations...)
	if err := x.vet(p, nil); err != nil {
		return err
	}
	_, err = x.send(p, false)
	return err
}

// entryEdit gives an entry of managedFields other keys, or with none, deletes it.
type entryEdit struct {
	at      int // -1 for a new yielding entry
	manager string
	fields  *metav1.FieldsV1
}

// movedClaims also drops those of our claims that no longer hold.
func (x *write) movedClaims(moving, released []policies.Key) (edits []entryEdit, err error) {
	o, ours := x.object, x.opts.Manager
	for _, manager := range []string{ours, names.Restored(ours)} {
		var yielding []policies.Key
		yieldingEdit, changed := entryEdit{at: -1, manager: names.Yielding(manager)}, false
		for i, entry := range o.ManagedFields {
			claims, readErr := ownership.Read(entry)
			keys, keysErr := ownership.KeysOf(o, entry)
			switch {
			case readErr != nil || keysErr != nil:
				return nil, errors.Join(readErr, keysErr)
			case ownership.ManagerOf(entry, ours) != manager || claims.Other != "":
			case ownership.IsYielding(entry):
				held := slices.DeleteFunc(slices.Collect(maps.Keys(keys)), func(k policies.Key) bool { return manager == ours && slices.Contains(released, k) })
				yieldingEdit.at, yielding, changed = i, append(yielding, held...), changed || len(held) < len(claims.Yielding)
			case ownership.CanYield(entry, ours):
				var staying []policies.Key
				for k := range keys {
					if _, present := o.Value(k); present && slices.Contains(moving, k) {
						yielding, changed = append(yielding, k), true
					} else if present {
						staying = append(staying, k)
					}
				}
				edit := entryEdit{at: i}
				if len(staying) > 0 {
					edit.fields, err = ownership.Fields(staying)
				}
				if len(staying) < len(keys) {
					edits = append(edits, edit)
				}
			}
		}
		if len(yielding) > 0 && err == nil {
			yieldingEdit.fields, err = ownership.YieldingFields(o, yielding)
		}
		if changed {
			edits = append(edits, yieldingEdit)
		}
	}
	return edits, err
}

// editEntries needs no resourceVersion: whoever changes one of our values takes the key out of the entry that the patch tests.
// It also returns how many entries are left.
func (x *write) editEntries(edits []entryEdit) (p patch, left int) {
	const list = "/metadata/managedFields/"
	entries := x.object.ManagedFields
	p, left = patch{kind: types.JSONPatchType, operations: []operation{{"test", "/metadata/uid", x.object.UID}}}, len(entries)
	add := func(op, path string, value any) { p.operations = append(p.operations, operation{op, path, value}) }
	slices.SortFunc(edits, func(a, b entryEdit) int { return b.at - a.at }) // A removal shifts the later ones.
	for _, edit := range edits {
		if edit.at < 0 {
			left++
			add("add", list+"-", metav1.ManagedFieldsEntry{
				Manager: edit.manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: x.object.APIVersion,
				Time: new(metav1.Now()), FieldsType: "FieldsV1", FieldsV1: edit.fields,
			})
			continue
		}
		path, entry := fmt.Sprint(list, edit.at), entries[edit.at]
		add("test", path+"/manager", entry.Manager)
		add("test", path+"/operation", entry.Operation)
		add("test", path+"/fieldsV1", entry.FieldsV1)
		if edit.fields == nil {
			left--
			add("remove", path, nil)
		} else {
			add("replace", path+"/fieldsV1", edit.fields)
			add("add", path+"/time", metav1.Now())
		}
	}
	return p, left
}
