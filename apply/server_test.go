package apply_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/apply"
	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/policies"
)

// Where a test has a "the server" part, that pins the behaviour which makes the rest necessary.

func TestRemovingOurLastKeyKeepsUnownedOnes(t *testing.T) {
	t.Run("the server wipes the map when an apply omits it", func(t *testing.T) {
		s := withUnownedKeys(t)
		s.Apply(s.ref, us, "labels: {mine: v}, annotations: {mine: v}")
		s.Apply(s.ref, us, "")
		s.has()
	})
	s := withUnownedKeys(t)
	s.do("mine=v", "@mine=v")
	s.do("-@mine", "new=v")
	s.do("-mine", "-new")
	s.has("foreign=v", "@foreign=v")
	if claims := s.ours(); len(claims.Maps) > 0 {
		t.Fatalf("we still claim %v", claims)
	}
}

func TestWeNeverClaimAnEmptyMap(t *testing.T) {
	t.Run("the server wipes a map that was applied empty and then omitted", func(t *testing.T) {
		s := withUnownedKeys(t)
		s.Apply(s.ref, "other", "annotations: {}")
		s.Apply(s.ref, "other", "")
		s.has("foreign=v")
	})
	s := withUnownedKeys(t)
	s.do("mine=v")
	if s.ours().Maps["annotations"] {
		t.Fatal("we claim the annotations")
	}
}

func TestAStaleClaimIsClearedBeforeItCanWipeTheMap(t *testing.T) {
	stale := func(t *testing.T) *subject {
		s := withUnownedKeys(t)
		remove := s.Webhook("ConfigMap", dropAnnotation("mine"))
		wantError(t, s.try("@mine=v")[key("@mine")], false, "the server dropped it")
		remove()
		return s
	}
	t.Run("the server wipes it", func(t *testing.T) {
		s := stale(t)
		s.Apply(s.ref, us, "labels: {mine: v}")
		s.has("foreign=v", "mine=v")
	})
	for _, guard := range []bool{false, true} {
		s := stale(t)
		s.guard, s.opts.DryRun = guard, true
		s.do("mine=v")
		s.has("foreign=v", "@foreign=v")
		s.opts.DryRun = false
		s.do("mine=v")
		s.has("foreign=v", "@foreign=v", "mine=v")
	}
	t.Run("when ours is the only entry", func(t *testing.T) {
		s := withUnownedKeys(t)
		s.Patch(s.ref, "test", `{managedFields: [{manager: metadrift, operation: Apply, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {"f:metadata": {"f:annotations": {}}}}]}`)
		s.do("mine=v")
		s.has("foreign=v", "@foreign=v", "mine=v")
	})
}

func TestOneOwnedKeyProtectsItsMap(t *testing.T) {
	s := withUnownedKeys(t)
	s.Patch(s.ref, "rival", "{annotations: {shared: v}}")
	s.do("@shared=v")
	s.do("~@shared")
	s.has("foreign=v", "@foreign=v", "@shared=v")
	if s.ours().Keys[key("@shared")] {
		t.Fatal("the key was not released")
	}

	s = withUnownedKeys(t)
	s.do("@foreign=v") // adopted
	s.Apply(s.ref, "other", "annotations: {}")
	s.Apply(s.ref, "other", "")
	s.has("foreign=v", "@foreign=v")
}

func TestADeletedObjectIsNeverCreated(t *testing.T) {
	const node = "{apiVersion: v1, kind: Node, metadata: {name: $NS}}"
	for _, mode := range []string{"plain", "guard", "busy", "remove"} {
		s := create(t, node)
		s.Patch(s.ref, "rival", "{labels: {old: v}}")
		s.guard = mode == "guard"
		s.busy = mode == "busy"
		c := s.change("k=v")
		if mode == "remove" {
			c = s.change("-old")
		}
		stale := func() {
			t.Helper()
			errs := s.write(c)
			if len(errs) != 1 || !errors.Is(errs[key("k")], apply.ErrStale) && !errors.Is(errs[key("old")], apply.ErrStale) {
				t.Fatalf("%s: got %v", mode, errs)
			}
		}
		s.Delete(s.ref)
		stale()
		s.Create("{apiVersion: v1, kind: Node, metadata: {name: " + c.Object.Name + ", labels: {old: v}}}") // fails if we created it
		stale()
		s.has("old=v")
	}
}

func TestAValueWrittenSinceTheDecisionIsNotOverwritten(t *testing.T) {
	t.Run("the server overwrites an unowned value without force", func(t *testing.T) {
		s := withUnownedKeys(t)
		if err := s.unforced("other", `"labels":{"foreign":"lost"}`); err != nil {
			t.Fatal(err)
		}
		s.has("foreign=lost", "@foreign=v")
	})
	for _, busy := range []bool{false, true} {
		s := configMap(t, "")
		c := s.change("k=ours")
		s.Patch(s.ref, "rival", "{labels: {k: theirs}}")
		s.busy = busy
		if !errors.Is(s.write(c)[key("k")], apply.ErrStale) {
			t.Fatal("the write was not refused")
		}
		s.has("k=theirs")
	}
}

