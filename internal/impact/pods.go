package impact

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/memo"
	"github.com/metadrift/metadrift/policies"
)

// hasPodOnNode reports whether a workload, or a ReplicaSet or Job of it, controls a Pod on the Node that is being changed.
func (x *check) hasPodOnNode(workload Selector, depth Depth) bool {
	r := x.scope.Catalog.Resolve(podKind.Kind)
	got := memo.Reading[map[string]bool]{Err: r.Err}
	if q := (cluster.Query{Kind: r.Kind, Node: x.change.Object.Name}); r.Err == nil {
		got = x.podOwners.Get(x.ctx, q, x.listsSince(), x.clock.Now, func() (owners map[string]bool, err error) {
			err = x.list(q, func() { owners = map[string]bool{} }, func(pod *policies.Object) error {
				if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && pod.DeletionTimestamp == nil {
					owners[Selector{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}.Ref()] = true
				}
				return nil
			})
			return owners, err
		})
	}
	if got.Err != nil {
		gap := x.gap(podKind.Kind, workload.Ref(), depth, got.Err)
		x.Gaps = append(x.Gaps, gap)
		return workload.Kind == "DaemonSet" && gap.Cause != OutOfReach // It has one on nearly every Node that it matches.
	}
	if got.Value[workload.Ref()] {
		return true
	}
	for _, s := range sources[nodeKind] {
		if s.name() == madeBy[workload.Kind] {
			return slices.ContainsFunc(x.matchers(s), func(m matcher) bool { return m.partOf == workload.Ref() && got.Value[m.Ref()] })
		}
	}
	return false
}

type podsKey struct {
	namespace string
	enforced  psa.LevelVersion
}

// podSummary is about a namespace's Pods that have not ended.
type podSummary struct {
	any     bool
	violate bool // the Pod Security level that the Namespace is about to have
}

var podSecurityChecks = sync.OnceValues(func() (policy.Evaluator, error) { return policy.NewEvaluator(policy.DefaultChecks(), nil) })

// enforcedBy takes a level or version that is not valid for the strictest, as the server does.
func enforcedBy(labels map[string]string) psa.LevelVersion {
	p, _ := psa.PolicyToEvaluate(labels, psa.Policy{Enforce: psa.LevelVersion{Level: psa.LevelPrivileged, Version: psa.LatestVersion()}})
	return p.Enforce
}

// levelReachesPods reports whether a Namespace's new Pod Security level protects its Pods less, or is one that they violate.
func (x *check) levelReachesPods(level Selector) bool {
	before, after := enforcedBy(x.change.Object.Labels), enforcedBy(x.change.After)
	_, named := x.change.After[psa.EnforceLevelLabel] // The server's own default is not known.
	order := psa.CompareLevels(after.Level, before.Level)
	raises := named && (order > 0 || order == 0 && !after.Version.Older(before.Version))
	pods := x.podsInNamespace(level)
	return pods.violate || pods.any && !raises
}

// podsInNamespace is about the Namespace that is being changed. If its Pods cannot be read, it assumes the worst.
func (x *check) podsInNamespace(affected Selector) podSummary {
	r := x.scope.Catalog.Resolve(podKind.Kind)
	got := memo.Reading[podSummary]{Err: r.Err}
	if key := (podsKey{x.change.Object.Name, enforcedBy(x.change.After)}); r.Err == nil {
		got = x.pods.Get(x.ctx, key, x.listsSince(), x.clock.Now, func() (podSummary, error) { return x.readPods(r.Kind, key) })
	}
	if got.Err == nil {
		return got.Value
	}
	if !x.scope.Catalog.FromDump() {
		x.Gaps = append(x.Gaps, x.gap(podKind.Kind, affected.Ref(), Everything, got.Err))
	}
	return podSummary{any: true, violate: true}
}

func (x *check) readPods(kind cluster.Kind, key podsKey) (summary podSummary, err error) {
	checks, err := podSecurityChecks()
	if err != nil {
		return summary, err
	}
	err = x.list(cluster.Query{Kind: kind, Namespace: key.namespace, Whole: true}, func() { summary = podSummary{} }, func(o *policies.Object) error {
		var pod corev1.Pod
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Body, &pod)
		if err == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			summary.any = true
			summary.violate = summary.violate || !policy.AggregateCheckResults(checks.EvaluatePod(key.enforced, &o.ObjectMeta, &pod.Spec)).Allowed
		}
		return err
	})
	return summary, err
}
