package impact_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/dump"
	"github.com/metadrift/metadrift/internal/impact"
	"github.com/metadrift/metadrift/policies"
)

// check changes the labels of the first object, and returns the effects in words.
func check(t *testing.T, before, after string, objects ...string) string {
	t.Helper()
	given := dump.New("the test")
	var first policies.Object
	for i, text := range objects {
		data, err := yaml.YAMLToJSON([]byte(text))
		if err == nil {
			err = given.Add(data)
		}
		if err == nil && i == 0 {
			var head struct {
				APIVersion, Kind string
				Metadata         *metav1.ObjectMeta
			}
			head.Metadata = &first.ObjectMeta
			err = yaml.Unmarshal(data, &head)
			first.APIVersion, first.Kind = head.APIVersion, head.Kind
		}
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
	}
	parse := func(text string) map[string]string {
		set, err := labels.ConvertSelectorToLabelsMap(text)
		if err != nil {
			t.Fatal(err)
		}
		return set
	}
	first.Labels = parse(before)
	change := impact.Change{Kind: first.GroupVersionKind().GroupKind(), Object: &first, After: parse(after)}
	result := impact.NewChecker(cluster.NewReads(given), 0).Check(t.Context(), impact.Scope{Catalog: given.Catalog()}, change)
	var words []string
	for _, e := range result.Effects {
		verb := map[bool]string{true: "starts", false: "stops"}[e.Starts]
		severity := map[impact.Severity]string{
			impact.Harmless: "harmless", impact.Disruptive: "disrupts",
			impact.LeavesController: "leaves", impact.RejoinsController: "rejoins", impact.Deletes: "deletes",
		}
		words = append(words, fmt.Sprint(e.Ref(), " ", verb, " ", severity[e.Severity], " ", e.Keys))
	}
	if result.UnknownSelector {
		words = append(words, "unknown selector")
	}
	slices.Sort(words)
	return strings.Join(words, "; ")
}

