package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/policies"
)

// write is one call of Writer.Write.
type write struct {
	*Writer
	ctx     context.Context
	request Request
	change  drift.Change // what is left of the request's change, but for its taints
	taints  drift.Change
	body    map[string]any   // that has the taints, as they were last read or written
	object  *policies.Object // as of the last stored write
	out     Outcome
}

func (x *write) asMetadata() metadata.ResourceInterface {
	return x.metadata.Resource(x.request.Resource).Namespace(x.object.Namespace)
}

func (x *write) asWhole() dynamic.ResourceInterface {
	return x.dynamic.Resource(x.request.Resource).Namespace(x.object.Namespace)
}

func (x *write) run() {
	claims, err := x.check()
	if err != nil {
		x.fail(err, slices.Concat(keysOf(x.change), keysOf(x.taints))...)
		return
	}
	defer x.removeTaints()
	if err = x.addTaints(); err == nil {
		x.dropOversized()
		x.handOver()
		x.holdRemovals()
		// Both halves are vetted before either is written.
		err = x.vetRemovals()
	}
	if err == nil && (len(x.change.Set) > 0 || slices.ContainsFunc(x.change.Release, func(k policies.Key) bool { return claims.Keys[k] })) {
		err = x.apply(claims)
	}
	if err != nil {
		x.fail(err, keysOf(x.change)...)
		return
	}
	x.putBackFirst()
	x.holdRemovals()
	if len(x.patchedKeys()) > 0 {
		x.remove()
	}
}

// keysOf leaves out those that only yield.
func keysOf(c drift.Change) []policies.Key {
	return slices.AppendSeq(slices.AppendSeq(slices.Concat(c.Release, c.Remove, c.Lift), maps.Keys(c.Set)), maps.Keys(c.PutBack))
}

func (x *write) failed(k policies.Key) bool { return x.out.Errors[k] != nil }

// firstFailed is for a write that has some error.
func (x *write) firstFailed() policies.Key {
	return slices.MinFunc(slices.Collect(maps.Keys(x.out.Errors)), policies.Key.Compare)
}

func (x *write) fail(err error, keys ...policies.Key) {
	if text := x.request.Change.Redact(err.Error()); text != err.Error() {
		err = redactedError{text, err}
	}
	for _, k := range keys {
		x.out.Errors[k] = err
	}
}

func (x *write) check() (ownership.Claims, error) {
	switch {
	case x.object.UID == "" || x.object.ResourceVersion == "":
		return ownership.Claims{}, errors.New("the object has no uid or resourceVersion; read it from the API server first")
	case x.object.APIVersion == "" || x.object.Kind == "":
		return ownership.Claims{}, errors.New("the object has no apiVersion or kind, which a typed client leaves out; fill in its TypeMeta")
	case x.request.Busy && !x.change.OnlyAdds():
		return ownership.Claims{}, errors.New("only a change that adds missing keys may go without a resourceVersion")
	}
	claims, err := ownership.Applied(x.object, x.opts.Manager)
	if claims.Keys[policies.LastApplied] {
		claims.Other = policies.LastApplied.String()
	}
	if claims.Other != "" {
		return claims, blocked("another tool has applied %s under the field manager %q, and metadrift's apply would delete it; "+
			"use another --field-manager",
			claims.Other, x.opts.Manager)
	}
	return claims, err
}

// dropOversized fails the annotations that do not fit, since the server would refuse the labels with them.
func (x *write) dropOversized() {
	total := 0
	for k, v := range x.object.Annotations {
		total += len(k) + len(v)
	}
	growth := func(k policies.Key) int {
		if old, present := x.object.Value(k); present {
			return len(x.change.Set[k]) - len(old)
		}
		return len(k.Name) + len(x.change.Set[k])
	}
	keys := slices.SortedFunc(maps.Keys(x.change.Set), func(a, b policies.Key) int {
		return cmp.Or(cmp.Compare(growth(a), growth(b)), a.Compare(b))
	})
	for _, k := range keys {
		switch after := total + growth(k); {
		case k.Field != policies.Annotations:
		case after > apivalidation.TotalAnnotationSizeLimitB:
			x.fail(fmt.Errorf("the object's annotations would have %d bytes and may have %d; shorten or delete some",
				after, apivalidation.TotalAnnotationSizeLimitB), k)
			x.change.Set = maps.Clone(x.change.Set)
			delete(x.change.Set, k)
		default:
			total = after
		}
	}
}

