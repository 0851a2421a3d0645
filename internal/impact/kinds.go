package impact

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	podKind       = schema.GroupKind{Kind: "Pod"}
	nodeKind      = schema.GroupKind{Kind: "Node"}
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
)

// source is a kind that selects another by its labels.
type source struct {
	kind          string
	extract       extractor
	sameNamespace bool // it selects only in its own
	onlyInPlans   bool // it can do no harm, unless it is the object's controller
}

func (s source) name() string {
	name, _, _ := strings.Cut(s.kind, ".")
	return name
}

const (
	networkPolicies    = "NetworkPolicy.networking.k8s.io"
	mutatingWebhooks   = "MutatingWebhookConfiguration.admissionregistration.k8s.io"
	validatingWebhooks = "ValidatingWebhookConfiguration.admissionregistration.k8s.io"
)

// sources has, for each kind that is selected by label, the kinds that select it.
var sources = map[schema.GroupKind][]source{
	podKind: {
		{kind: "Service", extract: podSelector(byStopping), sameNamespace: true},
		{kind: "PodDisruptionBudget.policy", extract: podSelector(byStopping), sameNamespace: true},
		{kind: networkPolicies, extract: networkPolicyPods},
		{kind: mutatingWebhooks, extract: webhookPods},
		{kind: validatingWebhooks, extract: webhookPods},
		{kind: "Deployment.apps", extract: podSelector(never), onlyInPlans: true},
		{kind: "ReplicaSet.apps", extract: podSelector(never), onlyInPlans: true},
		{kind: "StatefulSet.apps", extract: podSelector(never), onlyInPlans: true},
		{kind: "DaemonSet.apps", extract: podSelector(never), onlyInPlans: true},
		{kind: "Job.batch", extract: podSelector(never), onlyInPlans: true},
		{kind: "ReplicationController", extract: podSelector(never), onlyInPlans: true},
	},
	nodeKind: {
		{kind: "Deployment.apps", extract: placement},
		{kind: "ReplicaSet.apps", extract: placement},
		{kind: "StatefulSet.apps", extract: placement},
		{kind: "DaemonSet.apps", extract: placement},
		{kind: "Job.batch", extract: placement},
		{kind: "CronJob.batch", extract: placement},
		{kind: "ReplicationController", extract: placement},
	},
	namespaceKind: {
		{kind: networkPolicies, extract: networkPolicyNamespaces},
		{kind: mutatingWebhooks, extract: webhookNamespaces},
		{kind: validatingWebhooks, extract: webhookNamespaces},
	},
}

// madeBy has the kind through which a workload controls its Pods.
var madeBy = map[string]string{"Deployment": "ReplicaSet", "CronJob": "Job"}

// usualControllers is only for deriving a role before there are objects to look at. The check takes any kind.
var usualControllers = map[string][]string{
	"Pod":                            {"ReplicaSet.apps", "StatefulSet.apps", "DaemonSet.apps", "Job.batch", "ReplicationController"},
	"ReplicaSet.apps":                {"Deployment.apps"},
	"ControllerRevision.apps":        {"StatefulSet.apps", "DaemonSet.apps"},
	"Job.batch":                      {"CronJob.batch"},
	"EndpointSlice.discovery.k8s.io": {"Service"},
}

// Reads returns the kinds that a check of a kind's labels gets, and those that it lists, as far as that
// is known without the objects. With explore it is what Explore reads.
func Reads(kind schema.GroupKind, explore bool) (get, list []string) {
	for _, s := range sources[kind] {
		if explore || !s.onlyInPlans {
			list = append(list, s.kind)
		}
	}
	get = append(get, usualControllers[kind.String()]...)
	switch kind {
	case podKind:
		get = append(get, namespaceKind.Kind)
	case nodeKind:
		list = append(list, podKind.Kind)
	}
	return get, list
}
