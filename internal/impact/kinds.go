package impact

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/internal/cluster"
)

var (
	podKind       = schema.GroupKind{Kind: "Pod"}
	nodeKind      = cluster.NodeKind
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
)

// source is a kind that selects another by its labels.
type source struct {
	kind          string
	extract       extractor
	sameNamespace bool // it selects only in its own
	onlyInPlans   bool // it can do no harm
	adopts        bool // so it can do harm only to an object that has no controller
	// depth is the least that needs it.
	depth Depth
}

func (s source) name() string {
	name, _, _ := strings.Cut(s.kind, ".")
	return name
}

func adopting(kind string) source {
	return source{kind: kind, extract: adopter, sameNamespace: true, adopts: true, depth: Controllers}
}

const (
	networkPolicies    = "NetworkPolicy.networking.k8s.io"
	mutatingWebhooks   = "MutatingWebhookConfiguration.admissionregistration.k8s.io"
	validatingWebhooks = "ValidatingWebhookConfiguration.admissionregistration.k8s.io"
	admissionPolicies  = "ValidatingAdmissionPolicy.admissionregistration.k8s.io"
	admissionBindings  = "ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io"
)

// sources has, for each kind that is selected by label, the kinds that select it.
var sources = map[schema.GroupKind][]source{
	podKind: {
		{kind: "Service", extract: podSelector(byStopping), sameNamespace: true, depth: AllButAccess},
		{kind: "PodDisruptionBudget.policy", extract: podSelector(byStopping), sameNamespace: true, depth: AllButAccess},
		{kind: networkPolicies, extract: networkPolicyPods},
		{kind: mutatingWebhooks, extract: admissionPods},
		{kind: validatingWebhooks, extract: admissionPods},
		{kind: admissionPolicies, extract: admissionPods},
		{kind: admissionBindings, extract: admissionPods},
		{kind: "Deployment.apps", extract: podSelector(never), onlyInPlans: true},
		adopting("ReplicaSet.apps"), adopting("StatefulSet.apps"), adopting("DaemonSet.apps"), adopting("Job.batch"), adopting("ReplicationController"),
	},
	nodeKind: {
		{kind: "Deployment.apps", extract: placement, depth: AllButAccess},
		{kind: "ReplicaSet.apps", extract: placement, depth: AllButAccess},
		{kind: "StatefulSet.apps", extract: placement, depth: AllButAccess},
		{kind: "DaemonSet.apps", extract: placement, depth: Controllers},
		{kind: "Job.batch", extract: placement, depth: AllButAccess},
		{kind: "CronJob.batch", extract: placement, depth: AllButAccess},
		{kind: "ReplicationController", extract: placement, depth: AllButAccess},
		{kind: "PersistentVolume", extract: volumePlacement, depth: AllButAccess},
	},
	namespaceKind: {
		{kind: networkPolicies, extract: networkPolicyNamespaces},
		{kind: mutatingWebhooks, extract: admissionNamespaces},
		{kind: validatingWebhooks, extract: admissionNamespaces},
		{kind: admissionPolicies, extract: admissionNamespaces},
		{kind: admissionBindings, extract: admissionNamespaces},
	},
	{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}: {{kind: "ClusterRole.rbac.authorization.k8s.io", extract: aggregation}},
}

// sourcesOf goes by the names for any other kind: a Machine is adopted by a MachineSet, and that by a MachineDeployment.
func sourcesOf(catalog *cluster.Catalog, kind schema.GroupKind) []source {
	if known, ok := sources[kind]; ok || kind.Group == "" {
		return known
	}
	name := kind.Kind + "Set"
	if member, isSet := strings.CutSuffix(kind.Kind, "Set"); isSet {
		name = strings.TrimPrefix(member, "Replica") + "Deployment"
	}
	if name += "." + kind.Group; catalog.Resolve(name).Err == nil {
		return []source{adopting(name)}
	}
	return nil
}

// madeBy has the kind through which a workload controls its Pods.
var madeBy = map[string]string{"Deployment": "ReplicaSet", "CronJob": "Job"}

// usualControllers is only for deriving a role before there are objects to look at. The check takes any kind.
var usualControllers = map[string][]string{
	"Pod":                     {"ReplicaSet.apps", "StatefulSet.apps", "DaemonSet.apps", "Job.batch", "ReplicationController"},
	"ReplicaSet.apps":         {"Deployment.apps"},
	"ControllerRevision.apps": {"StatefulSet.apps", "DaemonSet.apps"},
	"Job.batch":               {"CronJob.batch"},
}

// Reads returns the kinds that a check of a kind's labels gets, and those that it lists, as far as that
// is known without the objects. With explore it is what Explore reads.
func Reads(catalog *cluster.Catalog, kind schema.GroupKind, explore bool) (get, list []string) {
	for _, s := range sourcesOf(catalog, kind) {
		if explore || !s.onlyInPlans {
			list = append(list, s.kind)
		}
	}
	get = append(get, usualControllers[kind.String()]...)
	switch kind {
	case podKind:
		get = append(get, namespaceKind.Kind)
	case nodeKind, namespaceKind:
		list = append(list, podKind.Kind)
	}
	return get, list
}
