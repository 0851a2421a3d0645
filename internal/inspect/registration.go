package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/policies"
)

// uncovered registers the Node anew, in thought, and sees which of its labels and taints the policies leave out.
func (d *doctor) uncovered(ctx context.Context, o *policies.Object) (risks []Risk, err error) {
	owned, err := owners(o)
	if err != nil {
		return nil, err
	}
	lost := slices.DeleteFunc(keysOf(o), func(k policies.Key) bool { return setBySystem(o, k, owned[k]) })
	restored, preservers, err := d.registerAgain(ctx, o, lost)
	if err != nil {
		return nil, err
	}
	keys, orphans := map[policies.Field][]string{}, map[policies.Field][]string{}
	for _, k := range lost {
		var managers []string
		for _, owner := range owned[k] {
			managers = ownership.With(managers, owner.Manager)
		}
		fromGit := slices.Equal(managers, []string{d.manager})
		inherited := slices.ContainsFunc(preservers, func(p policies.Preserver) bool {
			return p.Identity != "" && p.Mode != policies.Audit && !p.Suspended && p.Covers(k, managers) && !fromGit
		})
		switch _, back := restored.Value(k); {
		case back, inherited, k.Field == policies.Annotations:
		case !fromGit:
			keys[k.Field] = append(keys[k.Field], k.Name)
		case d.binding != nil: // Without the policies, a key that came from Git is taken to be still there.
			orphans[k.Field] = append(orphans[k.Field], k.Name)
		}
	}
	for field, names := range keys {
		risks = append(risks, Risk{Check: "uncovered", Field: field, Keys: names,
			Message: "if the Node registered again, no policy would restore these " + string(field),
			Fix:     "commit the policy that keeps them, which is printed last; or the library's node-labels, which keeps all that people set"})
	}
	for field, names := range orphans {
		risks = append(risks, Risk{Check: "uncovered", Field: field, Keys: names, fromGit: true,
			Message: "if the Node registered again, no policy would restore these " + string(field) + ", which came from one",
			Fix: "have a policy set them on a new Node, since preserve does not keep what came from Git; metadrift capture nodes --keys " +
				hint.ShellWord(strings.Join(names, ",")) + " prints one"})
	}
	return risks, nil
}

// registerAgain returns what the policies make of a Node that has lost these keys, and those that would give it its preserved ones.
func (d *doctor) registerAgain(ctx context.Context, o *policies.Object, lost []policies.Key) (*policies.Object, []policies.Preserver, error) {
	bare := *o.With(nil, append(slices.Clip(lost), policies.TaintOwners))
	bare.ManagedFields = nil
	if d.binding == nil || d.binding.Target(cluster.NodeKind) == nil {
		return &bare, nil, nil
	}
	decision := d.engine.Decide(ctx, d.binding, d.binding.Target(cluster.NodeKind), &bare)
	if len(decision.Failures) > 0 {
		return nil, nil, decision.Failures[0].Err
	}
	return decision.Change.After(), decision.Intent.Preservers, nil
}

// sameMachine is the identity of the library's node-labels.
const sameMachine = `object.?spec.?providerID.orValue('') != '' ? object.spec.providerID :
        object.?spec.?taints.orValue([]).exists(t, t.key == 'node.cloudprovider.kubernetes.io/uninitialized') ? '' :
        object.metadata.name`

// keepingPolicy returns a policy that preserves the keys of the uncovered risks, or "" if there are none.
func keepingPolicy(risks []Risk) string {
	quoted := map[policies.Field]map[string]bool{policies.Labels: {}, policies.Taints: {}}
	for _, r := range risks {
		for _, key := range r.Keys {
			if r.Check == "uncovered" && !r.fromGit {
				quoted[r.Field][strconv.Quote(key)] = true // Each of Go's escapes is also one of YAML's.
			}
		}
	}
	var lists strings.Builder
	for _, field := range []policies.Field{policies.Labels, policies.Taints} {
		if keys := slices.Sorted(maps.Keys(quoted[field])); len(keys) > 0 {
			fmt.Fprintf(&lists, "    %s: [%s]\n", field, strings.Join(keys, ", "))
		}
	}
	if lists.Len() == 0 {
		return ""
	}
	return fmt.Sprintf(`apiVersion: %s
kind: %s
metadata:
  name: hand-set-on-nodes
spec:
  target:
    kinds: [Node]
  preserve:
%s    removals: accept
    identity:
      expr: >-
        %s
`, policies.APIVersion, policies.Kind, &lists, sameMachine)
}
