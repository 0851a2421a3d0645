package ui

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/inspect"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

// objectName is as someone has typed it. The kind is as kubectl takes it.
type objectName struct{ kind, namespace, name string }

type explained struct {
	inspect.Explanation
	problems report.Report
	found    bool
}

func (c *site) readObject(ctx context.Context, o objectName, _ *report.Progress) (e explained) {
	m := c.Afresh(ctx)
	if o.namespace != "" { // The search for the home does not go by this, so a link cannot lead it anywhere.
		m.Access.Overrides.Context.Namespace = o.namespace
	}
	var err error
	if e.Explanation, err = inspect.Explain(ctx, m, o.kind, o.name, &e.problems); err != nil {
		e.problems.Fail("", err)
		return e
	}
	e.found = true
	if loaded, err := m.InForce(ctx); err == nil { // Explain has said why not.
		for name := range e.Unmatched {
			if p := loaded.Set.Policy(name); p == nil || loaded.Set.HidesConditions(p) { // The condition is part of its text.
				e.Unmatched[name] = drift.Hidden
			}
		}
	}
	return e
}

type objectView struct {
	inspect.Explanation
	Cluster string
	Fields  []fieldView
	Writes  paged[*inspect.Entry]
	Actions []action
}

type fieldView struct {
	Title string
	Keys  []inspect.ExplainedKey
}

// object shows the form alone until it has a kind and a name.
func (s *Server) object(ctx context.Context, p *page) {
	c, name := p.Chosen[0], objectName{p.get("kind"), p.get("namespace"), p.get("name")}
	p.show("object", "Object", "lookup", c.Name)
	if name.kind == "" || name.name == "" {
		return
	}
	r := c.objects.get(ctx, name)
	if !p.uses(c, r.freshness) {
		return
	}
	if p.Notices = noticesOf(c.Name, &r.Value.problems); !r.Value.found {
		return
	}
	e := r.Value.Explanation
	v := objectView{Explanation: e, Cluster: c.Name, Fields: []fieldView{{Title: "Labels"}, {Title: "Annotations"}, {Title: "Taints"}}}
	for _, k := range e.Keys {
		f := &v.Fields[slices.Index([]policies.Field{policies.Labels, policies.Annotations, policies.Taints}, k.Field)]
		f.Keys = append(f.Keys, k)
	}
	var writes []*inspect.Entry
	for _, entry := range slices.Backward(e.History) {
		writes = append(writes, &inspect.Entry{Context: c.Name, Entry: entry})
	}
	v.Writes = paginate(p, slices.Values(writes))
	id := object.NewID(schema.FromAPIVersionAndKind(e.APIVersion, e.Kind).GroupKind(), e.Namespace, e.Name)
	v.Actions = append(pauseAction(c, c.daemon.get(ctx, struct{}{}), state.Selector{Object: id}),
		action{"The same in a terminal", c.CommandWithPolicies(append([]string{"explain"}, objectWords(id)...)...)})
	p.show("object", id.String(), "object", v)
}
