package decide

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/fieldpath"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// maxWaitedFor is how many listed objects one decision waits for. The next one waits for the next.
const maxWaitedFor = 256

// List implements policies.Lister. Like Get, it shows objects as they will be once they are repaired.
func (x *decision) List(ctx context.Context, ref policies.ListRef) ([]*policies.Object, error) {
	b := x.Binding
	kind, err := b.ResolveRelated(ref.Kind)
	if err != nil {
		return nil, err
	}
	q, match := cluster.Query{Kind: kind}.With(b.Related[kind]), maps.Clone(ref.Match)
	if kind.Namespaced && ref.Namespace != "" {
		if other, given := match[cluster.NamespacePath]; given && other != ref.Namespace {
			return nil, nil
		}
		q.Namespace, match[cluster.NamespacePath] = ref.Namespace, ref.Namespace
	}
	t := b.Target(kind.ID())
	if t != nil {
		q = q.With(t.Query)
	}
	// A repair can bring an object into the list, so the index serves only for the fields that none can change.
	fixed, repairs := maps.Clone(match), t != nil && !x.plainLists
	maps.DeleteFunc(fixed, func(path, _ string) bool { return repairs && mayWrite(t, path) })
	id := object.ListID(kind.ID(), fixed)
	if x.Reading != nil {
		x.World.selected.note(kind.ID(), fixed)
		x.Reading(x.write.ID, id)
	}
	x.restsOn(object.Related{ID: id})
	objects, err := x.World.Reads.Select(ctx, q, fixed, b.Scope.Namespace == "")
	if err != nil || !repairs {
		return objects, err
	}
	return x.repaired(t, objects, ref), nil
}

// mayWrite reports whether a policy could change a field of a target.
func mayWrite(t *revision.Target, path string) bool {
	field, name, isKey := fieldpath.Key(path)
	return fieldpath.HasAllKeys(path) || isKey && t.Rules.MayWrite(policies.Key{Field: policies.Field(field), Name: name})
}

// mayPrune reports whether one of these fields of an object is a key of ours.
func mayPrune(b *revision.Binding, o *policies.Object, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		field, name, isKey := fieldpath.Key(path)
		if !isKey {
			return false
		}
		ours, _ := ownership.Ours(o, b.Revision.Settings.Manager) // The object's own decision reports that.
		return ours[policies.Key{Field: policies.Field(field), Name: name}] != 0
	})
}

// repaired returns those of the objects that match once their own repairs are made.
func (x *decision) repaired(t *revision.Target, objects []*policies.Object, ref policies.ListRef) []*policies.Object {
	b := x.Binding
	written := slices.ContainsFunc(ref.Fields, func(path string) bool { return mayWrite(t, path) })
	pruned := b.Revision.Settings.Prune && slices.ContainsFunc(ref.Fields, func(path string) bool {
		_, _, isKey := fieldpath.Key(path)
		return isKey
	})
	if !written && !pruned {
		return objects
	}
	var matching []*policies.Object
	for _, o := range objects {
		id, after := t.ID(o), o
		inScope := t.Namespace == "" || t.Namespace == o.Namespace
		if inScope && !x.showsAsItIs(id) && (written || mayPrune(b, o, ref.Fields)) {
			after = x.World.repaired(id, o, x.World.plannedFor(x.ctx, b, t, o))
		}
		// Objects of one kind that list each other would all wait for each other.
		waits := after != o && id.GroupKind() != x.write.ID.GroupKind() && len(x.out.WaitingFor) < maxWaitedFor
		if waits && (matches(o, ref.Match) || matches(after, ref.Match)) && !cluster.SameFields(o, after, ref.Fields) {
			x.waitFor(id)
		}
		if matches(after, ref.Match) {
			matching = append(matching, after)
		}
	}
	return matching
}

func matches(o *policies.Object, match map[string]string) bool {
	for path, want := range match {
		if value, found := cluster.FieldText(o, path); !found || value != want {
			return false
		}
	}
	return true
}

// plannedRepair is what is planned for a listed object, as of one state of it.
type plannedRepair struct {
	uid             types.UID
	resourceVersion string
	revision        *revision.Revision
	findings        []drift.Finding
}

// plannedFor decides about an object once, however many lists it is in.
func (w *World) plannedFor(ctx context.Context, b *revision.Binding, t *revision.Target, o *policies.Object) []drift.Finding {
	id := t.ID(o)
	stored, _ := w.planned.Load(id)
	if known, ok := stored.(*plannedRepair); ok && known.uid == o.UID && known.resourceVersion == o.ResourceVersion && known.revision == b.Revision {
		return known.findings
	}
	v := w.View(b, *w.lastScan.Load())
	v.plainLists = true
	d := v.Decide(ctx, t, o)
	findings := slices.DeleteFunc(d.Findings, func(f drift.Finding) bool { return !f.IsPlanned() })
	if len(d.Failures) == 0 && ctx.Err() == nil {
		w.planned.Store(id, &plannedRepair{o.UID, o.ResourceVersion, b.Revision, findings})
	}
	return findings
}

// selections has, for each kind, the sets of fields that it has been selected by.
type selections struct {
	mu     sync.RWMutex
	byKind map[schema.GroupKind][][]string
}

// note comes before the read, so that no change can slip in between.
func (s *selections) note(kind schema.GroupKind, match map[string]string) {
	paths := slices.Sorted(maps.Keys(match))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKind == nil {
		s.byKind = map[schema.GroupKind][][]string{}
	}
	if !slices.ContainsFunc(s.byKind[kind], func(known []string) bool { return slices.Equal(known, paths) }) {
		s.byKind[kind] = append(s.byKind[kind], paths)
	}
}

// changedBy returns the lists that an object has entered, left, or changed in as far as the binding reads it.
func (s *selections) changedBy(b *revision.Binding, kind schema.GroupKind, before, now *policies.Object) (lists []object.ID) {
	fields, listed := b.Listed[kind]
	if !listed || cluster.SameFields(before, now, fields) {
		return nil
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, paths := range s.byKind[kind] {
		for _, o := range []*policies.Object{before, now} {
			match, complete := map[string]string{}, o != nil
			for i := 0; i < len(paths) && complete; i++ {
				match[paths[i]], complete = cluster.FieldText(o, paths[i])
			}
			if id := object.ListID(kind, match); complete && !slices.Contains(lists, id) {
				lists = append(lists, id)
			}
		}
	}
	return lists
}
