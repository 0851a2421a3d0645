package apply_test

import (
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

func setting(value any, path ...string) func(*unstructured.Unstructured) error {
	return func(u *unstructured.Unstructured) error { return unstructured.SetNestedField(u.Object, value, path...) }
}

func TestTheGuardBlocksSideEffects(t *testing.T) {
	for _, c := range []struct {
		path, excuse string
		mutate       func(*unstructured.Unstructured) error
	}{
		{"spec.replicas", "spec", setting(int64(7), "spec", "replicas")},
		{"spec.template.spec.containers[0].image", "/spec/template/spec/containers/*/image",
			setting([]any{map[string]any{"name": "c", "image": "other"}}, "spec", "template", "spec", "containers")},
		{"metadata.finalizers", ".metadata.finalizers", setting([]any{"example.com/f"}, "metadata", "finalizers")},
		{"metadata.ownerReferences", "metadata.ownerReferences",
			setting([]any{map[string]any{"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": "u"}}, "metadata", "ownerReferences")},
		{"metadata.labels.foreign", "metadata.labels.foreign", setting("changed", "metadata", "labels", "foreign")},
	} {
		t.Run(c.path, func(t *testing.T) {
			s := create(t, deployment)
			s.do("old=v")
			s.Webhook("Deployment", c.mutate)
			before := s.Get(s.ref).GetResourceVersion()
			s.guard = true
			s.opts.AllowSideEffects = []string{"spec.replica", "status"}
			wantError(t, s.try("k=v")[key("k")], true, "would also change "+c.path+";")
			wantError(t, s.try("-old")[key("old")], true, "would also change "+c.path+";")
			if s.Get(s.ref).GetResourceVersion() != before {
				t.Fatal("the object was written")
			}
			s.opts.AllowSideEffects = []string{c.excuse}
			s.do("k=v", "-old")
		})
	}
}

func TestTheGuardLetsHarmlessChangesPass(t *testing.T) {
	s := create(t, deployment)
	s.Webhook("Deployment", setting("v", "metadata", "labels", "added"))
	before := s.Get(s.ref).GetGeneration()
	s.guard = true
	s.do("@k=v")
	if s.Get(s.ref).GetGeneration() == before {
		t.Fatal("an annotation no longer raises a Deployment's generation")
	}
	s.has("foreign=v", "added=v", "@k=v")
}

func TestNoDryRunShowsADefaultThatIsFilledInOnRead(t *testing.T) {
	crd, _ := widgets("defaults.example.com", "v1")
	_, defaulting := widgets("defaults.example.com", "v1 properties: {size: {type: string, default: big}}")
	s := create(t, crd+"\n---\n{apiVersion: defaults.example.com/v1, kind: Widget, metadata: {name: w}}")
	s.PatchObject("crd/widgets.defaults.example.com", "test", defaulting)
	sandbox.Eventually(t, "the default shows", func() bool { return s.Get(s.ref).Object["size"] == "big" })
	s.guard = true
	s.do("k=v")
}

func TestTheGuardFailsWhenItCannotRead(t *testing.T) {
	s := configMap(t, "")
	proxy := s.Proxy(server.Config)
	proxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		return r.Method == http.MethodGet && sandbox.Refuse(w, http.StatusInternalServerError, metav1.StatusReasonInternalError)
	})
	s.config, s.guard = proxy.Config, true
	wantError(t, s.try("k=v")[key("k")], false, "injected fault")
	s.has()
}

func TestASecretIsGuardedOnItsMetadataAlone(t *testing.T) {
	s := create(t, "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS, labels: {foreign: v, old: v}}, stringData: {password: hunter2}}")
	proxy := s.Proxy(server.Config)
	s.config, s.guard = proxy.Config, true
	s.do("k=v", "-old")
	s.Webhook("Secret", setting("changed", "metadata", "labels", "foreign"))
	wantError(t, s.try("j=v")[key("j")], true, "metadata.labels.foreign")
	for _, request := range proxy.Requests() {
		if !strings.Contains(request, "as=PartialObjectMetadata") {
			t.Errorf("asked for the whole Secret: %s", request)
		}
	}
}
