package inspect

import (
	"slices"
	"time"

	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/policies"
)

// notedInAnnotation is the Operation of a taint's Owner.
const notedInAnnotation = "Annotation"

// Owner is a managedFields entry that claims a key, or a manager that has noted a taint as its own.
type Owner struct {
	Manager     string     `json:"manager"`
	Operation   string     `json:"operation"`
	Subresource string     `json:"subresource,omitempty"`
	Time        *time.Time `json:"time"`
	// Yielding says that the claim gives way to another tool's apply.
	Yielding bool `json:"yielding,omitempty"`
}

func owners(o *policies.Object) (map[policies.Key][]Owner, error) {
	all := map[policies.Key][]Owner{}
	for k, managers := range ownership.TaintManagers(o) {
		for _, manager := range managers {
			all[k] = append(all[k], Owner{Manager: manager, Operation: notedInAnnotation})
		}
	}
	for _, entry := range o.ManagedFields {
		keys, err := ownership.KeysOf(o, entry)
		if err != nil {
			return nil, err
		}
		owner := Owner{
			Manager: ownership.ManagerOf(entry, ""), Operation: string(entry.Operation), Subresource: entry.Subresource, Yielding: ownership.IsYielding(entry),
		}
		if entry.Time != nil {
			owner.Time = new(entry.Time.UTC())
		}
		for k := range keys {
			all[k] = append(all[k], owner)
		}
	}
	return all, nil
}

func keysOf(o *policies.Object) (keys []policies.Key) {
	for k := range o.All() {
		keys = append(keys, k)
	}
	slices.SortFunc(keys, policies.Key.Compare)
	return keys
}

var (
	systemKeys = []string{"kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch",
		"beta.kubernetes.io/os", "beta.kubernetes.io/arch",
		"kubernetes.io/metadata.name", "volumes.kubernetes.io/controller-managed-attach-detach", "node.alpha.kubernetes.io/ttl",
		"deployment.kubernetes.io/*", "deprecated.daemonset.template.generation", "batch.kubernetes.io/*", "controller-uid", "job-name",
		"pod-template-hash", "controller-revision-hash"}
	systemManagers = []string{"kubelet", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}
	// nodeManagers set a Node's labels again when it registers again. Cluster API writes to Nodes as "manager".
	nodeManagers = []string{"k3s", "*cloud*manager*", "karpenter", "nfd-master", "manager"}
	byHand       = []string{"kubectl-label", "kubectl-annotate", "kubectl-edit", "kubectl-patch"}
)

// setBySystem reports whether Kubernetes itself sets a key, and so would set it again.
func setBySystem(o *policies.Object, k policies.Key, owners []Owner) bool {
	ownedBy := func(managers []string) bool {
		return slices.ContainsFunc(owners, func(owner Owner) bool { return names.Match(owner.Manager, managers...) })
	}
	if k.Field == policies.Taints {
		return o.IsSystemTaint(k)
	}
	return names.Match(k.Name, systemKeys...) || ownedBy(systemManagers) || k == policies.TaintOwners ||
		o.IsNode() && k.Field == policies.Labels && (names.SetAtRegistration(k.Name) || ownedBy(nodeManagers)) && !ownedBy(byHand)
}
