package names

import "slices"

// The labels and annotations that the API server, the kubelet, kubeadm and the built-in controllers keep for their own use.
// A * may only start or end one.
var kubernetesKeys = []string{
	"kubernetes.io/metadata.name", "kubernetes.io/config.*", "kubernetes.io/service-account.*", "kubernetes.io/legacy-token-*",
	"kubernetes.io/service-name", "kubernetes.io/bootstrapping", "kubernetes.io/limit-ranger",
	"pod-template-hash", "pod-template-generation", "controller-revision-hash", "controller-uid", "job-name", "deprecated.daemonset.*",
	"apps.kubernetes.io/*", "batch.kubernetes.io/*", "controller.kubernetes.io/hash", "deployment.kubernetes.io/*", "statefulset.kubernetes.io/*",
	"endpoints.kubernetes.io/*", "endpointslice.kubernetes.io/*", "service.kubernetes.io/headless", "ipaddress.kubernetes.io/*",
	"pv.kubernetes.io/*", "volume.kubernetes.io/*", "volume.beta.kubernetes.io/*", "volumes.kubernetes.io/*", "csi.volume.kubernetes.io/*",
	"node.alpha.kubernetes.io/*", "alpha.kubernetes.io/provided-node-ip", "kubeadm.alpha.kubernetes.io/*", "kubeadm.kubernetes.io/*",
	"node-role.kubernetes.io/control-plane", "resource.kubernetes.io/*", "rbac.authorization.kubernetes.io/*", "apf.kubernetes.io/*",
	"apiserver.kubernetes.io/*", "kube-aggregator.kubernetes.io/*", "control-plane.alpha.kubernetes.io/*",
}

// SetByKubernetes reports whether Kubernetes itself is known to set a key on objects of a kind.
func SetByKubernetes(apiVersion, kind, key string) bool {
	if apiVersion == "v1" && (kind == "Node" && SetAtRegistration(key) || kind == "Pod" && Match(key, "topology.kubernetes.io/*")) {
		return true
	}
	return matchEnds(key, kubernetesKeys)
}

// IsKubeletOrServer reports whether a field manager is one of theirs.
// The controller manager is not among them: it owns all that a Pod has from its template.
func IsKubeletOrServer(manager string) bool {
	return slices.Contains([]string{"kubelet", "kube-apiserver"}, manager)
}
