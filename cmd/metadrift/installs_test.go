package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/status"
)

func TestStatusAndPauseNameTheOtherInstalls(t *testing.T) {
	t.Parallel()
	s := newSiteOn(t, ownCluster(t), team)
	run := func(args ...string) string {
		t.Helper()
		out, err := program(t, s.Config, args...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", args, err, out)
		}
		return string(out)
	}
	s.refused("no daemon has started with the field manager metadrift", "status")
	s.start()
	ofTenant := "--field-manager " + s.ns + " --state-namespace " + s.ns
	s.refused("there is another install: metadrift status "+ofTenant, "status")
	s.refused("metadrift pause "+ofTenant, "pause")
	run("install", s.url, "--wait=false")
	holds(t, run("status"), "no daemon has started yet")
	s.Delete("ConfigMap/metadrift/metadrift-state") // The manifests and the chart do not have it.
	s.refused("installed in namespace metadrift, but no daemon has started there yet", "status")

	t.Log("a CronJob has no state, and a look-alike is shown as text and never obeyed")
	nightly, planted := s.Namespace(), s.Namespace()
	run("install", s.url, "--cronjob", "-n", nightly, "--field-manager", "nightly")
	s.Create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: metadrift-state, namespace: ` + planted + `, labels: {app.kubernetes.io/name: metadrift}},
		data: {version: "1", pauses: '{"all": true, "notes": [{"reason": "\u001b[2J"}]}'}}`)
	paused := run("pause", "--for", "2h", "--reason", "bad merge")
	holds(t, paused, "Paused: everything", "did not stop the install nightly in namespace "+nightly,
		"run: metadrift pause --for 2h0m0s --reason 'bad merge' "+ofTenant)
	showsNone(t, paused, planted, "namespace metadrift;")
	text := run("status")
	holds(t, text, "ConfigMap metadrift/metadrift-state", s.ns+" in namespace "+s.ns+"; paused: nothing", planted+`; paused: everything (\x1b[2J)`)
	showsNone(t, text, "\x1b")

	t.Log("the command that it gives stops the tenant")
	run(append([]string{"pause"}, strings.Fields(ofTenant)...)...)
	var got status.Status
	sandbox.Must(t, json.Unmarshal([]byte(run("status", "-o", "json")), &got))
	stopped := func(i status.Install) bool { return i.Manager == s.ns && i.Namespace == s.ns && i.Pauses.All }
	if len(got.Installs) != 3 || !slices.ContainsFunc(got.Installs, stopped) || got.Unlisted != "" {
		t.Fatalf("got %+v", got.Others)
	}

	t.Log("whoever may not list is told so")
	tenant := s.Account(s.ns, `[{apiGroups: [""], resources: [configmaps], verbs: [get, update]}]`)
	for _, command := range []string{"status", "pause"} {
		out, err := program(t, tenant, append([]string{command}, strings.Fields(ofTenant)...)...).CombinedOutput()
		sandbox.Must(t, err)
		holds(t, string(out), "you may not list installs in all namespaces")
	}
}
