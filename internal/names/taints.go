package names

import (
	"encoding/json"
	"slices"
	"strings"
)

// StartupTaints are the keys of the taints that keep Pods off a new Node until metadrift lifts them.
// The Cluster Autoscaler knows the second by its prefix.
var StartupTaints = []string{"metadrift.dev/uninitialized", "startup-taint.cluster-autoscaler.kubernetes.io/metadrift"}

// ProvisionerTaints are on a new Node until its cloud or its provisioner has given it their labels and its providerID.
var ProvisionerTaints = []string{
	"node.cloudprovider.kubernetes.io/uninitialized", "node.cluster.x-k8s.io/uninitialized", "karpenter.sh/unregistered",
}

// SystemTaints are globs of the keys of the taints that Kubernetes, a cloud or an autoscaler sets. Most come and go, so
// putting one back would close a healthy Node. A test holds docs/policies.md equal to it.
var SystemTaints = []string{
	"node.kubernetes.io/*", "node.cloudprovider.kubernetes.io/*", "readiness.k8s.io/*", "kubernetes.io/arch",
	"ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler", "*.cluster-autoscaler.kubernetes.io/*",
	"karpenter.sh/*", "node.cluster.x-k8s.io/*", "*/agent-not-ready", "weave.works/kured-node-reboot",
	"eks.amazonaws.com/*", "aws-node-termination-handler/*", "cloud.google.com/*", "*.gke.io/*", "kubernetes.azure.com/*",
	"metadrift.dev/*",
}

// controlPlaneTaints are set once, by whatever built the cluster. They are worth preserving, and no glob removes them.
var controlPlaneTaints = []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "CriticalAddonsOnly"}

// IsControlPlaneTaint reports whether a taint's key reserves a Node for the cluster's own Pods.
func IsControlPlaneTaint(key string) bool { return slices.Contains(controlPlaneTaints, key) }

// TaintProvisioner returns the provisioner that has noted a taint as its own in a Node's annotations, or "".
func TaintProvisioner(annotations map[string]string, key, effect string) string {
	for entry := range strings.SplitSeq(annotations["cluster.x-k8s.io/taints-from-machine"], ",") {
		keyAndValue, noted, _ := strings.Cut(entry, ":")
		if notedKey, _, _ := strings.Cut(keyAndValue, "="); notedKey == key && (noted == effect || noted == "") {
			return "cluster-api"
		}
	}
	var keys []string
	if text, noted := annotations["talos.dev/owned-taints"]; noted && json.Unmarshal([]byte(text), &keys) == nil && slices.Contains(keys, key) {
		return "talos"
	}
	return ""
}
