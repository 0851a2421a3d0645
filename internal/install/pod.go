package install

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/metadrift/metadrift/internal/names"
)

// Workload says how the Pods run, and what goes with them. Its JSON is part of the chart's values.
type Workload struct {
	Replicas            int                           `json:"replicas"`
	Tolerations         []corev1.Toleration           `json:"tolerations,omitempty"`
	NodeSelector        map[string]string             `json:"nodeSelector,omitempty"`
	PriorityClassName   string                        `json:"priorityClassName,omitempty"`
	Resources           corev1.ResourceRequirements   `json:"resources"`
	ImagePullSecrets    []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	PodDisruptionBudget bool                          `json:"podDisruptionBudget"`
	Metrics             Metrics                       `json:"metrics"`
}

// Metrics says how Prometheus finds the daemon.
type Metrics struct {
	Service           bool `json:"service"`
	ServiceMonitor    bool `json:"serviceMonitor"`
	ScrapeAnnotations bool `json:"scrapeAnnotations"`
	// ServiceMonitorLabels are those that Prometheus selects on.
	ServiceMonitorLabels map[string]string `json:"serviceMonitorLabels,omitempty"`
}

// DefaultWorkload selects no Node by a label, so it can be scheduled in a cluster whose Nodes have lost theirs.
func DefaultWorkload() Workload {
	return Workload{
		Replicas: 2, PodDisruptionBudget: true, Metrics: Metrics{Service: true},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("128Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("512Mi")},
		},
	}
}

// ParseToleration takes a taint as kubectl writes it, KEY[=VALUE][:EFFECT], or * for every taint.
func ParseToleration(text string) (corev1.Toleration, error) {
	taint, effect, _ := strings.Cut(text, ":")
	key, value, hasValue := strings.Cut(taint, "=")
	t := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Value: value, Effect: corev1.TaintEffect(effect)}
	if hasValue {
		t.Operator = corev1.TolerationOpEqual
	}
	effects := []corev1.TaintEffect{"", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	if taint == "*" {
		t.Key = ""
	} else if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
		effects = nil
	}
	if !slices.Contains(effects, t.Effect) {
		return t, fmt.Errorf("--toleration %q: write KEY[=VALUE][:EFFECT], such as dedicated=infra:NoSchedule, or * for every taint", text)
	}
	return t, nil
}

// allTolerations adds those of the startup taints, or metadrift could not run on a cluster whose Nodes all wait for it.
func (w Workload) allTolerations() []corev1.Toleration {
	all := slices.Clone(w.Tolerations)
	for _, key := range names.StartupTaints {
		all = append(all, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
	return all
}

// isChosen reports whether a toleration is one that only --toleration gives.
func isChosen(t corev1.Toleration) bool { return !slices.Contains(names.StartupTaints, t.Key) }

// SetResources takes what --requests or --limits gave.
func SetResources(list corev1.ResourceList, flag string, given map[string]string) error {
	for name, text := range given {
		quantity, err := resource.ParseQuantity(text)
		if err != nil || quantity.Sign() <= 0 || !slices.Contains([]string{"cpu", "memory", "ephemeral-storage"}, name) {
			return fmt.Errorf("%s: %q is not as in cpu=100m,memory=1Gi", flag, name+"="+text)
		}
		list[corev1.ResourceName(name)] = quantity
	}
	return nil
}

func (in *installer) checkWorkload() error {
	w := in.Workload
	for _, key := range slices.Sorted(maps.Keys(w.NodeSelector)) {
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(w.NodeSelector[key])) > 0 {
			return fmt.Errorf("--node-selector: %q is not a label; write it as kubernetes.io/os=linux", key+"="+w.NodeSelector[key])
		}
		if !names.SetAtRegistration(key) {
			in.warn("a kubelet is not known to set the label %s, so if the Nodes lose it, metadrift cannot be scheduled to put it back; "+
				"select by one such as kubernetes.io/os, unless your kubelets get this one from --node-labels", key)
		}
	}
	for key, value := range w.Metrics.ServiceMonitorLabels {
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 || key == nameLabel || key == instanceLabel {
			return fmt.Errorf("--service-monitor-labels: %q is not a label, or is one of the install's own; write it as release=prometheus", key+"="+value)
		}
	}
	for name, limit := range w.Resources.Limits {
		if request := w.Resources.Requests[name]; request.Cmp(limit) > 0 {
			return fmt.Errorf("the request of %s, %s, is above its limit, %s; change --requests or --limits", name, &request, &limit)
		}
	}
	switch {
	case w.Replicas < 1:
		return errors.New("--replicas must be at least 1; to stop the daemon's writes, use metadrift pause")
	case w.Metrics.ServiceMonitor && !w.Metrics.Service:
		return errors.New("a ServiceMonitor needs the Service; leave out --metrics-service=false")
	}
	return nil
}
