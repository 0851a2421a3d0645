package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

func TestTheDaemonShowsNoValueOfAPolicyThatDoesNotRecord(t *testing.T) {
	t.Parallel()
	s := newSite(t, "labels: {token: hunter2}, mode: enforce, record: false")
	written := s.add("written")
	s.Patch(written, "admin", "{labels: {token: hunter1}}")
	s.add("refused")
	s.add("rewritten")
	defer s.Webhook("ServiceAccount", func(u *unstructured.Unstructured) error {
		switch token := u.GetLabels()["token"]; {
		case u.GetNamespace() != s.ns || token == "":
		case u.GetName() == "refused":
			return fmt.Errorf("the token %s is banned", token)
		case u.GetName() == "rewritten":
			return unstructured.SetNestedField(u.Object, "hunter3", "metadata", "labels", "token")
		}
		return nil
	})()
	s.proxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/written") {
			w.Header().Add("Warning", `299 - "hunter2 is weaker than hunter1"`)
		}
		return false
	})

	daemon := s.start()
	s.await(written, "token:hunter2")
	for _, text := range []string{`"old":"(hidden)","new":"(hidden)"`, "the token (hidden) is banned", "the server rewrote it", "(hidden) is weaker than (hidden)"} {
		daemon.logs(text)
	}
	var events, status string
	sandbox.Eventually(t, "an Event and status have the refusal", func() bool {
		client, _ := s.Resource("Event/" + s.ns + "/any")
		list, err := client.List(t.Context(), metav1.ListOptions{})
		sandbox.Must(t, err)
		out, _ := program(t, s.Config, "status", "-o", "json", "--field-manager", s.ns, "--state-namespace", s.ns).Output() // Failures set its exit code.
		events, status = fmt.Sprint(list.Items), string(out)
		return strings.Contains(events, "is banned") && strings.Contains(status, "is banned")
	})
	for _, output := range []string{daemon.Output(), events, status} {
		if strings.Contains(output, "hunter") {
			t.Errorf("a value is in:\n%s", output)
		}
	}
}
