package apply

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/policies"
)

// handOver deals with the keys to put back that have that value already. A patch would change nothing, and leave
// them ours. So the other manager adopts them first, and we release them.
func (x *write) handOver() {
	adopt := map[policies.Key]string{}
	for k, value := range x.change.PutBack {
		if have, present := x.object.Value(k); present && have == value {
			adopt[k] = value
		}
	}
	if len(adopt) == 0 {
		return
	}
	other := *x.Writer
	other.opts.Manager = names.Restored(x.opts.Manager)
	request := x.request
	request.Change = drift.Change{Object: x.object, Set: adopt, Hidden: x.change.Hidden}
	adoption := other.begin(x.ctx, request)
	adoption.run() // Its claim must not yield yet, or our release would delete the key.
	out := adoption.out
	if out.Latest != nil {
		x.object, x.out.Latest = &policies.Object{TypeMeta: x.object.TypeMeta, ObjectMeta: *out.Latest}, out.Latest
	}
	x.change.PutBack = maps.Clone(x.change.PutBack)
	for k := range adopt {
		delete(x.change.PutBack, k)
		if err := out.Errors[k]; err != nil {
			x.fail(err, k)
		} else if !x.opts.DryRun { // A dry run has stored no other owner, so a release would look like a removal.
			x.change.Release = append(slices.Clip(x.change.Release), k)
		}
	}
}

// putBackFirst gives the values to put back a patch of their own if there are removals. One of them may be a removed
// key's new name, and only the server's answer shows whether admission has dropped it.
func (x *write) putBackFirst() {
	if len(x.change.PutBack) == 0 || len(x.change.Remove) == 0 || x.opts.DryRun {
		return
	}
	p := x.mergePatch(x.change.PutBack, nil)
	p.manager = names.Restored(x.opts.Manager)
	if after, err := x.send(p, false); err != nil {
		x.fail(err, x.patchedKeys()...)
		x.change.Remove = nil
	} else {
		x.checkValues(after, x.change.PutBack)
	}
	x.change.PutBack = nil
}

// patchedKeys are those that the merge patch is for.
func (x *write) patchedKeys() []policies.Key {
	return slices.AppendSeq(slices.Clone(x.change.Remove), maps.Keys(x.change.PutBack))
}

// lastPatch removes keys and puts values back, which its manager then owns. It can take along the keys that the apply sets.
func (x *write) lastPatch(alsoSet map[policies.Key]string) patch {
	set := map[policies.Key]string{}
	maps.Copy(set, alsoSet)
	maps.Copy(set, x.change.PutBack)
	p := x.mergePatch(set, x.change.Remove)
	if x.request.Busy {
		p = x.addIfAbsent(set)
	}
	if len(x.change.PutBack) > 0 {
		p.manager = names.Restored(x.opts.Manager)
	}
	return p
}

// operation is one of a JSON patch. A test for null passes only if the path is absent.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

var escapePointer = strings.NewReplacer("~", "~0", "/", "~1")

// addIfAbsent needs no resourceVersion. A merge patch without one could overwrite a value that someone has just set.
func (x *write) addIfAbsent(values map[policies.Key]string) patch {
	p := patch{kind: types.JSONPatchType, operations: []operation{{"test", "/metadata/uid", x.object.UID}}}
	add := func(path string, value any) {
		p.operations = append(p.operations, operation{"test", path, nil}, operation{"add", path, value})
	}
	made := map[policies.Field]bool{}
	for _, k := range slices.SortedFunc(maps.Keys(values), policies.Key.Compare) {
		path := "/metadata/" + string(k.Field)
		if len(x.object.Map(k.Field)) == 0 && !made[k.Field] {
			made[k.Field] = true
			add(path, struct{}{})
		}
		add(path+"/"+escapePointer.Replace(k.Name), values[k])
	}
	return p
}
