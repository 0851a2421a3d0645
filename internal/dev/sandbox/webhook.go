package sandbox

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Webhook serves a real mutating webhook on updates of a kind, until t ends or remove
// is called. mutate edits the object in place; an error from it denies the request.
func (a Actor) Webhook(kind string, mutate func(*unstructured.Unstructured) error) (remove func()) {
	a.t.Helper()
	name := fmt.Sprintf("hook-%x.example.com", rand.Uint64())
	routes := http.NewServeMux()
	routes.Handle("/mutate", admit(mutate))
	routes.Handle("/probe", admit(func(u *unstructured.Unstructured) error {
		u.SetAnnotations(map[string]string{name: "seen"})
		return nil
	}))
	server, ca := serveTLS(a.t, routes)
	hook := func(path string, operation registrationv1.OperationType, group, resource string) registrationv1.MutatingWebhook {
		return registrationv1.MutatingWebhook{
			Name: path + "." + name, ClientConfig: registrationv1.WebhookClientConfig{URL: new(server.URL + "/" + path), CABundle: ca},
			SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"}, TimeoutSeconds: new(int32(2)),
			Rules: []registrationv1.RuleWithOperations{{Operations: []registrationv1.OperationType{operation},
				Rule: registrationv1.Rule{APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: []string{resource}}}},
		}
	}
	// The server takes a moment to notice a configuration; the probe tells when it has.
	probe := hook("probe", registrationv1.Create, "", "configmaps")
	probe.ObjectSelector = &metav1.LabelSelector{MatchLabels: map[string]string{name: ""}}
	await := func(active bool) {
		Eventually(a.t, "the server notices the webhook", func() bool {
			m, err := a.Client.CoreV1().ConfigMaps("default").Create(context.Background(),
				&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: probe.ObjectSelector.MatchLabels}},
				metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			return err == nil && (m.Annotations[name] != "") == active
		})
	}
	resource := a.Kind(kind).Resource
	configurations := a.Client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	_, err := configurations.Create(context.Background(), &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Webhooks:   []registrationv1.MutatingWebhook{hook("mutate", registrationv1.Update, resource.Group, resource.Resource), probe},
	}, metav1.CreateOptions{})
	Must(a.t, err)
	remove = func() {
		if configurations.Delete(context.Background(), name, metav1.DeleteOptions{}) == nil {
			await(false)
		}
	}
	a.t.Cleanup(remove)
	await(true)
	return remove
}

func serveTLS(t T, handler http.Handler) (server *httptest.Server, ca []byte) {
	server = httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

func admit(mutate func(*unstructured.Unstructured) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		var object unstructured.Unstructured
		if json.NewDecoder(r.Body).Decode(&review) != nil || object.UnmarshalJSON(review.Request.Object.Raw) != nil {
			http.Error(w, "not an AdmissionReview", http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID}
		err := mutate(&object)
		var operations []map[string]any
		for field, value := range object.Object {
			operations = append(operations, map[string]any{"op": "add", "path": "/" + field, "value": value})
		}
		if err == nil {
			review.Response.PatchType = new(admissionv1.PatchTypeJSONPatch)
			review.Response.Patch, err = json.Marshal(operations)
		}
		review.Response.Allowed = err == nil
		if err != nil {
			review.Response.Result = &metav1.Status{Message: err.Error()}
		}
		_ = json.NewEncoder(w).Encode(review) // The API server reports an answer that it did not get.
	}
}
