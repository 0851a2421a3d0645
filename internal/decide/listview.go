package decide

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/fieldpath"
	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/policies"
)

// maxWaitedFor is how many listed objects one decision waits for. The next one waits for the next.
const maxWaitedFor = 256

// List implements policies.Lister. Like Get, it shows objects as they will be once they are repaired.
func (r *resolver) List(ctx context.Context, ref policies.ListRef) ([]*policies.Object, error) {
	v, b := r.view, r.view.binding
	kind, err := b.resolveRelated(ref.Kind)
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
	fixed, repairs := maps.Clone(match), t != nil && !v.plainLists
	maps.DeleteFunc(fixed, func(path, _ string) bool { return repairs && mayWrite(t, path) })
	id := listID(kind.ID(), fixed)
	if v.reading != nil {
		v.engine.listed.noteSelection(kind.ID(), fixed)
		v.reading(r.self, id)
	}
	r.restsOn(relatedObject{id: id})
	source, err := v.engine.listed.source(ctx, q, b.Scope.Namespace == "")
	if err != nil {
		return nil, err
	}
	objects := source.Select(fixed)
	if !repairs {
		return objects, nil
	}
	return r.repaired(ctx, t, objects, ref), nil
}

// mayWrite reports whether a policy could change a field of a target.
func mayWrite(t *Target, path string) bool {
	field, name, isKey := fieldpath.Key(path)
	return fieldpath.HasAllKeys(path) || isKey && t.Rules.MayWrite(policies.Key{Field: policies.Field(field), Name: name})
}

// mayPrune reports whether one of these fields of an object is a key of ours.
func (b *Binding) mayPrune(o *policies.Object, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		field, name, isKey := fieldpath.Key(path)
		if !isKey {
			return false
		}
		ours, _ := ownership.Ours(o, b.Revision.Settings.Manager) // The object's own decision reports that.
		return ours.Keys[policies.Key{Field: policies.Field(field), Name: name}]
	})
}

// repaired returns those of the objects that match once their own repairs are made.
func (r *resolver) repaired(ctx context.Context, t *Target, objects []*policies.Object, ref policies.ListRef) []*policies.Object {
	v, b := r.view, r.view.binding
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
		how, inScope := v.outlooks[id], t.Namespace == "" || t.Namespace == o.Namespace
		if inScope && (how != asItIs || v.engine.config.DryRun) && (written || b.mayPrune(o, ref.Fields)) {
			if planned := v.engine.plannedFor(ctx, b, t, o); len(planned) > 0 {
				after = drift.NewChange(o, v.engine.refused.without(id, planned)).After()
			}
		}
		// Objects of one kind that list each other would all wait for each other.
		waits := after != o && how == waitForRelated && id.Kind != r.self.Kind && len(r.waitingFor) < maxWaitedFor
		if waits && (matches(o, ref.Match) || matches(after, ref.Match)) && !cluster.SameFields(o, after, ref.Fields) {
			r.waitingFor = append(r.waitingFor, id)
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

// plannedRepairs has what is planned for each listed object, as of one state of it. It is emptied at each scan.
type plannedRepairs struct {
	byID sync.Map // ObjectID -> *plannedRepair
}

type plannedRepair struct {
	uid             types.UID
	resourceVersion string
	revision        *Revision
	findings        []drift.Finding
}

// plannedFor decides about an object once, however many lists it is in.
func (e *Engine) plannedFor(ctx context.Context, b *Binding, t *Target, o *policies.Object) []drift.Finding {
	id := t.ID(o)
	stored, _ := e.planned.byID.Load(id)
	if known, ok := stored.(*plannedRepair); ok && known.uid == o.UID && known.resourceVersion == o.ResourceVersion && known.revision == b.Revision {
		return known.findings
	}
	v := &view{engine: e, binding: b, gates: e.gates(b).forCounting(), since: *e.lastScan.Load(), plainLists: true}
	verdict := v.decide(ctx, t, o, nil)
	findings := slices.DeleteFunc(verdict.Findings, func(f drift.Finding) bool { return f.Result != drift.Planned })
	if len(verdict.Failures) == 0 && ctx.Err() == nil {
		e.planned.byID.Store(id, &plannedRepair{o.UID, o.ResourceVersion, b.Revision, findings})
	}
	return findings
}
