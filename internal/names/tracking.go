package names

import (
	"maps"
	"slices"
	"strings"
)

// Tracker is a deployment tool, and the labels and annotations by which it finds, prunes and skips objects.
type Tracker struct {
	Tool string
	// Keys may start or end with a *, and have no other wildcard.
	Keys []string
	// ReleaseLabels count only on an object in which the tool stores a release. Elsewhere they are ordinary words.
	ReleaseLabels []string
}

// Trackers is the table of tracking keys. A test holds docs/policies.md equal to it.
var Trackers = []Tracker{
	{
		Tool: "Helm", Keys: []string{"meta.helm.sh/*", "helm.sh/*", "app.kubernetes.io/managed-by"},
		ReleaseLabels: []string{"name", "owner", "status", "version", "createdAt", "modifiedAt"},
	},
	{Tool: "Flux", Keys: []string{"*.toolkit.fluxcd.io/*"}},
	{Tool: "Argo CD", Keys: []string{"argocd.argoproj.io/*", "app.kubernetes.io/instance"}},
	{Tool: "kubectl", Keys: []string{"applyset.kubernetes.io/*"}},
	{Tool: "kpt", Keys: []string{"config.k8s.io/owning-inventory", "client.lifecycle.config.k8s.io/*"}},
	{Tool: "Config Sync", Keys: []string{"configmanagement.gke.io/*", "configsync.gke.io/*"}},
	{Tool: "Rancher", Keys: []string{"objectset.rio.cattle.io/*", "fleet.cattle.io/*"}},
	{Tool: "kapp", Keys: []string{"kapp.k14s.io/*"}},
	{Tool: "Crossplane", Keys: []string{"crossplane.io/*"}},
	{Tool: "OLM", Keys: []string{"olm.*", "operators.coreos.com/*", "operatorframework.io/*"}},
	{Tool: "Pulumi", Keys: []string{"pulumi.com/*"}},
}

// HelmReleasePrefix starts the name of each Secret or ConfigMap in which Helm stores a release.
const HelmReleasePrefix = "sh.helm.release.v1."

// IsHelmRelease reports whether Helm stores a release in an object. It goes by the name too, which is left once the labels are lost.
func IsHelmRelease(apiVersion, kind, name string, labels map[string]string) bool {
	return apiVersion == "v1" && (kind == "Secret" || kind == "ConfigMap") &&
		(strings.HasPrefix(name, HelmReleasePrefix) || labels["owner"] == "helm")
}

// TrackedBy returns the tool that tracks objects by a key, or "". onRelease says that it is a label of a Helm release.
func TrackedBy(key string, onRelease bool) string {
	for _, t := range Trackers {
		if matchEnds(key, t.Keys) || onRelease && matchEnds(key, t.ReleaseLabels) {
			return t.Tool
		}
	}
	return ""
}

// matchEnds is Match for a Tracker's keys. It allocates nothing, since a policy with "*" asks about every key of every object.
func matchEnds(key string, patterns []string) bool {
	for _, pattern := range patterns {
		text, anyStart := strings.CutPrefix(pattern, "*")
		text, anyEnd := strings.CutSuffix(text, "*")
		if key == text || anyEnd && strings.HasPrefix(key, text) || anyStart && (strings.HasSuffix(key, text) || anyEnd && strings.Contains(key, text)) {
			return true
		}
	}
	return false
}

// deploymentManagers has the field managers under which each tool applies manifests.
var deploymentManagers = map[string][]string{
	"Helm": {"helm"}, "Flux": {"kustomize-controller", "helm-controller"}, "Argo CD": {"argocd-controller", "argocd-application-controller"},
	"kubectl": {"kubectl", "kubectl-client-side-apply"}, "Config Sync": {"configsync.gke.io"}, "Rancher": {"fleetagent"},
	"kapp": {"kapp"}, "Terraform": {"Terraform", "terraform-provider-*"}, "Pulumi": {"pulumi-kubernetes*"},
}

// DeploymentTool returns the tool that applies manifests under a field manager, or "".
func DeploymentTool(manager string) string {
	for tool, managers := range deploymentManagers {
		if matchEnds(manager, managers) {
			return tool
		}
	}
	return ""
}

// DeploymentManagers are the field managers of the tools that remove a key when a manifest in Git or a chart drops it.
// kubectl's are not among them, since people also use it to set a value by hand.
func DeploymentManagers() (managers []string) {
	for _, tool := range slices.Sorted(maps.Keys(deploymentManagers)) {
		if tool != "kubectl" {
			managers = append(managers, deploymentManagers[tool]...)
		}
	}
	return managers
}
