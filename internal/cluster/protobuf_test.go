package cluster_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/policies"
)

var server *sandbox.Cluster

func TestMain(m *testing.M) { os.Exit(sandbox.Main(m, &server)) }

const manifests = `
{apiVersion: v1, kind: Node, metadata: {name: tainted}, spec: {unschedulable: true, taints: [{key: a, effect: NoSchedule},
  {key: b, value: c, effect: NoExecute, timeAdded: "2026-01-01T00:00:00Z"}]}, status: {capacity: {cpu: 1500m, memory: 2Gi}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: pending, namespace: $NS}, spec: {containers: [{name: a, image: a}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: running, namespace: $NS, labels: {a: ""}, annotations: {kubectl.kubernetes.io/last-applied-configuration: x}},
  spec: {nodeName: tainted, nodeSelector: {pool: "", zone: a}, terminationGracePeriodSeconds: 0, enableServiceLinks: false,
    volumes: [{name: a, emptyDir: {}}, {name: b, configMap: {name: b}}], tolerations: [{operator: Exists}],
    containers: [{name: a, image: a, args: ["", "<é>"], resources: {limits: {cpu: "0.5"}}, readinessProbe: {httpGet: {port: 80}}}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS}, data: {a: "", b: c}, binaryData: {c: AP8=, d: ""}}
---
{apiVersion: v1, kind: Service, metadata: {name: a, namespace: $NS}, spec: {clusterIP: None, ports: [{port: 80, targetPort: http}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, namespace: $NS}, spec: {replicas: 0, selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a, namespace: $NS}}`

const podStatus = `status: {phase: Running, conditions: [{type: Ready, status: "False"}], containerStatuses: [{name: a, state: {waiting: {}}}]}`

func TestAListOfSomeFieldsHasWhatTheServersJSONHas(t *testing.T) {
	a := server.Actor(t)
	namespace := a.Namespace()
	a.Create(strings.ReplaceAll(manifests, "$NS", namespace))
	patch, err := yaml.YAMLToJSON([]byte(podStatus))
	sandbox.Must(t, err)
	_, err = a.Client.CoreV1().Pods(namespace).Patch(t.Context(), "running", types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	sandbox.Must(t, err)
	for i := range 501 { // more than a page
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("a", i)}, AutomountServiceAccountToken: new(false)}
		_, err := a.Client.CoreV1().ServiceAccounts(namespace).Create(t.Context(), account, metav1.CreateOptions{})
		sandbox.Must(t, err)
	}

	proxy := a.Proxy(a.Config)
	var formats atomic.Value
	proxy.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		format := "json"
		if strings.Contains(r.Header.Get("Accept"), "protobuf") {
			format = "protobuf"
		}
		formats.Store(strings.TrimSpace(fmt.Sprint(formats.Load(), " ", format)))
		return false
	})
	client, err := cluster.New(proxy.Config)
	sandbox.Must(t, err)
	list := func(q cluster.Query) (all []*policies.Object) {
		formats.Store("")
		sandbox.Must(t, client.List(t.Context(), q, func(page []*policies.Object) { all = append(all, page...) }))
		return all
	}
	for _, c := range []struct{ kind, fields, formats string }{
		{"Node", "spec.taints", "protobuf"},
		{"Node", "spec.unschedulable,status.capacity,status.daemonEndpoints,status.nodeInfo", "protobuf"},
		{"Pod", "spec.nodeName", "protobuf"},
		{"Pod", "spec.hostNetwork,spec.nodeSelector.pool,spec.affinity.nodeAffinity,spec.containers.name", "protobuf"},
		{"Pod", "spec,status", "protobuf"},
		{"Pod", "spec.nodeName,spec.future", "json"},
		{"ConfigMap", "binaryData,data.a,immutable", "protobuf"},
		{"Service", "spec,status", "protobuf"},
		{"ServiceAccount", "automountServiceAccountToken", "protobuf protobuf"},
		{"Deployment", "spec.replicas,spec.strategy,spec.template.spec,status", "protobuf"},
		{"Deployment", "spec.template", "protobuf json"},
		{"Role", "rules", "protobuf json"},
		{"Role", "rules", "json"},
		{"APIService", "spec.group", "json"},
	} {
		q := cluster.Query{Kind: a.Kind(c.kind), Namespace: namespace, Whole: true}
		want := list(q)
		q.Fields = c.fields
		for _, o := range want {
			o.Body = q.Kept().Keep(o.Body)
		}
		if diff := cmp.Diff(want, list(q), cmp.Transformer("parsed", parsed)); diff != "" || len(want) == 0 {
			t.Errorf("%s of %d %s: %s", c.fields, len(want), c.kind, diff)
		}
		if formats.Load() != c.formats {
			t.Errorf("%s of %s: asked for %q, want %q", c.fields, c.kind, formats.Load(), c.formats)
		}
	}
}

func TestAListOfSomeFieldsOutlastsAnAnswerThatIsCutOff(t *testing.T) {
	a := server.Actor(t)
	namespace := a.Namespace()
	a.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: " + namespace + "}, data: {a: b}}")
	proxy := a.Proxy(a.Config)
	client, err := cluster.New(proxy.Config)
	sandbox.Must(t, err)
	var cut atomic.Bool
	proxy.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		if cut.Swap(true) {
			return false
		}
		w.Header().Set("Content-Length", "1000")
		fmt.Fprint(w, "k8s\x00\x12")
		return true
	})
	q := cluster.Query{Kind: a.Kind("ConfigMap"), Namespace: namespace, Whole: true, Fields: "data.a"}
	var got []string
	sandbox.Must(t, client.List(t.Context(), q, func(page []*policies.Object) {
		for _, o := range page {
			got = append(got, fmt.Sprint(o.Name, " ", o.Body))
		}
	}))
	if diff := cmp.Diff([]string{"a map[data:map[a:b]]"}, got); diff != "" || len(proxy.Requests("protobuf")) != 2 {
		t.Errorf("%s after %q", diff, proxy.Requests())
	}

	proxy.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		return sandbox.Refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden)
	})
	err = client.List(t.Context(), q, func([]*policies.Object) { t.Error("a refused list had a page") })
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "injected fault") {
		t.Errorf("got %v, want the server's own refusal", err)
	}
}

// parsed leaves out the order of the keys, which JSON does not keep.
func parsed(fields *metav1.FieldsV1) (tree map[string]any) {
	if err := yaml.Unmarshal(fields.GetRawBytes(), &tree); err != nil {
		panic(err)
	}
	return tree
}