func (s *subject) unforced(manager, metadata string) error {
	resource, name := s.Resource(s.ref)
	body := `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"c",` + metadata + `}}`
	_, err := resource.Patch(s.t.Context(), name, types.ApplyPatchType, []byte(body), metav1.PatchOptions{FieldManager: manager})
	return err
}

func TestDeletingOurKeyLeavesNoTraceAndChangingItTakesIt(t *testing.T) {
	s := configMap(t, "")
	s.do("deleted=v", "changed=v")
	s.Patch(s.ref, "deleter", "{labels: {deleted: null}}")
	s.Patch(s.ref, "changer", "{labels: {changed: x}}")
	if got := managers(s.Get(s.ref).GetManagedFields()); slices.Contains(got, "deleter") || !slices.Contains(got, "changer") || len(s.ours().Keys) > 0 {
		t.Fatalf("managers are %v, and we claim %v", got, s.ours())
	}
}

func TestWithoutManagedFieldsOurEarlierKeysGoToBeforeFirstApply(t *testing.T) {
	s := configMap(t, "")
	s.do("earlier=v")
	s.Patch(s.ref, "stripper", "{managedFields: [{}]}")
	s.do("later=v")
	s.has("earlier=v", "later=v")
	if got := managers(s.Get(s.ref).GetManagedFields()); !slices.Contains(got, "before-first-apply") || s.ours().Keys[key("earlier")] {
		t.Fatalf("managers are %v", got)
	}
}

func TestOnlyAdoptingMakesTheRealOwnerConflict(t *testing.T) {
	s := configMap(t, "")
	s.Apply(s.ref, "owner", "labels: {k: one}")
	s.do("other=v")
	sandbox.Must(t, s.unforced("owner", `"labels":{"k":"two"}`))
	adoption := s.change("k=two")
	adoption.Adopt = []policies.Key{key("k")}
	if errs := s.write(adoption); len(errs) > 0 {
		t.Fatal(errs)
	}
	if err := s.unforced("owner", `"labels":{"k":"three"}`); !apierrors.IsConflict(err) {
		t.Fatalf("got %v", err)
	}
}

func TestARemovedAPIVersion(t *testing.T) {
	crd, _ := widgets("removed.example.com", "v2", "v1")
	_, withoutV1 := widgets("removed.example.com", "v2")
	s := create(t, crd+"\n---\n{apiVersion: removed.example.com/v1, kind: Widget, metadata: {name: w, labels: {old: v}}, spec: {a: b}}")
	s.ref = "Widget.v2.removed.example.com/w"
	s.PatchObject("crd/widgets.removed.example.com", "test", withoutV1)
	s.opts.DryRun = true
	sandbox.Eventually(t, "the server forgets v1", func() bool { return s.try("k=v")[key("k")] != nil })
	s.opts.DryRun = false

	wantError(t, s.try("k=v")[key("k")], false, "set apiVersion in each entry of metadata.managedFields")
	// A 1.37 server keeps the entries, and then the removal may go ahead. Older ones would drop them.
	if err := s.try("-old")[key("old")]; err != nil {
		wantError(t, err, true, "would erase every manager's ownership")
		s.has("old=v")
	}
	if entries := s.Get(s.ref).GetManagedFields(); len(entries) != 1 || entries[0].Manager != "creator" || !strings.Contains(entries[0].FieldsV1.GetRawString(), "f:spec") {
		t.Fatalf("ownership was lost: %v", entries)
	}
	resource, name := s.Resource(s.ref)
	cure := `[{"op":"replace","path":"/metadata/managedFields/0/apiVersion","value":"removed.example.com/v2"}]`
	_, err := resource.Patch(t.Context(), name, types.JSONPatchType, []byte(cure), metav1.PatchOptions{})
	sandbox.Must(t, err)
	s.do("k=v", "-old")
	s.has("k=v")
}

func TestAnUpdateEntryWithOurNameIsNotOurs(t *testing.T) {
	s := configMap(t, "")
	s.Patch(s.ref, us, "{labels: {patched: v}}")
	s.do("applied=v")
	if s.ours().Keys[key("patched")] {
		t.Fatal("we took the Update entry's key")
	}
}

func TestAnEntryThatOwnsMoreThanMetadataBlocksTheApply(t *testing.T) {
	s := configMap(t, "")
	resource, name := s.Resource(s.ref)
	_, err := resource.Patch(t.Context(), name, types.ApplyPatchType, []byte("{apiVersion: v1, kind: ConfigMap, data: {precious: v}}"), metav1.PatchOptions{FieldManager: us})
	sandbox.Must(t, err)
	wantError(t, s.try("k=v")[key("k")], true, "another tool has applied .data.precious")
}

func TestAnEmptyValueIsAValue(t *testing.T) {
	s := configMap(t, "")
	s.do("role=")
	s.do("other=v")
	s.has("role=", "other=v")
}

