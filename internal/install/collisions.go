package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/metadrift/metadrift/internal/home"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// checkCollisions returns the install's own objects. It fails if applying would disturb another install, or anything else.
// Two daemons with one field manager would prune each other's keys, and a pause could reach only one.
func (i *Install) checkCollisions(ctx context.Context, l *live, wanted []object, replaceSource bool) (own []object, err error) {
	if err := l.checkKinds(wanted); err != nil {
		return nil, err
	}
	labelled, err := l.labelled(ctx, i.Name)
	if err != nil {
		return nil, err
	}
	own = partOf(labelled, i.Namespace)
	if err := refuseHelms(own, "upgrade"); err != nil {
		return nil, err
	}
	if o, tool := findDeployed(own); o != nil {
		return nil, fmt.Errorf("%s is deployed by %s, which would undo this; commit the output of metadrift manifests instead", describe(o), tool)
	}
	advice := ownManager(cmp.Or(i.Tenant, "team-a"))
	taken := func(format string, args ...any) error {
		return fmt.Errorf("the field manager %q is taken: %s; %s", i.revision.Settings.Manager, report.Line(fmt.Sprintf(format, args...)), advice)
	}
	for _, other := range homes(labelled) {
		if other != i.Namespace && (i.Mode != ReadOnly || i.Tenant == "") {
			return nil, fmt.Errorf("%w. To upgrade that install, pass --state-namespace %s", taken("it is installed in namespace %s", other), other)
		}
	}
	if i.Mode != ReadOnly {
		if err := i.checkStates(ctx, l, taken); err != nil {
			return nil, err
		}
		if l.partial && len(own) == 0 && !i.managerChosen() {
			return nil, fmt.Errorf("you may not look in every namespace, so it is not known whether the default field manager is taken; %s", advice)
		}
	}
	before, now := slices.IndexFunc(own, isWorkload), slices.IndexFunc(wanted, isWorkload)
	if before >= 0 && now >= 0 && sourceOf(own[before]) != sourceOf(wanted[now]) && !replaceSource {
		return nil, fmt.Errorf("%w. To give that install this source instead, pass --replace-source",
			taken("%s has it, for %s", describe(own[before]), sourceOf(own[before])))
	}
	if had, has := embeddedPolicies(own), embeddedPolicies(wanted); had.Len() > 0 && has.Len() > 0 && !had.HasAny(has.UnsortedList()...) && !replaceSource {
		return nil, fmt.Errorf("%w. To give that install this source instead, pass --replace-source",
			taken("its install has the policies %s, and this source has none of them", report.Some(sets.List(had), 3)))
	}
	return own, i.checkNames(ctx, l, wanted, advice)
}

// checkStates finds a daemon that was started by hand elsewhere.
func (i *Install) checkStates(ctx context.Context, l *live, taken func(string, ...any) error) error {
	for _, other := range i.others {
		if other.Found != home.ByState {
			continue
		}
		o, err := l.get(ctx, configMapKind, other.Namespace, i.StateName)
		if err != nil {
			return err
		}
		if o != nil && o.Object["data"] != nil {
			return fmt.Errorf("%w. If that daemon is gone, delete the ConfigMap, or pass --state-namespace %s to go on from it",
				taken("a daemon has its state in %s", describe(o)), o.GetNamespace())
		}
	}
	return nil
}

// checkNames finds objects that have one of our names and are not ours.
func (i *Install) checkNames(ctx context.Context, l *live, wanted []object, advice string) error {
	for _, o := range wanted {
		found, err := l.get(ctx, o.GroupVersionKind(), o.GetNamespace(), o.GetName())
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		if found == nil {
			continue
		}
		if !belongsTo(found, i.Name) {
			return fmt.Errorf("%s exists, and is not part of this install; the names follow from the field manager, so %s", describe(o), advice)
		}
	}
	return nil
}

// embeddedPolicies returns the names of the policies that a local source has put in a ConfigMap. Its path would say
// nothing, since each user's checkout has another.
func embeddedPolicies(objects []object) sets.Set[string] {
	names := sets.New[string]()
	for _, o := range objects {
		text, _, _ := unstructured.NestedString(o.Object, "data", "policies.yaml")
		if set, err := policies.Load(policies.Document{Data: []byte(text)}); err == nil {
			for _, p := range set.Policies() {
				names.Insert(p.Name())
			}
		}
	}
	return names
}

// sourceOf returns what a workload applies, and where. Another --ref is the same source at another time.
func sourceOf(workload object) string {
	args := partsOf(workload).args()
	if len(args) < 2 {
		return ""
	}
	words := []string{strings.Replace(strings.TrimSuffix(args[1], ".git"), policyDir, "policies in a ConfigMap", 1)}
	for _, flag := range []string{"--path=", "--namespace="} {
		if at := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, flag) }); at >= 0 {
			words = append(words, args[at])
		}
	}
	return strings.Join(words, " ")
}
