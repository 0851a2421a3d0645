package apply

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/policies"
)

var errTaintsNotRead = errors.New("the Node's taints were not read, and a write would replace them all; give the object a Body with its spec")

// splitTaints returns the part of a change that is about taints, and the rest.
func splitTaints(c drift.Change) (taints, rest drift.Change) {
	if !c.Object.IsNode() {
		return drift.Change{}, c
	}
	part := func(wanted bool) drift.Change {
		other := func(k policies.Key) bool { return (k.Field == policies.Taints) != wanted }
		p := c
		p.Set, p.PutBack = maps.Clone(c.Set), maps.Clone(c.PutBack)
		for _, values := range []map[policies.Key]string{p.Set, p.PutBack} {
			maps.DeleteFunc(values, func(k policies.Key, _ string) bool { return other(k) })
		}
		for _, keys := range []*[]policies.Key{&p.Remove, &p.Release, &p.Lift} {
			*keys = slices.DeleteFunc(slices.Clone(*keys), other)
		}
		return p
	}
	return part(true), part(false)
}

// addTaints comes before all else, so that no label makes a Node selectable while it lacks a taint. It returns the first error.
func (x *write) addTaints() error {
	c := drift.Change{Set: x.taints.Set, PutBack: x.taints.PutBack, Release: x.taints.Release}
	x.patchTaints(c)
	if len(x.out.Errors) == 0 {
		return nil
	}
	first := x.firstFailed()
	return fmt.Errorf("%s has to be written first: %w", first, x.out.Errors[first])
}

// removeTaints comes after all else. The startup taint goes only if the Node has all its keys.
func (x *write) removeTaints() {
	c := drift.Change{Remove: x.taints.Remove, Lift: x.taints.Lift}
	if len(x.out.Errors) > 0 {
		first := x.firstFailed()
		cause := x.out.Errors[first]
		if !errors.Is(cause, ErrStale) {
			cause = blocked("kept because %s could not be written: %v", first, cause)
		}
		x.fail(cause, c.Remove...)
		c.Remove = nil
		asked := x.request.Change
		if slices.ContainsFunc(slices.AppendSeq(slices.Collect(maps.Keys(asked.Set)), maps.Keys(asked.PutBack)), x.failed) {
			x.fail(cause, c.Lift...)
			return
		}
	}
	x.patchTaints(c)
}

func (x *write) patchTaints(c drift.Change) {
	if c.Empty() {
		return
	}
	gone := slices.Concat(c.Remove, c.Lift)
	after, err := x.sendTaints(c, gone)
	if err != nil {
		x.fail(err, keysOf(c)...)
		return
	}
	x.checkValues(after, c.Set)
	x.checkValues(after, c.PutBack)
	x.checkRemoved(after, gone)
}

// sendTaints replaces the list, which is atomic. The patch tests it as well as the resourceVersion, which a busy Node goes without.
func (x *write) sendTaints(c drift.Change, gone []policies.Key) (*policies.Object, error) {
	before := &policies.Object{TypeMeta: x.object.TypeMeta, ObjectMeta: x.object.ObjectMeta, Body: x.body}
	if x.body == nil {
		return nil, errTaintsNotRead
	}
	wanted := ownership.WithTaints(before, x.opts.Manager, c.Set, c.PutBack, gone, c.Release)
	p := patch{kind: types.JSONPatchType, operations: []operation{{"test", "/metadata/uid", before.UID}}, taints: wanted}
	if !x.request.Busy {
		p.operations = append(p.operations, operation{"test", "/metadata/resourceVersion", before.ResourceVersion})
	}
	p.operations = append(p.operations, operation{"test", "/spec/taints", before.TaintList()}, operation{"add", "/spec/taints", wanted.TaintList()})
	p.operations = append(p.operations, noteOperations(before, wanted)...)
	if x.request.Guard {
		if err := x.guard(p, []policies.Key{policies.TaintOwners}); err != nil {
			return nil, err
		}
	}
	data, err := p.encode()
	if err != nil {
		return nil, err
	}
	answer, err := x.asWhole().Patch(x.ctx, before.Name, p.kind, data, x.options(p, x.opts.DryRun))
	if err != nil {
		return nil, explain(err, x.request.Resource)
	}
	after, err := nodeOf(answer)
	if err == nil && !x.opts.DryRun {
		x.object, x.body = after, after.Body
		x.out.Latest, x.out.Body = &after.ObjectMeta, after.Body
	}
	return after, err
}

// noteOperations write the annotation that says which taints are ours.
func noteOperations(before, after *policies.Object) []operation {
	const annotations = "/metadata/annotations"
	path := annotations + "/" + escapePointer.Replace(policies.TaintOwners.Name)
	had, hadOne := before.Value(policies.TaintOwners)
	switch note, needed := after.Value(policies.TaintOwners); {
	case note == had && needed == hadOne:
		return nil
	case !needed:
		return []operation{{"test", path, had}, {"remove", path, nil}}
	case hadOne:
		return []operation{{"test", path, had}, {"add", path, note}}
	case len(before.Annotations) == 0:
		return []operation{{"test", annotations, nil}, {"add", annotations, map[string]string{policies.TaintOwners.Name: note}}}
	default:
		return []operation{{"test", path, nil}, {"add", path, note}}
	}
}

func nodeOf(u *unstructured.Unstructured) (*policies.Object, error) {
	var partial metav1.PartialObjectMetadata
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &partial)
	body := maps.Clone(u.Object)
	delete(body, "metadata")
	return &policies.Object{TypeMeta: partial.TypeMeta, ObjectMeta: partial.ObjectMeta, Body: body}, err
}

// withoutOwnTaints takes spec.taints out of a dry run's side effects, if the list came out as the patch has it.
func withoutOwnTaints(effects []string, p patch, after *unstructured.Unstructured) []string {
	if p.taints == nil {
		return effects
	}
	effects = slices.DeleteFunc(effects, func(path string) bool { return strings.HasPrefix(path, policies.TaintsPath) })
	if got, err := nodeOf(after); err != nil || !maps.Equal(got.Map(policies.Taints), p.taints.Map(policies.Taints)) {
		effects = append(effects, policies.TaintsPath)
	}
	return effects
}