// holdRemovals cancels the removals once any other key has failed: it may be a removed key's new name.
func (x *write) holdRemovals() {
	if len(x.out.Errors) > 0 {
		x.fail(blocked("kept because %s could not be written", x.firstFailed()), x.change.Remove...)
		x.change.Remove = nil
	}
}

func (x *write) apply(claims ownership.Claims) error {
	body := x.applyBody(claims)
	cleared, err := x.clearOmittedMaps(claims, body)
	if err != nil {
		return err
	}
	p := patch{kind: types.ApplyPatchType, body: x.applyBody(claims)} // Clearing moved the resourceVersion on.
	if x.opts.DryRun && cleared {
		// The claim is still there, so a dry-run apply would show the wipe that clearing it prevents.
		p = x.mergePatch(x.change.Set, nil)
	}
	if x.request.Guard {
		if err := x.guard(p, nil); err != nil {
			return err
		}
	}
	after, err := x.send(p, x.opts.DryRun)
	if err != nil {
		return err
	}
	x.checkValues(after, x.change.Set)
	return nil
}

func (x *write) checkValues(after *policies.Object, sent map[policies.Key]string) {
	for k, want := range sent {
		if have, present := after.Value(k); !present {
			x.fail(errors.New("the server dropped it; look for an admission webhook or policy that strips this key"), k)
		} else if have != want {
			if x.change.Hides(k) {
				have = drift.Hidden
			}
			x.fail(fmt.Errorf("the server rewrote it to %.100q; make the policy and the admission webhook or policy agree", have), k)
		}
	}
}

func (x *write) remove() {
	var alsoSet map[policies.Key]string
	if x.opts.DryRun {
		alsoSet = x.change.Set // The apply was not stored.
	}
	after, err := x.send(x.lastPatch(alsoSet), x.opts.DryRun)
	if err != nil {
		x.fail(err, x.patchedKeys()...)
		return
	}
	x.checkValues(after, x.change.PutBack)
	x.checkRemoved(after, x.change.Remove)
}

func (x *write) checkRemoved(after *policies.Object, removed []policies.Key) {
	for _, k := range removed {
		if _, present := after.Value(k); present {
			x.fail(errors.New("the server put it back; it is defaulted, or set by an admission webhook or policy"), k)
		}
	}
}

// vetRemovals dry-runs the last patch on top of the keys that the apply will have set.
func (x *write) vetRemovals() error {
	if len(x.patchedKeys()) == 0 {
		return nil
	}
	p := x.lastPatch(x.change.Set)
	// A rename's new key is written after the apply, which may have keys that are built on it. So a refusal has to be known first.
	if c := x.change; len(c.Set) > 0 && len(c.PutBack) > 0 && len(c.Remove) > 0 && !x.request.Guard {
		if _, err := x.send(p, true); err != nil {
			return err
		}
	}
	return x.vet(p, x.patchedKeys())
}

// vet dry-runs a merge patch if the request is guarded, or if the patch might cost every manager its entry.
func (x *write) vet(p patch, removed []policies.Key) error {
	if x.request.Guard {
		if err := x.guard(p, removed); err != nil {
			return err
		}
	}
	// When an entry names a version that no longer exists, an older server accepts a
	// merge patch and drops managedFields whole. An apply fails instead, harmlessly.
	if slices.ContainsFunc(x.object.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.APIVersion != x.object.APIVersion }) {
		after, err := x.send(p, true)
		if err != nil {
			return err
		}
		if len(after.ManagedFields) == 0 && ownsMoreThan(x.object, removed) {
			return blocked("this write would erase every manager's ownership: %s", versionCure)
		}
	}
	return nil
}

// ownsMoreThan reports whether some entry should outlast the removal of these keys.
func ownsMoreThan(o *policies.Object, removed []policies.Key) bool {
	return slices.ContainsFunc(o.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		claims, err := ownership.Read(entry)
		for k := range claims.Keys {
			if !slices.Contains(removed, k) {
				return true
			}
		}
		return err != nil || claims.Other != "" || len(claims.Yielding) > 0
	})
}
