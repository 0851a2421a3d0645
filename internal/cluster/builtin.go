package cluster

import (
	"errors"
	"regexp"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// builtin has Kubernetes' own kinds by API version, each as Kind:shortname, with * if it is cluster-scoped.
var builtin = map[string]string{
	"v1": "ConfigMap:cm Endpoints:ep Event:ev LimitRange:limits *Namespace:ns *Node:no PersistentVolumeClaim:pvc *PersistentVolume:pv " +
		"Pod:po PodTemplate ReplicationController:rc ResourceQuota:quota Secret ServiceAccount:sa Service:svc",
	"admissionregistration.k8s.io/v1": "*MutatingWebhookConfiguration *ValidatingWebhookConfiguration *ValidatingAdmissionPolicy *ValidatingAdmissionPolicyBinding",
	"apiextensions.k8s.io/v1":         "*CustomResourceDefinition:crd",
	"apiregistration.k8s.io/v1":       "*APIService",
	"apps/v1":                         "ControllerRevision DaemonSet:ds Deployment:deploy ReplicaSet:rs StatefulSet:sts",
	"autoscaling/v2":                  "HorizontalPodAutoscaler:hpa",
	"batch/v1":                        "CronJob:cj Job",
	"certificates.k8s.io/v1":          "*CertificateSigningRequest:csr",
	"coordination.k8s.io/v1":          "Lease",
	"discovery.k8s.io/v1":             "EndpointSlice",
	"networking.k8s.io/v1":            "*IngressClass Ingress:ing NetworkPolicy:netpol",
	"node.k8s.io/v1":                  "*RuntimeClass",
	"policy/v1":                       "PodDisruptionBudget:pdb",
	"rbac.authorization.k8s.io/v1":    "*ClusterRoleBinding *ClusterRole RoleBinding Role",
	"scheduling.k8s.io/v1":            "*PriorityClass:pc",
	"storage.k8s.io/v1":               "*CSIDriver *CSINode *StorageClass:sc *VolumeAttachment",
}

// offlineVerbs are what a kind is taken to have when there is no cluster to ask.
var offlineVerbs = []string{"list", "patch"}

// BuiltinCatalog is the kinds that every cluster has, for when there is no cluster to ask.
func BuiltinCatalog() *Catalog {
	var lists []*metav1.APIResourceList
	for apiVersion, kinds := range builtin {
		list := &metav1.APIResourceList{GroupVersion: apiVersion}
		for entry := range strings.FieldsSeq(kinds) {
			entry, clusterScoped := strings.CutPrefix(entry, "*")
			kind, short, _ := strings.Cut(entry, ":")
			plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
			list.APIResources = append(list.APIResources, metav1.APIResource{Name: plural.Resource, Kind: kind, Namespaced: !clusterScoped,
				ShortNames: strings.Fields(short), Categories: categoriesOf(kind), Verbs: offlineVerbs})
		}
		lists = append(lists, list)
	}
	return NewCatalog(lists, nil)
}

var leadingVersion = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?\.`)

// ExpandOrGuess also takes a kind that the cluster lacks as yet, if its name has a group. Its version is then "".
// For a whole group that it lacks, the resource is "*".
func (c *Catalog) ExpandOrGuess(name string) (kinds []Kind, guessed bool, err error) {
	for _, r := range c.Expand(name) {
		if err = r.Err; err == nil {
			kinds = append(kinds, r.Kind)
		}
	}
	name, group, _ := strings.Cut(name, ".")
	if !errors.Is(err, ErrNoSuchKind) || !strings.Contains(group, ".") {
		return kinds, false, err
	}
	resource := schema.GroupVersionResource{Group: leadingVersion.ReplaceAllString(group, ""), Resource: GuessResource(name)}
	if name == "*" || unicode.IsLower(rune(name[0])) && strings.HasSuffix(name, "s") {
		resource.Resource = name
	}
	return []Kind{{Resource: resource, Name: name, Namespaced: true}}, true, nil
}
