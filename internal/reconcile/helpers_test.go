package reconcile_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

var server *sandbox.Cluster

func TestMain(m *testing.M) { os.Exit(sandbox.Main(m, &server)) }

// world is a namespace, and an engine that reaches the cluster through a proxy.
type world struct {
	sandbox.Actor
	t       sandbox.T
	ctx     context.Context
	ns      string
	proxy   *sandbox.Proxy
	catalog *cluster.Catalog
	revision.Settings
	DryRun      bool
	Concurrency int
	scope       revision.Scope
	commit      string
}

func newWorld(t *testing.T) *world {
	h := server.Actor(t)
	w := &world{Actor: h, t: t, ctx: t.Context(), ns: h.Namespace(), Settings: revision.Defaults(), commit: "test"}
	// A manager of its own keeps each test from seeing the others' keys as orphans.
	w.Manager = w.ns
	w.as(server.Config)
	return w
}

func (w *world) as(config *rest.Config) { w.proxy = w.Proxy(config) }

func (w *world) expand(text string) string { return strings.ReplaceAll(text, "$NS", w.ns) }

func (w *world) configMaps(n int, metadata string) {
	w.t.Helper()
	var manifests string
	for i := range n {
		manifests += fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d, namespace: $NS, %s}}\n---\n", i, metadata)
	}
	w.Create(w.expand(manifests))
}

func (w *world) ref(i int) string { return fmt.Sprintf("ConfigMap/%s/c%d", w.ns, i) }

func (w *world) labels(i int) string { return fmt.Sprint(w.Get(w.ref(i)).GetLabels()) }

// bind takes specs, which by default target this world's ConfigMaps.
func (w *world) bind(specs []string) (*reconcile.Engine, *revision.Binding) {
	config, b := w.configure(specs)
	return reconcile.New(config), b
}

func (w *world) configure(specs []string) (reconcile.Config, *revision.Binding) {
	w.t.Helper()
	text := w.expand(sandbox.Policies("kinds: cm, namespaces: $NS", specs...))
	set, err := policies.Load(policies.Document{File: "p.yaml", Data: []byte(text)})
	sandbox.Must(w.t, err)
	client, err := cluster.New(w.proxy.Config)
	sandbox.Must(w.t, err)
	writer, err := reconcile.NewWriter(w.proxy.Config)
	sandbox.Must(w.t, err)
	if w.catalog == nil {
		w.catalog, err = client.Discover(w.ctx)
		sandbox.Must(w.t, err)
	}
	w.proxy.Reset()
	config := reconcile.Reading(client)
	config.Writer, config.Ledger, config.DryRun, config.Concurrency = writer, w.ledger(), w.DryRun, w.Concurrency
	reconcile.SetRetention(config.Ledger, w.Settings)
	return config,
		revision.Bind(&revision.Revision{ID: w.commit, Set: set, Settings: w.Settings}, w.catalog, w.scope)
}

func (w *world) ledger() *ledger.Ledger {
	l, err := ledger.New(w.proxy.Config, w.Manager, ledger.Place{Namespace: w.ns}, clock.RealClock{})
	sandbox.Must(w.t, err)
	return l
}

func (w *world) sync(specs ...string) *report.Report {
	w.t.Helper()
	engine, binding := w.bind(specs)
	return engine.Sync(w.ctx, binding)
}

// converge syncs, and checks that a second sync sends no write.
func (w *world) converge(specs ...string) *report.Report {
	w.t.Helper()
	r := w.sync(specs...)
	if r.Incomplete() {
		w.t.Fatalf("the sync was incomplete: %s %v", results(r), r.Errors)
	}
	if again := w.sync(specs...); len(w.proxy.Writes()) > 0 {
		w.t.Fatalf("after %s, a second sync found %s and sent %v", results(r), results(again), w.proxy.Writes())
	}
	return r
}

func results(r *report.Report) string {
	var parts []string
	for _, f := range r.Findings {
		parts = append(parts, fmt.Sprint(f.Name, " ", f.Key, " ", f.Action, " ", f.Result))
	}
	return strings.Join(parts, "; ")
}

func equal[T comparable](t sandbox.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got  %v\nwant %v", got, want)
	}
}

func contains(t sandbox.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprintf("%+v", got), want) {
		t.Fatalf("%+v\nlacks %s", got, want)
	}
}
