package impact

import (
	"cmp"
	"slices"
	"strings"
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

// controllersOnNode returns those of the Pods on the Node that is being changed.
func (x *check) controllersOnNode() memo.Reading[[]string] {
	return read(x, podKind.Kind, cluster.Digest[[]string]{Purpose: "controllers", Query: cluster.Query{Node: x.change.Object.Name},
		Add: func(refs *[]string, pod *policies.Object) error {
			if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && pod.DeletionTimestamp == nil {
				*refs = append(*refs, Selector{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}.Ref())
			}
			return nil
		},
	}, x.recently())
}

// hasNewWorkloadOnNode reports whether a list from before the event lacks the controller of one of the Node's Pods.
func (x *check) hasNewWorkloadOnNode(s source) bool {
	listed := x.readSelectors(s)
	if listed.Err != nil || !listed.Started.Before(x.scope.Since) {
		return false
	}
	onNode := x.controllersOnNode()
	return onNode.Err != nil || slices.ContainsFunc(onNode.Value, func(ref string) bool {
		return strings.HasPrefix(ref, s.name()+"/") && !listed.Value.refs[ref]
	})
}

// hasPodOnNode reports whether a workload, or a ReplicaSet or Job of it, controls a Pod on the Node that is being changed.
func (x *check) hasPodOnNode(workload Selector, depth Depth) bool {
	got := x.controllersOnNode()
	if got.Err != nil {
		gap := x.gap(podKind.Kind, workload.Ref(), depth, got.Err)
		x.Gaps = append(x.Gaps, gap)
		return workload.Kind == "DaemonSet" && gap.Cause != OutOfReach // It has one on nearly every Node that it matches.
	}
	if slices.Contains(got.Value, workload.Ref()) {
		return true
	}
	for _, s := range sources[nodeKind] {
		if s.name() == madeBy[workload.Kind] {
			return slices.ContainsFunc(x.matchers(s), func(m matcher) bool { return m.partOf == workload.Ref() && slices.Contains(got.Value, m.Ref()) })
		}
	}
	return false
}

// usesClaimOnNode reports whether a Pod on the Node that is being changed uses a volume's claim.
func (x *check) usesClaimOnNode(volume *matcher) bool {
	onNode := cluster.Query{Node: x.change.Object.Name, Whole: true, Fields: "spec.volumes"}
	got := read(x, podKind.Kind, cluster.Digest[[]string]{Purpose: "claims", Query: onNode,
		Add: func(claims *[]string, o *policies.Object) error {
			var pod corev1.Pod
			err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Body, &pod)
			for _, v := range pod.Spec.Volumes {
				if v.PersistentVolumeClaim != nil {
					*claims = append(*claims, o.Namespace+"/"+v.PersistentVolumeClaim.ClaimName)
				} else if v.Ephemeral != nil {
					*claims = append(*claims, o.Namespace+"/"+o.Name+"-"+v.Name)
				}
			}
			return err
		},
	}, x.recently())
	if got.Err != nil {
		x.Gaps = append(x.Gaps, x.gap(podKind.Kind, volume.Ref(), AllButAccess, got.Err))
	}
	return slices.Contains(got.Value, volume.claim)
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
	raises := named && (order > 0 || order == 0 && !after.Older(before.Version))
	pods := x.podsInNamespace(level)
	return pods.violate || pods.any && !raises
}

// podsInNamespace is about the Namespace that is being changed. If its Pods cannot be read, it assumes the worst.
func (x *check) podsInNamespace(affected Selector) podSummary {
	enforced := enforcedBy(x.change.After)
	inNamespace := cluster.Query{Namespace: x.change.Object.Name, Whole: true, Fields: "spec,status.phase"}
	got := read(x, podKind.Kind, cluster.Digest[podSummary]{
		Purpose: "Pod Security " + enforced.String(), Query: inNamespace,
		Add: func(summary *podSummary, o *policies.Object) error { return summary.add(o, enforced) },
	}, x.recently())
	if got.Err == nil {
		return got.Value
	}
	if !x.scope.Catalog.FromDump() {
		x.Gaps = append(x.Gaps, x.gap(podKind.Kind, affected.Ref(), Everything, got.Err))
	}
	return podSummary{any: true, violate: true}
}

func (s *podSummary) add(o *policies.Object, enforced psa.LevelVersion) error {
	var pod corev1.Pod
	checks, err := podSecurityChecks()
	err = cmp.Or(err, runtime.DefaultUnstructuredConverter.FromUnstructured(o.Body, &pod))
	if err == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
		s.any = true
		s.violate = s.violate || !policy.AggregateCheckResults(checks.EvaluatePod(enforced, &o.ObjectMeta, &pod.Spec)).Allowed
	}
	return err
}
