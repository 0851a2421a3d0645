package install

import (
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// parts are what flags and policies decide of a role, a Deployment or a CronJob.
type parts struct {
	Rules []rbacv1.PolicyRule `json:"rules"`
	Spec  struct {
		Replicas    int                     `json:"replicas"`
		Template    corev1.PodTemplateSpec  `json:"template"`
		JobTemplate batchv1.JobTemplateSpec `json:"jobTemplate"`
	} `json:"spec"`
}

func partsOf(o object) (p parts) {
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &p) // Another kind has none of them.
	if o.GetKind() == "CronJob" {
		p.Spec.Template = p.Spec.JobTemplate.Spec.Template
	}
	return p
}

func (p parts) args() []string {
	for _, c := range p.Spec.Template.Spec.Containers {
		if c.Name == "metadrift" {
			return c.Args
		}
	}
	return nil
}

// names has a word for each permission and flag.
func (p parts) names() sets.Set[string] {
	names, pod := sets.New[string](), p.Spec.Template.Spec
	for _, rule := range p.Rules {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				names.Insert("access to " + schema.GroupResource{Group: group, Resource: resource}.String())
			}
		}
	}
	for _, arg := range p.args() {
		if flag, _, _ := strings.Cut(arg, "="); strings.HasPrefix(flag, "--") {
			names.Insert(flag)
		}
	}
	for flag, given := range map[string]bool{
		"--toleration": slices.ContainsFunc(pod.Tolerations, isChosen), "--node-selector": len(pod.NodeSelector) > 0,
		"--priority-class": pod.PriorityClassName != "", "--image-pull-secret": len(pod.ImagePullSecrets) > 0,
	} {
		if given {
			names.Insert(flag)
		}
	}
	return names
}

// losses says what an upgrade takes from an object, which may be only because a flag was forgotten.
func losses(existing []object, upgraded object) []string {
	at := slices.IndexFunc(existing, func(o object) bool { return describe(o) == describe(upgraded) })
	if at < 0 {
		return nil
	}
	before, now := partsOf(existing[at]), partsOf(upgraded)
	lost := sets.List(before.names().Difference(now.names()))
	if now.Spec.Replicas < before.Spec.Replicas {
		lost = append(lost, "--replicas "+strconv.Itoa(before.Spec.Replicas))
	}
	return lost
}
