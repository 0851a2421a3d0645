package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// ownCluster is for a test about the default field manager or namespaces.
func ownCluster(t *testing.T) *sandbox.Cluster {
	c, err := sandbox.Start(t.Context(), io.Discard)
	sandbox.Must(t, err)
	t.Cleanup(c.Stop)
	return c
}

// seedStored goes past the server, which would give the objects other uids than the ledger has.
func seedStored(t *testing.T, c *sandbox.Cluster, namespace string) {
	var list corev1.List
	sandbox.Must(t, yaml.Unmarshal([]byte(read(t, "cmd/metadrift/testdata/stored.yaml")), &list))
	for _, item := range list.Items {
		decoded, kind, err := scheme.Codecs.UniversalDeserializer().Decode(item.Raw, nil, nil)
		sandbox.Must(t, err)
		o, _ := decoded.(sandbox.Seeded)
		o.SetResourceVersion("")
		if kind.Kind == "ConfigMap" {
			o.SetNamespace(namespace)
		}
		prefix := map[string]string{"Node": "minions", "ConfigMap": "configmaps"}[kind.Kind]
		sandbox.Must(t, c.Seed(t.Context(), prefix, []sandbox.Seeded{o}))
	}
}

func TestWhatFormat1StoredOpensWhole(t *testing.T) {
	t.Parallel()
	c := ownCluster(t)
	s := newSiteOn(t, c, team)
	seedStored(t, c, metav1.NamespaceDefault)
	policies, err := os.ReadFile("testdata/stored.policies.yaml")
	sandbox.Must(t, err)
	s.repo.Commit(map[string]string{"p.yaml": string(policies)})
	run := func(exit int, args ...string) string {
		t.Helper()
		return exits(t, exit, program(t, s.Config, args...))
	}
	holds(t, run(0, "status"), "ConfigMap default/metadrift-state", "main@sha1:6c1663ad", "policy tier (an audit) and Node b")
	holds(t, run(0, "history", "node/a"), "- label legacy=old", "~ label team: research -> platform", "+ label tier=gold")
	holds(t, run(1, "undo", "6c1663ad", "--dry-run"), "would write it again")

	t.Log("a daemon goes on with the pauses and the preserved values")
	d := startReplica(t, s.Config, "run", s.url, "--interval", "300ms")
	d.ready()
	register := func(name string) {
		s.Delete("Node/" + name)
		s.Create(fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {foreign: v}}}", name))
	}
	s.Patch("Node/b", "admin", "{labels: {hand-rack: null}}")
	register("a")
	s.await("Node/a", "hand-rack:ra team:platform")
	s.has("Node/b", "team:platform tier:gold")
	run(0, "resume", "node/b")
	s.await("Node/b", "hand-rack:rb team:platform tier:gold")
	d.stop()

	t.Log("undo finds the old values, also after install has moved them")
	s.Delete("ConfigMap/default/metadrift-state")
	holds(t, run(0, "install", s.url, "--wait=false"), "Moved the ledger from namespace default to metadrift.")
	reverted := strings.NewReplacer("labels: {team: platform}", "require: {labels: [foreign]}", "  remove: {labels: [legacy]}\n", "")
	s.repo.Commit(map[string]string{"p.yaml": reverted.Replace(string(policies))})
	holds(t, run(1, "undo", "6c1663ad", "--source", s.url), "label tier") // Its policy is still there.
	s.has("Node/b", "hand-rack:rb legacy:old team:research tier:gold")
	register("a")
	run(0, "sync", s.url)
	s.has("Node/a", "hand-rack:ra tier:gold")
}