func TestABusyObjectTakesAnAdditionByItsUID(t *testing.T) {
	s := configMap(t, "labels: {old: v}")
	adding, replacing := s.change("k=v"), s.change("old=new")
	s.Patch(s.ref, "rival", "{labels: {tick: v}}")
	s.busy, s.guard = true, true
	if len(s.write(adding)) > 0 || len(s.write(replacing)) == 0 {
		t.Fatal("want the addition written, and the replacement refused")
	}
	s.has("old=v", "tick=v", "k=v")
}

func TestABusyObjectTakesAPutBackOnlyWhileTheKeyIsAbsent(t *testing.T) {
	s := configMap(t, "labels: {old: v}")
	putBack := func(steps ...string) drift.Change {
		c := s.change(steps...)
		return drift.Change{Object: c.Object, PutBack: c.Set}
	}
	absent, taken, mapMade := putBack("example.com/k=v", "@a=v", "@b="), putBack("tick=mine"), putBack("@c=v")
	s.Patch(s.ref, "rival", "{labels: {tick: ''}}")
	s.busy, s.guard = true, true
	if errs := s.write(absent); len(errs) > 0 {
		t.Fatal(errs)
	}
	s.guard = false
	if a, b := s.write(taken)[key("tick")], s.write(mapMade)[key("@c")]; !errors.Is(a, apply.ErrStale) || !errors.Is(b, apply.ErrStale) {
		t.Fatalf("got %v and %v, want both stale", a, b)
	}
	s.has("old=v", "tick=", "example.com/k=v", "@a=v", "@b=")
}

func TestEachResponseIsChecked(t *testing.T) {
	t.Run("a Namespace's name label", func(t *testing.T) {
		s := create(t, "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-x}}")
		wantError(t, s.try("-kubernetes.io/metadata.name")[key("kubernetes.io/metadata.name")], false, "the server put it back")
		wantError(t, s.try("kubernetes.io/metadata.name=x")[key("kubernetes.io/metadata.name")], false, "the server rewrote it")
	})
	t.Run("a Job's last label", func(t *testing.T) {
		s := create(t, `{apiVersion: batch/v1, kind: Job, metadata: {name: j, namespace: $NS, labels: {app: v}},
			spec: {template: {metadata: {labels: {app: v}}, spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}`)
		wantError(t, s.try("-app")[key("app")], false, "the server put it back")
	})
}

func TestARenameNeverLosesItsValue(t *testing.T) {
	for name, webhook := range map[string]func(*unstructured.Unstructured) error{
		"dropped": dropAnnotation("new"),
		"denied": func(u *unstructured.Unstructured) error {
			if u.GetAnnotations()["new"] != "" {
				return errors.New("no")
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := configMap(t, "annotations: {old: v}")
			s.Webhook("ConfigMap", webhook)
			if errs := s.try("@new=v", "-@old"); len(errs) != 2 {
				t.Fatalf("got %v", errs)
			}
			s.has("@old=v")
		})
	}
}

func TestOversizedAnnotationsDoNotTakeTheLabelsWithThem(t *testing.T) {
	big := strings.Repeat("x", 200_000)
	s := configMap(t, "annotations: {big: "+big+"}")
	errs := s.try("k=v", "@small=v", "@large="+big)
	wantError(t, errs[key("@large")], false, "may have 262144")
	s.has("k=v", "@small=v", "@big="+big)
}

func TestGetAndPatchAreEnough(t *testing.T) {
	s := create(t, "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: $NS}, rules: [{apiGroups: [''], resources: [pods], verbs: [delete]}]}")
	account := s.Account("", `[{apiGroups: ["", rbac.authorization.k8s.io], resources: [configmaps, roles], verbs: [get, patch]}]`)
	s.config = account
	wantError(t, s.try("k=v")[key("k")], false, "only those who hold a role's permissions")

	s = configMap(t, "labels: {old: v}")
	s.config, s.guard = account, true
	s.do("k=v", "-old")

	s = create(t, deployment)
	s.config = account
	wantError(t, s.try("k=v")[key("k")], false, "grant get and patch on deployments.apps")
}

func TestAnUnguardedRepairIsOneRequest(t *testing.T) {
	s := configMap(t, "")
	proxy := s.Proxy(server.Config)
	s.config = proxy.Config
	s.do("a=v", "@b=v")
	if len(proxy.Requests()) != 1 {
		t.Fatalf("sent %v", proxy.Requests())
	}
}

func TestAnObjectThatIsNotAsTheServerGaveItIsRefused(t *testing.T) {
	s := configMap(t, "")
	untyped, unread := s.change("k=v"), s.change("k=v")
	untyped.Object.TypeMeta = metav1.TypeMeta{}
	unread.Object.UID = ""
	wantError(t, s.write(untyped)[key("k")], false, "fill in its TypeMeta")
	wantError(t, s.write(unread)[key("k")], false, "read it from the API server first")
	s.has()
}

func TestOptionsAreChecked(t *testing.T) {
	for _, opts := range []apply.Options{{Manager: "kubectl-metadrift"}, {Manager: "before-first-apply"}, {Manager: "a\nb"}, {AllowSideEffects: []string{"spec.a["}}} {
		if opts.Validate() == nil {
			t.Errorf("accepted %+v", opts)
		}
	}
}