func TestAnyControllerAndEveryShapeOfSelector(t *testing.T) {
	const widget = `{apiVersion: v1, kind: Widget, metadata: {name: w, namespace: a,
		ownerReferences: [{apiVersion: example.com/v1, kind: Set, name: s, uid: u, controller: true}]}}`
	expression := func(requirement string) string {
		return "spec: {selector: {matchExpressions: [{key: k, " + requirement + "}]}}"
	}
	const leaves = "Set/a/s stops leaves [k]"
	for _, c := range []struct{ owner, before, after, want string }{
		{"spec: {selector: {matchLabels: {k: v}}}", "k=v", "k=w", leaves},
		{"spec: {selector: {matchLabels: {k: v}}}", "k=v,other=1", "other=2", leaves},
		{"spec: {selector: {matchLabels: {k: v}}}", "k=v,other=1", "k=v,new=1", ""},
		{"spec: {selector: {k: v}}", "k=v", "k=w", leaves},
		{"spec: {selector: {matchLabels: v}}", "matchLabels=v", "", "Set/a/s stops leaves [matchLabels]"},
		{`spec: {selector: "k in (v, w)"}`, "k=v", "k=x", leaves},
		{`status: {selector: "k,l=v"}`, "k=,l=v", "l=v", leaves},
		{`spec: {selector: {}}, status: {selector: "k=v"}`, "k=v", "", leaves},
		{expression("operator: In, values: [v, w]"), "k=v", "k=w", ""},
		{expression("operator: In, values: [v, w]"), "k=v", "k=x", leaves},
		{expression("operator: NotIn, values: [v]"), "", "k=v", leaves},
		{expression("operator: NotIn, values: [v]"), "", "k=w", ""},
		{expression("operator: Exists"), "k=v", "", leaves},
		{expression("operator: DoesNotExist"), "", "k=,other=1", leaves},
		{"spec: {selector: {k: v, l: v}}", "k=v,l=v", "k=w,l=w", "Set/a/s stops leaves [k l]"},
		{"spec: {selector: {k: v, l: v}}", "k=v", "k=w,l=v", leaves}, // The rest of the change would bring it back.
		{"spec: {selector: {k: v, l: v}}", "k=v", "k=w", ""},         // The selector is for other objects.
		{"spec: {selector: {k: v}}", "", "k=v", "Set/a/s starts rejoins [k]"},
		{"spec: {replicas: 1}", "k=v", "", "unknown selector"},
		{"spec: {selector: {names: [w]}}", "k=v", "", "unknown selector"},
		{"spec: {selector: [k]}", "k=v", "", "unknown selector"},
	} {
		owner := "{apiVersion: example.com/v1, kind: Set, metadata: {name: s, namespace: a, uid: u}, " + c.owner + "}"
		if got := check(t, c.before, c.after, widget, owner); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
	const replaced = "{apiVersion: example.com/v1, kind: Set, metadata: {name: s, namespace: a, uid: other}, spec: {selector: {k: v}}}"
	if got := check(t, "k=v", "", widget, replaced); got != "" {
		t.Errorf("a namesake of its controller: got %q", got)
	}
}

func TestWhatSelectsAPod(t *testing.T) {
	objects := []string{
		"{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: a}}",
		"{apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {env: prod}}}",
		"{apiVersion: v1, kind: Service, metadata: {name: web, namespace: a}, spec: {selector: {app: web}}}",
		"{apiVersion: v1, kind: Service, metadata: {name: web, namespace: b}, spec: {selector: {app: web}}}",
		"{apiVersion: v1, kind: Service, metadata: {name: shop, namespace: a}, spec: {selector: {app: shop}}}",
		"{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b, namespace: a}, spec: {selector: {matchLabels: {budget: v}}}}",
		`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: np, namespace: b}, spec: {ingress: [{from: [
			{namespaceSelector: {matchLabels: {env: prod}}, podSelector: {matchLabels: {role: admin}}},
			{namespaceSelector: {matchLabels: {env: test}}, podSelector: {matchLabels: {role: user}}}]}]}}`,
		`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: mesh}, webhooks: [
			{name: pods, rules: [{apiGroups: [""], resources: [pods]}], objectSelector: {matchLabels: {mesh: v}}},
			{name: jobs, rules: [{apiGroups: [batch], resources: ["*"]}], objectSelector: {matchLabels: {jobs: v}}}]}`,
	}
	for _, c := range []struct{ before, after, want string }{
		{"app=web", "app=shop", "Service/a/shop starts harmless [app]; Service/a/web stops disrupts [app]"},
		{"budget=v,app=web", "app=web", "PodDisruptionBudget/a/b stops disrupts [budget]"},
		{"role=user", "role=admin", "NetworkPolicy/b/np starts disrupts [role]"},
		{"other=1", "other=2,new=1,role=admin", "NetworkPolicy/b/np starts harmless [role]"},
		{"", "role=admin", ""}, // An addition is checked only against controllers.
		{"mesh=v,jobs=v", "", "MutatingWebhookConfiguration/mesh stops disrupts [mesh]"},
	} {
		if got := check(t, c.before, c.after, objects...); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestANodeMattersToTheWorkloadsThatRunOnIt(t *testing.T) {
	owned := func(kind, name string) string {
		return fmt.Sprintf("ownerReferences: [{apiVersion: apps/v1, kind: %s, name: %s, controller: true}]", kind, name)
	}
	workload := func(kind, name, podSpec string) string {
		return fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: %s, namespace: a}, spec: {template: {spec: {%s}}}}", kind, name, podSpec)
	}
	pod := func(name, owner, node, phase string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: a, %s}, spec: {nodeName: %s}, status: {phase: %s}}",
			name, owner, node, phase)
	}
	objects := []string{
		"{apiVersion: v1, kind: Node, metadata: {name: n1}}",
		workload("Deployment", "web", "nodeSelector: {pool: web}"),
		"{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web-1, namespace: a, " + owned("Deployment", "web") + "}}",
		pod("web", owned("ReplicaSet", "web-1"), "n1", "Running"),
		workload("StatefulSet", "db", "nodeSelector: {disk: ssd}"),
		pod("db-0", owned("StatefulSet", "db"), "n2", "Running"),
		pod("db-1", owned("StatefulSet", "db"), "n1", "Failed"),
		workload("DaemonSet", "logs", `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
			{matchExpressions: [{key: old, operator: Exists}]}, {matchExpressions: [{key: new, operator: Exists}]}]}}}`),
		pod("logs", owned("DaemonSet", "logs"), "n1", "Running"),
	}
	for _, c := range []struct{ before, after, want string }{
		{"pool=web", "pool=batch", "Deployment/a/web stops disrupts [pool]"},
		{"disk=ssd", "", "StatefulSet/a/db stops harmless [disk]"},
		{"old=v", "new=v", ""},
		{"old=v,new=v", "", "DaemonSet/a/logs stops deletes [old]"},
	} {
		if got := check(t, c.before, c.after, objects...); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestWhatSelectsANamespace(t *testing.T) {
	objects := []string{
		"{apiVersion: v1, kind: Namespace, metadata: {name: a}}",
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: rules},
			webhooks: [{name: w, namespaceSelector: {matchExpressions: [{key: exempt, operator: DoesNotExist}]}}]}`,
	}
	const psa = "pod-security.kubernetes.io/"
	for _, c := range []struct{ before, after, want string }{
		{"exempt=v", "", "ValidatingWebhookConfiguration/rules starts disrupts [exempt]"},
		{psa + "enforce=restricted", "", "PodSecurity/enforce=restricted stops disrupts [" + psa + "enforce]"},
		{psa + "warn=restricted", "", "PodSecurity/warn=restricted stops harmless [" + psa + "warn]"},
	} {
		if got := check(t, c.before, c.after, objects...); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAnAdditionCanMakeAControllerDelete(t *testing.T) {
	object := func(apiVersion, kind, name, metadata, rest string) string {
		return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: a, %s}, %s}", apiVersion, kind, name, metadata, rest)
	}
	const selected, capi = "labels: {app: web}", "cluster.x-k8s.io/v1beta2"
	keeps := func(apiVersion, kind, size string) string {
		return object(apiVersion, kind, "web", "", "spec: {selector: {matchLabels: {app: web}}, "+size+"}")
	}
	owned := func(apiVersion, kind string) string {
		return "ownerReferences: [{apiVersion: " + apiVersion + ", kind: " + kind + ", name: web, controller: true}]"
	}
	stray, member := object("v1", "Pod", "stray", "", ""), object("v1", "Pod", "m", selected, "")
	machine, replacement := object(capi, "Machine", "old", owned(capi, "MachineSet"), ""), object(capi, "Machine", "new", selected, "")
	for name, c := range map[string]struct {
		objects []string
		want    string
	}{
		"a full ReplicaSet":    {[]string{stray, member, keeps("apps/v1", "ReplicaSet", "replicas: 1")}, "ReplicaSet/a/web starts deletes [app]"},
		"one with room":        {[]string{stray, member, keeps("apps/v1", "ReplicaSet", "replicas: 2")}, "ReplicaSet/a/web starts harmless [app]"},
		"one scaled to zero":   {[]string{stray, keeps("apps/v1", "ReplicaSet", "replicas: 0")}, "ReplicaSet/a/web starts deletes [app]"},
		"a Job":                {[]string{stray, member, keeps("batch/v1", "Job", "")}, "Job/a/web starts deletes [app]"},
		"a DaemonSet":          {[]string{stray, keeps("apps/v1", "DaemonSet", "")}, "DaemonSet/a/web starts deletes [app]"},
		"a StatefulSet's name": {[]string{stray, member, keeps("apps/v1", "StatefulSet", "replicas: 1")}, ""},
		"another's Pod":        {[]string{object("v1", "Pod", "p", owned("v1", "Node"), ""), keeps("apps/v1", "DaemonSet", "")}, ""},
		"a late return":        {[]string{machine, replacement, keeps(capi, "MachineSet", "replicas: 1")}, "MachineSet/a/web starts deletes [app]"},
		"a return in time":     {[]string{machine, keeps(capi, "MachineSet", "replicas: 1")}, "MachineSet/a/web starts rejoins [app]"},
		"a Machine that was let go": {
			[]string{object(capi, "Machine", "old", "", ""), replacement, keeps(capi, "MachineSet", "replicas: 1")}, "MachineSet/a/web starts deletes [app]",
		},
		"a second ReplicaSet": {
			[]string{object("apps/v1", "ReplicaSet", "old", "", ""), object("apps/v1", "ReplicaSet", "new", selected, ""), keeps("apps/v1", "Deployment", "replicas: 9")},
			"Deployment/a/web starts deletes [app]",
		},
	} {
		if got := check(t, "", "app=web", c.objects...); got != c.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestAnEffectThatReachesNoPodIsHarmless(t *testing.T) {
	const level, version = "pod-security.kubernetes.io/enforce=", "pod-security.kubernetes.io/enforce-version="
	pod := func(namespace, spec, phase string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: %s}, spec: {containers: [{name: c}], %s}, status: {phase: %s}}", namespace, spec, phase)
	}
	tame, wild := pod("a", "", "Running"), pod("a", "hostPID: true", "Running")
	for _, c := range []struct {
		before, after, pod string
		disrupts           bool
	}{
		{level + "privileged", level + "baseline", tame, false},
		{level + "privileged", level + "baseline", wild, true},
		{level + "privileged", level + "baseline", pod("a", "hostPID: true", "Succeeded"), false},
		{level + "baseline", level + "restricted", tame, true},
		{level + "baseline", level + "privileged", tame, true},
		{level + "baseline", level + "privileged", pod("b", "", "Running"), false},
		{level + "privileged", "", tame, true},
		{level + "baseline," + version + "v1.25", level + "baseline," + version + "v1.30", tame, false},
		{level + "baseline," + version + "v1.30", level + "baseline," + version + "v1.25", tame, true},
		{"env=prod", "env=test", tame, true},
		{"env=prod", "env=test", pod("b", "", "Running"), false},
	} {
		got := check(t, c.before, c.after, "{apiVersion: v1, kind: Namespace, metadata: {name: a}}", c.pod,
			`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: np, namespace: b},
				spec: {ingress: [{from: [{namespaceSelector: {matchLabels: {env: prod}}}]}]}}`)
		if got == "" || strings.Contains(got, "disrupts") != c.disrupts {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestWhatElseSelectsByLabel(t *testing.T) {
	const (
		namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: a}}"
		pod       = "{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: a}, spec: {nodeName: n1, volumes: [{name: v, persistentVolumeClaim: {claimName: used}}]}}"
		admission = "{apiVersion: admissionregistration.k8s.io/v1, metadata: {name: rules}, kind: ValidatingAdmissionPolicy"
		node      = "{apiVersion: v1, kind: Node, metadata: {name: n1}}"
		role      = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "
		slice     = `{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: web-x, namespace: a,
			ownerReferences: [{apiVersion: v1, kind: Service, name: web, controller: true}]}}`
		service = "{apiVersion: v1, kind: Service, metadata: {name: web, namespace: a}, spec: {selector: {k: v}}}"
		ofWeb   = "kubernetes.io/service-name=web"
	)
	volume := func(spec string) string {
		return "{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {" + spec +
			", nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: k, operator: In, values: [v]}]}]}}}}"
	}
	for _, c := range []struct {
		objects             []string
		before, after, want string
	}{
		{[]string{namespace, pod, admission + "Binding, spec: {matchResources: {namespaceSelector: {matchLabels: {k: v}}}}}"}, "k=v", "", "ValidatingAdmissionPolicyBinding/rules stops disrupts [k]"},
		{[]string{pod, admission + "Binding, spec: {matchResources: {objectSelector: {matchLabels: {k: v}}}}}"}, "k=w", "k=v", "ValidatingAdmissionPolicyBinding/rules starts disrupts [k]"},
		{[]string{pod, admission + ", spec: {matchConstraints: {objectSelector: {matchLabels: {k: v}}, resourceRules: [{apiGroups: [''], resources: [pods]}]}}}"}, "k=v", "", "ValidatingAdmissionPolicy/rules stops disrupts [k]"},
		{[]string{pod, admission + ", spec: {matchConstraints: {objectSelector: {matchLabels: {k: v}}, resourceRules: [{apiGroups: [apps], resources: ['*']}]}}}"}, "k=v", "", ""},
		{[]string{role + "part}}", role + "view}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {k: v}}, {matchLabels: {l: v}}]}}"}, "k=v", "", "ClusterRole/view stops disrupts [k]"},
		{[]string{role + "part}}", role + "view}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {k: v}}, {matchLabels: {l: v}}]}}"}, "k=v", "l=v", ""},
		{[]string{node, pod, volume("claimRef: {namespace: a, name: used}")}, "k=v", "k=w", "PersistentVolume/disk stops disrupts [k]"},
		{[]string{node, pod, volume("claimRef: {namespace: a, name: elsewhere}")}, "k=v", "k=w", "PersistentVolume/disk stops harmless [k]"},
		{[]string{node, volume("claimRef: {namespace: a, name: idle}, local: {path: /d}")}, "k=v", "", "PersistentVolume/disk stops disrupts [k]"},
		{[]string{slice, service}, ofWeb + ",k=v", ofWeb, ""},
		{[]string{slice, service}, ofWeb + ",k=v", "k=v", "Service/a/web stops leaves [kubernetes.io/service-name]"},
	} {
		if got := check(t, c.before, c.after, c.objects...); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
